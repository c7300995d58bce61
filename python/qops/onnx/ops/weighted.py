"""Conv, Gemm and MatMul, and the geometry that they share with their integer forms."""

from dataclasses import dataclass

import numpy as np

from qops.onnx.broadcast import broadcast, stretch, stretch_one_way
from qops.onnx.builder import Builder, Clause
from qops.onnx.constants import Constant, Tensor, as_value
from qops.onnx.formula import convert
from qops.onnx.geometry import SIGNAL_RANKS, Window, image_shape
from qops.onnx.glue import apply, emit_add
from qops.onnx.ir import F32, DType, Mismatch, Refusal, TensorType, Value
from qops.onnx.moves import emit_reshape, emit_transpose, from_image
from qops.onnx.node import Node
from qops.onnx.parameters import Parameters, emit_dequantize, emit_quantize
from qops.onnx.registry import converts
from qops.onnx.sizes import Shape, Size, as_static, may_be_equal


@dataclass(frozen=True)
class Scaling:
    """How the operands and the result of a product are quantized. By default they are floats."""

    operands: tuple[Parameters, Parameters] | None = None
    result: Parameters | DType = F32

    def emit(
        self,
        builder: Builder,
        mnemonic: str,
        tensors: tuple[Tensor, Tensor],
        shape: Shape,
        bias: Tensor | None = None,
        **clauses: Clause,
    ) -> Tensor:
        operands, bias = self._attach(builder, tensors, bias)
        clauses["bias"] = as_value(builder, bias) if bias else None
        if not isinstance(self.result, Parameters):
            return builder.qops(mnemonic, operands, TensorType(shape, self.result), **clauses)
        if operands[0].dtype != F32 and self.result.find_bad_scale() is None:
            return self.result.produce(builder, mnemonic, operands, shape, **clauses)
        reals = builder.qops(mnemonic, operands, TensorType(shape), **clauses)
        return emit_quantize(builder, reals, self.result)

    def _attach(
        self, builder: Builder, tensors: tuple[Tensor, Tensor], bias: Tensor | None
    ) -> tuple[list[Value], Tensor | None]:
        """The op's operands and bias. They are floats if a bad scale cannot be repaired."""
        if self.operands is None:
            return [as_value(builder, x) for x in tensors], bias
        if bias and any(p.find_bad_scale() is not None for p in self.operands):
            # An integer bias counts in units of the scales as they were.
            scales = (p.scale for p in self.operands)
            bias = apply(builder, lambda b, x, w: convert(b, F32) * (x * w), bias, *scales)
        pairs = list(zip(self.operands, tensors, strict=True))
        repaired = [pair for p, x in pairs if (pair := p.repair(x))]
        if len(repaired) == len(pairs):
            return [p.attach(builder, x) for p, x in repaired], bias
        return [as_value(builder, emit_dequantize(builder, x, p)) for p, x in pairs], bias


def emit_conv(
    node: Node, x: Tensor, weights: Tensor, bias: Tensor | None, scaling: Scaling
) -> Tensor:
    builder, sizes = node.builder, as_static(weights.shape)
    if sizes is None:
        raise Refusal(f"the weights have shape {list(weights.shape)}, expected it static")
    outputs, inputs_per_group, *kernel = sizes
    if (declared := node.attribute("kernel_shape", kernel)) != kernel:
        raise Refusal(f"kernel_shape is {declared}, expected the weights' {kernel}")
    groups = node.attribute("group", 1)
    if groups < 1 or outputs % groups or not may_be_equal(x.shape[1], groups * inputs_per_group):
        raise Mismatch(
            f"weights of shape {list(sizes)} in {groups} groups do not fit the channels of an "
            f"input of shape {list(x.shape)}"
        )
    message = "its input has {0} channels, expected {1}"
    builder.require("eq", x.shape[1], groups * inputs_per_group, message)
    if bias:
        message = "the bias has a dimension of {0}, expected {1}"
        builder.require("eq", bias.shape[0], outputs, message)
    window = Window.read(node, x.shape, kernel)
    image = emit_reshape(builder, x, window.image)
    filters = emit_reshape(builder, weights, image_shape(sizes))
    shape = window.result_shape(builder, outputs)
    clauses = {"groups": groups, **window.clauses()}
    result = scaling.emit(builder, "conv2d", (image, filters), shape, bias, **clauses)
    return from_image(builder, result, len(x.shape))


