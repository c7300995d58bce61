"""The kernels of blocked products: every tile of every target has the reference's bits."""

import re
import subprocess

import numpy as np
import pytest
from programs import Blocked, Program, as_list
from random_configurations import CPU_TARGETS, Configuration
from test_assembly import FORBIDDEN, assemble, find_innermost_loops

import qops

#: The weights, whether they are constant, and whether the input is quantized.
FORMS = [
    (Blocked("u4", 32, "f16"), True, True),
    (Blocked("i8", 64, "f32", zero_points=True), False, True),
    (Blocked("i2", 48, "f16", zero_points=True), True, True),
    (Blocked("i4", 16, "f32"), False, False),
]
MORE_FORMS = [
    (Blocked("u8", 32, "f32"), True, True),
    (Blocked("u4", 128, "f32", zero_points=True), False, True),
    (Blocked("u2", 32, "f16"), False, True),
    (Blocked("u8", 48, "f16", zero_points=True), True, False),
]
QUICK = ["avx2", "avx512-vnni", "amx", "aarch64-dotprod", "sm_80"]
CONFIGURATIONS = [
    pytest.param(
        Configuration(name, threads=2, guard="end")
        if name in CPU_TARGETS
        else Configuration("cuda-sim", chip=name),
        id=name,
        marks=[] if name in QUICK else pytest.mark.slow,
    )
    for name in (*CPU_TARGETS, "sm_75", "sm_80")
]


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def products(forms, rows, depth=150, columns=37, hidden=(0,)):
    """By default no size is a multiple of a tile or of a block."""
    p = Program()
    x, bias = p.tensor(floats(rows, depth), hidden=hidden), p.tensor(floats(columns))
    results = []
    for element, is_constant, is_int8 in forms:
        operand = x
        if is_int8:
            operand = p.op("quantize", [x], Blocked("i8", element.block), x.shape, hidden)
        w = p.tensor(floats(columns, depth), element, constant=is_constant)
        results.append(
            p.op("fully_connected", [operand, w], "f32", (rows, columns), hidden, bias=bias)
        )
    return p.text(*results), p.inputs


def check(configuration, text, calls):
    reference = qops.compile(text, "reference")
    for inputs, outcomes in zip(calls, configuration.run(text, calls), strict=True):
        for outcome in outcomes:
            np.testing.assert_array_equal(outcome, as_list(reference(*inputs)))


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("forms", [FORMS, pytest.param(MORE_FORMS, marks=pytest.mark.slow)])
def test_any_count_of_rows(forms, configuration):
    text, (_, *others) = products(forms, 1)
    check(configuration, text, [[floats(rows, 150), *others] for rows in (0, 1, 3, 39, 101)])


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("rows", [3, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 45))])
def test_static_rows_and_many_blocks(rows, configuration):
    text, inputs = products(FORMS[:1], rows, depth=1120, columns=32, hidden=())
    check(configuration, text, [inputs])


@pytest.mark.parametrize("target", ["avx2", "avx512"])
def test_the_largest_codes_do_not_saturate(target):
    p = Program()
    x, w = (
        p.tensor(floats(2, 128), Blocked("i8", 128)),
        p.tensor(floats(3, 128), Blocked("u4", 128)),
    )
    text = p.text(p.op("fully_connected", [x, w], "f32", (2, 3)))
    inputs = [np.full_like(a, value) for a, value in zip(p.inputs, (0, 1, 0, 1), strict=True)]
    inputs[0].view(np.int8)[:], inputs[2].view(np.uint8)[:] = [[-128], [127]], 0xFF
    ((first, *_),) = Configuration(target).run(text, [inputs])
    np.testing.assert_array_equal(first, [[[-128 * 128 * 7] * 3, [127 * 128 * 7] * 3]])


@pytest.mark.parametrize(
    ("cpu", "is_int8", "instruction"),
    [
        ("avx512-vnni", True, "vpdpbusd .*zmm"),
        ("avx-vnni", True, "{vex} vpdpbusd .*ymm"),
        ("avx512", True, "vpmaddubsw .*zmm"),
        ("avx2", True, "vpmaddubsw .*ymm"),
        ("amx", True, "tdpbssd"),
        ("aarch64-dotprod", True, r" sdot .*\[3\]"),
        ("avx512", False, "vfmadd.*zmm"),
        ("aarch64", False, r" fmla .*\[3\]"),
    ],
)
def test_weights_are_unpacked_beside_their_instruction(cpu, is_int8, instruction, tmp_path):
    text, _ = products([(Blocked("u4", 32, "f16"), True, is_int8)], 1, depth=256, columns=64)
    assembly = assemble(text, cpu, tmp_path)
    kernel = assembly[re.search(r"^blocks_\S+:", assembly, re.M).start() :].split(".Lfunc_end")[0]
    if cpu == "amx":
        assert instruction in kernel
        assert not re.search("%tmm.*(Spill|Reload)", kernel)
        return
    loops = [loop for loop in find_innermost_loops(kernel) if re.search(instruction, loop)]
    assert loops
    for loop in loops:
        assert re.search(" (vpsrl[dw]|ushr) ", loop)
        assert cpu != "avx512-vnni" or not FORBIDDEN.search(loop), loop


@pytest.mark.parametrize(
    ("target", "pipeline"),
    [("avx2", "qops-to-cpu-kernels{target=avx2}"), ("cuda-sim", "qops-to-gpu-kernels")],
)
def test_an_edited_schedule_is_kept(target, pipeline):
    text, inputs = products(FORMS[:1], 7)
    kernels = str(qops.Module(text).run_passes(pipeline))
    edits = {
        "rows = 3, columns = 8": "rows = 2, columns = 16",
        '"mma.m16n8k32.i8", rows = 32': '"dp4a", rows = 8',
    }
    edited = kernels
    for before, after in edits.items():
        edited = edited.replace(before, after)
    assert edited != kernels
    ((got, *_),) = Configuration(target).run(edited, [inputs])
    np.testing.assert_array_equal(got, [qops.compile(text, "reference")(*inputs)])


def test_scales_that_fit_f16_are_stored_so():
    p = Program()
    w = p.tensor(np.full((4, 32), -4, np.float32), Blocked("u4", 32, "f32"), constant=True)
    other = p.tensor(floats(4, 32), Blocked("u4", 32, "f32"), constant=True)
    x = p.tensor(floats(1, 32))
    text = p.text(*(p.op("fully_connected", [x, each], "f32", (1, 4)) for each in (w, other)))
    command = ["qops-opt", "--qops-to-cpu-kernels"]
    kernels = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"scales %\w+ : tensor<4x1x(\w+)>", kernels) == ["f16", "f32"]
