"""The ops that pick some elements, or join tensors."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from qops.onnx.axes import mark_axes, mark_axis, pick
from qops.onnx.builder import Builder
from qops.onnx.constants import (
    Constant,
    Tensor,
    as_storage,
    as_value,
    is_worth_folding,
    known,
    of_sizes,
    per_tensor_value,
)
from qops.onnx.formula import Formula, load, position, size_of
from qops.onnx.geometry import count_steps
from qops.onnx.glue import apply, emit_map, require_sizes
from qops.onnx.indices import from_start, require_inside
from qops.onnx.ir import F32, INDICES, NARROW, Quantization, Refusal, Value
from qops.onnx.moves import emit_range, emit_reshape, replace_at
from qops.onnx.node import Node, check_axes
from qops.onnx.ops.block_quantize import read_weights
from qops.onnx.registry import GENERIC, converts
from qops.onnx.rows import pick_rows
from qops.onnx.sizes import ENDLESS, Size, as_static, total
from qops.onnx.upstream import require_shape

_SLICE = "`tensor.extract_slice`"


@converts("Concat", "`qops.concat`; for int32, int64 and stored 16-bit floats `tensor.concat`")
def concat(node: Node) -> Tensor:
    builder, first = node.builder, node.input(0)
    axis = node.axis(0, len(first.shape))
    parts = [node.input(i, first.dtype, rank=len(first.shape)) for i in range(len(node.inputs))]
    shape = list(first.shape)
    for dim in range(len(shape)):
        sizes = [part.shape[dim] for part in parts]
        if dim == axis:
            shape[dim] = builder.shortened(total(sizes))
            continue
        message = f"its inputs differ in dimension {dim}: {{0}} and {{1}}"
        shape[dim] = reduce(partial(builder.unify, message=message), sizes)

    is_quantized = any(isinstance(part, Constant) and part.quantization for part in parts)
    if is_worth_folding(shape, *parts) and not is_quantized:
        arrays = [part.evaluate() for part in parts if not isinstance(part, Value)]
        return known(np.concatenate(arrays, axis), first.dtype)
    type = per_tensor_value(builder, first).type.with_shape(shape)
    if first.dtype in (*INDICES, *NARROW):
        values = [
            require_shape(builder, as_value(builder, x), replace_at(shape, axis, x.shape[axis]))
            for x in parts
        ]
        names, types = ", ".join(x.name for x in values), ", ".join(str(x.type) for x in values)
        return builder.tensor(f"tensor.concat dim({axis}) {names} : ({types}) -> {type}", type)
    # ONNX joins integers as they are, so none may be requantized.
    quantization = type.quantization if isinstance(type.quantization, Quantization) else None
    values = [builder.reinterpret(as_value(builder, part), quantization) for part in parts]
    return builder.qops("concat", values, type, axis=axis)


def _clamp_bound(builder: Builder, bound: Size, size: Size, low: Size, high: Size) -> Size:
    """A start or an end, which counts from the end if it is negative."""
    if isinstance(bound, int) and abs(bound) >= ENDLESS:
        return high if bound > 0 else builder.minimum(low, high)
    bound = bound + builder.compare("slt", bound, 0) * size
    return builder.minimum(builder.maximum(bound, low), high)


def _measure_slice(
    builder: Builder, size: Size, start: Size, end: Size, step: Size
) -> tuple[Size, Size]:
    """Its first index and its length."""
    is_backwards = builder.compare("slt", step, 0)
    start = _clamp_bound(builder, start, size, 0, size - is_backwards)
    end = _clamp_bound(builder, end, size, -is_backwards, size - is_backwards)
    return start, count_steps(builder, start, end, step)


def _emit_open_slice(builder: Builder, x: Tensor, *operands: Sequence[Size]) -> Tensor:
    """A Slice whose axes or steps are known only at run time."""
    starts, ends, axes, steps = operands
    mark_axes(builder, axes, len(x.shape))
    marks = [mark_axis(builder, axis, len(x.shape)) for axis in axes]
    for step in steps:
        builder.require("eq", builder.compare("eq", step, 0), 0, "a step is 0")
    shape, indices = [], []
    for dim, size in enumerate(x.shape):
        own = [marked[dim] for marked in marks]
        step = pick(builder, own, steps, 1)
        bounds = pick(builder, own, starts, 0), pick(builder, own, ends, size)
        start, count = _measure_slice(builder, size, *bounds, step)
        shape.append(count)
        indices.append(size_of(builder, start) + position(dim) * size_of(builder, step))
    return emit_map(builder, tuple(shape), lambda: load(as_storage(builder, x), indices))


@converts("Slice", f"{_SLICE}; backwards, or with run-time `axes` or `steps`, {GENERIC}")
def slice_(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)

    def read(index: int, attribute: str) -> Sequence[Size]:
        return node.sizes(index) if node.has_input(index) else node.integers(index, attribute)

    starts, ends = read(1, "starts"), read(2, "ends")
    axes, steps = read(3, "axes") or range(len(starts)), read(4, "steps") or [1] * len(starts)
    if len({len(starts), len(ends), len(axes), len(steps)}) > 1 or 0 in steps:
        raise Refusal("expected a start, an end and a step other than 0 for each axis")
    steps = [max(-ENDLESS, min(n, ENDLESS)) if isinstance(n, int) else n for n in steps]
    dims, strides = as_static(axes), as_static(steps)
    if dims is None or strides is None:
        return _emit_open_slice(builder, x, starts, ends, axes, steps)
    for axis, start, end, step in zip(
        check_axes(dims, len(x.shape)), starts, ends, strides, strict=True
    ):
        first, count = _measure_slice(builder, x.shape[axis], start, end, step)
        x = pick_rows(node, x, axis, first, count, step)
    return x


@converts("Split", _SLICE)
def split(node: Node) -> list[Tensor]:
    builder, x, count = node.builder, node.input(0), len(node.proto.output)
    axis = node.axis(0, len(x.shape))
    size = x.shape[axis]
    lengths = node.sizes(1) if node.has_input(1) else list[Size](node.integers(1, "split"))
    may_be_uneven = node.attribute("num_outputs", 0)
    if not lengths:
        length = builder.quotient(size + count - 1, count)
        lengths = [length] * (count - 1) + [
            size - length * (count - 1) if may_be_uneven else length
        ]
    if len(lengths) != count or may_be_uneven not in (0, count):
        raise Refusal(f"it has {count} outputs, expected one for each part")
    starts: list[Size] = [0]
    for length in lengths:
        require_sizes(builder, (length,))
        starts.append(builder.shortened(starts[-1] + length))
    message = f"the lengths do not add up to dimension {axis}: they give {{0}}, expected {{1}}"
    builder.require("eq", starts[-1], size, message)
    return [emit_range(builder, x, axis, *part) for part in zip(starts, lengths, strict=False)]


@converts("Gather", f"`qops.gather` along axis 0, or else {GENERIC}")
def gather(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    axis = node.axis(0, len(x.shape))
    size = of_sizes(x.shape[axis])
    indices = apply(builder, from_start, node.input(1, *INDICES), size)
    shape = replace_at(x.shape, axis, *indices.shape)
    if isinstance(indices, Value) and axis == 0 and x.dtype not in INDICES:
        table = per_tensor_value(builder, read_weights(node, 0, axis=1) if x.dtype == F32 else x)
        return builder.qops("gather", [table, indices], table.type.with_shape(shape))

    require_inside(builder, node.input(1), axis, x.shape[axis])
    if not isinstance(x, Value) and isinstance(indices, Constant) and is_worth_folding(shape, x):
        return emit_reshape(builder, x.taken(indices.array.ravel(), axis), shape)
    if not isinstance(indices, Value) and indices.array.size == 1:
        return emit_reshape(builder, pick_rows(node, x, axis, indices.array.item(), 1), shape)
    storage, after = as_storage(builder, x), range(axis + len(indices.shape), len(shape))

    def read(index: Formula) -> Formula:
        return load(storage, [*map(position, range(axis)), index, *map(position, after)])

    return emit_map(builder, shape, read, indices, first_dims=[axis])
