"""Convs and matmuls of integers, each as one quantized op."""

import numpy as np

from qops.onnx.broadcast import stretch_one_way
from qops.onnx.constants import Constant, Tensor, find_bad_scale, of_sizes
from qops.onnx.formula import Formula, convert
from qops.onnx.geometry import SIGNAL_RANKS
from qops.onnx.glue import apply, emit_add, emit_reduce
from qops.onnx.ir import BYTES, F32, I32, U8, DType, Refusal
from qops.onnx.moves import emit_reshape, replace_at
from qops.onnx.node import Node
from qops.onnx.ops.weighted import (
    Scaling,
    as_bias,
    emit_conv,
    emit_fully_connected,
    emit_matmul,
    multiplied,
    read_matrix,
)
from qops.onnx.parameters import ONE, Parameters, emit_quantize, quantize_dynamically
from qops.onnx.registry import converts
from qops.onnx.sizes import Shape, as_static, product

_MATMUL = "`qops.matmul`", "`A` per tensor or per row; `B` per tensor or per column"
_CONV = "`qops.conv2d`", "1-D to 3-D; weights of a static shape, per tensor or per channel"


def _column_axis(b: Tensor) -> int | None:
    return len(b.shape) - 1 if len(b.shape) > 1 else None


def _row_axis(a: Tensor) -> int | None:
    return len(a.shape) - 2 if len(a.shape) > 1 else None


def _has_batched_parameters(node: Node, *indices: int) -> bool:
    """Whether a scale or a zero point has a shape like `[batch, rows, 1]`."""
    return any(node.has_input(index) and len(node.input(index).shape) > 1 for index in indices)


def _read_batched(node: Node, index: int, dtype: DType, x: Tensor, depth_axis: int) -> Tensor:
    """A scale or a zero point of `x`, shaped to broadcast to the product."""
    if not node.has_input(index):
        return Constant("zero_point", np.zeros((), dtype))
    values = node.input(index, dtype)
    if len(values.shape) == 1 and depth_axis == -1:
        values = emit_reshape(node.builder, values, (*values.shape, 1))
    shape = replace_at(x.shape, len(x.shape) + depth_axis, 1)
    return stretch_one_way(node.builder, values, shape, f"input {index}")


def _emit_batched_sums(node: Node, at: tuple[int, int], zero_points_at: tuple[int, int]) -> Tensor:
    """No type has parameters along several axes, so the zero points are multiplied out."""
    builder, (a, b) = node.builder, (node.input(index, *BYTES) for index in at)
    if min(len(a.shape), len(b.shape)) < 2:
        raise Refusal("a scale or a zero point has more dimensions than its operand")
    za = _read_batched(node, zero_points_at[0], a.dtype, a, -1)
    zb = _read_batched(node, zero_points_at[1], b.dtype, b, -2)
    plain = [Parameters(x.dtype, ONE, Constant("zero", np.zeros((), x.dtype))) for x in (a, b)]
    products = emit_matmul(builder, a, b, Scaling((plain[0], plain[1]), I32))
    rows = emit_reduce(builder, "add", a, [len(a.shape) - 1], lambda x: convert(x, I32))
    columns = emit_reduce(builder, "add", b, [len(b.shape) - 2], lambda x: convert(x, I32))

    def center(*terms: Formula) -> Formula:
        products, rows, columns, za, zb, depth = (convert(x, I32) for x in terms)
        return products - za * columns - zb * (rows - za * depth)

    return apply(builder, center, products, rows, columns, za, zb, of_sizes(a.shape[-1]))


def _emit_batched_product(
    node: Node, at: tuple[int, int], scales_at: tuple[int, int], zero_points_at: tuple[int, int]
) -> Tensor:
    sums = _emit_batched_sums(node, at, zero_points_at)
    sa = _read_batched(node, scales_at[0], F32, node.input(at[0]), -1)
    sb = _read_batched(node, scales_at[1], F32, node.input(at[1]), -2)
    return apply(node.builder, lambda x, sa, sb: convert(x, F32) * (sa * sb), sums, sa, sb)


def _read_result(node: Node, index: int) -> Parameters:
    storage = node.input(index + 1, *BYTES).dtype
    return Parameters.read(node, storage, node.input(index, F32), index + 1)


@converts("QLinearConv", *_CONV)
def qlinear_conv(node: Node) -> Tensor:
    x = node.input(0, *BYTES, rank=SIGNAL_RANKS)
    weights = node.input(3, *BYTES, rank=len(x.shape))
    bias = node.input(8, I32, rank=1) if node.has_input(8) else None
    operands = Parameters.after(node, 0), Parameters.after(node, 3, axis=0)
    return emit_conv(node, x, weights, bias, Scaling(operands, _read_result(node, 6)))


@converts("QLinearMatMul", *_MATMUL)
def qlinear_matmul(node: Node) -> Tensor:
    if _has_batched_parameters(node, 1, 2, 4, 5):
        reals = _emit_batched_product(node, (0, 3), (1, 4), (2, 5))
        return emit_quantize(node.builder, reals, _read_result(node, 6))
    a, b = node.input(0, *BYTES), node.input(3, *BYTES)
    operands = Parameters.after(node, 0, _row_axis(a)), Parameters.after(node, 3, _column_axis(b))
    return emit_matmul(node.builder, a, b, Scaling(operands, _read_result(node, 6)))


