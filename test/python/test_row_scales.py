"""FCs and matmuls whose input has a scale and a zero point for each row."""

import re
import subprocess

import numpy as np
import pytest
from cuda_kernels import draw_codes
from programs import Program, Quantized, lower_to_vector, run_emulated

import qops

#: For each case: the op, the input's shape and axis, the weights' shape, and what else differs.
CASES = {
    "constant": ("fully_connected", (37, 72), 0, (40, 72), {"known": "given", "hidden": (0,)}),
    "static": ("fully_connected", (5, 33), 0, (19, 33), {"storage": "i8", "result": "u8"}),
    "middle axis": ("fully_connected", (2, 3, 4, 16), 1, (8, 16), {"weight_zeros": True}),
    "arguments": ("matmul", (3, 7, 21), 1, (3, 21, 18), {"weight_zeros": True, "constant": False}),
    "batch axis": ("matmul", (3, 4, 8), 0, (2, 1, 8, 5), {"known": "given", "result": "i32"}),
    "stretched": ("matmul", (1, 4, 8), 0, (3, 8, 5), {"known": "given"}),
    "vector": ("matmul", (2, 9, 24), 0, (24,), {"known": "given", "hidden": (0, 1)}),
    "no rows": ("fully_connected", (0, 8), 0, (4, 8), {"known": "given", "hidden": (0,)}),
}


def add_layer(program, mnemonic, shape, axis, weight_shape, options):
    """Returns the op, and its exact result. Scales are powers of two, so f32 rounds nothing."""
    random, storage = np.random.default_rng(0), options.get("storage", "u8")
    rows = Quantized(
        storage,
        2.0 ** random.integers(-4, 0, shape[axis]),
        draw_codes(random, shape[axis], storage),
        axis,
        options.get("known", "static"),
    )
    channel = 0 if mnemonic == "fully_connected" else len(weight_shape) - 1
    count = weight_shape[channel]
    zeros = random.integers(-99, 99, count) if options.get("weight_zeros") else 0
    channels = Quantized("i8", 2.0 ** random.integers(-4, 0, count), zeros, channel)
    if len(weight_shape) == 1:
        channels = Quantized("i8", 0.5, 3)
    x, w = draw_codes(random, shape, storage), draw_codes(random, weight_shape, "i8")
    hidden = options.get("hidden", ())
    operands = [
        program.tensor(x, rows, hidden=hidden),
        program.tensor(w, channels, constant=options.get("constant", True)),
    ]

    element, bias = options.get("result", "f32"), None
    if element == "i32":
        rows = Quantized(storage, np.ones(shape[axis]), rows.zero_point, axis)
        channels = Quantized("i8", np.ones(count), zeros, channel)
    x, w = rows.dequantize(x), channels.dequantize(w)
    if mnemonic == "fully_connected":
        values = random.integers(-9, 9, count).astype(np.float32)
        wanted, bias = x @ w.T + values, program.tensor(values, constant=True)
    else:
        wanted = x @ w
    if element == "u8":
        element, wanted = Quantized("u8", 64, 100), (np.rint(wanted / 64) + 100).clip(0, 255)
    return program.op(mnemonic, operands, element, wanted.shape, hidden, bias=bias), wanted


def check_all_cases(target):
    program = Program()
    layers, wanted = zip(*(add_layer(program, *case) for case in CASES.values()), strict=True)
    results = qops.compile(program.text(*layers), target=target)(*program.inputs)
    for name, got, exact in zip(CASES, results, wanted, strict=True):
        np.testing.assert_array_equal(got, exact, err_msg=name)


def test_cpu_kernels_are_exact(target):
    check_all_cases(target)


@pytest.mark.parametrize("other", ["reference", "cuda-sim"])
def test_other_targets_are_exact(other):
    check_all_cases(other)


@pytest.mark.parametrize("emulated", ["amx", "aarch64-i8mm"])
def test_matrix_instructions_are_exact(emulated, tmp_path):
    program = Program()
    layer, wanted = add_layer(program, *CASES["constant"])
    got = run_emulated(program.text(layer), program.inputs, emulated, tmp_path)
    np.testing.assert_array_equal(got, wanted)


def test_dot_instructions_do_the_work():
    program = Program()
    text = program.text(add_layer(program, *CASES["constant"])[0])
    assert "_vpdpbusd" in lower_to_vector(text, "avx512-vnni")
    gpu = subprocess.check_output(["qops-opt", "--qops-to-gpu"], input=text, text=True)
    assert re.search(r"gpu.func @(mma|dp4a)_", gpu)


@pytest.mark.parametrize("compiled", ["host", "cuda-sim"])
def test_chosen_parameters_give_the_references_bits(compiled):
    random, program = np.random.default_rng(1), Program()
    x = np.float32(random.normal(size=(9, 70)) * 10.0 ** random.integers(-6, 6, (9, 1)))
    x[0], x[1, :2] = 0, (np.nan, np.inf)
    rows = Quantized("u8", axis=0, known="chosen")
    y = program.op("quantize", [program.tensor(x, hidden=[0])], rows, x.shape, [0])
    channels = Quantized("i8", random.uniform(0.01, 0.1, 20), axis=0)
    w = program.tensor(draw_codes(random, (20, 70), "i8"), channels, constant=True)
    bias = program.tensor(np.float32(random.normal(size=20)), constant=True)
    results = [
        program.op("fully_connected", [y, w], element, (9, 20), [0], bias=bias, activation="relu")
        for element in ("f32", Quantized("u8", 0.37, 11))
    ]
    got, wanted = (
        qops.compile(program.text(*results), target=name)(x) for name in (compiled, "reference")
    )
    assert [array.tobytes() for array in got] == [array.tobytes() for array in wanted]


def test_folding_moves_no_rows_parameters_into_the_bias():
    program = Program()
    rows = Quantized("u8", [1, 2], [3, 4], axis=0)
    x = program.tensor(np.uint8([[5], [5]]), rows)
    w = program.tensor(np.int8([[1]]), Quantized("i8"), constant=True)
    bias = program.tensor(np.float32([8]), constant=True)
    y, z = (program.op("fully_connected", [x, w], "f32", (2, 1), bias=b) for b in (bias, None))
    y = program.op("quantize", [y], Quantized("u8"), y.shape)
    module = qops.Module(program.text(y, z))
    module.run_passes("qops-fuse-qdq,qops-fold-params{zero-points=true}")
    results = qops.compile(module, "reference")(*program.inputs)
    assert [result.ravel().tolist() for result in results] == [[10, 10], [2, 2]]