@converts("Conv", "`qops.conv2d`", "1-D or 2-D; weights of a static shape")
def conv(node: Node) -> Tensor:
    x = node.input(0, F32, rank=SIGNAL_RANKS)
    weights = node.input(1, F32, rank=len(x.shape))
    bias = node.input(2, F32, rank=1) if node.has_input(2) else None
    return emit_conv(node, x, weights, bias, Scaling())


def _check_depth(builder: Builder, lhs: Size, rhs: Size) -> None:
    builder.require("eq", lhs, rhs, "its inner dimensions differ: rows of {0} by columns of {1}")


def emit_matmul(builder: Builder, a: Tensor, b: Tensor, scaling: Scaling) -> Tensor:
    if not a.shape or not b.shape:
        raise Refusal("an input has rank 0, expected at least 1")
    _check_depth(builder, a.shape[-1], b.shape[-2:][0])
    columns = b.shape[-1:] if len(b.shape) > 1 else ()
    batch = broadcast(builder, a.shape[:-2], b.shape[:-2])
    a, b = (stretch(builder, x, (*batch, *x.shape[-2:])) for x in (a, b))
    return scaling.emit(builder, "matmul", (a, b), (*batch, *a.shape[-2:-1], *columns))


@converts("MatMul", "`qops.matmul`", "float32")
def matmul(node: Node) -> Tensor:
    return emit_matmul(node.builder, node.input(0, F32), node.input(1, F32), Scaling())


def emit_fully_connected(
    builder: Builder, x: Tensor, weights: Tensor, bias: Tensor | None, scaling: Scaling
) -> Tensor:
    """`weights` is a static `[N, K]`."""
    _check_depth(builder, x.shape[-1], weights.shape[1])
    shape = (*x.shape[:-1], weights.shape[0])
    return scaling.emit(builder, "fully_connected", (x, weights), shape, bias)


def read_matrix(node: Node, x: Tensor, attribute: str, flip: bool = False) -> Tensor:
    """An input of Gemm, transposed if `attribute` says so, and once more for `flip`."""
    if not x.shape:
        raise Refusal("an input has rank 0, expected at least 1")
    dims = list(range(len(x.shape)))
    is_transposed = bool(node.attribute(attribute, 0)) != flip
    return emit_transpose(node.builder, x, dims[:-2] + dims[:-3:-1]) if is_transposed else x


def multiplied(builder: Builder, tensor: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return tensor
    if isinstance(tensor, Constant) and (scaled := tensor.scaled(factor)):
        return scaled
    return apply(builder, lambda x: x * factor, tensor)


def as_bias(builder: Builder, c: Tensor, columns: Size) -> Tensor | None:
    """Gemm's `C` as one value for each column, if it is known to be the same in every row."""
    if c.shape in ((columns,), (1, columns)):
        return emit_reshape(builder, c, (columns,))
    if isinstance(c, Constant) and c.array.size == 1 and isinstance(columns, int):
        return Constant(c.name, np.full(columns, c.array.ravel()[0]), c.quantization)
    return None


@converts("Gemm", "`qops.fully_connected`, or `qops.matmul` if `B` has a symbolic size", "float32")
def gemm(node: Node) -> Tensor:
    builder = node.builder
    x = read_matrix(node, node.input(0, F32), "transA")
    b = multiplied(builder, node.input(1, F32, rank=2), node.attribute("alpha", 1.0))
    beta, c = node.attribute("beta", 1.0), None
    if node.has_input(2) and beta != 0:
        c = multiplied(builder, node.input(2, F32, rank=range(len(x.shape) + 1)), beta)

    # fully_connected takes static [N, K] weights; matmul takes any [K, N].
    is_static = as_static(b.shape) is not None
    weights = read_matrix(node, b, "transB", flip=is_static)
    if is_static:
        bias = c and as_bias(builder, c, weights.shape[0])
        y = emit_fully_connected(builder, x, weights, bias, Scaling())
    else:
        y, bias = emit_matmul(builder, x, weights, Scaling()), None
    if c is None or bias is not None:
        return y
    return emit_add(builder, y, stretch_one_way(builder, c, y.shape, "C"))