@converts(
    "com.microsoft.QGemm",
    "`qops.fully_connected`",
    "`B` of a static shape; one `C` for each column",
)
def qgemm(node: Node) -> Tensor:
    builder = node.builder
    x = read_matrix(node, node.input(0, *BYTES, rank=2), "transA")
    weights = read_matrix(node, node.input(3, *BYTES, rank=2), "transB", flip=True)
    if as_static(weights.shape) is None:
        raise Refusal(f"B has shape {list(node.input(3).shape)}, expected it static")
    bias = None
    if node.has_input(6):
        bias = as_bias(builder, node.input(6, I32), weights.shape[0])
        if bias is None:
            raise Refusal(f"C has shape {list(node.input(6).shape)}, expected one value a column")
    scale = multiplied(builder, node.input(4, F32), node.attribute("alpha", 1.0))
    operands = (
        Parameters.after(node, 0),
        Parameters.read(node, weights.dtype, scale, 5, weights.shape, axis=0),
    )
    result = _read_result(node, 7) if node.has_input(7) else F32
    return emit_fully_connected(builder, x, weights, bias, Scaling(operands, result))


def _emit_product(
    node: Node, scales: tuple[Tensor, Tensor], result: DType, zero_points_at: int = 2
) -> Tensor:
    """The conv or matmul of the first two inputs."""
    is_conv = node.proto.op_type == "ConvInteger"
    x = node.input(0, *BYTES, rank=SIGNAL_RANKS if is_conv else None)
    weights = node.input(1, *BYTES, rank=len(x.shape) if is_conv else None)
    axis = 0 if is_conv else _column_axis(weights)
    # In MatMulIntegerToFloat, a vector on this side would not stand for the rows.
    row_axis = _row_axis(x) if node.proto.op_type == "MatMulInteger" else None
    operands = (
        Parameters.read(node, x.dtype, scales[0], zero_points_at, x.shape, row_axis),
        Parameters.read(node, weights.dtype, scales[1], zero_points_at + 1, weights.shape, axis),
    )
    if is_conv:
        return emit_conv(node, x, weights, None, Scaling(operands, result))
    return emit_matmul(node.builder, x, weights, Scaling(operands, result))


@converts("ConvInteger", *_CONV)
@converts("MatMulInteger", *_MATMUL)
def integer_product(node: Node) -> Tensor:
    if node.proto.op_type == "MatMulInteger" and _has_batched_parameters(node, 2, 3):
        return _emit_batched_sums(node, (0, 1), (2, 3))
    return _emit_product(node, (ONE, ONE), I32)


def _is_scale(tensor: Tensor) -> bool:
    return isinstance(tensor, Constant) and find_bad_scale(tensor.evaluate()) is None


def _find_scales(node: Node, index: int) -> tuple[Tensor, Tensor] | None:
    """An input as the product of a scalar and a constant, where both are sure to be scales."""
    if _is_scale(node.input(index)):
        return ONE, node.input(index)
    if factors := node.producer(index, "Mul"):
        for side in (0, 1):
            is_chosen = factors.producer(side, "DynamicQuantizeLinear", output=1)
            if is_chosen and _is_scale(factors.input(1 - side)):
                return factors.input(side), factors.input(1 - side)
    return None


def fuse_scaling(node: Node, shape: Shape) -> Tensor | None:
    """The result, of `shape`, of a Mul that dequantizes an integer product, as that one op:

        Mul(Cast(MatMulInteger(x, w, ...)), Mul(x's scale, w's scale))

    The op multiplies in the same order, so the bits are the same.
    """
    for side in (0, 1):
        cast = node.producer(side, "Cast")
        summing = cast and cast.producer(0, "ConvInteger", "MatMulInteger")
        sums = node.input(side)
        if not summing or sums.dtype != F32 or sums.shape != shape:
            continue
        if _has_batched_parameters(summing, 2, 3):
            continue
        scales = _find_scales(node, 1 - side)
        if not scales or not isinstance(scales[1], Constant):
            continue
        # The weights' scale may vary only with the output channel.
        sizes, is_conv = scales[1].shape, summing.proto.op_type == "ConvInteger"
        from_end = len(shape) - 1 if is_conv else 1
        has_channels = len(summing.input(1).shape) > 1 and len(sizes) >= from_end
        if product(sizes) != 1 and not (has_channels and product(sizes) == sizes[-from_end]):
            continue
        vector = Constant(scales[1].name, scales[1].evaluate().ravel())
        node.builder.location = summing.location
        return _emit_product(summing, (scales[0], vector), F32)
    return None


def _add_bias(node: Node, y: Tensor, index: int) -> Tensor:
    if not node.has_input(index):
        return y
    bias = stretch_one_way(node.builder, node.input(index, F32, rank=1), y.shape, "the bias")
    return emit_add(node.builder, y, bias)


@converts("com.microsoft.MatMulIntegerToFloat", *_MATMUL)
def matmul_integer_to_float(node: Node) -> Tensor:
    if _has_batched_parameters(node, 2, 3, 4, 5):
        return _add_bias(node, _emit_batched_product(node, (0, 1), (2, 3), (4, 5)), 6)
    scales = node.input(2, F32), node.input(3, F32)
    return _add_bias(node, _emit_product(node, scales, F32, zero_points_at=4), 6)


@converts("com.microsoft.DynamicQuantizeMatMul", "`qops.quantize` and `qops.matmul`")
def dynamic_quantize_matmul(node: Node) -> Tensor:
    a, scale, zero_point = quantize_dynamically(node.builder, node.input(0, F32))
    b = node.input(1, *BYTES)
    operands = Parameters(U8, scale, zero_point), Parameters.after(node, 1, _column_axis(b))
    return _add_bias(node, emit_matmul(node.builder, a, b, Scaling(operands)), 4)
