"""The CUDA kernels: every schedule's bits, the simulator's counters, and what `ptxas` says."""

import functools
import re

import numpy as np
import pytest
from attentions import Attention
from cuda_kernels import (
    CHIPS,
    RESNET50,
    assert_assembles_well,
    bag,
    compile_to_ptx,
    conv,
    draw_codes,
    list_schedules,
    rounded_fc,
    run_profiled,
    slow,
    with_gpu_schedule,
)
from programs import ROW_FORMATS, Program, Quantized, as_list

import qops


def run(program, result, schedule=None, **options):
    text = program.text(result)
    text = with_gpu_schedule(text, schedule) if schedule else text
    return qops.compile(text, **{"target": "cuda-sim", **options})(*program.inputs)


def one_for_each(pattern, schedules):
    """The first of the `schedules` for each value of what `pattern` captures."""
    return list({re.search(pattern, name)[0]: name for name in reversed(schedules)}.values())


@pytest.fixture
def profile(tmp_path):
    return functools.partial(run_profiled, tmp_path)


@pytest.mark.parametrize(
    ("chip", "hard"), [("sm_75", False), ("sm_80", True), slow("sm_75", True), slow("sm_80", False)]
)
def test_every_tile_gives_the_same_bits(chip, hard, profile):
    # Neither rows, columns nor `k` fill whole tiles.
    program, y = conv(13, 48, 264 if hard else 272, 3, 1, batch=2, hard=hard)
    (expected,) = program.run(y, "host")
    schedules = list_schedules(program.text(y), chip)
    kinds = r"x\d+_\d+stages|\d+splits" if hard else r"\d+x\d+"
    for name in one_for_each(kinds, schedules) + one_for_each(r"(\d+splits)?$", schedules):
        got, launches = profile(program, y, name, chip)
        np.testing.assert_array_equal(got, expected, err_msg=name)
        assert list(launches) == [name]
        assert launches[name]["conflicts"] == 0, name


@pytest.mark.parametrize("channels", [3, 8])
def test_every_dp4a_tile_gives_the_same_bits(channels):
    program, y = conv(9, channels, 14, 3, 2, batch=3, hard=True, hidden=[0])
    (expected,) = program.run(y, "reference")
    for name in one_for_each(
        r"_\d" if channels == 3 else r"x\d+", list_schedules(program.text(y), "sm_80")
    ):
        assert name.startswith("dp4a")
        np.testing.assert_array_equal(run(program, y, name), expected, err_msg=name)


def test_any_conv_runs_on_dp4a_by_option(profile):
    program, y = conv(14, 64, 64, 3, 1, hard=True)
    got, launches = profile(program, y, flags=["--dp4a"])
    np.testing.assert_array_equal(got, program.run(y, "host")[0])
    counters = launches.values()
    assert not any(one["mma"] for one in counters)
    assert sum(one["dp4a"] for one in counters) * 32 * 4 >= 14 * 14 * 64 * 9 * 64


@pytest.mark.parametrize("chip", ["sm_75", "sm_80"])
@pytest.mark.parametrize("storages", [("u8", "u8"), ("u8", "i8"), ("i8", "u8"), ("i8", "i8")])
def test_sums_wrap_on_tensor_cores(chip, storages):
    program = Program()
    extremes = {"u8": np.uint8(255), "i8": np.int8(-128)}
    x, w = (program.tensor(np.full((2, 140_000), extremes[s]), Quantized(s)) for s in storages)
    y = program.op("fully_connected", [x, w], "i32", (2, 2))
    total = np.int64(140_000) * extremes[storages[0]] * extremes[storages[1]]
    assert total != total.astype(np.int32)
    unsplit = next(name for name in list_schedules(program.text(y), chip) if "split" not in name)
    np.testing.assert_array_equal(run(program, y, unsplit, chip=chip), total.astype(np.int32))


