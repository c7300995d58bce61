"""Running sums, written so that each result can be computed on its own.

In a block of 16, each element adds up all those before it. That is 16 times the additions of a
loop, but a vector or a warp does them side by side. The blocks' totals are summed in the same way:

    x        1 2 3 | 4 5 6 | 7          (in blocks of 3)
    within   1 3 6 | 4 9 15 | 7
    before     0   |   6    | 21
"""

from collections.abc import Callable, Sequence

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_storage
from qops.onnx.formula import Formula, call, literal, load, position, repeat, size_of, where
from qops.onnx.glue import apply, emit_map
from qops.onnx.ir import DType
from qops.onnx.moves import emit_range, emit_reshape, replace_at
from qops.onnx.sizes import Shape, product

#: The term at an index for each dimension.
Read = Callable[[Sequence[Formula]], Formula]

# The lengths of blocks of elements, and of blocks of those. What is left is 4,096 times shorter.
_BLOCKS = (16, 256)


def emit_scan(
    builder: Builder,
    shape: Shape,
    dtype: DType,
    axis: int,
    read: Read,
    *,
    exclusive: bool = False,
    blocks: Sequence[int] | None = None,
) -> Tensor:
    """The sum of the terms up to each one along `axis`; if `exclusive`, without that one."""
    length, rank = shape[axis], len(shape)
    zero, is_first = literal(0, dtype), blocks is None
    if blocks is None:
        # Where vectors run along later dimensions, a short block wastes fewer additions.
        blocks = _BLOCKS if product(shape[axis + 1 :]) in range(16) else (4, *_BLOCKS)

    def add_up(count: Formula, own: Formula, term: Callable[[Formula], Formula]) -> Formula:
        def step(i: Formula, total: Formula) -> Formula:
            return where(i < own if exclusive else ~(own < i), total + term(i), total)

        return repeat(count, zero, step)

    def read_at(indices: Sequence[Formula], index: Formula) -> Formula:
        return read([*indices[:axis], index, *indices[len(indices) - (rank - axis - 1) :]])

    if not blocks or (isinstance(length, int) and length <= 2 * blocks[0]):
        flat = [position(dim) for dim in range(rank)]
        total = add_up(size_of(builder, length), flat[axis], lambda i: read_at(flat, i))
        return emit_map(builder, shape, lambda: total)

    # The first blocks are whole vectors. A later one would be mostly empty.
    block = blocks[0] if is_first else builder.minimum(blocks[0], builder.maximum(length, 1))
    stride = size_of(builder, block)
    count = builder.quotient(length + block - 1, block)
    split = [position(dim) for dim in range(rank + 1)]

    def term(i: Formula) -> Formula:
        # The last block repeats the last term, in sums that are cut off below.
        index = call("minimum", split[axis] * stride + i, size_of(builder, length - 1))
        return read_at(split, index)

    sums = add_up(stride, split[axis + 1], term)
    within = emit_map(builder, replace_at(shape, axis, count, block), lambda: sums)

    def read_total(indices: Sequence[Formula]) -> Formula:
        last = stride - 1
        total = load(
            as_storage(builder, within), [*indices[: axis + 1], last, *indices[axis + 1 :]]
        )
        if not exclusive:
            return total
        index = call("minimum", indices[axis] * stride + last, size_of(builder, length - 1))
        return total + read_at(indices, index)

    before = emit_scan(
        builder,
        replace_at(shape, axis, count),
        dtype,
        axis,
        read_total,
        exclusive=True,
        blocks=blocks[1:],
    )
    before = emit_reshape(builder, before, replace_at(shape, axis, count, 1))
    result = apply(builder, Formula.__add__, within, before)
    result = emit_reshape(builder, result, replace_at(shape, axis, count * block))
    return emit_range(builder, result, axis, 0, length)
