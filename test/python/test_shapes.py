"""Kernels whose code depends on a size: odd channels, `?` images and rows, and transposes."""

import numpy as np
import pytest
from programs import STORAGE, TO_LAYOUT, Program, Quantized, lower_to_vector, run_emulated

import qops

pytestmark = pytest.mark.filterwarnings("ignore:the qops.constant inputs are packed anew")

X, W, Y = Quantized("u8", 0.05, 120), Quantized("i8", 0.01), Quantized("u8", 0.9, 110)


def draw(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


def check_calls(text, target, calls):
    function, reference = (qops.compile(text, name, threads=2) for name in (target, "reference"))
    for inputs in calls:
        np.testing.assert_array_equal(function(*inputs), reference(*inputs))


@pytest.mark.parametrize(("depth", "columns"), [(58, 58), (5, 24), (7, 120)])
def test_odd_channels_are_read_in_place_and_stored_under_a_mask(depth, columns, tmp_path):
    p = Program()
    x = p.tensor(draw(13, depth), X)
    w = p.tensor(draw(columns, depth, dtype=np.int8), W, constant=True)
    y = p.op("fully_connected", [x, w], Y, (13, columns))
    text = p.text(p.op("add", [y, p.tensor(draw(13, columns), Y)], Y, y.shape))
    lowered = lower_to_vector(text, "avx512-vnni")
    assert lowered.count("memref.alloc(") == 1
    assert "vector.maskedstore" in lowered
    expected = qops.compile(text, "reference")(*p.inputs)
    np.testing.assert_array_equal(run_emulated(text, p.inputs, "avx512-vnni", tmp_path), expected)


def test_each_count_of_leftover_rows(target):
    p = Program()
    x = p.tensor(draw(1, 37), X, hidden=[0])
    w = p.tensor(draw(70, 37, dtype=np.int8), W, constant=True)
    text = p.text(p.op("fully_connected", [x, w], Y, (1, 70), [0]))
    check_calls(text, target, [[draw(rows, 37)] for rows in range(17)])


def conv_of_any_image(channels, groups=1, padding=1, weights="constant"):
    p = Program()
    x = p.tensor(draw(1, 3, 3, channels), X, hidden=[0, 1, 2])
    filters = draw(channels, 3, 3, channels // groups, dtype=np.int8)
    w = p.tensor(filters, W, constant=weights == "constant")
    clauses = {"padding": [padding] * 4, "groups": groups, "layout": "nhwc"}
    y = p.op("conv2d", [x, w], Y, x.shape, x.hidden, **clauses)
    return p.text(y, prepared=[w] if weights == "prepared" else []), p.inputs[1:]


@pytest.mark.parametrize(
    "weights",
    [
        "constant",
        *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("prepared", "changing")),
    ],
)
def test_a_3x3_conv_of_any_image_has_a_kernel_for_small_ones(weights):
    text, rest = conv_of_any_image(64, weights=weights)
    lowered = lower_to_vector(text, "avx2")
    assert 'qops.kernel = "winograd4' in lowered
    assert 'qops.kernel = "contract' in lowered
    images = [(0, 4, 4), (1, 1, 1), (3, 2, 3), (1, 1, 30), (1, 20, 19)]
    check_calls(text, "host", [[draw(*image, 64), *rest] for image in images])


@pytest.mark.parametrize("padding", [0, 1])
def test_depthwise_pixels_share_a_register_at_any_width(padding, target):
    text, _ = conv_of_any_image(16, groups=16, padding=padding)
    assert "depthwise_9x4" in lower_to_vector(text, "avx512-vnni")
    check_calls(text, target, [[draw(2, 3, width, 16)] for width in range(3 - 2 * padding, 12)])


@pytest.mark.parametrize(
    ("layout", "dtype"), [("nchw", np.uint8), ("nchw4", np.uint8), ("nchw", np.float32)]
)
def test_a_layout_change_takes_any_image(layout, dtype, target):
    """There are loops for long rows, for short ones, and for those that hold no tile."""
    images = [draw(2, 68, 1, width, dtype=dtype) for width in (0, 1, 3, 4, 15, 16, 63, 64, 135)]
    for source, result in ((layout, "nhwc"), ("nhwc", layout)):
        p, element = Program(), X if dtype == np.uint8 else "f32"
        hidden = {layout: [0, 2, 3], "nhwc": [0, 1, 2]}
        x = p.tensor(TO_LAYOUT[source](images[1]), element, hidden=hidden[source])
        shape, change = TO_LAYOUT[result](images[1]).shape, f" from {source} to {result}"
        text = p.text(p.op("convert_layout", [x], element, shape, hidden[result], text=change))
        function = qops.compile(text, target, threads=2)
        assert 'qops.kernel = "transpose"' in lower_to_vector(text, "avx2")
        for image in images:
            converted = function(TO_LAYOUT[source](image))
            np.testing.assert_array_equal(converted, TO_LAYOUT[result](image))


def layer_with_changing_weights(shape, filters, storages=("u8", "i8"), hidden=(), **clauses):
    """With zero points on both sides, and sums that are not requantized."""
    p = Program()
    x, w = (
        p.tensor(draw(*size, dtype=STORAGE[storage]), Quantized(storage, 0.1, 101), hidden=dims)
        for size, storage, dims in zip((shape, filters), storages, (hidden, ()), strict=True)
    )
    op = "conv2d" if clauses else "fully_connected"
    result = (*shape[:-1], filters[0])
    return p.text(p.op(op, [x, w], "i32", result, range(len(shape) - 1), **clauses)), p.inputs


@pytest.mark.parametrize("target_name", ["avx2", "avx512-vnni"])
@pytest.mark.parametrize(
    ("shape", "filters", "options"),
    [
        ((1, 256), (32, 256), {}),
        ((7, 333), (21, 333), {"storages": ("i8", "u8")}),
        ((2, 2000), (33, 2000), {"storages": ("u8", "u8")}),
        ((1, 3, 2, 90), (19, 3, 3, 90), {"padding": [1] * 4, "layout": "nhwc"}),
    ],
)
def test_few_rows_do_not_pack_changing_weights(shape, filters, options, target_name, tmp_path):
    text, inputs = layer_with_changing_weights(shape, filters, **options)
    assert 'qops.kernel = "unpacked' in lower_to_vector(text, target_name)
    expected = qops.compile(text, "reference")(*inputs)
    np.testing.assert_array_equal(run_emulated(text, inputs, target_name, tmp_path), expected)


def test_one_column_of_changing_weights(target):
    text, inputs = layer_with_changing_weights((2, 200), (1, 200))
    check_calls(text, target, [inputs])


def test_each_call_chooses_whether_to_pack_changing_weights(target):
    text, (_, w) = layer_with_changing_weights((1, 260), (35, 260), hidden=[0])
    lowered = lower_to_vector(text, "avx2")
    assert 'qops.kernel = "unpacked' in lowered
    assert 'qops.kernel = "contract' in lowered
    check_calls(text, target, [[draw(rows, 260), w] for rows in (0, 1, 2, 6, 13, 200)])


@pytest.mark.parametrize(("depth", "columns"), [(0, 5), (70, 33), (128, 1)])
def test_amx_takes_any_depth_and_columns(depth, columns, tmp_path):
    p = Program()
    x = p.tensor(draw(35, depth), X, hidden=[0, 1])
    w = p.tensor(draw(depth, columns), X, hidden=[0, 1])
    text = p.text(p.op("matmul", [x, w], Y, (35, columns), [0, 1]))
    assert "amx.tile_muli" in lower_to_vector(text, "amx")
    expected = qops.compile(text, "reference")(*p.inputs)
    np.testing.assert_array_equal(run_emulated(text, p.inputs, "amx", tmp_path), expected)


@pytest.mark.parametrize("width", [3, 32])
def test_amx_gathers_the_windows_of_a_narrow_image(width, tmp_path):
    text, _ = conv_of_any_image(64)
    lowered = lower_to_vector(text, "amx")
    assert '_tdpbusd"' in lowered
    assert '_tdpbusd_gathered"' in lowered
    inputs = [draw(2, 3, width, 64)]
    expected = qops.compile(text, "reference")(*inputs)
    np.testing.assert_array_equal(run_emulated(text, inputs, "amx", tmp_path), expected)