@pytest.mark.parametrize("chip", ["sm_75", "sm_80"])
def test_matmul_with_every_size_unknown(chip):
    random, program = np.random.default_rng(0), Program()
    a, b = (
        program.tensor(np.zeros((1, 1, 1), np.uint8), Quantized("u8", 1, z), hidden=[0, 1, 2])
        for z in (3, 200)
    )
    text = program.text(program.op("matmul", [a, b], "i32", (1, 1, 1), [0, 1, 2]))
    function = qops.compile(text, target="cuda-sim", chip=chip)
    for batch, rows, depth, columns in [
        (2, 70, 333, 65),
        (1, 1, 1, 1),
        (3, 5, 0, 4),
        (2, 0, 7, 3),
        (1, 3, 64, 0),
    ]:
        x = draw_codes(random, (batch, rows, depth), "u8")
        w = draw_codes(random, (batch, depth, columns), "u8")
        np.testing.assert_array_equal(
            function(x, w), (x.astype(np.int32) - 3) @ (w.astype(np.int32) - 200)
        )


@pytest.mark.parametrize(("chip", "half"), [("sm_75", "f16"), ("sm_80", "f16"), ("sm_80", "bf16")])
def test_rounded_fc_runs_on_tensor_cores_only_by_option(chip, half, profile):
    program, y = rounded_fc(70, 300, 100, half)
    (expected,) = program.run(y, "reference")
    np.testing.assert_array_equal(run(program, y, chip=chip), expected)
    got, launches = profile(program, y, chip=chip, flags=["--reorder-sums"])
    np.testing.assert_array_equal(run(program, y, chip=chip, reorder_sums=True), got)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4)
    assert any(counters["mma"] for counters in launches.values())


def sum_along(axis, shape, hidden=()):
    program = Program()
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    x, start = program.tensor(x, hidden=hidden), program.tensor(x.take(0, axis))
    operands = f"ins({x.name} : {x.type}) outs({start.name} : {start.type})"
    op = f"linalg.reduce {{ arith.addf }} {operands} dimensions = [{axis}]"
    return program, program.emit(start, op)


@pytest.mark.parametrize(
    ("shape", "hidden", "kernel"),
    [
        ((3, 768), (), "reduce_32x1"),
        ((3, 77), (1,), "reduce_32x1"),
        ((50, 5), (), "reduce_8x1"),
        ((4096, 100), (), "reduce_8x4"),
        ((4096, 6), (), "reduce_8x1"),
        ((8192, 22), (), "reduce_16x2"),
        ((2, 9000), (), "rows_256"),
    ],
)
def test_threads_share_a_row_sum_and_keep_its_order(shape, hidden, kernel, profile):
    program, y = sum_along(1, shape, hidden)
    got, launches = profile(program, y)
    np.testing.assert_array_equal(got, program.run(y, "reference")[0])
    assert any(kernel in name for name in launches), list(launches)


@pytest.mark.parametrize("length", [3000, 5000])
def test_threads_share_a_chain_only_by_option(length, profile):
    program, y = sum_along(0, (length, 4))
    (expected,) = program.run(y, "reference")
    np.testing.assert_array_equal(run(program, y), expected)
    got, launches = profile(program, y, flags=["--reorder-sums"])
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-3)
    assert any("reduce_256" in name for name in launches)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("conv_2d_nchw_fchw", [(2, 5, 7, 7), (6, 5, 3, 3), (2, 6, 5, 5)]),
        ("conv_2d_nhwc_hwcf", [(2, 7, 7, 5), (3, 3, 5, 6), (2, 5, 5, 6)]),
    ],
)
def test_a_float_kernel_follows_the_order_of_the_loops(op, shapes, profile):
    random, program = np.random.default_rng(0), Program()
    x, w, start = (program.tensor(np.float32(random.normal(size=shape))) for shape in shapes)
    inputs = f"ins({x.name}, {w.name} : {x.type}, {w.type})"
    y = program.emit(
        start, f"linalg.{op} {inputs} outs({start.name} : {start.type}) -> {start.type}"
    )
    got, launches = profile(program, y)
    np.testing.assert_array_equal(got, program.run(y, "reference")[0])
    assert any(name.startswith("fma_") for name in launches)


@pytest.mark.parametrize("zero_point", [0, 1, 128, 255])
def test_rounding_by_addition_keeps_ties_even(zero_point):
    program = Program()
    x = program.tensor(np.arange(-600, 600, dtype=np.float32) / 2)
    y = program.op("quantize", [x], Quantized("u8", 1, zero_point), x.shape)
    expected = np.clip(np.rint(program.inputs[0]) + zero_point, 0, 255)
    np.testing.assert_array_equal(run(program, y), expected)


