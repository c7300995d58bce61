"""The shapes that broadcasts and sliding windows give."""

from dataclasses import dataclass
from itertools import zip_longest

from qops.onnx.ir import Clause, Shape, Size
from qops.onnx.node import Node, Refusal, format_shape


def may_be_equal(lhs: Size, rhs: Size) -> bool:
    return lhs is None or rhs is None or lhs == rhs


def broadcast(lhs: Shape, rhs: Shape) -> Shape:
    sizes = []
    for left, right in zip_longest(reversed(lhs), reversed(rhs), fillvalue=1):
        if 1 not in (left, right) and not may_be_equal(left, right):
            raise Refusal(f"shapes {format_shape(lhs)} and {format_shape(rhs)} do not broadcast")
        sizes.append(left if right == 1 or (right is None and left != 1) else right)
    return tuple(reversed(sizes))


def _read_sizes(node: Node, name: str, count: int, least: int) -> list[int]:
    sizes = node.attribute(name, [least] * count)
    if len(sizes) != count or min(sizes) < least:
        raise Refusal(f"{name} is {sizes}, expected {count} numbers of at least {least}")
    return sizes


def _same_padding(size: Size, extent: int, stride: int) -> int:
    """The padding, of both sides together, that gives `ceil(size / stride)` windows."""
    if stride == 1:
        return extent - 1
    if size is None:
        raise Refusal("auto_pad with a stride needs a static image size")
    return max(extent - 1 - (size - 1) % stride, 0)


@dataclass(frozen=True)
class Window:
    """How a kernel slides over an NCHW image."""

    image: Shape
    #: The kernel's height and width, dilation included.
    extents: list[int]
    strides: list[int]
    dilations: list[int]
    #: Top, left, bottom, right.
    padding: list[int]

    @staticmethod
    def read(node: Node, image: Shape, kernel: list[int]) -> "Window":
        if len(kernel) != 2 or min(kernel) < 1:
            raise Refusal(f"the kernel is {kernel}, expected 2 positive sizes")
        strides = _read_sizes(node, "strides", 2, 1)
        dilations = _read_sizes(node, "dilations", 2, 1)
        padding = _read_sizes(node, "pads", 4, 0)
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
        return Window(image, extents, strides, dilations, padding)

    def clauses(self) -> dict[str, Clause]:
        return {"strides": self.strides, "padding": self.padding, "dilations": self.dilations}

    def result_shape(self, channels: Size, ceil_mode: bool = False) -> Shape:
        return (self.image[0], channels, self._count(0, ceil_mode), self._count(1, ceil_mode))

    def _count(self, axis: int, ceil_mode: bool) -> Size:
        size, stride, extent = self.image[2 + axis], self.strides[axis], self.extents[axis]
        if size is None:
            return None
        before, after = self.padding[axis::2]
        slack = before + size + after - extent + (stride - 1 if ceil_mode else 0)
        if slack < 0:
            raise Refusal(f"a window of {extent} does not fit in {before + size + after}")
        last = slack // stride
        starts_past_input = ceil_mode and last * stride >= before + size
        return last if starts_past_input else last + 1
