"""f16 and bf16: widen exactly, compute the f32 op, and round the result once."""

import re
import subprocess

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import Model, qops_in
from programs import as_list

import qops

DTYPES = {"f16": np.dtype(np.float16), "bf16": np.dtype(ml_dtypes.bfloat16)}
TARGETS = ["reference", "host", "cuda-sim"]

# `!h` is the type under test.
EVERY_OP = """
!x = tensor<?x4x6x6x!h>
!q = tensor<?x4x6x6x!quant.uniform<i8:f32, 0.03>>
!d = tensor<?x4x6x6x!qops.dynamic<u8>>
func.func @main(%x: !x, %w: tensor<4x4x3x3x!h>, %b: tensor<4x!h>, %table: tensor<5x6x!h>, %ids: tensor<4xi64>)
    -> (!x, !x, !x, tensor<?x4x3x3x!h>, tensor<?x4x1x1x!h>, tensor<?x4x6x5x!h>, !x, tensor<?x8x6x6x!h>,
        tensor<?x6x6x4x!h>, tensor<?x144x!h>, !x, !x, tensor<4x6x!h>, tensor<2x6x!h>, tensor<!h>) {
  %conv = qops.conv2d %x, %w bias(%b) padding = [1, 1, 1, 1] : (!x, tensor<4x4x3x3x!h>, tensor<4x!h>) -> !x
  %relu = qops.relu %x : (!x) -> !x
  %sum = qops.add %x, %relu : (!x, !x) -> !x
  %max = qops.max_pool2d %x kernel = [2, 2] strides = [2, 2] : (!x) -> tensor<?x4x3x3x!h>
  %mean = qops.avg_pool2d %x global : (!x) -> tensor<?x4x1x1x!h>
  %fc = qops.fully_connected %x, %table : (!x, tensor<5x6x!h>) -> tensor<?x4x6x5x!h>
  %product = qops.matmul %x, %x : (!x, !x) -> !x
  %joined = qops.concat %x, %relu axis = 1 : (!x, !x) -> tensor<?x8x6x6x!h>
  %moved = qops.convert_layout %x from nchw to nhwc : (!x) -> tensor<?x6x6x4x!h>
  %turned = qops.transpose %x permutation = [0, 1, 3, 2] : (!x) -> !x
  %flat = qops.reshape %turned : (!x) -> tensor<?x144x!h>
  %q = qops.quantize %x : (!x) -> !q
  %real = qops.dequantize %q : (!q) -> !x
  %z = arith.constant dense<100> : tensor<i32>
  %s = arith.constant dense<0.03125> : tensor<!h>
  %d = qops.quantize %x params(%s, %z) : (!x, tensor<!h>, tensor<i32>) -> !d
  %integer = qops.add %q, %d : (!q, !d) -> !x
  %rows = qops.gather %table, %ids : (tensor<5x6x!h>, tensor<4xi64>) -> tensor<4x6x!h>
  %lengths = arith.constant dense<[1, 3]> : tensor<2xi32>
  %bags = qops.embedding_bag %table, %ids lengths(%lengths) weights(%b)
      : (tensor<5x6x!h>, tensor<4xi64>, tensor<2xi32>, tensor<4x!h>) -> tensor<2x6x!h>
  %scale, %zero = qops.choose_params %x storage = u8 : (!x) -> (tensor<!h>, tensor<i32>)
  return %conv, %relu, %sum, %max, %mean, %fc, %product, %joined, %moved, %flat, %real, %integer, %rows, %bags, %scale
      : !x, !x, !x, tensor<?x4x3x3x!h>, tensor<?x4x1x1x!h>, tensor<?x4x6x5x!h>, !x, tensor<?x8x6x6x!h>,
        tensor<?x6x6x4x!h>, tensor<?x144x!h>, !x, !x, tensor<4x6x!h>, tensor<2x6x!h>, tensor<!h>
}
"""  # noqa: E501


