"""The kernel on AMX tiles, between guard pages. It is emulated where the CPU has no AMX."""

import re

import numpy as np
import pytest
from programs import STORAGE, Program, Quantized, lower_to_vector, run_emulated, with_schedule
from random_choices import SEEDS, Chooser
from random_configurations import Configuration
from random_outcomes import call
from random_trials import Trial

import qops

pytestmark = pytest.mark.filterwarnings("ignore:the qops.constant inputs are packed anew")

X, W = Quantized("u8", 0.05, 120), Quantized("i8", 0.01)


def list_tile_schedules(text):
    with pytest.raises(qops.Error, match="from the best") as refusal:
        qops.Module(with_schedule(text, "?")).run_passes("qops-to-vector{target=amx}")
    return re.findall(r"contract_\d+x\d+_tdpb\w+", str(refusal.value))


def check(text, inputs, threads=3):
    expected = call(qops.compile(text, "reference"), inputs)
    assert not isinstance(expected, qops.Error), expected
    Trial(Configuration("amx", threads=threads, guard="end"), text, [(inputs, expected)]).check()


def draw_shapes(draw):
    """The op, the shapes of its input, weights and result, the input's `?`s, and the clauses."""
    depth = draw.pick(3, 13, 32, 64, 66, 96, 128, 200)
    columns = draw.pick(1, 7, 16, 17, 32, 40, 64, 100)
    kind, batch = draw.pick("fully_connected", "matmul", "conv2d", "conv2d"), draw.pick(1, 1, 2)
    if kind != "conv2d":
        rows = draw.pick(1, 5, 15, 16, 17, 33, 49, 130)
        if kind == "matmul":
            shapes = (batch, rows, depth), (batch, depth, columns), (batch, rows, columns)
            return kind, *shapes, draw.pick((), (0,), (1,), (0, 1)), {}
        return kind, (rows, depth), (columns, depth), (rows, columns), draw.pick((), (0,)), {}
    groups, window = draw.pick(1, 1, 2), [draw.pick(1, 1, 2, 3) for _ in "hw"]
    strides, dilations = ([draw.pick(1, 1, 2) for _ in "hw"] for _ in "sd")
    padding = [draw.pick(0, 1)] * 4
    image = [draw.between(5, 9), draw.pick(5, 7, 16, 17, 35)]
    result = [
        (size + 2 * padding[0] - (taps - 1) * dilation - 1) // stride + 1
        for size, taps, stride, dilation in zip(image, window, strides, dilations, strict=True)
    ]
    clauses = {"strides": strides, "dilations": dilations, "padding": padding, "groups": groups}
    x, y = (batch, *image, groups * depth), (batch, *result, groups * columns)
    hidden = draw.pick((), (), (0,), (2,), (0, 1, 2))
    return kind, x, (y[-1], *window, depth), y, hidden, {**clauses, "layout": "nhwc"}


def draw_layer(draw, random):
    def fill(shape, element):
        limits = np.iinfo(STORAGE[element.storage])
        return random.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)

    kind, x_shape, w_shape, y_shape, hidden, clauses = draw_shapes(draw)
    p = Program()
    x = draw.pick(X, Quantized("i8", 0.05, -3), Quantized("u8", 0.05, 7, known="given"))
    w = draw.pick(W, W, Quantized("u8", 0.01, 110), Quantized("i8", 0.01, 2, known="given"))
    source = draw.pick("constant", "constant", "prepared", "argument")
    weights = p.tensor(fill(w_shape, w), w, constant=source == "constant")
    operands = [p.tensor(fill(x_shape, x), x, hidden=hidden), weights]
    if kind != "matmul" and draw.chance(0.5):
        clauses["bias"] = p.tensor(random.integers(-9999, 9999, w_shape[0], np.int32))
    result = Quantized(draw.pick("u8", "i8"), 1.5, 60)
    y = p.op(kind, operands, draw.pick(result, result, "i32", "f32"), y_shape, hidden, **clauses)
    if y.element == result and draw.chance(0.4):
        residual = p.tensor(fill(y_shape, result), result, hidden=hidden)
        y = p.op("add", [y, residual], result, y_shape, hidden)
    return p.text(y, prepared=[weights] * (source == "prepared")), p.inputs


@pytest.mark.parametrize("seed", SEEDS)
def test_random_layer(seed):
    draw = Chooser(seed)
    text, inputs = draw_layer(draw, np.random.default_rng(seed))
    schedule = draw.pick(*list_tile_schedules(text)) + draw.pick("", "/1", "/70")
    print(schedule, re.sub(r'"0x\w+"', "...", text))
    check(with_schedule(text, schedule), inputs, threads=draw.pick(1, 3))


