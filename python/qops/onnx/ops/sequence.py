"""The ops on sequences."""

from collections.abc import Sequence
from itertools import accumulate

from qops.onnx.constants import Tensor, of_sizes
from qops.onnx.glue import require_sizes
from qops.onnx.ir import INDICES, Refusal
from qops.onnx.moves import emit_range, emit_reshape, emit_transpose, replace_at
from qops.onnx.node import Node
from qops.onnx.regions import read_size
from qops.onnx.registry import converts, emit_op
from qops.onnx.sequences import Earlier, Rows, TensorList
from qops.onnx.sizes import Size, total

_TRACKED = "a list that the importer follows"
_INSIDE = "no sequence as an input or output of the model; a Loop may only append"
# Up to here, a split into equal parts makes a tensor of each.
_MOST_PARTS = 1024


def _get_parts(sequence: TensorList) -> list[Tensor | Rows]:
    parts = [part for part in sequence.parts if not isinstance(part, Earlier)]
    if len(parts) < len(sequence.parts):
        raise Refusal("it reads a sequence that its loop changes, expected it only to append")
    return parts


def _count(parts: Sequence[Tensor | Rows]) -> Size:
    return total(part.tensor.shape[0] if isinstance(part, Rows) else 1 for part in parts)


def move_first(node: Node, x: Tensor, axis: int) -> Tensor:
    """`x` with its first dimension at `axis`."""
    dims = list(range(1, len(x.shape)))
    dims.insert(axis, 0)
    return emit_transpose(node.builder, x, dims) if axis else x


def _as_rows(node: Node, part: Tensor | Rows) -> Tensor:
    if isinstance(part, Rows):
        return part.tensor
    return emit_reshape(node.builder, part, (1, *part.shape))


def _join(node: Node, tensors: Sequence[Tensor], axis: int) -> Tensor:
    if not tensors:
        raise Refusal("its sequence is empty")
    return emit_op(node, "Concat", *tensors, axis=axis) if len(tensors) > 1 else tensors[0]


def emit_stack(node: Node, sequence: TensorList) -> Tensor:
    """A row for each element."""
    return _join(node, [_as_rows(node, part) for part in _get_parts(sequence)], 0)


def _read_position(node: Node, index: int, count: Size, highest: Size) -> Size:
    builder = node.builder
    position = read_size(builder, node.scalar(index, *INDICES))
    message = "index {0} is outside a sequence whose dimension is {1}"
    builder.require("sle", -count, position, message, position, count)
    builder.require("sle", position, highest, message, position, count)
    return position + builder.compare("slt", position, 0) * count


def _cut(sequence: TensorList, position: Size, count: int) -> tuple[TensorList, TensorList]:
    """What lies before and after the `count` elements at `position`."""
    parts = sequence.parts
    if not isinstance(position, int) or any(isinstance(x, Rows) for x in parts[: position + count]):
        raise Refusal("its position is symbolic, expected a constant")
    return TensorList(parts[:position]), TensorList(parts[position + count :])


@converts("SequenceEmpty", _TRACKED, _INSIDE)
def sequence_empty(node: Node) -> TensorList:
    node.attribute("dtype", 0)
    return TensorList()


@converts("SequenceConstruct", _TRACKED, _INSIDE)
def sequence_construct(node: Node) -> TensorList:
    return TensorList(tuple(node.alike()))


@converts("SequenceInsert", _TRACKED, _INSIDE)
def sequence_insert(node: Node) -> TensorList:
    before, after = node.sequence(0), TensorList()
    if node.has_input(2):
        count = _count(_get_parts(before))
        before, after = _cut(before, _read_position(node, 2, count, count), 0)
    return TensorList((*before.parts, node.input(1), *after.parts))


@converts("SequenceErase", _TRACKED, _INSIDE)
def sequence_erase(node: Node) -> TensorList:
    count = _count(_get_parts(node.sequence(0)))
    node.builder.require("slt", 0, count, "its sequence has a dimension of {1}")
    position = _read_position(node, 1, count, count - 1) if node.has_input(1) else count - 1
    before, after = _cut(node.sequence(0), position, 1)
    return TensorList(before.parts + after.parts)


@converts("SequenceLength", _TRACKED, _INSIDE)
def sequence_length(node: Node) -> Tensor:
    return of_sizes(_count(_get_parts(node.sequence(0))))


@converts("SequenceAt", _TRACKED, _INSIDE)
def sequence_at(node: Node) -> Tensor:
    builder, parts = node.builder, _get_parts(node.sequence(0))
    position = _read_position(node, 1, _count(parts), _count(parts) - 1)
    tensors = [part for part in parts if not isinstance(part, Rows)]
    if isinstance(position, int) and len(tensors) == len(parts):
        return tensors[position]
    rows = emit_stack(node, node.sequence(0))
    return emit_reshape(builder, emit_range(builder, rows, 0, position, 1), rows.shape[1:])


@converts("SplitToSequence", _TRACKED, _INSIDE)
def split_to_sequence(node: Node) -> TensorList:
    builder, x = node.builder, node.input(0)
    axis, keeps_dims = node.axis(0, len(x.shape)), node.attribute("keepdims", 1)
    size, lengths = x.shape[axis], node.sizes(1) if node.has_input(1) else [1]
    if not node.has_input(1) or not node.input(1).shape:
        (length,) = lengths
        # PyTorch's `unbind` counts on ONNX Runtime, which heeds `keepdims` for a split of 1 too.
        if length == 1:
            others = [dim for dim in range(len(x.shape)) if dim != axis]
            rows = emit_transpose(builder, x, [axis, *others]) if axis else x
            shape = replace_at(x.shape, axis, *[1] * bool(keeps_dims))
            return TensorList((Rows(emit_reshape(builder, rows, (size, *shape))),))
        builder.require("slt", 0, length, "its parts have a dimension of {1}")
        if not (isinstance(size, int) and isinstance(length, int) and size <= _MOST_PARTS * length):
            raise Refusal("the number of its parts is symbolic or large, expected a split of 1")
        lengths = [min(length, size - start) for start in range(0, size, length)]
    require_sizes(builder, tuple(lengths))
    message = f"the lengths do not add up to dimension {axis}: they give {{0}}, expected {{1}}"
    builder.require("eq", total(lengths), size, message)
    ranges = zip(accumulate([0, *lengths]), lengths, strict=False)
    return TensorList(tuple(emit_range(builder, x, axis, *each) for each in ranges))


@converts("ConcatFromSequence", _TRACKED, _INSIDE)
def concat_from_sequence(node: Node) -> Tensor:
    is_new, axis, blocks = node.attribute("new_axis", 0), 0, []
    for part in _get_parts(node.sequence(0)):
        rows = _as_rows(node, part)
        count, *shape = rows.shape
        axis = node.axis(0, len(shape) + bool(is_new))
        if is_new:
            shape.insert(axis, count)
        else:
            shape[axis] *= count
        block = rows if count == 1 else move_first(node, rows, axis)
        blocks.append(emit_reshape(node.builder, block, tuple(shape)))
    return _join(node, blocks, axis)
