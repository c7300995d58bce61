"""ONNX's own Attention. What `qops.attention` cannot do goes through ONNX's definition of it."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from qops.onnx.constants import Tensor, of_sizes
from qops.onnx.formula import call, literal, where
from qops.onnx.glue import apply, emit_cast
from qops.onnx.heads import (
    LARGEST_HEAD,
    Heads,
    emit_append,
    emit_attention,
    fit_mask,
    for_each_sample,
)
from qops.onnx.ir import BOOL, F32, I64, NARROW, Refusal
from qops.onnx.narrow import widen
from qops.onnx.node import Node
from qops.onnx.ops.defined import expand_definition
from qops.onnx.registry import converts
from qops.onnx.sequences import Item
from qops.onnx.sizes import Size, as_static

_MASK, _PAST, _LENGTHS = 3, 4, 6
# From here on, a mask that is too short is padded with minus infinity.
_OPSET_OF_SHORT_MASKS = 24


def _get_head_count(node: Node, index: int) -> int:
    """Of an input of rank 3."""
    return node.attribute("kv_num_heads" if index else "q_num_heads", 0)


def _has_usable_heads(node: Node, index: int) -> bool:
    """Whether those of an input are static, not empty, and not too large for the op."""
    shape = node.input(index, F32, rank=range(3, 5)).shape
    sizes = as_static(shape[1::2] if len(shape) == 4 else shape[2:])
    heads_in_last = 1 if len(shape) == 4 else _get_head_count(node, index)
    # A wrong count is left for `Heads.split` to report.
    return bool(sizes and 0 not in sizes and not 0 < heads_in_last * LARGEST_HEAD < sizes[-1])


def _fits_op(node: Node) -> bool:
    left, right = (node.attribute(f"{side}_window_size", -1) for side in ("left", "right"))
    return (
        all(_has_usable_heads(node, index) for index in range(3))
        and not any(node.proto.output[3:])
        and node.attribute("softmax_precision", 0) != TensorProto.DOUBLE
        and (not node.has_input(_MASK) or node.input(_MASK).dtype in (F32, BOOL))
        and right in (-1, 0)
        and (left == -1 or right == 0 or bool(node.attribute("is_causal", 0)))
    )


def _read_heads(node: Node, index: int, name: str) -> Heads:
    x = node.input(index, F32, rank=len(node.input(0).shape))
    count = _get_head_count(node, index)
    return Heads(x) if len(x.shape) == 4 else Heads.split(node.builder, x, count, name)


def append_to_past(node: Node, index: int, x: Heads) -> Heads:
    """`x`, after the input at `index` if there is one."""
    if not node.has_input(index):
        return x
    builder, past = node.builder, node.input(index, F32, *NARROW, rank=4)
    return Heads(emit_append(builder, past, emit_cast(builder, x.heads_first(builder), past.dtype)))


def _read_mask(node: Node) -> Tensor:
    mask = node.input(_MASK, rank=range(1, 5))
    if mask.dtype == F32:
        return mask
    return apply(node.builder, lambda is_seen: where(is_seen, literal(0, F32), -np.inf), mask)


def _read_lengths(node: Node, queries: Heads, count: Size, seen: Size) -> tuple[Tensor, Tensor]:
    """The op's `offsets` and `lengths`. Of `count` keys, the mask leaves `seen`."""
    builder, lengths = node.builder, node.input(_LENGTHS, I64, rank=1)
    message = "nonpad_kv_seqlen has a dimension of {0}, expected {1}"
    builder.require("eq", lengths.shape[0], queries.batch, message)
    offsets = apply(builder, lambda n, s: n - s, lengths, of_sizes(queries.length))
    if seen != count:
        lengths = apply(builder, lambda n, most: call("minimum", n, most), lengths, of_sizes(seen))
    return offsets, lengths


@converts(
    "Attention",
    "`qops.attention`; with symbolic or very large heads, a window to the right or "
    "`qk_matmul_output`, the ops by which ONNX defines it",
)
def standard_attention(node: Node) -> Sequence[Item | None]:
    builder = node.builder
    if node.has_input(_PAST) != node.has_input(_PAST + 1):
        raise Refusal("it has one of past_key and past_value, expected both or neither")
    if not _fits_op(node):
        node.inputs = [x and widen(builder, node.input(i)) for i, x in enumerate(node.inputs)]
        return expand_definition(node)
    node.attribute("qk_matmul_output_mode", 0)
    names = "the queries", "the keys", "the values"
    queries, *news = (_read_heads(node, *each) for each in enumerate(names))
    keys, values = (append_to_past(node, _PAST + part, x) for part, x in enumerate(news))
    presents, count = [x.heads_first(builder) for x in (keys, values)], keys.length

    mask = _read_mask(node) if node.has_input(_MASK) else None
    if mask and node.opset >= _OPSET_OF_SHORT_MASKS:
        message = "the mask has a last dimension of {0}, expected at most {1}"
        builder.require("sle", mask.shape[-1], count, message)
        builder.require("eq", count, values.length, "it has a dimension of {0} keys and {1} values")
        keys, values = (x.first(builder, mask.shape[-1]) for x in (keys, values))
    lengths, offsets = None, for_each_sample(builder, count - news[0].length, queries.batch)
    if node.has_input(_LENGTHS):
        if node.has_input(_PAST):
            raise Refusal("it has both a past and nonpad_kv_seqlen, expected at most one")
        offsets, lengths = _read_lengths(node, queries, count, keys.length)
    left = node.attribute("left_window_size", -1)
    is_causal = bool(node.attribute("is_causal", 0)) or node.attribute("right_window_size", -1) == 0
    y = emit_attention(
        builder,
        queries,
        keys,
        values,
        node.attribute("scale", None),
        causal=is_causal,
        window=None if left == -1 else left + 1,
        softcap=node.attribute("softcap", 0.0),
        mask=mask and fit_mask(builder, mask, queries, keys, "the mask"),
        lengths=lengths,
        offsets=offsets if is_causal else None,
    )
    return [y.heads_first(builder) if queries.axis == 1 else y.merged(builder), *presents]
