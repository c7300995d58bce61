"""Convs and matmuls of integers, each as one quantized op."""

from qops.onnx.broadcast import stretch_one_way
from qops.onnx.constants import Constant, Tensor, find_bad_scale
from qops.onnx.geometry import SIGNAL_RANKS
from qops.onnx.glue import emit_add
from qops.onnx.ir import BYTES, F32, I32, U8, DType, Refusal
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
from qops.onnx.parameters import ONE, Parameters, quantize_dynamically
from qops.onnx.registry import converts
from qops.onnx.sizes import Shape, as_static, product

_CONV = "`qops.conv2d`", "1-D or 2-D; weights of a static shape, per tensor or per channel"
_MATMUL = "`qops.matmul`", "`A` per tensor; `B` per tensor or per column"


def _column_axis(b: Tensor) -> int | None:
    return len(b.shape) - 1 if len(b.shape) > 1 else None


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
    a, b = node.input(0, *BYTES), node.input(3, *BYTES)
    operands = Parameters.after(node, 0), Parameters.after(node, 3, _column_axis(b))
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
    operands = (
        Parameters.read(node, x.dtype, scales[0], zero_points_at),
        Parameters.read(node, weights.dtype, scales[1], zero_points_at + 1, weights.shape, axis),
    )
    if is_conv:
        return emit_conv(node, x, weights, None, Scaling(operands, result))
    return emit_matmul(node.builder, x, weights, Scaling(operands, result))


@converts("ConvInteger", *_CONV)
@converts("MatMulInteger", *_MATMUL)
def integer_product(node: Node) -> Tensor:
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
    scales = node.input(2, F32), node.input(3, F32)
    return _add_bias(node, _emit_product(node, scales, F32, zero_points_at=4), 6)


@converts("com.microsoft.DynamicQuantizeMatMul", "`qops.quantize` and `qops.matmul`")
def dynamic_quantize_matmul(node: Node) -> Tensor:
    a, scale, zero_point = quantize_dynamically(node.builder, node.input(0, F32))
    b = node.input(1, *BYTES)
    operands = Parameters(U8, scale, zero_point), Parameters.after(node, 1, _column_axis(b))
    return _add_bias(node, emit_matmul(node.builder, a, b, Scaling(operands)), 4)
