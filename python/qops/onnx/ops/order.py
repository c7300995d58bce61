"""The ops that depend on the order of elements along an axis."""

from collections.abc import Sequence
from functools import partial

from qops.onnx.axes import split_at_axis
from qops.onnx.constants import Tensor, as_storage
from qops.onnx.formula import Formula, call, convert, load, position, size_of, where
from qops.onnx.glue import apply, emit_map, find_extreme
from qops.onnx.indices import emit_iota
from qops.onnx.ir import F32, I64, INDICES, NUMBERS, Refusal
from qops.onnx.moves import emit_range, emit_reshape, emit_transpose, replace_at
from qops.onnx.node import Node, check_axes
from qops.onnx.ranking import emit_arg_extreme, emit_take, emit_top_places
from qops.onnx.registry import GENERIC, converts
from qops.onnx.scan import emit_scan
from qops.onnx.sizes import Size, product


def _find_extreme(node: Node, primitive: str) -> Tensor:
    builder, x = node.builder, node.input(0, *NUMBERS)
    axis, last = node.axis(0, len(x.shape)), bool(node.attribute("select_last_index", 0))
    others = replace_at(x.shape, axis)
    needed = builder.minimum(product(others), 1)
    builder.require("sle", needed, x.shape[axis], f"dimension {axis} is empty")
    places = emit_arg_extreme(builder, x, axis, primitive, last=last)
    return places if node.attribute("keepdims", 1) else emit_reshape(builder, places, others)


converts("ArgMax", GENERIC)(partial(_find_extreme, primitive="maximum"))
converts("ArgMin", GENERIC)(partial(_find_extreme, primitive="minimum"))


@converts("Hardmax", GENERIC, "float32")
def hardmax(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32)
    # Before opset 13, it runs over everything from its axis on.
    axis = node.axis(1 if node.opset < 13 else -1, len(x.shape))
    shape = (*x.shape[:axis], product(x.shape[axis:])) if node.opset < 13 else x.shape
    first = emit_arg_extreme(builder, emit_reshape(builder, x, shape), axis, "maximum")
    places = emit_iota(builder, shape[axis], len(shape) - axis - 1)
    y = apply(builder, lambda i, j: convert(call("equal", i, j), F32), first, places)
    return emit_reshape(builder, y, x.shape)


@converts("TopK", f"{GENERIC} in an `scf.for`")
def top_k(node: Node) -> list[Tensor]:
    builder, x = node.builder, node.input(0, *NUMBERS)
    axis, largest = node.axis(-1, len(x.shape)), bool(node.attribute("largest", 1))
    node.attribute("sorted", 1)  # Without it, any order will do.
    if node.opset < 10:
        k: Size = node.attribute("k", 0)
    else:
        (k,) = node.with_inputs({1: emit_reshape(builder, node.scalar(1, I64), ())}).sizes(0)
    builder.require("sle", 0, k, "k is negative: {1}")
    builder.require("sle", k, x.shape[axis], f"k is {{0}}, but dimension {axis} is only {{1}}")
    swap = list(range(len(x.shape)))
    swap[axis], swap[-1] = swap[-1], swap[axis]

    def swapped(x: Tensor) -> Tensor:
        return x if swap[axis] == axis else emit_transpose(builder, x, swap)

    places = emit_top_places(builder, swapped(x), k, largest=largest)
    return [swapped(emit_take(builder, swapped(x), places)), swapped(places)]


@converts("CumSum", GENERIC)
def cumulative_sum(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, *INDICES)
    node.scalar(1, *INDICES)
    exclusive, reverse = bool(node.attribute("exclusive", 0)), node.attribute("reverse", 0)
    if axes := node.run_time_axes(1):
        shape, axis = split_at_axis(builder, x.shape, axes[0]), 1
    else:
        shape, (axis,) = x.shape, check_axes(node.integers(1, "axis"), len(x.shape))
    storage, length = as_storage(builder, emit_reshape(builder, x, shape)), shape[axis]

    def read(indices: Sequence[Formula]) -> Formula:
        index = size_of(builder, length - 1) - indices[axis] if reverse else indices[axis]
        return load(storage, [*indices[:axis], index, *indices[axis + 1 :]])

    sums = emit_scan(builder, shape, x.dtype, axis, read, exclusive=exclusive)
    if reverse:
        sums = emit_range(builder, sums, axis, length - 1, length, -1)
    return emit_reshape(builder, sums, x.shape)


@converts("ReverseSequence", GENERIC)
def reverse_sequence(node: Node) -> Tensor:
    builder, x, lengths = node.builder, node.input(0), node.input(1, I64, rank=1)
    batch, time = node.attribute("batch_axis", 1), node.attribute("time_axis", 0)
    if {batch, time} != {0, 1} or len(x.shape) < 2:
        raise Refusal("its batch and time must be the first two dimensions of its input")
    builder.require("eq", lengths.shape[0], x.shape[batch], "it has {0} lengths, expected {1}")
    shortest, longest = (find_extreme(builder, end, lengths) for end in ("minimum", "maximum"))
    builder.require("sle", 0, shortest, "a length is negative: {1}")
    builder.require("sle", longest, x.shape[time], "a length is {0}, expected at most {1}")

    def read(length: Formula) -> Formula:
        indices = [position(dim) for dim in range(len(x.shape))]
        step = indices[time]
        indices[time] = where(step < length, length - step - 1, step)
        return load(as_storage(builder, x), indices)

    return emit_map(builder, x.shape, read, lengths, first_dims=[batch])
