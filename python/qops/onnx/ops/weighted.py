"""Conv, Gemm and MatMul."""

import numpy as np

from qops.onnx.constants import Constant, Tensor
from qops.onnx.geometry import Window, broadcast, may_be_equal
from qops.onnx.ir import F32, Builder, Size, TensorType, Value
from qops.onnx.node import Node, Refusal, format_shape
from qops.onnx.ops.elementwise import emit_add
from qops.onnx.ops.shape import emit_transpose
from qops.onnx.registry import converts


@converts("Conv", "`qops.conv2d`", "2-D; float32; weights of a static shape")
def conv(node: Node) -> Tensor:
    x, weights = node.floats(0, rank=4), node.floats(1, rank=4)
    bias = node.floats(2, rank=1) if node.has_input(2) else None
    sizes = [size for size in weights.shape if size is not None]
    if len(sizes) != 4:
        raise Refusal(f"the weights have shape {format_shape(weights.shape)}, expected it static")
    outputs, inputs_per_group, *kernel = sizes
    if (declared := node.attribute("kernel_shape", kernel)) != kernel:
        raise Refusal(f"kernel_shape is {declared}, expected the weights' {kernel}")
    groups = node.attribute("group", 1)
    if groups < 1 or outputs % groups or not may_be_equal(x.shape[1], groups * inputs_per_group):
        raise Refusal(
            f"weights of shape {sizes} in {groups} groups do not fit the channels of an input "
            f"of shape {format_shape(x.shape)}"
        )
    if bias and not may_be_equal(bias.shape[0], outputs):
        raise Refusal(f"the bias has {bias.shape[0]} values, expected {outputs}")
    window = Window.read(node, x.shape, kernel)
    result = TensorType(window.result_shape(outputs))
    return node.builder.qops(
        "conv2d", [x, weights], result, bias=bias, groups=groups, **window.clauses()
    )


def _check_depth(lhs: Size, rhs: Size) -> None:
    if not may_be_equal(lhs, rhs):
        raise Refusal(f"it multiplies rows of {lhs} by columns of {rhs}")


def _emit_matmul(builder: Builder, a: Value, b: Value) -> Value:
    if not a.shape or not b.shape:
        raise Refusal("an input has rank 0, expected at least 1")
    _check_depth(a.shape[-1], b.shape[-2:][0])
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    shape = (*broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)
    return builder.qops("matmul", [a, b], TensorType(shape))


@converts("MatMul", "`qops.matmul`", "float32; a symbolic size never broadcasts")
def matmul(node: Node) -> Tensor:
    return _emit_matmul(node.builder, node.floats(0), node.floats(1))


def _scale(tensor: Tensor, name: str, factor: float) -> Tensor:
    if factor == 1:
        return tensor
    if not isinstance(tensor, Constant):
        raise Refusal(f"{name} is {factor:g}, expected 1 for an input that is not constant")
    if tensor.quantization is not None and not factor > 0:
        raise Refusal(f"{name} is {factor:g}, expected it positive for a quantized input")
    return tensor.scaled(factor)


def _as_bias(c: Tensor, columns: Size) -> Tensor | None:
    """Gemm's `C` as one value for each column, if it is known to be the same in every row."""
    if c.shape == (columns,):
        return c
    if not isinstance(c, Constant) or columns is None:
        return None
    if c.array.size == 1:
        return Constant(c.name, np.full(columns, c.array.ravel()[0]), c.quantization)
    return c.reshaped((columns,)) if c.shape == (1, columns) else None


@converts(
    "Gemm",
    "`qops.fully_connected`, or `qops.matmul` if `B` has a symbolic size",
    "float32; `alpha` and `beta` are 1 unless `B` and `C` are constant",
)
def gemm(node: Node) -> Tensor:
    a = node.input(0, F32, rank=2)
    x = node.value(emit_transpose(node, a, [1, 0]) if node.attribute("transA", 0) else a)
    b = _scale(node.input(1, F32, rank=2), "alpha", node.attribute("alpha", 1.0))
    beta = node.attribute("beta", 1.0)
    c = _scale(node.input(2, F32), "beta", beta) if node.has_input(2) and beta != 0 else None

    # fully_connected takes static [N, K] weights; matmul takes any [K, N].
    is_static = None not in b.shape
    if bool(node.attribute("transB", 0)) != is_static:
        b = emit_transpose(node, b, [1, 0])
    weights = node.value(b)
    if is_static:
        columns, depth = weights.shape
        _check_depth(x.shape[1], depth)
        bias = c and _as_bias(c, columns)
        result = TensorType((x.shape[0], columns))
        y = node.builder.qops(
            "fully_connected", [x, weights], result, bias=node.value(bias) if bias else None
        )
    else:
        y, bias = _emit_matmul(node.builder, x, weights), None
    if c is None or bias is not None:
        return y
    total = emit_add(node.builder, y, node.value(c))
    if len(total.shape) != 2 or not all(map(may_be_equal, total.shape, y.shape)):
        raise Refusal(f"C has shape {format_shape(c.shape)}, more than {format_shape(y.shape)}")
    return total
