"""Reshapes, transposes, slices and broadcasts, done at import where the tensor is known."""

from collections.abc import Sequence

import numpy as np

from qops.onnx.broadcast import stretch
from qops.onnx.builder import Builder
from qops.onnx.constants import (
    Tensor,
    as_numbers,
    as_storage,
    is_worth_folding,
    known,
    of_sizes,
    per_tensor_value,
)
from qops.onnx.formula import Formula, load, position
from qops.onnx.glue import emit_map
from qops.onnx.ir import Value
from qops.onnx.sizes import Shape, Size, Symbol, as_static, product
from qops.onnx.upstream import emit_slice


def emit_transpose(builder: Builder, x: Tensor, permutation: list[int]) -> Tensor:
    if not isinstance(x, Value):
        return x.transposed(permutation)
    x = per_tensor_value(builder, x)
    result = x.type.with_shape([x.shape[dim] for dim in permutation])
    return builder.qops("transpose", [x], result, permutation=permutation)


def emit_reshape(builder: Builder, x: Tensor, shape: Shape) -> Tensor:
    """If all sizes are static, the caller has seen that they hold as many elements."""
    if shape == x.shape:
        return x
    static = as_static(shape)
    if not isinstance(x, Value) and static is not None and (reshaped := x.reshaped(static)):
        return reshaped
    symbolic = sum(isinstance(size, Symbol) for size in shape)
    # The op infers one `?` by itself, unless the other sizes multiply to 0.
    can_infer = symbolic == 1 and 0 not in shape and product(shape) == product(x.shape)
    sizes = of_sizes(shape).materialize(builder) if symbolic and not can_infer else None
    x = per_tensor_value(builder, x)
    return builder.qops("reshape", [x], x.type.with_shape(shape), shape=sizes)


def from_image(builder: Builder, image: Tensor, rank: int) -> Tensor:
    """Undoes `image_shape`, for a signal of `rank`."""
    return image if rank > 3 else emit_reshape(builder, image, (*image.shape[:2], image.shape[3]))


def emit_broadcast(builder: Builder, x: Tensor, shape: Shape) -> Tensor:
    """`shape` is what `x` is known to broadcast to."""
    x = stretch(builder, x, shape)
    if shape == x.shape:
        return x
    static = as_static(shape)
    if not isinstance(x, Value) and static is not None and is_worth_folding(shape, x):
        return known(np.broadcast_to(x.evaluate(), static), x.dtype)
    return emit_map(builder, shape, lambda element: element, x)


def replace_at(shape: Sequence[Size], axis: int, *sizes: Size) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def emit_range(
    builder: Builder, x: Tensor, axis: int, start: Size, count: Size, step: int = 1
) -> Tensor:
    """`count` slices along `axis`, which the caller knows to be inside `x`."""
    if (start, count, step) == (0, x.shape[axis], 1):
        return x
    if count in (0, 1):
        start, step = start * count, 1
    if not isinstance(x, Value) and isinstance(start, int) and isinstance(count, int):
        return x.taken(start + step * np.arange(count), axis)
    rank, shape = len(x.shape), replace_at(x.shape, axis, count)
    storage = as_storage(builder, x)
    if step > 0:
        steps = [step if dim == axis else 1 for dim in range(rank)]
        starts = replace_at([0] * rank, axis, start)
        return as_numbers(builder, emit_slice(builder, storage, starts, shape, steps))

    def read(first: Formula) -> Formula:
        indices = [position(dim) for dim in range(rank)]
        indices[axis] = first + indices[axis] * step
        return load(storage, indices)

    return emit_map(builder, shape, read, of_sizes(start))
