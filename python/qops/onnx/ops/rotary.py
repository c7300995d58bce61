"""RotaryEmbedding, which turns pairs of features by an angle for each position."""

from collections.abc import Sequence

from qops.onnx.constants import Tensor
from qops.onnx.formula import position
from qops.onnx.glue import emit_map
from qops.onnx.heads import Heads, emit_rotary
from qops.onnx.ir import F32, I64, Refusal
from qops.onnx.moves import emit_reshape
from qops.onnx.node import Node
from qops.onnx.ops.defined import expand_definition
from qops.onnx.registry import converts
from qops.onnx.sequences import Item
from qops.onnx.sizes import Size, as_static


def _read_positions(node: Node, length: Size) -> Tensor:
    """The model gives one for each token, or only the first."""
    builder, given = node.builder, node.input(1, I64, rank=range(3))
    if len(given.shape) == 2:
        return given
    first = emit_reshape(builder, node.scalar(1), ())
    return emit_map(builder, (1, length), lambda first: first + position(1), first)


def _turn(node: Node, x: Heads, cos: Tensor, sin: Tensor, positions: Tensor | None) -> Tensor:
    builder = node.builder
    y = emit_rotary(builder, x, cos, sin, positions, bool(node.attribute("interleaved", 0)))
    return y.tensor if y.axis == 1 else y.merged(builder)


@converts("com.microsoft.RotaryEmbedding", "`qops.rotary`", "a static head size; no packed batches")
def fused_rotary_embedding(node: Node) -> Tensor:
    x = node.input(0, F32, rank=range(3, 5))
    if node.attribute("is_packed_batching", 0) or node.attribute("scale", 1.0) != 1:
        raise Refusal("is_packed_batching and scale are not supported")
    cos, sin = (node.input(index, F32, rank=2) for index in (2, 3))
    count, pairs, width = node.attribute("num_heads", 0), cos.shape[1], x.shape[-1]
    if not (isinstance(width, int) and isinstance(pairs, int)):
        raise Refusal("its input or its cache has a symbolic last dimension, expected it static")
    turned = node.attribute("rotary_embedding_dim", 0) or 2 * pairs
    size = width if len(x.shape) == 4 else width // count if count > 0 else turned
    if not 0 < turned == 2 * pairs <= size or width % size:
        raise Refusal(f"a cache of {pairs} angles does not fit {turned} of {size} features a head")
    heads = Heads(x) if len(x.shape) == 4 else Heads.split(node.builder, x, width // size, "inputs")
    return _turn(node, heads, cos, sin, _read_positions(node, heads.length))


@converts(
    "RotaryEmbedding", "`qops.rotary`; where that does not fit, the ops by which ONNX defines it"
)
def rotary_embedding(node: Node) -> Tensor | Sequence[Item | None]:
    x, count = node.input(0, F32, rank=range(3, 5)), node.attribute("num_heads", 0)
    positions = node.input(3, I64) if node.has_input(3) else None
    cos, sin = (node.input(index, F32, rank=2 if positions else 3) for index in (1, 2))
    features = x.shape[1::2] if len(x.shape) == 4 else x.shape[2:]
    if not as_static([*features, cos.shape[-1]]) or (positions and len(positions.shape) != 2):
        return expand_definition(node)
    heads = Heads(x) if len(x.shape) == 4 else Heads.split(node.builder, x, count, "its inputs")
    if 2 * cos.shape[-1] != (node.attribute("rotary_embedding_dim", 0) or heads.size):
        return expand_definition(node)
    return _turn(node, heads, cos, sin, positions)