def draw(dtype, *shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def assert_same_bits(results, expected):
    for got, wanted in zip(as_list(results), as_list(expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_array_equal(got.view(np.uint16), wanted.view(np.uint16))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *((name, "reference") for name in DTYPES),
        ("f16", "host"),
        ("bf16", "cuda-sim"),
        slow("bf16", "host"),
        slow("f16", "cuda-sim"),
        *(slow(name, "x86-64") for name in DTYPES),
    ],
)
def test_an_op_is_its_f32_form_rounded_once(name, target):
    floats = draw(DTYPES[name], (2, 4, 6, 6), (4, 4, 3, 3), 4, (5, 6))
    ids = np.int64([4, 0, 0, 3])
    in_f32 = qops.compile(qops.Module(EVERY_OP.replace("!h", "f32")), "reference")
    expected = [y.astype(DTYPES[name]) for y in in_f32(*map(np.float32, floats), ids)]
    function = qops.compile(qops.Module(EVERY_OP.replace("!h", name)), target)
    assert_same_bits(function(*floats, ids), tuple(expected))


@pytest.mark.parametrize("target", TARGETS)
def test_upstreams_casts(target):
    text = """
    !q = tensor<3x!quant.uniform<i8:f16, 0.1>>
    func.func @main(%x: tensor<3xf16>) -> tensor<3xf16> {
      %q = quant.qcast %x : tensor<3xf16> to !q
      %r = qops.relu %q : (!q) -> !q
      %y = quant.dcast %r : !q to tensor<3xf16>
      return %y : tensor<3xf16>
    }"""
    y = qops.compile(qops.Module(text), target)(np.float16([-1, 0.33, 99]))
    assert_same_bits(y, np.float16(np.float32([0, 3, 127]) * np.float32(0.1)))


@pytest.mark.parametrize("name", DTYPES)
def test_weights_stay_in_16_bits(name):
    x, weights = draw(DTYPES[name], (1, 256), (512, 256))
    weights[0, 0] = 1e-30
    text = f"""
    func.func @main(%x: tensor<1x256x{name}>) -> tensor<1x512x{name}> {{
      %w = arith.constant dense<"0x{weights.tobytes().hex()}"> : tensor<512x256x{name}>
      %y = qops.fully_connected %x, %w
          : (tensor<1x256x{name}>, tensor<512x256x{name}>) -> tensor<1x512x{name}>
      return %y : tensor<1x512x{name}>
    }}"""
    lowered = str(qops.Module(text).run_passes("qops-to-vector{target=avx2}"))
    assert re.findall(r'qops.kernel = "contract_\w+_fma_(\w+)"', lowered) == [name]
    module = qops.Module(text)
    assert_same_bits(qops.compile(module)(x), qops.compile(module, "reference")(x))


DOUBLE = """
func.func @main(%x: tensor<?x3xbf16>) -> tensor<?x3xbf16> {
  %y = qops.add %x, %x : (tensor<?x3xbf16>, tensor<?x3xbf16>) -> tensor<?x3xbf16>
  return %y : tensor<?x3xbf16>
}"""


def test_bfloat16_in_files(tmp_path):
    (x,) = draw(DTYPES["bf16"], (2, 3))
    (tmp_path / "m.mlir").write_text(DOUBLE)
    np.save(tmp_path / "x.npy", x)
    subprocess.run(
        ["qops-run", "m.mlir", "--input=x.npy", "--output=y.npy"], cwd=tmp_path, check=True
    )
    assert_same_bits(np.load(tmp_path / "y.npy").view(x.dtype), x + x)


def test_another_16_bit_type_is_refused():
    with pytest.raises(qops.Error, match=r"float16.*bfloat16"):
        qops.compile(qops.Module(DOUBLE), "reference")(np.zeros((1, 3), np.float16))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", DTYPES)
def test_each_onnx_node_rounds(name, target):
    dtype, m = DTYPES[name], Model()
    x, past, weights, table = draw(dtype, (3, 8), (2, 8), (8, 8), (5, 8))
    total = m.node(
        "Add", m.node("Mul", m.input(x, [0]), x[0]), m.node("Gather", table, np.int64(2))
    )
    product = m.node("MatMul", m.node("Transpose", m.node("Transpose", total)), weights)
    joined = m.node(
        "Concat", m.input(past), m.node("Cast", m.input(np.int32(x * 900)), to=code(dtype)), axis=0
    )
    outputs = total, product, joined, m.node("Cast", total, to=TensorProto.FLOAT)
    *results, wide = qops.compile(qops.import_onnx(m.proto(*outputs)), target)(*m.feeds.values())
    sums = x * x[0] + table[2]
    exact = np.float32(np.float64(sums) @ np.float64(weights))
    expected = sums, exact.astype(dtype), np.concatenate([past, m.feeds["x2"].astype(dtype)])
    assert_same_bits(tuple(results), expected)
    np.testing.assert_array_equal(wide, np.float32(sums), strict=True)


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(dtype)


def test_a_shape_is_no_float():
    m = Model()
    x = m.input(np.float16(m.floats(2, 3)), [0])
    y = m.node("Reshape", m.node("Neg", x), m.node("Shape", x))
    assert_same_bits(
        qops.compile(qops.import_onnx(m.proto(y)), "reference")(m.feeds[x]), -m.feeds[x]
    )


def test_a_quantized_float16_model_runs_in_integers():
    m, scale = Model(), np.float16(0.03)
    floats, codes = np.float16(m.floats(3, 8)), m.codes(np.int8, 4, 8)
    x = m.node("QuantizeLinear", m.input(floats), scale, np.uint8(128))
    x = m.node("DequantizeLinear", x, scale, np.uint8(128))
    weights = m.node("Transpose", m.node("DequantizeLinear", codes, scale))
    y = m.node("MatMul", x, weights)
    module = qops.import_onnx(m.proto(y))
    assert "dequantize" not in qops_in(module)
    # ONNX Runtime 1.23, which Python 3.10 gets, is off by 0.2 on this model.
    step = float(scale)
    expected = np.float16(np.rint(np.float64(floats) / step).clip(-128, 127) @ codes.T * step**2)
    np.testing.assert_allclose(
        qops.compile(module, "reference")(*m.feeds.values()), expected, atol=0.02, strict=True
    )
