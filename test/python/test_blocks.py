"""Blocked tensors against NumPy, upstream's sub-channel type, and the passes around both."""

from dataclasses import replace

import numpy as np
import pytest
from programs import Blocked, Program, Quantized, Tensor, quantize_rows

import qops

TARGETS = ["reference", "host", "cuda-sim"]
FORMATS = [
    Blocked("u4", 32, "f16"),
    Blocked("i4", 16, "f32", zero_points=True),
    Blocked("u2", 48, "f32", zero_points=True),
    Blocked("i2", 16, "f16"),
    Blocked("u8", 64, "f16", zero_points=True),
    Blocked("i8", 32, "f32"),
]


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def decode(parts, element, depth):
    """The real values of the rows, in f64, from their bytes as the manual describes them."""
    packed, scales, *zero_points = parts
    bits = np.unpackbits(packed.view(np.uint8), axis=-1, bitorder="little")
    places = 2 ** np.arange(element.bits)
    middle = places[-1] * (element.codes[0] == "u")
    places[-1] *= 1 if middle else -1
    codes = bits.reshape(*scales.shape, element.block, element.bits) @ places
    centered = codes - (zero_points[0][..., None] if zero_points else middle)
    return (centered * scales[..., None].astype(np.float64)).reshape(len(packed), -1)[:, :depth]


@pytest.mark.parametrize("element", FORMATS, ids=str)
def test_quantizing_is_within_a_step(element):
    x = floats(5, 100)
    parts = quantize_rows(x, element)
    steps = np.repeat(np.abs(parts[1]), element.block, axis=1)[:, :100]
    errors = np.abs(decode(parts, element, 100) - x) / steps
    assert errors.max() <= 1.01
    assert errors.mean() < 0.3


@pytest.mark.parametrize("element", FORMATS, ids=str)
@pytest.mark.parametrize("is_int8", [False, True])
def test_products_against_numpy(element, is_int8):
    x, w, bias = floats(3, 100), floats(7, 100, seed=1), floats(7, seed=2)
    program = Program()
    operand, reals = program.tensor(x), x
    if is_int8:
        activations = Blocked("i8", element.block)
        operand = program.op("quantize", [operand], activations, x.shape)
        reals = decode(quantize_rows(x, activations), activations, 100)
    weights = program.tensor(w, element)
    y = program.op("fully_connected", [operand, weights], "f32", (3, 7), bias=program.tensor(bias))
    columns = replace(element, transposed=True)
    product = program.op("matmul", [operand, program.tensor(w.T, columns)], "f32", (3, 7))
    expected = reals @ decode(quantize_rows(w, element), element, 100).T
    np.testing.assert_allclose(program.run(y, "reference")[0], expected + bias, atol=2e-5)
    np.testing.assert_allclose(program.run(product, "reference")[0], expected, atol=2e-5)


@pytest.mark.filterwarnings("ignore:the qops.constant inputs are packed anew")
@pytest.mark.parametrize("target", TARGETS[1:])
def test_prepared_weights_and_bfloat16_scales(target):
    element, program = Blocked("u4", 32, "bf16", zero_points=True), Program()
    x, w = program.tensor(floats(2, 3, 70), hidden=(0, 1)), program.tensor(floats(9, 70, seed=1))
    stored = program.tensor(floats(9, 70, seed=2), replace(element, scales="f16"))
    codes = program.op("quantize", [x], Blocked("i8", 32), x.shape, (0, 1))
    results = [
        program.op("fully_connected", [codes, weights], "f32", (2, 3, 9), (0, 1))
        for weights in (program.op("quantize", [w], element, w.shape), stored)
    ]
    text = program.text(*results, prepared=[w, stored])
    expected = qops.compile(text, "reference")(*program.inputs)
    np.testing.assert_array_equal(qops.compile(text, target)(*program.inputs), expected)


def test_parts_are_named():
    text = """!w = tensor<2x40x!qops.blocked<i4, 16, f16>>
      func.func @main(%w: !w {qops.name = "w"}) -> (index, !w) {
        %one = arith.constant 1 : index
        %depth = tensor.dim %w, %one : !w
        return %depth, %w : index, !w
      }"""
    for target in TARGETS[:2]:
        function = qops.compile(text, target)
        assert function(w=np.zeros((2, 24), np.int8), w_scale=np.ones((2, 3), np.float16))[0] == 40


@pytest.mark.parametrize("is_int8", [False, True])
@pytest.mark.parametrize(
    "passes", ["qops-fuse-qdq", "qops-quantize-graph", "qops-quantize-weights", "qops-fold-params"]
)
def test_passes_leave_blocked_products_alone(passes, is_int8):
    program = Program()
    x = program.tensor(np.arange(256, dtype=np.uint8).reshape(4, 64), Quantized("u8", 0.01, 128))
    x = program.op("dequantize", [x], "f32", x.shape)
    if is_int8:
        x = program.op("quantize", [x], Blocked("i8", 32), x.shape)
    w = program.tensor(floats(8, 64), FORMATS[0], constant=True)
    y = program.op("fully_connected", [x, w], "f32", (4, 8))
    y = program.op("quantize", [y], Quantized("i8", 0.1), y.shape)
    module = qops.Module(program.text(y)).run_passes(passes + "{remarks=false}")
    got = qops.compile(module, "reference")(*program.inputs)
    np.testing.assert_array_equal(got, program.run(y, "reference")[0])


