"""Recognizes attention in the nodes that exporters write for it.

    MatMul(Softmax(mask(softcap(scale(MatMul(queries, keys))))), values)

Those nodes are converted first, so their checks stay, while their ops are left unused.

## Forms of attention

These become [`qops.attention`](#qopsattention). The number and size of the heads must be static.

- GroupQueryAttention, with packed inputs, rotary embedding, a window, `softcap`, a bias, sinks,
  norms of the heads, samples of different lengths, and a past with room to spare.
- MultiHeadAttention, and ONNX Runtime's Attention and QAttention, with a past, padding masks, a
  bias and `unidirectional`. QAttention has integer projections and float scores.
- ONNX's Attention, with a past, `nonpad_kv_seqlen`, masks, `softcap` and a window to the left.
- MatMul, Softmax and MatMul of rank 3 or 4, as PyTorch's exporters write them. Between those may
  stand constant factors, a softcap, added masks, a Where that puts -1e30 or less in place of a
  score, casts between floats, and an IsNaN guard.

The last form stays as separate products if the queries and the keys are both dequantized, or if a
batch may have to broadcast. Give the batch of all inputs one name to avoid the latter. Separate
products add in another order, so `sizes` that let attention be recognized can change the last bits.

Unlike those nodes, attention gives 0 for a query whose scores are all `-inf`, and ignores a NaN in
a hidden key or value. It does not round scores or probabilities to 16 bits.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.codes import find_codes
from qops.onnx.constants import Constant, Tensor, as_value
from qops.onnx.formula import Formula, where
from qops.onnx.glue import apply
from qops.onnx.head_views import Edge, View, find_view
from qops.onnx.heads import LARGEST_HEAD, Heads, emit_attention, fit_mask
from qops.onnx.ir import F32
from qops.onnx.moves import emit_reshape, emit_transpose
from qops.onnx.node import Node
from qops.onnx.sizes import Shape, Size, as_static
from qops.onnx.upstream import refine, require_shape

# Adding this much to a score gives the same as putting it in the score's place.
_ABSORBING = -1e30
_UNUSUAL = "a dimension in its attention is {0}, expected {1}"
_NO_MASK = Constant("mask", np.zeros((), F32))


@dataclass
class _Scores:
    """What a softmax takes."""

    product: Node
    factor: float = 1
    softcap: float = 0
    #: Each takes the mask so far, and gives the next.
    masks: list[Callable[[Tensor], Tensor]] = field(default_factory=list)


def _match_scaled(edge: Edge) -> _Scores | None:
    if product := edge.producer("MatMul"):
        return _Scores(product)
    if (product := edge.producer("FusedMatMul")) and not any(
        product.attribute(name, 0) for name in ("transA", "transBatchA", "transBatchB")
    ):
        return _Scores(product, product.attribute("alpha", 1.0))
    if (scaled := edge.unscaled()) and (scores := _match_scaled(scaled[0])):
        return _Scores(scores.product, scores.factor * scaled[1])
    return None


def _match_capped(edge: Edge) -> _Scores | None:
    capped, softcap = edge.unscaled() or (edge, 0)
    if softcap > 0 and (tanh := capped.producer("Tanh")):
        scores = _match_scaled(Edge(tanh, 0))
        return scores and _Scores(scores.product, scores.factor * softcap, softcap)
    return _match_scaled(edge)


def _add_mask(builder: Builder, addend: Tensor, mask: Tensor) -> Tensor:
    return addend if mask is _NO_MASK else apply(builder, Formula.__add__, mask, addend)


def _fill_mask(node: Node, number: int, mask: Tensor) -> Tensor:
    """`node` is a Where, whose input at `number` is the scores."""
    choices = (mask if other == number else node.input(other) for other in (1, 2))
    return apply(node.builder, where, node.input(0), *choices)


def _match_masked(edge: Edge, most_masks: int = 3) -> _Scores | None:
    if not (most_masks and (node := edge.producer("Add", "Where"))):
        return _match_capped(edge)
    is_sum = node.proto.op_type == "Add"
    for number, other in ((0, 1), (1, 0)) if is_sum else ((1, 2), (2, 1)):
        hides = is_sum or (Edge(node, other).as_scalar() or 0) <= _ABSORBING
        if hides and (scores := _match_masked(Edge(node, number), most_masks - 1)):
            add = partial(_add_mask, node.builder, node.input(other))
            scores.masks.append(add if is_sum else partial(_fill_mask, node, number))
            return scores
    return None


def _find_softmax(edge: Edge) -> Node | None:
    """Also behind the guard that gives 0 for a query that sees no key, as attention does."""
    if (guard := edge.producer("Where")) and Edge(guard, 1).as_scalar() == 0:
        test = guard.producer(0, "IsNaN")
        if not test or test.input_names[0] != guard.input_names[2]:
            return None
        edge = Edge(guard, 2)
    softmax, rank = edge.producer("Softmax"), len(edge.tensor.shape)
    default = -1 if edge.node.opset >= 13 else 1
    return softmax if softmax and softmax.attribute("axis", default) % rank == rank - 1 else None


def _read_operand(edge: Edge, *, is_transposed: bool = False, may_repeat: bool = False) -> View:
    builder, x = edge.node.builder, edge.tensor
    if len(x.shape) == 3:
        x = emit_reshape(builder, x, (x.shape[0], 1, *x.shape[1:]))
    elif view := find_view(edge, is_transposed=is_transposed, may_repeat=may_repeat):
        return view
    return View(Heads(emit_transpose(builder, x, [0, 1, 3, 2]) if is_transposed else x), 1, [])


def _read_operands(node: Node, product: Node) -> list[View]:
    """The queries, the keys and the values."""
    usual, read_keys = node.builder.facts.usual.apply, partial(_read_operand, Edge(product, 1))
    is_transposed = not product.attribute("transB", 0)
    keys = read_keys(is_transposed=is_transposed, may_repeat=True)
    values = _read_operand(Edge(node, 1), may_repeat=True)
    if usual(keys.source.count) != usual(values.source.count):
        keys, values = read_keys(is_transposed=is_transposed), _read_operand(Edge(node, 1))
    if values.factor != 1:
        values = View(_as_heads(node.builder, node.input(1)), 1, [])
    return [_read_operand(Edge(product, 0)), keys, values]


def _as_heads(builder: Builder, x: Tensor) -> Heads:
    return Heads(emit_reshape(builder, x, _with_heads(x.shape)))


def _with_heads(shape: Shape) -> Shape:
    """A batch of matrices has one head."""
    return shape if len(shape) == 4 else (shape[0], 1, *shape[1:])


def _with_static_heads(builder: Builder, x: Heads) -> Heads:
    shape = list(x.tensor.shape)
    for dim in (x.axis, 3):
        shape[dim] = builder.facts.usual.apply(shape[dim])
    if tuple(shape) == x.tensor.shape:
        return x
    return Heads(require_shape(builder, as_value(builder, x.tensor), tuple(shape)), x.axis)


def _fit_together(builder: Builder, views: list[View], result: Shape) -> bool:
    """Whether attention takes these heads, and nothing is broadcast that it cannot."""
    usual, (batch, heads, length, _) = builder.facts.usual.apply, result
    queries, keys, values = (view.source for view in views)
    pairs: list[tuple[Size, Size]] = [(x.batch, batch) for x in (queries, keys, values)]
    pairs += [(queries.count, heads), (queries.length, length), (keys.count, values.count)]
    # A mask may stretch a single key's scores, but then they would not fit a single value.
    pairs.append((keys.length, values.length))
    sizes = as_static(usual(size) for x in (queries, keys, values) for size in (x.count, x.size))
    if not sizes or 0 in sizes or max(sizes[1::2]) > LARGEST_HEAD:
        return False
    return sizes[0] % sizes[2] == 0 and all(usual(lhs) == usual(rhs) for lhs, rhs in pairs)


def recognize_attention(node: Node, shape: Shape) -> Tensor | None:
    """The result of a MatMul, which has `shape`, if that is the last node of attention."""
    builder, rank = node.builder, len(shape)
    softmax = _find_softmax(Edge(node, 0)) if rank in (3, 4) else None
    if not (softmax and (scores := _match_masked(Edge(softmax, 0)))):
        return None
    factors = [x.input(number) for x in (scores.product, node) for number in (0, 1)]
    # A product of two quantized tensors runs faster in integers.
    if any(len(x.shape) != rank for x in factors) or all(
        find_codes(builder, x) for x in factors[:2]
    ):
        return None
    views = _read_operands(node, scores.product)
    scale = scores.factor * views[0].factor * views[1].factor
    if not (_fit_together(builder, views, _with_heads(shape)) and 1e-30 < abs(scale) < 1e30):
        return None

    for pair in (pair for view in views for pair in view.conditions):
        builder.require("eq", *pair, _UNUSUAL)
    queries, keys, values = (_with_static_heads(builder, view.source) for view in views)
    mask: Tensor | None = None
    for extend in scores.masks:
        mask = extend(mask or _NO_MASK)
    if mask and rank == len(mask.shape) == 3:
        mask = _as_heads(builder, mask).tensor
    mask = mask and fit_mask(builder, mask, queries, keys, "the mask")
    y = emit_attention(builder, queries, keys, values, scale, softcap=scores.softcap, mask=mask)
    # The transpose that follows in most models cancels this one.
    result = as_value(builder, y.heads_first(builder))
    pairs = zip(_with_heads(shape), result.shape, strict=True)
    sizes = [builder.unify(*pair, _UNUSUAL) for pair in pairs]
    result = refine(builder, result, tuple(sizes))
    return result if rank == 4 else emit_reshape(builder, result, (sizes[0], *sizes[2:]))
