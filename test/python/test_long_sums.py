"""Sums that are too long for 32 bits: integer ones must not wrap, and float ones must not drift."""

import numpy as np
import pytest
from programs import TO_LAYOUT, Program, Quantized

import qops

TARGETS = pytest.mark.parametrize("target", ["host", "cuda-sim"])
U8 = Quantized("u8")


def tenths(*shape):
    """Equal terms, whose roundings all go the same way. A million of them drift by 1%."""
    return np.full(shape, 0.1, np.float32)


def global_pool(image, element, layout, hidden):
    program, arrange = Program(), TO_LAYOUT[layout]
    dims = [2, 3] if layout == "nchw" else [1, 2]
    x = program.tensor(arrange(image), element, hidden=dims if hidden else [])
    shape = arrange(image[:, :, :1, :1]).shape
    return program, program.op(
        "avg_pool2d", [x], x.element, shape, layout=layout, **{"global": True}
    )


@pytest.mark.parametrize(("layout", "hidden"), [("nchw", False), ("nhwc", True)])
@TARGETS
def test_quantized_mean(layout, hidden, target):
    image = np.full((1, 1, 2903, 2903), 255, np.uint8)
    program, y = global_pool(image, U8, layout, hidden)
    function = qops.compile(program.text(y), target=target)
    assert function(*program.inputs).item() == 255
    if hidden:
        assert function(np.uint8([1, 2, 3, 6]).reshape(1, 2, 2, 1)).item() == 3


@pytest.mark.parametrize(("layout", "hidden"), [("nchw", True), ("nhwc", False), ("nhwc", True)])
@TARGETS
def test_float_mean(layout, hidden, target):
    program, y = global_pool(tenths(1, 2, 300, 500), None, layout, hidden)
    np.testing.assert_allclose(program.run(y, target)[0], 0.1, rtol=2e-7)


@pytest.mark.parametrize("size", ["?", "150000"])
@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_upstream_reduction(size, target):
    text = f"""
    func.func @main(%x: tensor<{size}x2xf32>, %start: tensor<2xf32>) -> tensor<2xf32> {{
      %y = linalg.reduce {{ arith.addf }} ins(%x : tensor<{size}x2xf32>)
          outs(%start : tensor<2xf32>) dimensions = [0]
      return %y : tensor<2xf32>
    }}"""
    got = qops.compile(text, target=target)(tenths(150_000, 2), np.float32([0, 5]))
    np.testing.assert_allclose(got, [15_000, 15_005], rtol=2e-7)


@TARGETS
def test_softmax(target):
    text = """
    func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
      %y = linalg.softmax dimension(0) ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>)
          -> tensor<?xf32>
      return %y : tensor<?xf32>
    }"""
    function = qops.compile(text, target=target)
    for length in 3, 200_000:
        x = np.full(length, -2.3, np.float32)
        x[0] = 0
        wanted = np.exp(x.astype(np.float64))
        np.testing.assert_allclose(function(x), wanted / wanted.sum(), rtol=2e-6)


@pytest.mark.parametrize("hidden", [False, True])
@TARGETS
def test_float_matmul(hidden, target):
    program, depth = Program(), 300_001
    a = program.tensor(tenths(2, depth), hidden=[1] * hidden)
    b = program.tensor(np.ones((depth, 3), np.float32), hidden=[0] * hidden)
    (got,) = program.run(program.op("matmul", [a, b], "f32", (2, 3)), target)
    np.testing.assert_allclose(got, depth / 10, rtol=6e-5)


def test_float_conv_with_a_long_kernel():
    random, program = np.random.default_rng(0), Program()
    signal = random.random((1, 1, 1, 40_009), np.float32)
    taps = random.random((3, 1, 1, 40_000), np.float32)
    operands = [program.tensor(signal), program.tensor(taps, constant=True)]
    bias = program.tensor(np.float32([1, 2, 3]))
    y = program.op("conv2d", operands, "f32", (1, 3, 1, 4), bias=bias, strides=[1, 3])
    np.testing.assert_allclose(program.run(y, "host"), program.run(y, "reference"), rtol=2e-6)


