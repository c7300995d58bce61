"""Arm code against the reference, under qemu, on a CPU that has no more than each target needs."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from attentions import EVERYTHING
from programs import ROW_FORMATS, STORAGE, Blocked, Program, Quantized, as_list
from random_choices import SEEDS
from random_outcomes import assert_same
from random_programs import REDUCTION_STEPS, STEPS, WEIGHTED_STEPS, Chain

import qops

CPUS = {"aarch64": "cortex-a53", "aarch64-dotprod": "neoverse-n1", "aarch64-i8mm": "max"}
RUNNER = Path(__file__).parents[1] / "Integration" / "Inputs" / "run_compiled.py"

pytestmark = pytest.mark.skipif(
    not shutil.which("qemu-aarch64")
    or (
        platform.machine() != "aarch64" and not Path("/usr/aarch64-linux-gnu/lib/libc.so").exists()
    ),
    reason="needs qemu-aarch64 and a C library for Arm",
)

U8, S8 = Quantized("u8", 0.05, 120), Quantized("i8", 0.05, -7)
WEIGHTS = [Quantized("i8", 0.01), Quantized("u8", 0.01, 128), Quantized("u8", 0.01, 110)]


def check(cpu, program, results, folder):
    text = program.text(*results)
    print(text)
    expected = as_list(qops.compile(text, target="reference")(*program.inputs))

    (folder / "program.mlir").write_text(text)
    command = [sys.executable, RUNNER, "--target", cpu, "--cpu", CPUS[cpu], "program.mlir"]
    for index, array in enumerate(program.inputs):
        np.save(folder / f"input{index}.npy", array)
        command.append(f"--input=input{index}.npy")
    outputs = [f"output{index}.npy" for index in range(len(expected))]
    command += [f"--output={name}" for name in outputs]
    print(*command)
    subprocess.run(command, cwd=folder, check=True)
    assert_same([np.load(folder / name) for name in outputs], expected)


def codes(program, shape, element, **options):
    """Over the whole range, and other ones for each tensor."""
    random = np.random.default_rng([len(program.lines), len(program.inputs)])
    values = random.integers(*element.range, shape, endpoint=True)
    return program.tensor(values.astype(STORAGE[element.storage]), element, **options)


def products(p):
    """Raw sums of every signedness, with odd rows, columns and depth."""
    for x in (U8, S8):
        for w in WEIGHTS:
            operands = [codes(p, (7, 45), x), codes(p, (13, 45), w, constant=True)]
            yield p.op("fully_connected", operands, "i32", (7, 13))


def run_time_weights(p):
    operands = [codes(p, (2, 5, 37), U8), codes(p, (2, 37, 9), WEIGHTS[2])]
    yield p.op("matmul", operands, "i32", (2, 5, 9))
    operands = [codes(p, (3, 29), S8, hidden=[1]), codes(p, (29, 6), WEIGHTS[0], hidden=[0, 1])]
    yield p.op("matmul", operands, "i32", (3, 6), [1])
    operands = [codes(p, (1, 70), U8), codes(p, (35, 70), WEIGHTS[0])]
    yield p.op("fully_connected", operands, "i32", (1, 35))


def convs(p):
    """A stem, a 3x3 conv and a depthwise one."""
    for x, inputs, outputs, groups in [(U8, 3, 8, 1), (S8, 16, 16, 1), (S8, 24, 24, 24)]:
        w = codes(p, (outputs, 3, 3, inputs // groups), WEIGHTS[0], constant=True)
        yield p.op(
            "conv2d",
            [codes(p, (1, 5, 5, inputs), x), w],
            Quantized(x.storage, 0.3, x.zero_point),
            (1, 5, 5, outputs),
            padding=[1] * 4,
            groups=groups,
            layout="nhwc",
        )


def blocked_products(p):
    """Of floats, of 4-bit codes, and of 8-bit ones, which change their sign."""
    random = np.random.default_rng(0)
    x = p.tensor(random.normal(size=(5, 70)).astype(np.float32))
    x8 = p.op("quantize", [x], Blocked("i8", 32), x.shape)
    for operand, element in [(x, "i4"), (x8, "u4"), (x8, "u8")]:
        w = p.tensor(random.normal(size=(19, 70)).astype(np.float32), Blocked(element, 32, "f16"))
        yield p.op("fully_connected", [operand, w], "f32", (5, 19))


@pytest.mark.parametrize("build", [products, run_time_weights, convs, blocked_products])
@pytest.mark.parametrize("cpu", CPUS)
def test_contractions(cpu, build, tmp_path):
    program = Program()
    check(cpu, program, list(build(program)), tmp_path)


def test_roundings(tmp_path):
    """Ties, and values beyond the range of each narrowing."""
    p, results = Program(), []
    extremes = [np.nan, np.inf, -np.inf, 3e9, -3e9, 32700, -32700, 70000, -70000, -0.0]
    x = p.tensor(np.concatenate([extremes, np.arange(-300, 300, 0.5)]).astype(np.float32))
    for q in [
        Quantized("u8", 1, 120),
        Quantized("i8", 1, -7),
        Quantized("u8", 1, 3, narrow=(0, 127)),
        Quantized("i8", 1, 0, narrow=(-127, 100)),
        Quantized("i8", 1, 5, known="given"),
    ]:
        results.append(p.op("quantize", [x], q, x.shape, params=p.params(q)))
    results.append(p.op("add", [codes(p, (99,), U8), codes(p, (99,), S8)], U8, (99,)))
    check("aarch64", p, results, tmp_path)


def test_floats(tmp_path):
    """Whole numbers, whose sums are the same in any order."""
    p, random = Program(), np.random.default_rng(0)
    x, w = (random.integers(-9, 9, (rows, 39)).astype(np.float32) for rows in (7, 13))
    # A range of 255 gives every format a whole scale.
    table = random.integers(-100, 156, (5, 40)).astype(np.float32)
    table[:, :2] = -100, 155
    operands = [p.tensor(x), p.tensor(w, constant=True)]
    results = [p.op("fully_connected", operands, "f32", (7, 13))]
    ids, lengths = (p.tensor(np.array(values, np.int32)) for values in ([4, 0, 2], [1, 0, 2]))
    for rowwise in ROW_FORMATS:
        operands = [p.tensor(table, rowwise), ids]
        results.append(p.op("embedding_bag", operands, "f32", (3, 40), lengths=lengths))
    check("aarch64", p, results, tmp_path)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) * 2 // 5])
def test_random_program(seed, tmp_path):
    chain = Chain(seed, [STEPS, WEIGHTED_STEPS, REDUCTION_STEPS, WEIGHTED_STEPS][seed % 4])
    cpu = list(CPUS)[seed % len(CPUS)]
    check(cpu, chain.program, chain.chain[-1:], tmp_path)


@pytest.mark.parametrize("queries", [1, pytest.param(21, marks=pytest.mark.slow)])
def test_attention(queries, tmp_path):
    program, y = EVERYTHING.build(EVERYTHING.draw(queries=queries))
    check("aarch64", program, [y], tmp_path)


def test_a_table_of_bytes(m, tmp_path):
    x = m.input(np.resize(m.rng.permutation(256), 407).astype(np.uint8))
    reals = m.node("Tanh", m.node("DequantizeLinear", x, np.float32(0.02), np.uint8(100)))
    codes = m.node("QuantizeLinear", reals, np.float32(0.008), np.uint8(127))
    text = str(qops.import_onnx(m.proto(codes)))
    check("aarch64", SimpleNamespace(text=lambda: text, inputs=m.feeds.values()), [], tmp_path)
