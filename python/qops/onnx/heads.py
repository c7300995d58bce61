"""The text of `qops.attention`, `qops.rotary` and `qops.append`, which work on attention heads."""

from dataclasses import dataclass

import numpy as np

from qops.onnx.broadcast import stretch_one_way
from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_numbers, as_storage, as_value, of_sizes
from qops.onnx.ir import F32, Mismatch, Refusal, TensorType, Value
from qops.onnx.moves import emit_broadcast, emit_range, emit_reshape, emit_transpose, replace_at
from qops.onnx.sizes import Size, may_be_equal

SWAP_HEADS = [0, 2, 1, 3]
#: The most features that `qops.attention` takes for a head.
LARGEST_HEAD = 1024


@dataclass(frozen=True)
class Heads:
    """Queries, keys or values: `[batch, heads, length, size]`, or with the heads at `axis` 2."""

    tensor: Tensor
    axis: int = 1

    @staticmethod
    def split(builder: Builder, x: Tensor, count: int, name: str) -> "Heads":
        """`x` is `[batch, length, count * size]`."""
        batch, length, width = x.shape
        if not isinstance(width, int):
            raise Refusal(f"{name} have a symbolic last dimension, expected it static")
        if count < 1 or width < 1 or width % count:
            raise Mismatch(f"{name} have {width} features, expected a multiple of {count} heads")
        return Heads(emit_reshape(builder, x, (batch, length, count, width // count)), 2)

    @property
    def batch(self) -> Size:
        return self.tensor.shape[0]

    @property
    def count(self) -> Size:
        return self.tensor.shape[self.axis]

    @property
    def length(self) -> Size:
        return self.tensor.shape[3 - self.axis]

    @property
    def size(self) -> Size:
        return self.tensor.shape[3]

    def has_static_heads(self) -> bool:
        return all(isinstance(size, int) and size > 0 for size in (self.count, self.size))

    def heads_first(self, builder: Builder) -> Tensor:
        return self.tensor if self.axis == 1 else emit_transpose(builder, self.tensor, SWAP_HEADS)

    def merged(self, builder: Builder) -> Tensor:
        """Undoes `split`."""
        assert self.axis == 2, "each position's heads are neighbours"
        return emit_reshape(builder, self.tensor, (self.batch, self.length, self.count * self.size))

    def first(self, builder: Builder, length: Size) -> "Heads":
        """The first positions. Attention reads them in place."""
        return Heads(emit_range(builder, self.tensor, 3 - self.axis, 0, length), self.axis)


def _format_float(name: str, number: float) -> str:
    with np.errstate(over="ignore"):
        if not np.isfinite(rounded := np.float32(number)):
            raise Refusal(f"{name} is {number}, expected a finite float32")
    return f"{rounded:.9e}"


def _check_heads(builder: Builder, queries: Heads, keys: Heads, values: Heads) -> None:
    for name, x in (("queries", queries), ("keys", keys), ("values", values)):
        if not x.has_static_heads():
            shape = list(x.tensor.shape)
            raise Refusal(f"the {name} have shape {shape}, expected static heads and head sizes")
    assert isinstance(queries.count, int) and isinstance(keys.count, int)
    if queries.count % keys.count:
        raise Mismatch(f"{keys.count} heads of keys do not divide {queries.count} of queries")
    for sizes, message in (
        ((keys.count, values.count), "it has {0} heads of keys and {1} of values"),
        ((queries.size, keys.size), "a head has {0} features in the queries and {1} in the keys"),
        ((queries.batch, keys.batch), "dimension 0 is {0} in the queries and {1} in the keys"),
        ((keys.batch, values.batch), "dimension 0 is {0} in the keys and {1} in the values"),
        ((keys.length, values.length), "the keys have a dimension of {0}, and the values of {1}"),
    ):
        builder.require("eq", *sizes, message)


def fit_mask(builder: Builder, mask: Tensor, queries: Heads, keys: Heads, name: str) -> Tensor:
    """`mask`, which is checked to broadcast to the scores, with rank 4."""
    # By the sizes that the model declares, all layers come to share one mask.
    sizes = queries.batch, queries.count, queries.length, keys.length
    mask = stretch_one_way(builder, mask, tuple(map(builder.facts.declared.apply, sizes)), name)
    return emit_reshape(builder, mask, (1,) * (4 - len(mask.shape)) + mask.shape)


def for_each_sample(builder: Builder, size: Size, batch: Size) -> Tensor:
    """`lengths` or `offsets` that are all the same."""
    return emit_broadcast(builder, of_sizes(size), (batch,))


def emit_attention(
    builder: Builder,
    queries: Heads,
    keys: Heads,
    values: Heads,
    scale: float | None = None,
    *,
    causal: bool = False,
    window: int | None = None,
    softcap: float = 0,
    **tensors: Tensor | None,
) -> Heads:
    """`tensors` are the op's optional operands. The result has its heads at axis 2."""
    _check_heads(builder, queries, keys, values)
    if softcap < 0:
        raise Refusal(f"softcap is {softcap}, expected a positive number")
    if window is not None and window < 1:
        raise Refusal(f"the window has {window} positions, expected at least 1")
    assert isinstance(queries.size, int)
    order = "mask", "lengths", "offsets", "sinks", "key_scales", "value_scales"
    operands = {name: x for name in order if (x := tensors.get(name))}
    result = builder.qops(
        "attention",
        [as_storage(builder, x.tensor) for x in (queries, keys, values)],
        TensorType((queries.batch, queries.length, queries.count, values.size)),
        scale=_format_float("the scale", queries.size**-0.5 if scale is None else scale),
        **{name: as_value(builder, x) for name, x in operands.items()},
        causal=causal,
        window=window,
        softcap=_format_float("softcap", softcap) if softcap else None,
        head_axes=[queries.axis, keys.axis, values.axis, 2],
    )
    return Heads(result, 2)


def emit_rotary(
    builder: Builder,
    x: Heads,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None,
    is_interleaved: bool,
) -> Heads:
    """`cos` and `sin` are tables of `positions`, or else have a row for each token."""
    pairs = cos.shape[-1]
    if not (isinstance(pairs, int) and isinstance(x.size, int)):
        raise Refusal("its input or its cache has a symbolic last dimension, expected it static")
    if not 0 < 2 * pairs <= x.size:
        raise Mismatch(f"a cache of {pairs} angles does not fit heads of {x.size} features")
    for sizes in zip(cos.shape, sin.shape, strict=True):
        builder.require("eq", *sizes, "its caches have dimensions of {0} and {1}")
    name, (batch, length) = ("position_ids" if positions else "cos"), (positions or cos).shape[:2]
    if batch != 1:
        builder.require("eq", batch, x.batch, f"dimension 0 of {name} is {{0}}, expected {{1}}")
    builder.require("eq", length, x.length, f"dimension 1 of {name} is {{0}}, expected {{1}}")
    result = builder.qops(
        "rotary",
        [as_value(builder, operand) for operand in (x.tensor, cos, sin)],
        TensorType(x.tensor.shape, F32),
        positions=as_value(builder, positions) if positions else None,
        interleaved=is_interleaved,
        head_axis=x.axis,
    )
    return Heads(result, x.axis)


def emit_append(
    builder: Builder,
    past: Tensor | None,
    new: Tensor,
    starts: Tensor | None = None,
    length: Size | None = None,
) -> Value:
    """A cache `[batch, heads, length, size]`. By default, `new` follows the whole `past`."""
    batch, heads, count, size = new.shape
    if past is None:
        empty = Constant("past", np.zeros((), new.dtype))
        past = emit_broadcast(builder, empty, (batch, heads, 0, size))
    for dim in (0, 1, 3):
        message = f"dimension {dim} of the past is {{0}}, expected {{1}}"
        if not may_be_equal(past.shape[dim], new.shape[dim]):
            raise Mismatch(message.format(past.shape[dim], new.shape[dim]))
    operands = [as_storage(builder, x) for x in (past, new)]
    text = f"qops.append {operands[0].name}, {operands[1].name}"
    types = [str(x.type) for x in operands]
    if starts is None or length is None:
        length = builder.shortened(past.shape[2] + count)
    else:
        starts = as_value(builder, starts)
        text += f" at({starts.name}) length({builder.index(length)})"
        types += [str(starts.type), "index"]
    type = TensorType(replace_at(new.shape, 2, length), new.dtype)
    present = builder.tensor(f"{text} axis = 2 : ({', '.join(types)}) -> {type}", type)
    return as_numbers(builder, present)
