"""ONNX Runtime's GroupQueryAttention: causal attention that also updates its cache.

After the step, sample `b` has `seqlens_k[b] + 1` tokens. A sample with fewer than the step's is a
first prompt that is padded on the right. The past may be a buffer with room to spare.
"""

import numpy as np

from qops.onnx.constants import Constant, Tensor, as_storage, of_sizes
from qops.onnx.formula import Formula, call, clamp, convert, literal, load, position, where
from qops.onnx.glue import apply, emit_cast, emit_map, find_extreme
from qops.onnx.heads import Heads, emit_append, emit_attention, emit_rotary, fit_mask
from qops.onnx.ir import F32, I8, I32, I64, NARROW, Mismatch, Refusal
from qops.onnx.moves import emit_broadcast, emit_range, emit_reshape
from qops.onnx.node import Node
from qops.onnx.ops.fused import emit_rms_norm, read_vector
from qops.onnx.registry import converts
from qops.onnx.sizes import Size, product

# The inputs after the queries, keys and values. That for the values follows each of the keys'.
_PAST, _SEQLENS, _TOTAL, _COS, _SIN, _POSITIONS, _BIAS, _SINKS = 3, 5, 6, 7, 8, 9, 10, 11
_SCALES, _NORMS, _QUERY_LENGTHS = 12, 14, 16


def _read_heads(node: Node) -> list[Heads]:
    """The queries, the keys and the values, which may be packed into the first input."""
    builder, kv_heads = node.builder, node.attribute("kv_num_heads", 0)
    counts = node.attribute("num_heads", 0), kv_heads, kv_heads
    if min(counts) < 1 or counts[0] % kv_heads:
        raise Mismatch(f"num_heads is {counts[0]}, expected a multiple of kv_num_heads, {kv_heads}")
    if node.has_input(1) or node.has_input(2):
        names = "the queries", "the keys", "the values"
        return [
            Heads.split(builder, node.input(index, F32, rank=3), counts[index], name)
            for index, name in enumerate(names)
        ]
    packed = Heads.split(builder, node.input(0, F32, rank=3), sum(counts), "the packed inputs")
    return [
        Heads(emit_range(builder, packed.tensor, 2, sum(counts[:index]), count), 2)
        for index, count in enumerate(counts)
    ]


def _read_per_sample(node: Node, index: int, name: str, batch: Size) -> Tensor:
    x = node.input(index, I32, rank=range(3))
    message = f"{name} has dimensions of {{0}} values, expected one for each of {{1}} samples"
    node.builder.require("eq", product(x.shape), batch, message)
    return emit_reshape(node.builder, x, (product(x.shape),))


def _read_lengths(node: Node, queries: Heads) -> tuple[Tensor, Tensor]:
    """The number of each sample's tokens before the step, and after it."""
    builder, count = node.builder, _shared(node, queries.length)
    last = _read_per_sample(node, _SEQLENS, "seqlens_k", queries.batch)
    lengths = apply(builder, lambda last: convert(last, I64) + 1, last)
    if not node.has_input(_QUERY_LENGTHS):
        starts = apply(builder, lambda n, s: call("maximum", n - s, 0), lengths, of_sizes(count))
        return starts, lengths
    news = _read_per_sample(node, _QUERY_LENGTHS, "query_seqlens", queries.batch)
    message = "query_seqlens has a length of {0}, expected 0 to {1}"
    least, most = (find_extreme(builder, end, news) for end in ("minimum", "maximum"))
    builder.require("sle", 0, least, message, least, count)
    builder.require("sle", most, count, message)
    return apply(builder, lambda n, new: n - convert(new, I64), lengths, news), lengths


def _shared(node: Node, size: Size) -> Size:
    """`size` by its first name in the model, so that all layers compute the same from it."""
    declared = node.builder.facts.declared.apply(size)
    message = "a dimension is {0} in one input and {1} in another, which the model declares equal"
    node.builder.require("eq", size, declared, message)
    return declared


def _normalize(node: Node, x: Heads, part: int) -> Heads:
    """The queries, as `part` 0, or the keys."""
    shared = node.attribute("qk_norm_epsilon", 1e-6)
    epsilon = node.attribute(f"{'qk'[part]}_norm_epsilon", shared)
    if not (node.has_input(_NORMS) or node.has_input(_NORMS + 1)):
        return x
    scale = read_vector(node, _NORMS + part, f"{'qk'[part]}_norm_weight", x.size)
    return Heads(emit_rms_norm(node, x.tensor, scale, 3, epsilon)[0], x.axis)


def _read_positions(node: Node, count: Size, starts: Tensor, total: Size) -> Tensor:
    """Those of the step's `count` tokens."""
    builder, count = node.builder, _shared(node, count)
    if not node.has_input(_POSITIONS):
        shape = starts.shape[0], count
        return emit_map(builder, shape, lambda start: start + position(1), starts, first_dims=[0])
    given = node.input(_POSITIONS, I64, rank=2)
    if node.has_input(_QUERY_LENGTHS):
        return given
    first = load(as_storage(builder, given), [literal(0, I64)] * 2)

    # The op defines that a first prompt counts on from the first of the positions.
    def choose(own: Formula, is_prompt: Formula) -> Formula:
        return where(is_prompt > 0, first + position(1), own)

    is_prompt = of_sizes(builder.compare("eq", count, total))
    return emit_map(builder, given.shape, choose, given, is_prompt)


