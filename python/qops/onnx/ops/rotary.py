"""ONNX Runtime's RotaryEmbedding, which turns pairs of features by an angle for each position."""

from qops.onnx.constants import Tensor, as_value
from qops.onnx.formula import Formula, position
from qops.onnx.glue import apply, emit_map
from qops.onnx.ir import F32, I64, Refusal, TensorType
from qops.onnx.moves import emit_range, emit_reshape
from qops.onnx.node import Node
from qops.onnx.registry import GENERIC, converts, emit_op
from qops.onnx.sizes import Size


def _read_positions(node: Node, batch: Size, length: Size) -> Tensor:
    """The model gives one for each token, or only the first."""
    builder, given = node.builder, node.input(1, I64, rank=range(3))
    if len(given.shape) < 2:
        first = emit_reshape(builder, node.scalar(1), ())
        return emit_map(builder, (batch, length), lambda first: first + position(1), first)
    for dim, pair in enumerate(zip(given.shape, (batch, length), strict=True)):
        builder.require("eq", *pair, f"dimension {dim} of position_ids is {{0}}, expected {{1}}")
    return given


@converts("com.microsoft.RotaryEmbedding", GENERIC, "a static head size; no packed batches")
def rotary_embedding(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, rank=range(3, 5))
    if node.attribute("is_packed_batching", 0) or node.attribute("scale", 1.0) != 1:
        raise Refusal("is_packed_batching and scale are not supported")
    heads, pairs = node.attribute("num_heads", 0), node.input(2, F32, rank=2).shape[1]
    shape, width = x.shape, x.shape[-1]
    if not (isinstance(width, int) and isinstance(pairs, int)):
        raise Refusal("its input or its cache has a symbolic last dimension, expected it static")
    turned = node.attribute("rotary_embedding_dim", 0) or 2 * pairs
    size = width if len(shape) == 4 else width // heads if heads > 0 else turned
    if not 0 < turned == 2 * pairs <= size or width % size:
        raise Refusal(f"a cache of {pairs} angles does not fit {turned} of {size} features a head")
    if len(shape) == 3:
        x = emit_reshape(builder, x, (*shape[:2], width // size, size))
    batch, length = shape[0], shape[-2]
    positions = as_value(builder, _read_positions(node, batch, length))

    def look_up(index: int) -> Tensor:
        table = as_value(builder, node.input(index, F32, rank=2))
        builder.require("eq", table.shape[1], pairs, "its caches have dimensions of {0} and {1}")
        rows = builder.qops("gather", [table, positions], TensorType((*positions.shape, pairs)))
        middle = (1, length) if len(shape) == 4 else (length, 1)
        return emit_reshape(builder, rows, (batch, *middle, pairs))

    def turn_first(a: Formula, b: Formula, cos: Formula, sin: Formula) -> Formula:
        return a * cos - b * sin

    def turn_second(a: Formula, b: Formula, cos: Formula, sin: Formula) -> Formula:
        return b * cos + a * sin

    is_interleaved = node.attribute("interleaved", 0)
    second, step = (1, 2) if is_interleaved else (pairs, 1)
    halves = [emit_range(builder, x, 3, start, pairs, step) for start in (0, second)]
    parts = [apply(builder, f, *halves, look_up(2), look_up(3)) for f in (turn_first, turn_second)]
    if is_interleaved:
        columns = (emit_reshape(builder, part, (*part.shape, 1)) for part in parts)
        joined = emit_op(node, "Concat", *columns, axis=4)
        parts = [emit_reshape(builder, joined, (*x.shape[:3], turned))]
    if turned < size:
        parts.append(emit_range(builder, x, 3, turned, size - turned))
    return emit_reshape(builder, emit_op(node, "Concat", *parts, axis=3), shape)