@TARGETS
def test_bag(target):
    program, length = Program(), 400_000
    operands = [
        program.tensor(tenths(1, 3)),
        program.tensor(np.zeros(length + 2, np.int32), hidden=[0]),
    ]
    y = program.op(
        "embedding_bag", operands, "f32", (2, 3), lengths=program.tensor(np.int32([2, length]))
    )
    np.testing.assert_allclose(program.run(y, target)[0][:, 0], [0.2, length / 10], rtol=1e-6)


def matmul_of_dequantized():
    """A float matmul whose depth is `?`."""
    program = Program()
    a = program.tensor(np.zeros((2, 1), np.uint8), Quantized("u8", 0.5, 3), hidden=[1])
    b = program.tensor(np.zeros((1, 3), np.int8), Quantized("i8", 2, 127), hidden=[0])
    operands = [program.op("dequantize", [x], "f32", x.shape, x.hidden) for x in (a, b)]
    return qops.Module(program.text(program.op("matmul", operands, "f32", (2, 3))))


@pytest.mark.parametrize("target", ["reference", "host", "x86-64", "cuda-sim"])
def test_fused_matmul_of_any_depth(target):
    module = matmul_of_dequantized().run_passes("qops-fuse-qdq{remarks=false}")
    assert "wide_sums" in str(module)
    function = qops.compile(qops.Module(module.to_bytecode()), target=target)
    random = np.random.default_rng(0)
    for depth in 0, 5, 4096, 4097, 70_001:
        a = random.integers(240, 256, (2, depth)).astype(np.uint8)
        b = random.integers(-128, -110, (depth, 3)).astype(np.int8)
        exact = (a.astype(np.int64) - 3) @ (b.astype(np.int64) - 127)
        np.testing.assert_array_equal(function(a, b), exact.astype(np.float32))


@TARGETS
def test_quantized_matmul_of_any_depth(target):
    module = qops.Module("""
    func.func @main(%x: tensor<2x?xf32>, %w: tensor<?x3xf32>) -> tensor<2x3xf32> {
      %y = qops.matmul %x, %w : (tensor<2x?xf32>, tensor<?x3xf32>) -> tensor<2x3xf32>
      return %y : tensor<2x3xf32>
    }""")
    quantized = qops.quantize(module)
    assert "wide_sums" in str(quantized)
    function = qops.compile(quantized, target=target)
    for depth in 7, 70_001:
        x, w = np.float32([[1], [-2]]).repeat(depth, 1), np.ones((depth, 3), np.float32)
        np.testing.assert_allclose(function(x, w), x @ w, rtol=1e-6)


def test_fused_upstream_matmul_of_any_depth():
    a, b = f"tensor<1x?x{U8}>", f"tensor<?x1x{U8}>"
    text = f"""
    func.func @main(%a: {a}, %b: {b}) -> tensor<1x1xf32> {{
      %x = qops.dequantize %a : ({a}) -> tensor<1x?xf32>
      %w = qops.dequantize %b : ({b}) -> tensor<?x1xf32>
      %zero = arith.constant dense<0.0> : tensor<1x1xf32>
      %y = linalg.matmul ins(%x, %w : tensor<1x?xf32>, tensor<?x1xf32>)
          outs(%zero : tensor<1x1xf32>) -> tensor<1x1xf32>
      return %y : tensor<1x1xf32>
    }}"""
    module = qops.Module(text).run_passes("qops-fuse-qdq{remarks=false}")
    assert "qops.matmul" in str(module)
    ones = np.full((1, 70_000), 255, np.uint8)
    assert qops.compile(module)(ones, ones.T).item() == np.float32(70_000 * 255 * 255)


def test_a_matmul_that_the_user_wrote_in_integers_wraps():
    program, ones = Program(), np.full((1, 70_000), 255, np.uint8)
    operands = [program.tensor(ones, U8, hidden=[1]), program.tensor(ones.T, U8, hidden=[0])]
    (got,) = program.run(program.op("matmul", operands, "i32", (1, 1)), "host")
    assert got.item() == 70_000 * 255 * 255 - 2**32
