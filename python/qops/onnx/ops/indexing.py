"""The ops that read or write elements at indices that are data."""

from collections.abc import Sequence
from functools import partial

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_storage
from qops.onnx.formula import Formula, call, literal, load, position, size_of
from qops.onnx.glue import Function, emit_map
from qops.onnx.indices import from_start, require_inside
from qops.onnx.ir import BOOL, I64, INDICES, Mismatch, Refusal
from qops.onnx.moves import emit_range, emit_reshape
from qops.onnx.node import Node
from qops.onnx.registry import GENERIC, converts
from qops.onnx.scatter import emit_scatter
from qops.onnx.sizes import Shape, product

_SCATTER = "an `scf.for`"
_TUPLES = "a static last size of `indices`"
_NO_MEAN = "no `mean` reduction"
# For numbers, and for bools.
_REDUCTIONS = {
    "add": ("add", "or"),
    "mul": ("multiply", "and"),
    "max": ("maximum", "or"),
    "min": ("minimum", "and"),
}


def _read_element_indices(node: Node, x: Tensor) -> tuple[Tensor, int]:
    """The checked `indices` and `axis` of GatherElements or ScatterElements."""
    builder, rank = node.builder, len(x.shape)
    indices, axis = node.input(1, *INDICES, rank=rank), node.axis(0, rank)
    for dim, (size, limit) in enumerate(zip(indices.shape, x.shape, strict=True)):
        if dim != axis:
            message = f"dimension {dim} of its indices is {{0}}, expected at most {{1}}"
            builder.require("sle", size, limit, message)
    require_inside(builder, indices, axis, x.shape[axis])
    return indices, axis


def _locate_element(builder: Builder, shape: Shape, axis: int, index: Formula) -> list[Formula]:
    own = from_start(index, size_of(builder, shape[axis]))
    return [own if dim == axis else position(dim) for dim in range(len(shape))]


@converts("GatherElements", GENERIC)
def gather_elements(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    indices, axis = _read_element_indices(node, x)
    storage = as_storage(builder, x)

    def read(index: Formula) -> Formula:
        return load(storage, _locate_element(builder, x.shape, axis, index))

    return emit_map(builder, indices.shape, read, indices)


def _read_tuples(node: Node, x: Tensor, batch: int) -> tuple[Shape, list[Formula]]:
    """How the tuples of GatherND or ScatterND are arranged, and the checked one at a position.

    They index the dimensions of `x` from `batch` on.
    """
    builder, indices = node.builder, node.input(1, *INDICES)
    if not 0 <= batch < min(len(x.shape), len(indices.shape)):
        raise Refusal(f"its data and indices must have a rank above {batch}")
    *arrangement, length = indices.shape
    if not isinstance(length, int):
        raise Refusal(f"its indices have shape {list(indices.shape)}, expected a static last size")
    if batch + length > len(x.shape):
        raise Mismatch(f"it has tuples of {length} indices for {len(x.shape) - batch} dimensions")
    storage, last, parts = as_storage(builder, indices), len(arrangement), []
    for part, size in enumerate(x.shape[batch : batch + length]):
        require_inside(builder, emit_range(builder, indices, last, part, 1), batch + part, size)
        index = load(storage, [*map(position, range(last)), literal(part, I64)])
        parts.append(from_start(index, size_of(builder, size)))
    return tuple(arrangement), parts


@converts("GatherND", GENERIC, _TUPLES)
def gather_nd(node: Node) -> Tensor:
    builder, x, batch = node.builder, node.input(0), node.attribute("batch_dims", 0)
    arrangement, parts = _read_tuples(node, x, batch)
    for dim in range(batch):
        message = f"dimension {dim} is {{0}} in its indices and {{1}} in its data"
        builder.require("eq", arrangement[dim], x.shape[dim], message)
    shape = (*arrangement, *x.shape[batch + len(parts) :])
    inner = map(position, range(len(arrangement), len(shape)))
    element = load(as_storage(builder, x), [*map(position, range(batch)), *parts, *inner])
    return emit_map(builder, shape, lambda: element)


def _flatten(builder: Builder, indices: Sequence[Formula], shape: Shape) -> Formula:
    flat = literal(0, I64)
    for index, size in zip(indices, shape, strict=True):
        flat = flat * size_of(builder, size) + index
    return flat


def _scatter(node: Node, rows: Tensor, row_shape: Shape, row_dims: int) -> Tensor:
    """`rows` counts through the first `row_dims` dimensions of the data."""
    builder, x = node.builder, node.input(0)
    expected = (*rows.shape, *row_shape)
    updates = node.input(2, x.dtype, rank=len(expected))
    for dim, sizes in enumerate(zip(updates.shape, expected, strict=True)):
        builder.require("eq", *sizes, f"dimension {dim} of its updates is {{0}}, expected {{1}}")
    combine: Function | None = None
    if (reduction := node.attribute("reduction", "none")) != "none":
        if reduction not in _REDUCTIONS:
            raise Refusal(f"reduction {reduction!r} is not supported")
        combine = partial(call, _REDUCTIONS[reduction][x.dtype == BOOL])
    count, length = product(rows.shape), product(row_shape)
    result = emit_scatter(
        builder,
        emit_reshape(builder, x, (product(x.shape[:row_dims]), length)),
        emit_reshape(builder, rows, (count,)),
        emit_reshape(builder, updates, (count, length)),
        combine,
    )
    return emit_reshape(builder, result, x.shape)


@converts("Scatter", _SCATTER, _NO_MEAN)
@converts("ScatterElements", _SCATTER, _NO_MEAN)
def scatter_elements(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    indices, axis = _read_element_indices(node, x)

    def locate(index: Formula) -> Formula:
        return _flatten(builder, _locate_element(builder, x.shape, axis, index), x.shape)

    return _scatter(node, emit_map(builder, indices.shape, locate, indices), (), len(x.shape))


@converts("ScatterND", _SCATTER, f"{_TUPLES}; {_NO_MEAN}")
def scatter_nd(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    arrangement, parts = _read_tuples(node, x, 0)
    rows = emit_map(builder, arrangement, lambda: _flatten(builder, parts, x.shape[: len(parts)]))
    return _scatter(node, rows, x.shape[len(parts) :], len(parts))
