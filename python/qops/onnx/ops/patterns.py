"""The ops whose result follows a pattern: repeats, triangles, diagonals and one-hot rows."""

from qops.onnx.constants import Tensor, of_sizes
from qops.onnx.formula import Formula, call, convert, where
from qops.onnx.glue import apply, emit_cast, require_sizes
from qops.onnx.indices import emit_iota, from_start
from qops.onnx.ir import I64, NUMBERS, Mismatch, Refusal, check_dtype
from qops.onnx.moves import emit_broadcast, emit_range, emit_reshape
from qops.onnx.node import Node
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import Size
from qops.onnx.tensors import read_dtype


@converts("Tile", GENERIC)
def tile(node: Node) -> Tensor:
    builder, x, repeats = node.builder, node.input(0), node.sizes(1)
    if len(repeats) != len(x.shape):
        raise Mismatch(f"it has {len(repeats)} repeats, expected {len(x.shape)}")
    require_sizes(builder, (*repeats, *x.shape))
    shape = tuple(count * size for count, size in zip(repeats, x.shape, strict=True))
    # Each repeat is a broadcast along a dimension of its own.
    single, repeated = list[Size](), list[Size]()
    for count, size in zip(repeats, x.shape, strict=True):
        single += [1] * (count != 1) + [size] * (size != 1)
        repeated += [count] * (count != 1) + [size] * (size != 1)
    copies = emit_broadcast(builder, emit_reshape(builder, x, tuple(single)), tuple(repeated))
    return emit_reshape(builder, copies, shape)


@converts("Trilu", GENERIC)
def trilu(node: Node) -> Tensor:
    builder, x, is_upper = node.builder, node.input(0), node.attribute("upper", 1)
    if len(x.shape) < 2:
        raise Refusal(f"its input has rank {len(x.shape)}, expected at least 2")
    offset = emit_reshape(builder, node.scalar(1, I64), ()) if node.has_input(1) else of_sizes(0)

    def keep(x: Formula, row: Formula, column: Formula, offset: Formula) -> Formula:
        return where(column - row < offset if is_upper else column - row > offset, 0, x)

    rows, columns = emit_iota(builder, x.shape[-2], 1), emit_iota(builder, x.shape[-1])
    return apply(builder, keep, x, rows, columns, offset)


@converts("EyeLike", GENERIC)
def eye_like(node: Node) -> Tensor:
    builder, x, offset = node.builder, node.input(0, rank=2), node.attribute("k", 0)
    dtype = read_dtype(code) if (code := node.attribute("dtype", 0)) else x.dtype
    check_dtype("the result", dtype)
    rows, columns = emit_iota(builder, x.shape[0], 1), emit_iota(builder, x.shape[1])
    return apply(builder, lambda i, j: convert(call("equal", j - i, offset), dtype), rows, columns)


@converts("OneHot", GENERIC)
def one_hot(node: Node) -> Tensor:
    builder, indices, values = node.builder, node.input(0, *NUMBERS), node.input(2, rank=1)
    axis = node.axis(-1, len(indices.shape) + 1)
    depth = emit_cast(builder, emit_reshape(builder, node.scalar(1, *NUMBERS), ()), I64)
    (count,) = node.with_inputs({1: depth}).sizes(0)
    builder.require("sle", 0, count, "its depth is negative: {1}")
    require_sizes(builder, (*indices.shape, count))
    builder.require("eq", values.shape[0], 2, "it has {0} values, expected {1}")
    off, on = (emit_reshape(builder, emit_range(builder, values, 0, i, 1), ()) for i in (0, 1))
    if node.opset >= 11:
        indices = apply(builder, from_start, indices, depth)
    indices = emit_reshape(builder, indices, (*indices.shape[:axis], 1, *indices.shape[axis:]))

    def pick(index: Formula, place: Formula, on: Formula, off: Formula) -> Formula:
        return where(call("equal", convert(index, I64), place), on, off)

    places = emit_iota(builder, count, len(indices.shape) - axis - 1)
    return apply(builder, pick, indices, places, on, off)
