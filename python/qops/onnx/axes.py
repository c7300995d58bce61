"""Axes that are known only at run time. Their number is static, and so each rank is too."""

from collections.abc import Sequence

from qops.onnx.builder import Builder
from qops.onnx.sizes import Shape, Size, product, total


def mark_axis(builder: Builder, axis: Size, rank: int) -> list[Size]:
    """For each dimension, 1 if it is `axis`, which may count from the end, and else 0."""
    message = f"axis {{0}} is out of range for rank {rank}"
    builder.require("sle", -rank, axis, message, axis)
    builder.require("slt", axis, rank, message, axis)
    axis = builder.select(builder.compare("slt", axis, 0), axis + rank, axis)
    return [builder.compare("eq", axis, dim) for dim in range(rank)]


def mark_axes(builder: Builder, axes: Sequence[Size], rank: int) -> list[Size]:
    """For each dimension, 1 if it is one of `axes`."""
    each = [mark_axis(builder, axis, rank) for axis in axes]
    marks = [total(marked[dim] for marked in each) for dim in range(rank)]
    if len(axes) > 1:
        for dim, mark in enumerate(marks):
            builder.require("sle", mark, 1, f"its axes name dimension {dim} twice")
    builder.require("sle", len(axes), rank, "it has {0} axes for rank {1}")
    return marks


def pick(builder: Builder, marks: Sequence[Size], sizes: Sequence[Size], default: Size) -> Size:
    """The one of `sizes` that is marked, if any is."""
    for mark, size in zip(marks, sizes, strict=False):
        default = builder.select(mark, size, default)
    return default


def drop_axes(builder: Builder, shape: Shape, marks: Sequence[Size], count: int) -> Shape:
    """`shape` without its `count` marked sizes."""

    def find(dim: int) -> Size:
        sources = range(dim, dim + count + 1)
        # The last of those with this many unmarked dimensions before it is itself unmarked.
        found = [builder.compare("eq", source - total(marks[:source]), dim) for source in sources]
        return pick(builder, found, shape[dim:], shape[dim])

    return tuple(map(find, range(len(shape) - count)))


def insert_axes(builder: Builder, shape: Shape, marks: Sequence[Size]) -> Shape:
    """`shape` with a 1 at each marked place of the result."""

    def find(dim: int) -> Size:
        source = dim - total(marks[:dim])
        found = [builder.compare("eq", source, other) for other in range(len(shape))]
        return builder.select(marks[dim], 1, pick(builder, found, shape, 1))

    return tuple(map(find, range(len(marks))))


def split_at_axis(builder: Builder, shape: Shape, axis: Size) -> Shape:
    """The number of elements before `axis`, along it, and after it."""
    marks, dims = mark_axis(builder, axis, len(shape)), range(len(shape))
    before = [product(shape[:dim]) for dim in dims]
    after = [product(shape[dim + 1 :]) for dim in dims]
    return tuple(pick(builder, marks, sizes, 1) for sizes in (before, shape, after))
