"""The shapes that ranges and sliding windows give."""

from dataclasses import dataclass

from qops.onnx.builder import Builder, Clause
from qops.onnx.ir import Mismatch, Refusal
from qops.onnx.node import Node
from qops.onnx.sizes import Shape, Size, Symbol, is_nonnegative

#: Of a 1-D or 2-D signal, with its batch and channels.
SIGNAL_RANKS = range(3, 5)


def count_steps(builder: Builder, start: Size, end: Size, step: Size) -> Size:
    """The length of `range(start, end, step)`."""
    is_backwards = builder.compare("slt", step, 0)
    distance = builder.maximum(builder.select(is_backwards, start - end, end - start), 0)
    stride = builder.maximum(builder.select(is_backwards, -step, step), 1)
    return builder.quotient(distance + stride - 1, stride)


def _read_sizes(node: Node, name: str, count: int, least: int) -> list[int]:
    sizes = node.attribute(name, [least] * count)
    if len(sizes) != count or min(sizes) < least:
        raise Refusal(f"{name} is {sizes}, expected {count} numbers of at least {least}")
    return sizes


def _same_padding(size: Size, extent: int, stride: int) -> int:
    """The padding, of both sides together, that gives `ceil(size / stride)` windows."""
    if stride == 1:
        return extent - 1
    if isinstance(size, Symbol):
        raise Refusal("auto_pad with a stride needs a static image size")
    return max(extent - 1 - (size - 1) % stride, 0)


@dataclass(frozen=True)
class Window:
    """How a kernel slides over an NCHW image. A 1-D signal is an image of height 1."""

    image: Shape
    kernel: list[int]
    #: The kernel's height and width, dilation included.
    extents: list[int]
    strides: list[int]
    dilations: list[int]
    #: Top, left, bottom, right.
    padding: list[int]

    @staticmethod
    def read(node: Node, shape: Shape, kernel: list[int]) -> "Window":
        rank = len(shape) - 2
        if len(kernel) != rank or min(kernel) < 1:
            raise Refusal(f"the kernel is {kernel}, expected {rank} positive sizes")
        strides = _read_sizes(node, "strides", rank, 1)
        dilations = _read_sizes(node, "dilations", rank, 1)
        padding = _read_sizes(node, "pads", 2 * rank, 0)
        if rank == 1:
            kernel, strides, dilations = [1, *kernel], [1, *strides], [1, *dilations]
            padding = [0, padding[0], 0, padding[1]]
        image = image_shape(shape)
        extents = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]

        mode = node.attribute("auto_pad", "NOTSET") or "NOTSET"
        if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
            raise Refusal(f"auto_pad {mode!r} is unknown")
        if mode != "NOTSET" and any(padding):
            raise Refusal("it has both pads and auto_pad")
        if mode.startswith("SAME"):
            totals = list(map(_same_padding, image[2:], extents, strides))
            less, more = [n // 2 for n in totals], [n - n // 2 for n in totals]
            padding = less + more if mode == "SAME_UPPER" else more + less
        return Window(image, kernel, extents, strides, dilations, padding)

    def clauses(self) -> dict[str, Clause]:
        return {"strides": self.strides, "padding": self.padding, "dilations": self.dilations}

    def result_shape(self, builder: Builder, channels: Size, ceil_mode: bool = False) -> Shape:
        counts = (self._count(builder, axis, ceil_mode) for axis in (0, 1))
        return (self.image[0], channels, *counts)

    def _count(self, builder: Builder, axis: int, ceil_mode: bool) -> Size:
        size, stride, extent = self.image[2 + axis], self.strides[axis], self.extents[axis]
        before, after = self.padding[axis::2]
        # The last place at which a window may start.
        last = before + size + after - extent + (stride - 1 if ceil_mode else 0)
        padded = before + size + after
        if isinstance(last, int) and last < 0:
            raise Mismatch(f"a window of {extent} does not fit in {padded}")
        if not is_nonnegative(last + 1 - size):
            # An empty image may fit no window, and then gives an empty result.
            room = builder.select(builder.compare("eq", size, 0), 0, last)
            message = f"a window of {extent} does not fit in a dimension of {{0}}"
            builder.require("sle", 0, room, message, padded)
        if ceil_mode:
            last = builder.minimum(last, before + size - 1)
        return builder.quotient(builder.maximum(last + stride, 0), stride)


def image_shape(shape: Shape) -> Shape:
    """The shape of a 1-D or 2-D signal, or of a filter for one, as an image."""
    return shape if len(shape) == 4 else (*shape[:2], 1, shape[2])