def _rotate(node: Node, x: Heads, starts: Tensor, total: Size) -> Heads:
    builder, is_interleaved = node.builder, bool(node.attribute("rotary_interleaved", 0))
    if not node.attribute("do_rotary", 0):
        return x
    positions = _read_positions(node, x.length, starts, total)
    cos, sin = (node.input(index, F32, rank=2) for index in (_COS, _SIN))
    return emit_rotary(builder, x, cos, sin, positions, is_interleaved)


def _read_scales(node: Node, x: Heads, part: int) -> Tensor | None:
    """Those of the keys' cache, as `part` 0, or of the values', if it holds int8."""
    letter = "kv"[part]
    kind = node.attribute(f"{letter}_quant_type", "NONE")
    shapes = {"PER_TENSOR": (1, 1, 1, 1), "PER_CHANNEL": (1, x.count, 1, x.size)}
    if (bits := node.attribute("kv_cache_bit_width", 0)) not in (0, 8):
        raise Refusal(f"kv_cache_bit_width is {bits}, expected 8")
    if kind == "NONE":
        return None
    if kind not in shapes:
        raise Refusal(f"{letter}_quant_type is {kind!r}, expected NONE, {' or '.join(shapes)}")
    scales = node.input(_SCALES + part, F32)
    message = f"{letter}_scale has dimensions of {{0}} values, expected {{1}}"
    node.builder.require("eq", product(scales.shape), product(shapes[kind]), message)
    return emit_reshape(node.builder, scales, shapes[kind])


def _quantize(x: Formula, scale: Formula) -> Formula:
    return convert(clamp(call("round", x / scale), -128, 127), I8)


def _update_cache(
    node: Node, x: Heads, part: int, scales: Tensor | None, starts: Tensor, total: Size
) -> Heads:
    """The present keys, as `part` 0, or values."""
    builder, past, new = node.builder, None, x.heads_first(node.builder)
    if node.has_input(_PAST) or node.has_input(_PAST + 1):
        past = node.input(_PAST + part, *([I8] if scales else [F32, *NARROW]), rank=4)
        total = builder.maximum(total, _shared(node, past.shape[2]))
    if scales:
        new = apply(builder, _quantize, new, scales)
    else:
        new = emit_cast(builder, new, past.dtype if past else node.float_type)
    return Heads(emit_append(builder, past, new, starts, total))


def _read_sinks(node: Node, heads: Size) -> Tensor | None:
    is_smooth = node.attribute("smooth_softmax", 0) == 1
    if node.has_input(_SINKS):
        return read_vector(node, _SINKS, "head_sink", heads)
    return (
        emit_broadcast(node.builder, Constant("sinks", np.zeros((), F32)), (heads,))
        if is_smooth
        else None
    )


def _read_bias(node: Node, queries: Heads, keys: Heads) -> Tensor:
    """It may have columns for more keys than there are."""
    builder, bias = node.builder, node.input(_BIAS, F32, rank=4)
    message = "dimension 3 of attention_bias is {1}, expected at least {0}"
    builder.require("sle", keys.length, bias.shape[3], message)
    bias = emit_range(builder, bias, 3, 0, keys.length)
    return fit_mask(builder, bias, queries, keys, "attention_bias")


@converts(
    "com.microsoft.GroupQueryAttention",
    "`qops.rotary`, `qops.append` and `qops.attention`",
    "a cache of floats or int8; no `sliding_window_cache` or `output_qk`",
)
def group_query_attention(node: Node) -> list[Tensor]:
    builder, (queries, keys, values) = node.builder, _read_heads(node)
    for name in ("sliding_window_cache", "qk_output"):
        if node.attribute(name, 0):
            raise Refusal(f"{name} is not supported")
    for x in (keys, values):
        message = "dimension 1 is {0} in the queries, and {1} in the keys or values"
        builder.require("eq", queries.length, x.length, message)
    node.scalar(_TOTAL, I32)
    (total,) = node.sizes(_TOTAL)
    message = "total_sequence_length is {1}, expected at least the queries' length of {0}"
    builder.require("sle", queries.length, total, message)
    starts, lengths = _read_lengths(node, queries)

    queries, keys = (
        _rotate(node, _normalize(node, x, part), starts, total)
        for part, x in enumerate((queries, keys))
    )
    scales = [_read_scales(node, x, part) for part, x in enumerate((keys, values))]
    caches = [
        _update_cache(node, x, part, scales[part], starts, total)
        for part, x in enumerate((keys, values))
    ]
    has_bias = node.has_input(_BIAS)
    keys, values = (x.first(builder, total) if has_bias else x for x in caches)
    is_causal = bool(node.attribute("causal", 1))
    if (window := node.attribute("local_window_size", -1)) != -1 and not is_causal:
        raise Refusal(f"local_window_size is {window}, expected -1 where it is not causal")
    y = emit_attention(
        builder,
        queries,
        keys,
        values,
        node.attribute("scale", 0.0) or None,
        causal=is_causal,
        window=None if window == -1 else window,
        softcap=node.attribute("softcap", 0.0),
        mask=_read_bias(node, queries, keys) if has_bias else None,
        lengths=lengths,
        offsets=starts if is_causal else None,
        sinks=_read_sinks(node, queries.count),
        key_scales=scales[0],
        value_scales=scales[1],
    )
    return [y.merged(builder), *(x.tensor for x in caches)]
