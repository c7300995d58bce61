"""ONNX Runtime's Attention and QAttention: a projection, two products and a softmax."""

import math
from collections.abc import Callable

import numpy as np

from qops.onnx.broadcast import stretch_one_way
from qops.onnx.constants import Tensor, of_sizes
from qops.onnx.formula import Formula, convert, literal, position, where
from qops.onnx.glue import apply, emit_add, emit_map
from qops.onnx.ir import BYTES, F32, I32, I64, Refusal
from qops.onnx.moves import emit_range, emit_reshape, emit_transpose
from qops.onnx.node import Node
from qops.onnx.ops.weighted import Scaling, emit_matmul
from qops.onnx.parameters import Parameters
from qops.onnx.registry import converts, emit_op
from qops.onnx.sizes import Shape, Size

_BECOMES = "`qops.matmul` and `linalg.softmax`"
_LIMITS = "weights of a static shape; no rotary embedding or shared past buffer"
_LOWEST = float(np.finfo(F32).min)


def _read_widths(node: Node) -> tuple[int, list[int]]:
    """The number of heads, and the widths of the queries, the keys and the values."""
    heads, total = node.attribute("num_heads", 0), node.input(1, rank=2).shape[1]
    if not isinstance(total, int):
        raise Refusal("the weights have a symbolic size, expected them static")
    widths = node.attribute("qkv_hidden_sizes", [total // 3] * 3)
    if len(widths) != 3 or min(widths) < 1 or sum(widths) != total or widths[0] != widths[1]:
        raise Refusal(f"{total} columns do not split into queries, keys and values of {widths}")
    if heads < 1 or any(width % heads for width in widths):
        raise Refusal(f"num_heads is {heads}, expected it to divide {widths}")
    return heads, widths


def _read_mask(node: Node, index: int, shape: Shape) -> Tensor:
    """What the mask adds to scores of `shape`."""
    builder, mask = node.builder, node.input(index, I32, rank=range(1, 4))
    batch, _, _, keys = shape
    penalty = literal(node.attribute("mask_filter_value", -10000.0), F32)
    if len(mask.shape) > 1:
        rows = mask.shape[1] if len(mask.shape) == 3 else 1
        mask = emit_reshape(builder, mask, (mask.shape[0], 1, rows, mask.shape[-1]))
        mask = stretch_one_way(builder, mask, shape, "the mask")
        return apply(builder, lambda flag: where(flag > 0, 0, penalty), mask)

    # The end of each sequence, and then perhaps the start of each.
    has_starts = builder.compare("slt", batch, mask.shape[0])
    message = "the mask has a dimension of {0}, expected once or twice the batch of {1}"
    builder.require("eq", mask.shape[0], batch + has_starts * batch, message, mask.shape[0], batch)
    ends, starts = (emit_range(builder, mask, 0, at, batch) for at in (0, has_starts * batch))

    def penalize(end: Formula, start: Formula, has_start: Formula) -> Formula:
        key = position(3)
        is_inside = (key < convert(end, I64)) & ~(key < convert(start, I64) * has_start)
        return where(is_inside, 0, penalty)

    operands = ends, starts, of_sizes(has_starts)
    return emit_map(builder, (batch, 1, 1, keys), penalize, *operands, first_dims=[0, 0, 0])


def _hide_future(node: Node, mask: Tensor | None, queries: Size, keys: Size) -> Tensor:
    """`mask`, for attention in which no query sees a later key."""
    shape = (mask.shape[0] if mask else 1), 1, queries, keys

    def hide(past: Formula, penalty: Formula | float = 0) -> Formula:
        return where(position(3) > position(2) + past, literal(_LOWEST, F32), penalty)

    return emit_map(node.builder, shape, hide, of_sizes(keys - queries), *([mask] if mask else []))


def _prepend_past(node: Node, index: int, part: int, x: Tensor) -> Tensor:
    """`x` is the new keys, as `part` 0, or the new values."""
    builder, past = node.builder, node.input(index, F32, rank=5)
    builder.require("eq", past.shape[0], 2, "dimension 0 of the past is {0}, expected 2")
    earlier = emit_reshape(builder, emit_range(builder, past, 0, part, 1), past.shape[1:])
    return emit_op(node, "Concat", earlier, x, axis=2)


def _attend(
    node: Node,
    project: Callable[[int, int], Tensor],
    mask_index: int,
    past_index: int,
    bias: Tensor | None = None,
) -> list[Tensor]:
    """`project` multiplies the input by some columns of the weights: a start and a count."""
    builder, (heads, widths) = node.builder, _read_widths(node)
    for name in ("do_rotary", "past_present_share_buffer"):
        if node.attribute(name, 0):
            raise Refusal(f"{name} is not supported")
    node.attribute("rotary_embedding_dim", 0)
    batch, length, _ = node.input(0, rank=3).shape
    offsets = node.input(2, F32, rank=1) if node.has_input(2) else None
    if offsets:
        message = "the bias has a dimension of {0}, expected {1}"
        builder.require("eq", offsets.shape[0], sum(widths), message)

    # Three products of their own leave each result dense, for the transposes.
    parts = []
    for start, width in zip((0, widths[0], 2 * widths[0]), widths, strict=True):
        x = project(start, width)
        if offsets:
            x = emit_add(builder, x, emit_range(builder, offsets, 0, start, width))
        parts.append(emit_reshape(builder, x, (batch, length, heads, width // heads)))
    queries, keys, values = (emit_transpose(builder, x, [0, 2, 1, 3]) for x in parts)
    columns = emit_transpose(builder, parts[1], [0, 2, 3, 1])
    if node.has_input(past_index):
        keys, values = (
            _prepend_past(node, past_index, *each) for each in enumerate((keys, values))
        )
        columns = emit_transpose(builder, keys, [0, 1, 3, 2])

    scale = node.attribute("scale", 0.0) or 1 / math.sqrt(widths[0] // heads)
    scores = apply(builder, lambda x: x * scale, emit_matmul(builder, queries, columns, Scaling()))
    node.attribute("mask_filter_value", 0.0)
    mask = _read_mask(node, mask_index, scores.shape) if node.has_input(mask_index) else None
    if node.attribute("unidirectional", 0):
        mask = _hide_future(node, mask, length, keys.shape[2])
    for addend in (mask, bias and stretch_one_way(builder, bias, scores.shape, "attention_bias")):
        if addend:
            scores = apply(builder, Formula.__add__, scores, addend)
    mixed = emit_matmul(builder, emit_op(node, "Softmax", scores, axis=-1), values, Scaling())
    y = emit_reshape(
        builder, emit_transpose(builder, mixed, [0, 2, 1, 3]), (batch, length, widths[2])
    )
    if widths[1] != widths[2]:
        return [y]
    present = (emit_reshape(builder, x, (1, *x.shape)) for x in (keys, values))
    return [y, emit_op(node, "Concat", *present, axis=0)]


@converts("com.microsoft.Attention", _BECOMES, _LIMITS)
def attention(node: Node) -> list[Tensor]:
    def project(start: int, count: int) -> Tensor:
        weights = emit_range(node.builder, node.input(1, F32), 1, start, count)
        return emit_matmul(node.builder, node.input(0, F32), weights, Scaling())

    bias = node.input(5, F32, rank=4) if node.has_input(5) else None
    return _attend(node, project, mask_index=3, past_index=4, bias=bias)


@converts("com.microsoft.QAttention", _BECOMES, _LIMITS)
def quantized_attention(node: Node) -> list[Tensor]:
    builder, x, weights = node.builder, node.input(0, *BYTES), node.input(1, *BYTES, rank=2)
    of_input = Parameters.read(node, x.dtype, node.input(3, F32), 6)
    whole = Parameters.read(node, weights.dtype, node.input(4, F32), 7, weights.shape, axis=1)

    def project(start: int, count: int) -> Tensor:
        own = whole
        if whole.axis is not None:
            scale = emit_range(builder, whole.scale, 0, start, count)
            zero_point = emit_range(builder, whole.zero_point, 0, start, count)
            own = Parameters(whole.storage, scale, zero_point, whole.axis)
        columns = emit_range(builder, weights, 1, start, count)
        return emit_matmul(builder, x, columns, Scaling((of_input, own)))

    return _attend(node, project, mask_index=5, past_index=8)