def fc(rows, depth, columns, hidden=()):
    random, p = np.random.default_rng(0), Program()
    x = p.tensor(random.integers(0, 256, (rows, depth), np.uint8), X, hidden=hidden)
    w = p.tensor(random.integers(-128, 128, (columns, depth), np.int8), W, constant=True)
    return p.text(p.op("fully_connected", [x, w], "i32", (rows, columns), hidden)), p.inputs


@pytest.mark.parametrize("rows", [0, 1, 2, 15, 16, 17])
def test_a_short_batch_is_not_read_past(rows):
    text, inputs = fc(rows, 128, 64, hidden=(0,))
    assert "amx.tile_muli" in lower_to_vector(text, "amx")
    check(text, inputs)


def test_a_short_batch_of_matrices_is_not_read_past():
    random, p = np.random.default_rng(0), Program()
    x = p.tensor(random.integers(0, 256, (2, 5, 128), np.uint8), X, hidden=(1,))
    w = p.tensor(random.integers(-128, 128, (2, 128, 32), np.int8), W, constant=True)
    text = p.text(p.op("matmul", [x, w], "i32", (2, 5, 32), (1,)))
    assert "amx.tile_muli" in lower_to_vector(text, "amx")
    check(text, p.inputs)


def test_one_pixel_needs_no_room_for_its_stride():
    random, p = np.random.default_rng(0), Program()
    x = p.tensor(random.integers(0, 256, (1, 2, 3, 2048), np.uint8), X, hidden=(2,))
    w = p.tensor(random.integers(-128, 128, (32, 1, 1, 2048), np.int8), W, constant=True)
    y = p.op("conv2d", [x, w], "i32", (1, 2, 1, 32), (2,), strides=[1, 2**24], layout="nhwc")
    schedule = next(name for name in list_tile_schedules(p.text(y)) if "gathered" not in name)
    check(with_schedule(p.text(y), schedule), p.inputs)


def test_layers_of_any_batch_free_their_inputs_in_turn():
    random, p = np.random.default_rng(0), Program()
    x = p.tensor(random.integers(0, 256, (5, 128), np.uint8), X, hidden=(0,))
    # Equal layers would be compiled once.
    for width in range(192, 576, 64):
        w = p.tensor(random.integers(-128, 128, (width, x.shape[1]), np.int8), W, constant=True)
        x = p.op("fully_connected", [x, w], X, (5, width), (0,))
    lowered = lower_to_vector(p.text(x), "amx")
    assert lowered.count('_tdpbusd"') == 6
    changes = [-1 if frees else 1 for frees in re.findall(r"memref\.(de)?alloc\b", lowered)]
    # A layer's input, the copy of a short one, and its result.
    assert np.cumsum(changes).max() == 3
    check(p.text(x), p.inputs)


def test_small_layers_do_not_share_a_shape_of_tiles():
    random, p = np.random.default_rng(0), Program()
    results = []
    for rows, depth in [(20, 256), (26, 240), (30, 224), (9, 520)]:
        x = p.tensor(random.integers(0, 256, (rows, depth), np.uint8), X)
        w = p.tensor(random.integers(-128, 128, (32, depth), np.int8), W, constant=True)
        results.append(p.op("fully_connected", [x, w], "i32", (rows, 32)))
    text = p.text(*results)
    assert len(re.findall(r'qops.kernel = "\w+_tdpbusd', lower_to_vector(text, "amx"))) == 4
    check(text, p.inputs)


def test_large_weights_are_streamed_and_prefetched():
    text, inputs = fc(100, 2048, 1060)
    lowered = lower_to_vector(text, "amx")
    assert "qops.streamed" in lowered and "memref.prefetch" in lowered
    check(text, inputs)


def test_emulation_gives_the_same_bits(tmp_path):
    text, inputs = fc(40, 200, 50)
    assert "amx.tile_muli" in lower_to_vector(text, "amx")
    expected = qops.compile(text, "reference")(*inputs)
    np.testing.assert_array_equal(run_emulated(text, inputs, "amx", tmp_path), expected)


@pytest.mark.parametrize(("rows", "depth"), [(1, 768), (256, 13)])
def test_one_row_or_a_short_sum_stays_on_vectors(rows, depth):
    assert "_vpdpbusd" in lower_to_vector(fc(rows, depth, 256)[0], "amx")