@pytest.mark.parametrize("size", [0, 1, 1023, 300_001])
def test_parameters_are_chosen_on_the_device(size):
    program = Program()
    x = program.tensor(
        np.random.default_rng(size).normal(1, 3, size).astype(np.float32), hidden=[0]
    )
    y = program.op("quantize", [x], Quantized("u8", known="chosen"), x.shape, [0])
    for got, expected in zip(as_list(run(program, y)), program.run(y, "reference"), strict=True):
        np.testing.assert_array_equal(got, expected)


def test_few_long_columns_are_reduced_by_many_threads(profile):
    program = Program()
    x = program.tensor(np.random.default_rng(0).normal(size=(20_000, 4)).astype(np.float32))
    y = program.op("quantize", [x], Quantized("i8", axis=1, known="chosen"), x.shape)
    for got, expected in zip(run(program, y), program.run(y, "reference"), strict=True):
        np.testing.assert_array_equal(got, expected)
    launches = profile(program, y, outputs=3)[1]
    assert any("reduce" in name and one["grid"] > 4 for name, one in launches.items())


def test_unknown_rows_never_split():
    program, y = conv(7, 512, 512, 3, 1, hidden=[0])
    assert not any("split" in name for name in list_schedules(program.text(y), "sm_80"))


@pytest.mark.parametrize(
    "layer", [slow(x) if i % 5 else x for i, x in enumerate(RESNET50)], ids=str
)
def test_resnet50_uses_its_memory_well(layer, profile):
    """On the tiles of batch 1, and on one image with the tiles of batch 64."""
    program, y = conv(*layer)
    (expected,) = program.run(y, "host")
    large = conv(*layer, batch=64)
    for schedule in (None, list_schedules(large[0].text(large[1]), "sm_80")[0]):
        got, launches = profile(program, y, schedule)
        np.testing.assert_array_equal(got, expected)
        assert next(iter(launches)).startswith("mma")
        for name, counters in launches.items():
            assert counters["conflicts"] == 0, name
            assert counters["load-used"] >= 90, name
            assert counters["store-used"] >= 90, name


def attention(queries):
    a = Attention(batch=1, queries=queries, keys=128, depth=64, width=64, causal=True)
    return a.build(a.draw())


@pytest.mark.parametrize(
    ("queries", "kernel", "used"), [(1, "attention_blocks", 98), (32, "attention_32", 100)]
)
def test_attention_uses_its_memory_well(queries, kernel, used, profile):
    _, launches = profile(*attention(queries))
    assert len(launches) <= 2
    assert launches[kernel]["loop-conflicts"] == 0
    # Merging the blocks of keys reads single numbers: each block's largest score and total.
    assert launches[kernel]["load-used"] >= used


LAYERS = {
    "attention": lambda: attention(1),
    "large": lambda: conv(28, 128, 128, 3, 1, batch=64),
    "hard": lambda: conv(14, 256, 256, 3, 1, batch=64, hard=True, hidden=[0]),
    "split": lambda: conv(7, 512, 512, 3, 1),
    "stem": lambda: conv(224, 3, 64, 7, 2, batch=8),
    "narrow": lambda: conv(56, 8, 8, 3, 1, batch=8),
    "f16": lambda: rounded_fc(2048, 768, 768, "f16"),
    **{f"bag{rowwise.bits}{rowwise.format}": lambda r=rowwise: bag(r) for rowwise in ROW_FORMATS},
}


@pytest.mark.parametrize("chip", [CHIPS[0], *map(slow, CHIPS[1:])])
def test_kernels_assemble_without_spills(chip, tmp_path):
    texts = [program.text(y) for program, y in (build() for build in LAYERS.values())]
    module = "".join(
        text.replace("@main", f"@{name}") for name, text in zip(LAYERS, texts, strict=True)
    )
    ptx = compile_to_ptx(module, chip, tmp_path)
    for instruction in ("mma.sync", "ldmatrix", "dp4a", "st.global.v", ".extern .shared"):
        assert instruction in ptx
    assert ("cp.async" in ptx) == (chip != "sm_75")
    assert_assembles_well(ptx, chip, tmp_path)
