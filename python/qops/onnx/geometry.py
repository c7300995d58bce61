"""The shapes that ranges and sliding windows give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from qops.onnx.builder import Builder, Clause
from qops.onnx.constants import Tensor
from qops.onnx.ir import Mismatch, Refusal
from qops.onnx.node import Node
from qops.onnx.remap import emit_pad
from qops.onnx.sizes import Shape, Size, Symbol, as_static, is_nonnegative

#: Of a signal in 1 to 3 dimensions, with its batch and channels.
SIGNAL_RANKS = range(3, 6)


def count_steps(builder: Builder, start: Size, end: Size, step: Size) -> Size:
    """The length of `range(start, end, step)`."""
    is_backwards = builder.compare("slt", step, 0)
    distance = builder.maximum(builder.select(is_backwards, start - end, end - start), 0)
    stride = builder.maximum(builder.select(is_backwards, -step, step), 1)
    return builder.quotient(distance + stride - 1, stride)


def read_numbers(node: Node, name: str, count: int, least: int) -> list[int]:
    """An attribute of a window, which by default is `count` times `least`."""
    sizes = node.attribute(name, [least] * count)
    if len(sizes) != count or min(sizes) < least:
        raise Refusal(f"{name} is {sizes}, expected {count} numbers of at least {least}")
    return sizes


def read_auto_pad(node: Node, pads: list[int]) -> str:
    mode = node.attribute("auto_pad", "NOTSET") or "NOTSET"
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise Refusal(f"auto_pad {mode!r} is unknown")
    if mode != "NOTSET" and any(pads):
        raise Refusal("it has both pads and auto_pad")
    return mode


def _same_padding(
    builder: Builder, size: Size, extent: int, stride: int, is_lower: bool
) -> tuple[Size, Size]:
    """What gives `ceil(size / stride)` windows: the padding before, and that after."""
    least, most = ((total + is_lower) // 2 for total in (max(extent - stride, 0), extent - 1))
    # The most that the end can need is too little to fit a further window.
    if isinstance(size, Symbol) and least == most:
        return most, extent - 1 - most
    last = (builder.quotient(size + stride - 1, stride) - 1) * stride
    is_empty = builder.compare("eq", size, 0)
    total = builder.select(is_empty, 0, builder.maximum(last + extent - size, 0))
    before = builder.quotient(total + is_lower, 2)
    return before, builder.maximum(total - before, 0)


@dataclass(frozen=True)
class Window:
    """How a kernel slides over an NCHW image or an NCDHW volume. A 1-D signal is one row."""

    image: Shape
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    #: That before each axis, then that after each. Only `auto_pad` makes it symbolic.
    padding: Sequence[Size]
    ceil_mode: bool = False
    #: Whether there is a window for each stride, which the padding has been chosen to give.
    is_same: bool = False

    @staticmethod
    def read(node: Node, shape: Shape, kernel: list[int]) -> "Window":
        rank = len(shape) - 2
        if len(kernel) != rank or min(kernel) < 1:
            raise Refusal(f"the kernel is {kernel}, expected {rank} positive sizes")
        strides = read_numbers(node, "strides", rank, 1)
        dilations = read_numbers(node, "dilations", rank, 1)
        padding = read_numbers(node, "pads", 2 * rank, 0)
        if rank == 1:
            kernel, strides, dilations = [1, *kernel], [1, *strides], [1, *dilations]
            padding = [0, padding[0], 0, padding[1]]
        window = Window(image_shape(shape), kernel, strides, dilations, padding)
        if not (mode := read_auto_pad(node, padding)).startswith("SAME"):
            return window
        find = partial(_same_padding, node.builder, is_lower=mode == "SAME_LOWER")
        before, after = zip(*map(find, window.image[2:], window.extents, strides), strict=True)
        return replace(window, padding=[*before, *after], is_same=True)

    @property
    def extents(self) -> list[int]:
        """The kernel's sizes, dilation included."""
        return [(n - 1) * step + 1 for n, step in zip(self.kernel, self.dilations, strict=True)]

    @property
    def is_static(self) -> bool:
        """Whether a qops op can do the padding. If not, the image is padded first."""
        return as_static(self.padding) is not None

    def pad(self, builder: Builder, x: Tensor, filler: Tensor) -> Tensor:
        rank = len(self.kernel)
        return emit_pad(
            builder, x, [0, 0, *self.padding[:rank]], [0, 0, *self.padding[rank:]], filler
        )

    def without_padding(self) -> "Window":
        """For the padded image, whose windows `count` of this one still counts."""
        return replace(self, padding=[0] * len(self.padding))

    def of_planes(self) -> "Window":
        """Of a volume: the window along its height and width."""
        padding = [*self.padding[1:3], *self.padding[4:]]
        parts = self.kernel[1:], self.strides[1:], self.dilations[1:]
        return Window((), *parts, padding, self.ceil_mode)

    def of_depth(self) -> "Window":
        """Of a volume: the window along its depth, for an image whose rows are the planes."""
        padding = [self.padding[0], 0, self.padding[3], 0]
        parts = [self.kernel[0], 1], [self.strides[0], 1], [self.dilations[0], 1]
        return Window((), *parts, padding, self.ceil_mode)

    def keeps_depth(self) -> bool:
        """Whether each plane of the result comes from the same plane of the volume alone."""
        return (self.kernel[0], self.strides[0], *self.padding[::3]) == (1, 1, 0, 0)

    def clauses(self) -> dict[str, Clause]:
        padding = list(as_static(self.padding) or ())
        return {"strides": self.strides, "padding": padding, "dilations": self.dilations}

    def count(self, builder: Builder) -> Shape:
        """The number of windows along each axis."""
        return tuple(self._count(builder, axis) for axis in range(len(self.kernel)))

    def _count(self, builder: Builder, axis: int) -> Size:
        size, stride, extent = self.image[2 + axis], self.strides[axis], self.extents[axis]
        if self.is_same:
            return builder.quotient(size + stride - 1, stride)
        before, after = self.padding[axis :: len(self.kernel)]
        # The last place at which a window may start.
        last = before + size + after - extent + (stride - 1 if self.ceil_mode else 0)
        padded = before + size + after
        if isinstance(last, int) and last < 0:
            raise Mismatch(f"a window of {extent} does not fit in {padded}")
        if not is_nonnegative(last + 1 - size):
            # An empty image may fit no window, and then gives an empty result.
            room = builder.select(builder.compare("eq", size, 0), 0, last)
            message = f"a window of {extent} does not fit in a dimension of {{0}}"
            builder.require("sle", 0, room, message, padded)
        if self.ceil_mode:
            last = builder.minimum(last, before + size - 1)
        return builder.quotient(builder.maximum(last + stride, 0), stride)


def image_shape(shape: Shape) -> Shape:
    """The shape of a signal or of a filter, with a 1-D one as an image."""
    return shape if len(shape) > 3 else (*shape[:2], 1, shape[2])
