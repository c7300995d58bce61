"""ONNX Runtime's MultiHeadAttention, and its Attention and QAttention, which also project."""

from collections.abc import Callable

from qops.onnx.broadcast import stretch_one_way
from qops.onnx.constants import Tensor, of_sizes
from qops.onnx.formula import Formula, convert, literal, position, where
from qops.onnx.glue import apply, emit_add, emit_map
from qops.onnx.heads import Heads, emit_attention, fit_mask, for_each_sample
from qops.onnx.ir import BYTES, F32, I32, I64, Refusal
from qops.onnx.moves import emit_range, emit_reshape
from qops.onnx.node import Node
from qops.onnx.ops.fused import read_vector
from qops.onnx.ops.standard_attention import append_to_past
from qops.onnx.ops.weighted import Scaling, emit_matmul
from qops.onnx.parameters import Parameters
from qops.onnx.registry import converts, emit_op
from qops.onnx.sizes import Shape, Size

_BECOMES = "`qops.matmul` and `qops.attention`"
_LIMITS = "weights of a static shape; no rotary embedding or shared past buffer"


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


def _mix(
    node: Node, heads: list[Heads], past: Size, mask_index: int, bias: Tensor | None
) -> Tensor:
    """Attention of queries, keys and values. The first `past` keys come before the queries."""
    builder, (queries, keys, values) = node.builder, heads
    mask = bias and fit_mask(builder, bias, queries, keys, "attention_bias")
    node.attribute("mask_filter_value", 0.0)
    if node.has_input(mask_index):
        shape = queries.batch, queries.count, queries.length, keys.length
        padding = _read_mask(node, mask_index, shape)
        mask = apply(builder, Formula.__add__, padding, mask) if mask else padding
    is_causal = bool(node.attribute("unidirectional", 0))
    return emit_attention(
        builder,
        queries,
        keys,
        values,
        node.attribute("scale", 0.0) or None,
        causal=is_causal,
        mask=mask,
        offsets=for_each_sample(builder, past, queries.batch) if is_causal else None,
    ).merged(builder)


def _prepend_past(node: Node, index: int, part: int, x: Heads) -> Heads:
    """`x` is the new keys, as `part` 0, or the new values."""
    builder, past = node.builder, node.input(index, F32, rank=5)
    builder.require("eq", past.shape[0], 2, "dimension 0 of the past is {0}, expected 2")
    earlier = emit_reshape(builder, emit_range(builder, past, 0, part, 1), past.shape[1:])
    return Heads(emit_op(node, "Concat", earlier, x.heads_first(builder), axis=2))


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
    length = node.input(0, rank=3).shape[1]
    offsets = node.input(2, F32, rank=1) if node.has_input(2) else None
    if offsets:
        message = "the bias has a dimension of {0}, expected {1}"
        builder.require("eq", offsets.shape[0], sum(widths), message)

    # Three products of their own leave each result dense.
    parts = []
    for start, width in zip((0, widths[0], 2 * widths[0]), widths, strict=True):
        x = project(start, width)
        if offsets:
            x = emit_add(builder, x, emit_range(builder, offsets, 0, start, width))
        parts.append(Heads.split(builder, x, heads, "its projections"))
    if node.has_input(past_index):
        parts[1:] = (_prepend_past(node, past_index, *each) for each in enumerate(parts[1:]))
    y = _mix(node, parts, parts[1].length - length, mask_index, bias)
    if widths[1] != widths[2]:
        return [y]
    present = (
        emit_reshape(builder, x, (1, *x.shape)) for x in (p.heads_first(builder) for p in parts[1:])
    )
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


def _unpack(node: Node, index: int, count: int, heads: int) -> list[Tensor]:
    """The `count` tensors in an input of shape `[batch, length, heads, count, size]`."""
    builder, packed = node.builder, node.input(index, F32, rank=5)
    for dim, size in ((2, heads), (3, count)):
        message = f"dimension {dim} of its packed input is {{0}}, expected {{1}}"
        builder.require("eq", packed.shape[dim], size, message)
    shape = (*packed.shape[:2], heads * packed.shape[4])
    return [
        emit_reshape(builder, emit_range(builder, packed, 3, part, 1), shape)
        for part in range(count)
    ]


def _read_projections(node: Node) -> list[Heads]:
    """The queries, keys and values of a MultiHeadAttention, with its bias."""
    builder, heads = node.builder, node.attribute("num_heads", 0)
    if not node.has_input(1):
        parts = _unpack(node, 0, 3, heads)
    elif not node.has_input(2):
        parts = [node.input(0, F32, rank=3), *_unpack(node, 1, 2, heads)]
    else:
        keys = node.input(1, F32, rank=range(3, 5))
        parts = [node.input(0, F32, rank=3), keys, node.input(2, F32, rank=len(keys.shape))]
    widths = [x.shape[2] if len(x.shape) == 3 else x.shape[1] * x.shape[3] for x in parts]
    bias = read_vector(node, 3, "the bias", sum(widths)) if node.has_input(3) else None

    def split(part: int, name: str) -> Heads:
        # Keys and values that come in heads are an earlier step's, and have their bias.
        if len((x := parts[part]).shape) == 4:
            builder.require("eq", x.shape[1], heads, f"{name} have {{0}} heads, expected {{1}}")
            return Heads(x)
        if bias:
            x = emit_add(builder, x, emit_range(builder, bias, 0, sum(widths[:part]), widths[part]))
        return Heads.split(builder, x, heads, name)

    return [split(*each) for each in enumerate(("the queries", "the keys", "the values"))]


@converts(
    "com.microsoft.MultiHeadAttention",
    "`qops.attention`",
    "static head sizes; no shared past buffer or `qk` output",
)
def multi_head_attention(node: Node) -> list[Tensor]:
    if node.has_input(8) or node.has_input(9):
        raise Refusal("past_sequence_length and cache_indirection are not supported")
    queries, *news = _read_projections(node)
    keys, values = (append_to_past(node, 6 + part, x) for part, x in enumerate(news))
    bias = node.input(5, F32, rank=4) if node.has_input(5) else None
    y = _mix(node, [queries, keys, values], keys.length - news[0].length, 4, bias)
    return [y, *(x.heads_first(node.builder) for x in (keys, values))]
