"""The ops that keep every element, and change only the shape."""

from qops.onnx.axes import drop_axes, insert_axes, mark_axes
from qops.onnx.broadcast import broadcast
from qops.onnx.constants import Tensor
from qops.onnx.glue import require_sizes
from qops.onnx.ir import BOOL, Mismatch, Refusal
from qops.onnx.moves import emit_broadcast, emit_reshape, emit_transpose
from qops.onnx.node import Node, check_axes
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sequences import Item
from qops.onnx.sizes import Symbol, may_be_equal, product

_RESHAPE = "`qops.reshape`"


@converts("Identity", "nothing")
def identity(node: Node) -> Item:
    # A constant of any type may pass, on its way to a Cast.
    return node.item(0)


@converts("Dropout", "nothing", "inference; no `mask` output")
def dropout(node: Node) -> Tensor:
    node.attribute("ratio", 0.5)
    node.attribute("seed", 0)
    if node.has_input(2) and node.array(2, BOOL).any():
        raise Refusal("training is not supported")
    return node.input(0)


@converts("Transpose", "`qops.transpose`")
def transpose(node: Node) -> Tensor:
    x = node.input(0)
    dims = list(range(len(x.shape)))
    permutation = node.attribute("perm", dims[::-1])
    if sorted(permutation) != dims:
        raise Refusal(f"perm is {permutation}, expected each of {len(dims)} axes once")
    return emit_transpose(node.builder, x, permutation)


@converts("Flatten", _RESHAPE)
def flatten(node: Node) -> Tensor:
    x = node.input(0)
    axis = node.axis(1, len(x.shape), may_equal_rank=True)
    return emit_reshape(node.builder, x, (product(x.shape[:axis]), product(x.shape[axis:])))


@converts("Squeeze", _RESHAPE, "with a symbolic size, `axes` must be given")
def squeeze(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    if open_axes := node.run_time_axes(1):
        marks = mark_axes(builder, open_axes, len(x.shape))
        for dim, (mark, size) in enumerate(zip(marks, x.shape, strict=True)):
            message = f"dimension {dim} is {{0}}, expected 1"
            builder.require("eq", builder.select(mark, size, 1), 1, message)
        shape = drop_axes(builder, x.shape, marks, len(open_axes))
        if not may_be_equal(product(shape), product(x.shape)):
            raise Mismatch(f"shape {list(x.shape)} has fewer than {len(open_axes)} sizes of 1")
        return emit_reshape(builder, x, shape)
    axes = check_axes(node.integers(1, "axes"), len(x.shape))
    if not axes and any(isinstance(size, Symbol) for size in x.shape):
        raise Refusal(f"it has no axes, so the result's rank would depend on {list(x.shape)}")
    axes = axes or [dim for dim, size in enumerate(x.shape) if size == 1]
    for axis in axes:
        builder.require("eq", x.shape[axis], 1, f"dimension {axis} is {{0}}, expected 1")
    shape = tuple(size for dim, size in enumerate(x.shape) if dim not in axes)
    return emit_reshape(node.builder, x, shape)


@converts("Unsqueeze", _RESHAPE)
def unsqueeze(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    if open_axes := node.run_time_axes(1):
        marks = mark_axes(builder, open_axes, len(x.shape) + len(open_axes))
        return emit_reshape(builder, x, insert_axes(builder, x.shape, marks))
    shape, axes = list(x.shape), node.integers(1, "axes")
    for axis in sorted(check_axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return emit_reshape(node.builder, x, tuple(shape))


@converts("Expand", GENERIC)
def expand(node: Node) -> Tensor:
    x, sizes = node.input(0), tuple(node.sizes(1))
    require_sizes(node.builder, sizes)
    shape = broadcast(node.builder, x.shape, sizes)
    require_sizes(node.builder, shape)
    return emit_broadcast(node.builder, x, shape)
