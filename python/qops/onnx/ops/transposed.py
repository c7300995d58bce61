"""ConvTranspose, as a conv and a shuffle. So a quantized one is an integer conv.

With a stride of 2, even results take the even taps of the kernel, and odd results the odd ones.
Each such *phase* is a plain conv of the input, with no product spent on the gaps:

    y[2 q]     = x[q] w[0] + x[q - 1] w[2]
    y[2 q + 1] = x[q] w[1] + x[q - 1] w[3]

One conv computes all the phases, as more output channels, and the shuffle interleaves them.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.codes import move_codes
from qops.onnx.constants import Constant, Tensor, as_storage
from qops.onnx.formula import Formula, call, load, where
from qops.onnx.geometry import SIGNAL_RANKS, Window, image_shape, read_auto_pad, read_numbers
from qops.onnx.glue import emit_map, require_sizes
from qops.onnx.ir import F32, Array, Mismatch, Quantization, Refusal
from qops.onnx.moves import emit_range, emit_reshape, emit_transpose, from_image
from qops.onnx.node import Node
from qops.onnx.ops.halves import in_halves
from qops.onnx.ops.weighted import Scaling, convolve, read_filter_shape
from qops.onnx.registry import GENERIC, converts
from qops.onnx.remap import emit_remap, emit_take, to_channels_first, to_channels_last
from qops.onnx.sizes import Size, product

# Of the weights of the conv, beyond those that the model holds.
_MOST_ZEROS = 2**28


@dataclass(frozen=True)
class _Axis:
    length: Size
    kernel: int
    stride: int
    dilation: int
    #: What is cut from the two ends of the whole result. A negative `after` adds to it.
    before: Size = 0
    after: Size = 0

    @property
    def reach(self) -> int:
        return (self.kernel - 1) * self.dilation

    @property
    def count(self) -> Size:
        return (self.length - 1) * self.stride + self.reach + 1 - self.before - self.after

    @property
    def taps(self) -> int:
        """Of each phase. With one phase, the conv is dilated instead."""
        return self.kernel if self.stride == 1 else self.reach // self.stride + 1

    def find_taps(self) -> Array:
        """For each phase and each of its taps, that of the kernel; -1 where there is none."""
        if self.stride == 1:
            return np.arange(self.kernel)[None, ::-1]
        offsets = np.arange(self.stride)[:, None] + self.stride * np.arange(self.taps)[::-1]
        exists = (offsets % self.dilation == 0) & (offsets <= self.reach)
        return np.where(exists, offsets // self.dilation, -1)

    def find_padding(self) -> tuple[int, int, int]:
        """That of the conv at both ends, and where the result starts in the interleaved phases."""
        # A symbolic cut is made afterwards, from the longest result that it may need.
        before = self.before if isinstance(self.before, int) else 0
        after = self.after if isinstance(self.after, int) else 1 - self.stride
        whole = self.reach // self.stride
        skipped = min(before // self.stride, whole)
        high = max((self.reach - after) // self.stride, 0)
        return whole - skipped, high, before - skipped * self.stride


def _read_axes(node: Node, x: Tensor, kernel: list[int]) -> list[_Axis]:
    builder, rank = node.builder, len(kernel)
    strides, dilations = (read_numbers(node, name, rank, 1) for name in ("strides", "dilations"))
    pads, extras = (
        read_numbers(node, "pads", 2 * rank, 0),
        read_numbers(node, "output_padding", rank, 0),
    )
    mode, asked = read_auto_pad(node, pads), node.attribute("output_shape", list[int]())
    if len(asked) not in (0, rank, rank + 2):
        raise Refusal(f"output_shape is {asked}, expected {rank} sizes")

    axes = []
    for dim, sizes in enumerate(zip(kernel, strides, dilations, strict=True)):
        whole, extra = _Axis(x.shape[2 + dim], *sizes), extras[dim]
        if extra >= max(whole.stride, whole.dilation):
            raise Refusal(
                f"output_padding is {extras}, expected less than the strides or dilations"
            )
        before: Size = pads[dim]
        after: Size = pads[rank + dim] - extra
        if asked or mode.startswith("SAME"):
            count = asked[dim - rank] if asked else whole.length * whole.stride
            excess = builder.maximum(whole.count + extra - count, 0)
            before = builder.quotient(excess + (mode != "SAME_UPPER"), 2)
            after = whole.count - before - count
            room = max(whole.stride - 1, extra if isinstance(after, int) else 0)
            message = f"output_shape has {count}, which is more than an input of {{0}} gives"
            builder.require("sle", -room, after, message, whole.length)
        axes.append(_Axis(whole.length, *sizes, before, after))
    return axes


def _find_sources(shape: tuple[int, ...], groups: int, axes: list[_Axis]) -> Array:
    """For each weight of the conv, its index in the flat weights of `shape`; -1 for a zero.

    The conv's output channels are ordered by group, then by phase, then as they were.
    """
    inputs, outputs, *kernel = shape
    rank = len(axes)
    if inputs * outputs * prod(a.stride * a.taps for a in axes) > prod(shape) + _MOST_ZEROS:
        raise Refusal("its strides and dilations are too large")
    sources = np.arange(prod(shape)).reshape(groups, inputs // groups, outputs, *kernel)
    sources = np.pad(sources, [(0, 0)] * 3 + [(0, 1)] * rank, constant_values=-1)
    for dim in reversed(range(rank)):
        sources = sources.take(axes[dim].find_taps(), 3 + dim)
    phases, taps = range(3, 3 + 2 * rank, 2), range(4, 4 + 2 * rank, 2)
    channels = groups * prod(axis.stride for axis in axes) * outputs
    ordered = sources.transpose(0, *phases, 2, 1, *taps)
    return ordered.reshape(channels, inputs // groups, *(axis.taps for axis in axes))


def _gather_weights(builder: Builder, weights: Tensor, sources: Array, channels: Array) -> Tensor:
    """`channels` has the output channel of the op for each one of the conv."""
    if not isinstance(weights, Constant):

        def gather(x: Tensor, zero: Tensor) -> Tensor:
            flat = as_storage(builder, emit_reshape(builder, x, (product(x.shape),)))

            def read(index: Formula, zero: Formula) -> Formula:
                return where(index < 0, zero, load(flat, [call("maximum", index, 0)]))

            return emit_map(builder, sources.shape, read, Constant("taps", sources), zero)

        return move_codes(builder, weights, gather)

    array, quantization = weights.array, weights.quantization
    outputs = weights.shape[1]
    if quantization and quantization.axis is not None:
        # A scale for each input channel will do if that is also one for each group.
        is_by_group = quantization.axis == 0 and sources.shape[1] == 1
        if quantization.axis == 1 or is_by_group:
            picked = channels // outputs if is_by_group else channels % outputs
            scales = tuple(quantization.scales[index] for index in picked)
            zero_points = tuple(quantization.zero_points[index] for index in picked)
            quantization = Quantization(scales, zero_points, 0)
        else:
            array, quantization = weights.evaluate(), None
    zeros = quantization.as_arrays(sources.ndim)[1] if quantization else 0
    gathered = np.where(sources < 0, zeros, array.ravel()[sources]).astype(array.dtype)
    return Constant(weights.name, gathered, quantization)


def _interleave(
    builder: Builder, phases: Tensor, axes: list[_Axis], groups: int, outputs: int
) -> Tensor:
    """`outputs` counts the channels of one group."""
    rank = len(phases.shape)
    # A volume has its channels last, as its conv leaves it. An image's layout is chosen later.
    order = to_channels_last(rank) if rank == 5 else list(range(rank))
    loops = [f"d{order.index(dim)}" for dim in range(rank)]
    shape, indices, phase = [phases.shape[0], groups * outputs], [], "0"
    for axis, loop, size in zip(axes, loops[2:], phases.shape[2:], strict=True):
        place = f"({loop} + {axis.find_padding()[2]})"
        indices.append(f"{place} floordiv {axis.stride}")
        phase = f"({phase} * {axis.stride} + {place} mod {axis.stride})"
        shape.append(axis.count if isinstance(axis.after, int) else size * axis.stride)
    channel = f"{loops[1]} + {phase} * {outputs}"
    if groups > 1 and outputs > 0:
        others = prod(axis.stride for axis in axes) - 1
        channel += f" + ({loops[1]} floordiv {outputs}) * {others * outputs}"
    indices = [loops[0], channel, *indices]

    if rank == 5:
        phases = emit_transpose(builder, phases, order)
    y: Tensor = emit_remap(
        builder, phases, tuple(shape[dim] for dim in order), [indices[dim] for dim in order]
    )
    return emit_transpose(builder, y, to_channels_first(rank)) if rank == 5 else y


@converts(
    "ConvTranspose", f"`qops.conv2d`, then {GENERIC}", "1-D to 3-D; weights of a static shape"
)
@in_halves
def conv_transpose(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, rank=SIGNAL_RANKS)
    weights, rank = node.input(1, F32, rank=len(x.shape)), len(x.shape)
    inputs, outputs, *kernel = sizes = read_filter_shape(node, weights)
    groups = node.attribute("group", 1)
    if groups < 1 or inputs % groups:
        raise Mismatch(f"weights of shape {list(sizes)} cannot be split into {groups} groups")
    builder.require("eq", x.shape[1], inputs, "its input has {0} channels, expected {1}")
    axes = _read_axes(node, x, kernel)
    require_sizes(builder, (x.shape[0], groups * outputs, *(axis.count for axis in axes)))
    if rank == 3:
        x, sizes = emit_reshape(builder, x, image_shape(x.shape)), (inputs, outputs, 1, *kernel)
        axes.insert(0, _Axis(1, 1, 1, 1))

    sources, count = _find_sources(sizes, groups, axes), prod(axis.stride for axis in axes)
    channels = np.arange(groups * outputs).reshape(groups, 1, outputs).repeat(count, 1).ravel()
    bias = node.input(2, F32, rank=1) if node.has_input(2) else None
    if bias:
        message = "the bias has a dimension of {0}, expected {1}"
        builder.require("eq", bias.shape[0], groups * outputs, message)
        picks = {0: Constant("channels", channels)}
        bias = (
            bias.taken(channels, 0)
            if isinstance(bias, Constant)
            else emit_take(builder, bias, picks)
        )
    low, high, starts = zip(*(axis.find_padding() for axis in axes), strict=True)
    dilations = [axis.dilation if axis.stride == 1 else 1 for axis in axes]
    window = Window(x.shape, list(sources.shape[2:]), [1] * len(axes), dilations, [*low, *high])
    filters = _gather_weights(builder, weights, sources, channels)
    y = convolve(builder, x, filters, bias, window, groups, Scaling())

    if count > 1:
        y, starts = _interleave(builder, y, axes, groups, outputs), (0,) * len(axes)
    for dim, (axis, start) in enumerate(zip(axes, starts, strict=True), 2):
        y = emit_range(
            builder, y, dim, start if isinstance(axis.before, int) else axis.before, axis.count
        )
    return from_image(builder, y, rank)
