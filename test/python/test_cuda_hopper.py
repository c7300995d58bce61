"""The `wgmma` kernels of `sm_90a`: their bits in the simulator, and what `ptxas` says."""

import re

import numpy as np
import pytest
from cuda_kernels import (
    assert_assembles_well,
    compile_to_ptx,
    conv,
    draw_codes,
    list_schedules,
    with_gpu_schedule,
)
from programs import Program, Quantized

import qops

HOPPER = {"target": "cuda-sim", "chip": "sm_90a"}


def list_wgmma(text):
    return [name for name in list_schedules(text, "sm_90a") if name.startswith("wgmma")]


def check(program, y, schedule=None):
    text = program.text(y)
    schedule = schedule or list_wgmma(text)[0]
    got = qops.compile(with_gpu_schedule(text, schedule), **HOPPER)(*program.inputs)
    np.testing.assert_array_equal(got, program.run(y, "reference")[0], err_msg=schedule)


def fc(rows, depth, columns, storages=("u8", "i8"), result="i32", zero_points=(3, 0)):
    random, p = np.random.default_rng(depth), Program()
    x, w = (
        p.tensor(
            draw_codes(random, (size, depth), storage), Quantized(storage, 0.01, z), constant=c
        )
        for size, storage, z, c in zip(
            (rows, columns), storages, zero_points, (False, True), strict=True
        )
    )
    return p, p.op("fully_connected", [x, w], result, (rows, columns))


@pytest.mark.parametrize(
    "tile",
    [
        "128x256x32",
        "128x64x64",
        *(
            pytest.param(tile, marks=pytest.mark.slow)
            for tile in ("256x128x128", "128x128x32", "64x256x64", "64x128x128", "64x64x32")
        ),
    ],
)
def test_every_tile_gives_the_same_bits(tile):
    # Neither rows, columns nor `k` fill whole tiles, and the halo is not 0.
    program, y = conv(12, 40, 72, 3, 1, batch=2, hard=True)
    (schedule,) = (name for name in list_wgmma(program.text(y)) if f"_{tile}_" in name)
    check(program, y, schedule)


@pytest.mark.parametrize("schedule", ["wgmma_64x64x32_8stages", "wgmma_256x128x32_8stages"])
def test_a_block_takes_several_tiles(schedule):
    rows = int(re.search(r"\d+", schedule)[0]) * 132 * (5 if "64" in schedule else 1) + 70
    check(*fc(rows, 80, 4, result=Quantized("u8", 0.1, 100)), schedule)


@pytest.mark.slow
@pytest.mark.parametrize("storages", [("u8", "u8"), ("u8", "i8"), ("i8", "u8"), ("i8", "i8")])
def test_each_sign_with_both_zero_points(storages):
    check(*fc(70, 200, 37, storages, "f32", (3, 5)))


@pytest.mark.slow
@pytest.mark.parametrize("zero_point", [0, 200])
@pytest.mark.parametrize(
    ("kernel", "strides", "dilations", "padding"),
    [
        ((3, 2), (2, 3), (1, 1), (2, 0, 1, 3)),
        ((2, 3), (1, 2), (4, 2), (0, 3, 2, 0)),
        ((1, 1), (2, 2), (1, 1), (0, 0, 0, 0)),
        ((1, 5), (1, 1), (1, 1), (0, 2, 0, 2)),
        ((5, 1), (1, 1), (1, 1), (2, 0, 2, 0)),
    ],
)
def test_windows(kernel, strides, dilations, padding, zero_point):
    random, p = np.random.default_rng(0), Program()
    x = draw_codes(random, (3, 9, 14, 48), "u8")
    x = p.tensor(x, Quantized("u8", 1, zero_point), hidden=[0])
    w = p.tensor(draw_codes(random, (20, *kernel, 48), "i8"), Quantized("i8"))
    sides = [
        (side + padding[i] + padding[i + 2] - (kernel[i] - 1) * dilations[i] - 1) // strides[i] + 1
        for i, side in enumerate((9, 14))
    ]
    window = {"strides": list(strides), "dilations": list(dilations), "padding": list(padding)}
    check(p, p.op("conv2d", [x, w], "i32", (3, *sides, 20), [0], layout="nhwc", **window))


def test_matmul_with_every_size_unknown():
    random, program = np.random.default_rng(0), Program()
    a, b = (
        program.tensor(np.zeros((1, 1, 1), np.uint8), Quantized("u8", 1, z), hidden=[0, 1, 2])
        for z in (3, 200)
    )
    text = program.text(program.op("matmul", [a, b], "i32", (1, 1, 1), [0, 1, 2]))
    function = qops.compile(with_gpu_schedule(text, "wgmma_64x64x64_8stages"), **HOPPER)
    sizes = [(2, 70, 333, 65), (1, 1, 1, 1), (3, 5, 0, 4), (2, 0, 7, 3), (1, 3, 64, 0)]
    for batch, rows, depth, columns in sizes:
        x = draw_codes(random, (batch, rows, depth), "u8")
        w = draw_codes(random, (batch, depth, columns), "u8")
        np.testing.assert_array_equal(
            function(x, w), (x.astype(np.int32) - 3) @ (w.astype(np.int32) - 200)
        )


def test_rows_whose_number_is_data(m):
    x, flags = m.input(m.codes(np.uint8, 90, 48)), m.input(m.floats(90) > 0)
    w = m.codes(np.int8, 48, 20)
    y = m.node("MatMulInteger", m.node("Compress", x, flags, axis=0), w)
    function = qops.compile(qops.import_onnx(m.proto(y)), **HOPPER)
    x, flags = m.feeds.values()
    for chosen in (flags, flags & False):
        np.testing.assert_array_equal(function(x, chosen), x[chosen].astype(np.int32) @ w)


def test_only_sm_90a_gets_wgmma():
    program, y = conv(28, 128, 128, 3, 1, batch=64)
    assert list_schedules(program.text(y), "sm_90a")[0].startswith("wgmma")
    for chip in ("sm_90", "sm_100"):
        assert all(name.startswith("mma") for name in list_schedules(program.text(y), chip))


def test_what_tma_cannot_read_stays_on_mma():
    for layer in (conv(40, 32, 32, 3, 9), conv(8, 32, 32, 3, 1, hidden=[1])):
        assert not list_wgmma(layer[0].text(layer[1]))


@pytest.mark.slow
@pytest.mark.parametrize("tile", ["128x256", "256x128", "128x128", "64x256", "64x64"])
@pytest.mark.parametrize("hard", [False, True])
def test_kernels_assemble_without_spills_or_serialization(tile, hard, tmp_path):
    program, y = conv(14, 256, 512, 3, 1, batch=64, hard=hard, hidden=[0] * hard)
    text = program.text(y)
    schedule = next(name for name in list_wgmma(text) if f"_{tile}x128_" in name)
    ptx = compile_to_ptx(with_gpu_schedule(text, schedule), "sm_90a", tmp_path)
    assert "wgmma.mma_async" in ptx
    assert_assembles_well(ptx, "sm_90a", tmp_path)
