"""Float products through shared memory: the reference's bits, with wide loads."""

import re

import numpy as np
import pytest
from cuda_kernels import compile_to_ptx, list_schedules, run_profiled, slow, with_gpu_schedule
from programs import Blocked, Program
from test_block_kernels import floats, products

import qops


def assert_same_bits(got, expected, name=""):
    np.testing.assert_array_equal(got.view(np.uint32), expected.view(np.uint32), err_msg=name)


def list_tiles(program, y, chip="sm_80"):
    return sorted(
        (name for name in list_schedules(program.text(y), chip) if name.endswith("stages")),
        reverse=True,
    )


def float_conv(channels, filters, *, groups=1):
    p = Program()
    x = p.tensor(floats(2, 9, 10, channels))
    w, bias = (
        p.tensor(floats(*shape), constant=True)
        for shape in ((filters, 3, 3, channels // groups), (filters,))
    )
    window = {"padding": [1] * 4, "layout": "nhwc", "groups": groups}
    y = p.op("conv2d", [x, w], "f32", (2, 9, 10, filters), bias=bias, activation="relu", **window)
    return p, y


@pytest.mark.parametrize(
    ("chip", "tiles"),
    [("sm_80", slice(1)), slow("sm_80", slice(1, None, 2)), slow("sm_75", slice(0, None, 2))],
    ids=str,
)
def test_every_tile_gives_the_same_bits(chip, tiles, tmp_path):
    # Neither rows, columns nor `k` fill whole tiles.
    program, y = float_conv(6, 37 if tiles.stop else 132)
    (expected,) = program.run(y, "reference")
    for name in list_tiles(program, y, chip)[tiles]:
        got, launches = run_profiled(tmp_path, program, y, name, chip)
        assert_same_bits(got, expected, name)
        assert launches[name]["conflicts"] == 0, name


@pytest.mark.slow
def test_groups_are_tiled_too(tmp_path):
    program, y = float_conv(16, 32, groups=2)
    got, _ = run_profiled(tmp_path, program, y, list_tiles(program, y)[0])
    assert_same_bits(got, program.run(y, "reference")[0])


def fc(x, w, bias, *, constant):
    p = Program()
    operands = [p.tensor(x), p.tensor(w, constant=constant)]
    return p, p.op("fully_connected", operands, "f32", (len(x), len(w)), bias=p.tensor(bias))


@pytest.mark.parametrize("constant", [False, slow(True)])
def test_spare_terms_keep_a_negative_zero(constant):
    x, w = np.zeros((16, 21), np.float32), -np.ones((16, 21), np.float32)
    program, y = fc(x, w, np.full(16, -0.0, np.float32), constant=constant)
    text = with_gpu_schedule(program.text(y), list_tiles(program, y)[0])
    got = qops.compile(text, "cuda-sim")(*program.inputs)
    assert np.signbit(got).all()
    assert_same_bits(got, program.run(y, "reference")[0])


@pytest.mark.parametrize("chip", ["sm_80", slow("sm_75")])
def test_matmul_with_every_size_unknown(chip):
    p = Program()
    a, b = (p.tensor(floats(1, 1, 1), hidden=[0, 1, 2]) for _ in range(2))
    y = p.op("matmul", [a, b], "f32", (1, 1, 1), [0, 1, 2])
    function, reference = (
        qops.compile(p.text(y), "cuda-sim", chip=chip),
        qops.compile(p.text(y), "reference"),
    )
    sizes = [
        (2, 70, 83, 35),
        (1, 1, 1, 1),
        (3, 5, 0, 4),
        (2, 0, 7, 3),
        (1, 3, 8, 0),
        (1, 2, 4099, 3),
    ]
    for batch, rows, depth, columns in sizes:
        x, w = floats(batch, rows, depth), floats(batch, depth, columns)
        assert_same_bits(function(x, w), reference(x, w))


def count_loads(ptx, kernel):
    """How often the kernel has each kind of load from shared memory in a loop that multiplies."""
    body = ptx.split(f".entry {kernel}")[1].split(".entry")[0]
    loop = max(re.split(r"\$L__BB\w+:", body), key=lambda block: block.count("fma.rn"))
    return loop.count("fma.rn"), re.findall(r"ld\.(?:shared|global)\S*", loop)


@pytest.mark.slow
def test_a_large_product_takes_wide_loads_for_a_tile_of_sums(tmp_path):
    program, y = fc(floats(2048, 256), floats(2048, 256), floats(2048), constant=False)
    ptx = compile_to_ptx(program.text(y), "sm_80", tmp_path)
    products, loads = count_loads(ptx, "fma_")
    assert (products, len(loads)) == (256, 16)
    assert all(re.match(r"ld\.shared\.(v4\.\w32|v2\.b64)", load) for load in loads), loads


@pytest.mark.slow
def test_blocked_weights_share_many_float_rows(tmp_path):
    text, _ = products([(Blocked("u4", 32, "f16"), True, False)], 1, depth=256, columns=64)
    ptx = compile_to_ptx(text, "sm_80", tmp_path)
    count, loads = count_loads(ptx, "blocks_64x64_fma")
    assert count >= 256
    assert len(loads) == 32 + 2
    # The kernel for a few rows reads its input four floats at a time.
    _, loads = count_loads(ptx, "blocks_8x32_fma")
    assert sum(".v4" in load for load in loads) == 8 * 32 // 4, loads


@pytest.mark.slow
@pytest.mark.parametrize(
    "element",
    [
        Blocked("u2", 16, "f16"),
        Blocked("i4", 128, "f32", zero_points=True),
        Blocked("i8", 48, "f16"),
    ],
    ids=str,
)
def test_blocked_tiles_give_the_same_bits(element):
    text, (_, *others) = products([(element, False, False)], 1, depth=300, columns=70)
    function, reference = (qops.compile(text, target) for target in ("cuda-sim", "reference"))
    for rows in (31, 32, 130):
        assert_same_bits(
            function(floats(rows, 300), *others), reference(floats(rows, 300), *others)
        )