def test_dequantized_weights_stay_packed():
    program = Program()
    x, w = (
        program.tensor(floats(2, 256)),
        program.tensor(floats(64, 256), FORMATS[0], constant=True),
    )
    reals = program.op("dequantize", [w], "f32", w.shape)
    columns = program.op("transpose", [reals], "f32", (256, 64), permutation=[1, 0])
    y = program.op("matmul", [x, columns], "f32", (2, 64))
    module = qops.Module(program.text(y, reals)).run_passes("qops-fold-params{remarks=false}")
    assert "qops.dequantize" in str(module)
    module = qops.Module(program.text(y)).run_passes("qops-fuse-qdq")
    assert "qops.dequantize" not in str(module)
    got = qops.compile(module, "reference")(*program.inputs)
    np.testing.assert_allclose(got, program.run(y, "reference")[0], atol=1e-4)


def sub_channel(program, storage, shape, blocks, *, constant):
    """A tensor with these block sizes, by dimension, and its real values."""
    rng, bits = np.random.default_rng(0), int(storage[1:])
    low = -(2 ** (bits - 1)) if storage[0] == "i" else 0
    sizes = [blocks.get(dim, size) for dim, size in enumerate(shape)]
    counts = [size // block for size, block in zip(shape, sizes, strict=True)]
    codes, zero_points = (rng.integers(low, low + 2**bits, each) for each in (shape, counts))
    scales = rng.integers(1, 64, counts) / 64
    pairs = np.frompyfunc("{}:{}".format, 2, 1)(scales, zero_points).tolist()
    nested = str(pairs).translate(str.maketrans("[]", "{}", "'"))
    element = f"!quant.uniform<{storage}:f32:{blocks}, {nested}>"
    reals = (codes - np.kron(zero_points, np.ones(sizes))) * np.kron(scales, np.ones(sizes))
    if not constant:
        return program.tensor(codes.astype(f"{storage[0]}1"), element), reals
    plain = Tensor("", f"i{bits}", shape)
    plain = program.emit(plain, f"arith.constant dense<{codes.tolist()}> : {plain.type}")
    tensor = Tensor("", element, shape)
    return program.emit(tensor, f"quant.scast {plain.name} : {plain.type} to {tensor.type}"), reals


@pytest.mark.parametrize(
    ("storage", "constant", "target"),
    [
        ("u4", True, "host"),
        ("i4", False, "host"),
        ("i2", True, "reference"),
        ("u2", False, "cuda-sim"),
        ("u8", False, "reference"),
        ("i8", True, "reference"),
    ],
)
def test_sub_channel_types(storage, constant, target):
    program, x, ids = Program(), floats(3, 64), np.array([5, 0, 5])
    rows, row_reals = sub_channel(program, storage, (6, 64), {0: 2, 1: 16}, constant=constant)
    columns, column_reals = sub_channel(program, storage, (40, 6), {1: 1}, constant=constant)
    tiles, tile_reals = sub_channel(program, storage, (2, 6, 4), {1: 3, 2: 2}, constant=constant)
    blocked = Blocked(storage, 16, zero_points=True)
    picked = program.op("gather", [rows, program.tensor(ids)], blocked, (3, 64))
    cast = Tensor("", "f32", tiles.shape)
    cast = program.emit(cast, f"quant.dcast {tiles.name} : {tiles.type} to {cast.type}")
    again = program.op("quantize", [cast], tiles.element, tiles.shape)
    results = [
        program.op("fully_connected", [program.tensor(x), rows], "f32", (3, 6)),
        program.op("matmul", [program.tensor(x[:, :40]), columns], "f32", (3, 6)),
        *(program.op("dequantize", [q], "f32", q.shape) for q in (picked, columns, again)),
    ]
    expected = x @ row_reals.T, x[:, :40] @ column_reals, row_reals[ids], column_reals, tile_reals
    got = qops.compile(program.text(*results), target)(*program.inputs)
    for result, wanted in zip(got, expected, strict=True):
        np.testing.assert_allclose(result, wanted, atol=1e-6 * np.abs(wanted).max())


def test_upstream_ops_take_packed_weights(capfd):
    program, x = Program(), floats(3, 32)
    w, reals = sub_channel(program, "i4", (32, 5), {0: 16, 1: 1}, constant=True)
    a, start = program.tensor(x), program.tensor(np.zeros((3, 5), np.float32), constant=True)
    b = Tensor("", "f32", w.shape)
    b = program.emit(b, f"quant.dcast {w.name} : {w.type} to {b.type}")
    operands = f"ins({a.name}, {b.name} : {a.type}, {b.type}) outs({start.name} : {start.type})"
    y = program.emit(start, f"linalg.matmul {operands} -> {start.type}")
    np.testing.assert_allclose(program.run(y, "host")[0], x @ reals, atol=1e-4)
    assert not capfd.readouterr().err
    assert "dequantize" not in str(qops.Module(program.text(y)).run_passes("qops-from-upstream"))


def test_freezing_a_sub_channel_argument():
    program = Program()
    w, reals = sub_channel(program, "i4", (2, 32), {0: 1, 1: 16}, constant=False)
    module = qops.Module(program.text(program.op("dequantize", [w], "f32", w.shape)))
    module.freeze({0: program.inputs[0]}).run_passes("qops-fold-params{remarks=false}")
    np.testing.assert_array_equal(qops.compile(module, "reference")(), reals)


def test_a_sub_channel_tensor_cannot_be_sliced():
    text = """!q = !quant.uniform<u4:f32:{0:16}, {0.5, 0.25}>
      func.func @main(%w: tensor<32x!q>) -> tensor<32x!q> {
        %y = tensor.extract_slice %w[31] [32] [-1] : tensor<32x!q> to tensor<32x!q>
        return %y : tensor<32x!q>
      }"""
    with pytest.raises(qops.Error, match=r":3:14: .*whose parameters it cannot follow"):
        qops.compile(text)
