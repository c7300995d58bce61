"""Conv, Gemm and MatMul, and the geometry that they share with their integer forms.

## Convs and pools

Convs and pools take 1 to 3 dimensions, with strides, dilations, `pads` and `auto_pad`. Each size of
the image may be symbolic. A 1-D signal is an image of height 1.

- A 3-D conv runs as one `qops.conv2d`, so in integers if it is quantized. A 3-D average pool takes
  its second step, along the depth, in float.
- A quantized ConvTranspose is an integer conv if its weights' scales are per tensor, along axis 1,
  or one for each group.
- `SAME` padding with a stride on a symbolic size costs a padded copy, unless the amount at the
  start is the same for every size.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from qops.onnx.blocked import is_dequantized_blocks
from qops.onnx.broadcast import broadcast, stretch, stretch_one_way
from qops.onnx.builder import Builder, Clause
from qops.onnx.codes import move_codes
from qops.onnx.constants import Constant, Tensor, as_value
from qops.onnx.formula import convert
from qops.onnx.geometry import SIGNAL_RANKS, Window, image_shape
from qops.onnx.glue import apply, emit_add
from qops.onnx.ir import F32, DType, Mismatch, Refusal, TensorType, Value
from qops.onnx.moves import emit_reshape, emit_transpose, from_image, replace_at
from qops.onnx.node import Node
from qops.onnx.ops.block_quantize import read_weights
from qops.onnx.ops.halves import in_halves
from qops.onnx.parameters import Parameters, emit_dequantize, emit_quantize
from qops.onnx.recognition import recognize_attention
from qops.onnx.registry import converts
from qops.onnx.remap import emit_pad, emit_remap, to_channels_first, to_channels_last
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


def _stack_planes(
    builder: Builder, x: Tensor, zero: Tensor, window: Window, groups: int, count: Size
) -> Tensor:
    """From a volume to `count` NHWC images a sample, whose channels hold the planes of a window.

    They come padded: that is a copy of the volume, and not one of its several stacked planes.
    """
    x = emit_transpose(builder, x, to_channels_last(5))
    x = emit_pad(builder, x, [0, *window.padding[:3], 0], [0, *window.padding[3:], 0], zero)
    batch, _, height, width, channels = x.shape
    taps, stride, dilation = window.kernel[0], window.strides[0], window.dilations[0]
    if not window.keeps_depth():
        members = builder.quotient(channels, groups)
        shape = batch, count, height, width, groups, taps, members
        indices = ["d0", f"d1 * {stride} + d5 * {dilation}", "d2", "d3", f"d4 * {members} + d6"]
        x = emit_remap(builder, x, shape, indices)
    return emit_reshape(builder, x, (batch * count, height, width, taps * channels))


def convolve(
    builder: Builder,
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    scaling: Scaling,
) -> Tensor:
    """The conv of an image or a volume, whose channels are known to fit `filters`.

    That of a volume is a 2-D conv of stacked planes. It has its channels last, so that the
    transposes between two such convs cancel.
    """
    (outputs, members, *kernel), counts = filters.shape, window.count(builder)
    batch, zero = x.shape[0], scaling.operands and scaling.operands[0].zero_point
    if len(counts) == 2:
        if not window.is_static:
            x = move_codes(builder, x, partial(window.pad, builder), zero)
            window = window.without_padding()
        clauses = {"groups": groups, **window.clauses()}
        return scaling.emit(
            builder, "conv2d", (x, filters), (batch, outputs, *counts), bias, **clauses
        )

    def stack(x: Tensor, zero: Tensor) -> Tensor:
        x = emit_reshape(builder, x, replace_at(x.shape, 1, groups * members))
        return _stack_planes(builder, x, zero, window, groups, counts[0])

    filters = emit_transpose(builder, filters, [0, 3, 4, 2, 1])
    filters = emit_reshape(builder, filters, (outputs, *kernel[1:], kernel[0] * members))
    operands = move_codes(builder, x, stack, zero), filters
    shape = batch * counts[0], *counts[1:], outputs
    clauses = {"groups": groups, "layout": "nhwc", **window.without_padding().of_planes().clauses()}
    planes = scaling.emit(builder, "conv2d", operands, shape, bias, **clauses)
    volume = emit_reshape(builder, planes, (batch, *counts, outputs))
    return emit_transpose(builder, volume, to_channels_first(5))


def read_filter_shape(node: Node, weights: Tensor) -> tuple[int, ...]:
    sizes = as_static(weights.shape)
    if sizes is None:
        raise Refusal(f"the weights have shape {list(weights.shape)}, expected it static")
    kernel = list(sizes[2:])
    if (declared := node.attribute("kernel_shape", kernel)) != kernel:
        raise Refusal(f"kernel_shape is {declared}, expected the weights' {kernel}")
    if min(kernel) < 1:
        raise Refusal(f"the kernel is {kernel}, expected {len(kernel)} positive sizes")
    return sizes


def emit_conv(
    node: Node, x: Tensor, weights: Tensor, bias: Tensor | None, scaling: Scaling
) -> Tensor:
    builder, sizes = node.builder, read_filter_shape(node, weights)
    outputs, inputs_per_group, *kernel = sizes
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
    result = convolve(builder, image, filters, bias, window, groups, scaling)
    return from_image(builder, result, len(x.shape))


@converts("Conv", "`qops.conv2d`", "1-D to 3-D; weights of a static shape")
@in_halves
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


@converts("MatMul", "`qops.matmul`; after a Softmax, perhaps `qops.attention`", "float32")
@in_halves
def matmul(node: Node) -> Tensor:
    a, b = node.input(0, F32), read_weights(node, 1, axis=0)
    product = emit_matmul(node.builder, a, b, Scaling())
    return recognize_attention(node, product.shape) or product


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
@in_halves
def gemm(node: Node) -> Tensor:
    builder = node.builder
    x = read_matrix(node, node.input(0, F32), "transA")
    node.input(1, rank=2)
    b = read_weights(node, 1, axis=1 if node.attribute("transB", 0) else 0)
    alpha = node.attribute("alpha", 1.0)
    if is_dequantized_blocks(builder, b):
        x = multiplied(builder, x, alpha)
    else:
        b = multiplied(builder, b, alpha)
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
