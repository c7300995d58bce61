"""Finds the largest elements along the last axis, in steps that vectorize and run on a GPU.

A heap would branch on each element. Instead:

1. Each element becomes an integer key with the same order.
2. A long row is cut into blocks, of which only the `k` with the largest maxima can matter.
3. The `k`th largest key is found a bit at a time, by counting the keys that reach a guess.
4. Running counts of the keys above it, and of those equal to it, tell where the `k` are.
5. A merge sort orders them. Of equal keys, the earlier stays first.

Where the keys are few, steps 3 and 5 instead compare every pair.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_storage, known
from qops.onnx.formula import (
    Formula,
    bitcast,
    call,
    convert,
    literal,
    load,
    position,
    repeat,
    size_of,
    where,
)
from qops.onnx.glue import Function, emit_map, emit_reduce
from qops.onnx.ir import F32, I32, I64
from qops.onnx.moves import emit_broadcast, emit_range, emit_reshape
from qops.onnx.regions import Loop
from qops.onnx.scan import emit_scan
from qops.onnx.sizes import Size, Symbol

# Up to these lengths, comparing all pairs is faster than a selection, and than a merge sort.
_SHORT_ROW, _SHORT_SORT = 128, 1024
# A shorter block would fill no vector.
_LEAST_BLOCK = 16


def emit_arg_extreme(
    builder: Builder, x: Tensor, axis: int, primitive: str, *, last: bool = False
) -> Tensor:
    """Where the first "maximum" or "minimum" is, or else the first NaN. The axis stays, as 1."""
    extremes = as_storage(builder, emit_reduce(builder, primitive, x, [axis], keep_dims=False))
    extreme = load(extremes, [position(dim) for dim in range(len(x.shape)) if dim != axis])
    length = x.shape[axis]
    dtype = I32 if isinstance(length, int) and length < 2**31 else I64

    def place(x: Formula) -> Formula:
        is_extreme = call("equal", x, extreme) | ~call("equal", x, x)
        return where(is_extreme, convert(position(axis), dtype), 0 if last else np.iinfo(dtype).max)

    places = emit_reduce(builder, "maximum" if last else "minimum", x, [axis], place)
    return emit_map(builder, places.shape, lambda place: convert(place, I64), places)


def _to_key(x: Formula) -> Formula:
    """NaN is above every number, and the two zeros are equal."""
    if x.dtype != F32:
        return convert(x, I64 if x.dtype == I64 else I32)
    largest = np.iinfo(I32).max
    size = call("bit_and", bitcast(x, I32), largest)
    return where(call("equal", x, x), where(x < 0, -size, size), largest)


def count_bits(builder: Builder, size: Size) -> Size:
    """As `int.bit_length`, for a size that is not negative."""
    if isinstance(size, int):
        return size.bit_length()
    word = builder.emit(f"arith.index_cast {builder.index(size)} : index to i64")
    zeros = builder.emit(f"math.ctlz {word} : i64")
    return 64 - Symbol.of(builder.emit(f"arith.index_cast {zeros} : i64 to index"), True)


def read_row(builder: Builder, x: Tensor) -> Callable[[Formula], Formula]:
    """Reads the row of `x` that the result's element is in. An index outside it reads an end."""
    storage, row = as_storage(builder, x), [position(dim) for dim in range(len(x.shape) - 1)]
    last = size_of(builder, x.shape[-1] - 1)
    return lambda index: load(storage, [*row, call("maximum", call("minimum", index, last), 0)])


def emit_take(builder: Builder, x: Tensor, indices: Tensor) -> Tensor:
    """The elements of each row of `x` at that row's `indices`."""
    return emit_map(builder, indices.shape, read_row(builder, x), indices)


def search(first: Formula, bits: Formula, holds: Callable[[Formula], Formula]) -> Formula:
    """The last of `2**bits` numbers from `first` that `holds`. None does after one that fails."""

    def step(i: Formula, found: Formula) -> Formula:
        guess = found + call("shift_left", 1, bits - i - 1)
        return where(holds(guess), guess, found)

    return repeat(bits, first, step)


def _is_within(length: Size, limit: int) -> bool:
    return isinstance(length, int) and length <= limit


def _emit_order(builder: Builder, keys: Tensor, count: Size) -> Tensor:
    """Where the `count` largest keys of a short row are, by counting those ahead of each."""
    *rows, length = keys.shape
    steps, zero, own = size_of(builder, length), literal(0, I32), convert(position(len(rows)), I32)

    def rank(key: Formula) -> Formula:
        def step(i: Formula, ahead: Formula) -> Formula:
            other = read_row(builder, keys)(i)
            is_ahead = (key < other) | (call("equal", key, other) & (convert(i, I32) < own))
            return ahead + convert(is_ahead, I32)

        return repeat(steps, zero, step)

    ranks = read_row(builder, emit_map(builder, keys.shape, rank, keys))
    place = repeat(
        steps, zero, lambda i, found: where(call("equal", ranks(i), own), convert(i, I32), found)
    )
    return emit_map(builder, (*rows, count), lambda: convert(place, I64))


def _emit_threshold(builder: Builder, keys: Tensor, k: Size) -> Tensor:
    """The `k`th largest key of each row."""
    dtype, rows = keys.dtype, keys.shape[:-1]
    if _is_within(keys.shape[-1], _SHORT_ROW):
        best_keys = emit_take(builder, keys, _emit_order(builder, keys, k))
        return emit_reduce(builder, "minimum", best_keys, [len(rows)], keep_dims=False)
    bits, wanted = 8 * dtype.itemsize, convert(size_of(builder, k), I32)

    loop = Loop(builder, bits)
    lowest = emit_broadcast(builder, known(np.array(np.iinfo(dtype).min), dtype), rows)
    best = loop.carry(as_storage(builder, lowest))
    with builder.inside(loop.body):
        found = load(as_storage(builder, best.current), list(map(position, range(len(rows)))))
        bit = convert(size_of(builder, bits - 1 - loop.iteration), dtype)
        # The first guess wraps from the lowest integer to 0.
        guess = found + call("shift_left", 1, bit)
        counts = emit_reduce(
            builder, "add", keys, [len(rows)], lambda x: convert(~(x < guess), I32), keep_dims=False
        )
        best.next = emit_map(builder, rows, lambda n: where(n < wanted, found, guess), counts)
    loop.close()
    return best.last


def _emit_selection(builder: Builder, keys: Tensor, k: Size) -> Tensor:
    """Where the `k` largest keys are, from left to right. Of equal ones, the first are taken."""
    *rows, length = keys.shape
    storage, thresholds = (
        as_storage(builder, x) for x in (keys, _emit_threshold(builder, keys, k))
    )

    def count(indices: Sequence[Formula]) -> Formula:
        """Two counts in one number: keys above in its low half, and equal ones in its high half."""
        key, threshold = load(storage, indices), load(thresholds, indices[:-1])
        return where(call("equal", key, threshold), 2**32, convert(key > threshold, I64))

    counts = read_row(builder, emit_scan(builder, keys.shape, I64, len(rows), count))
    ties = size_of(builder, k) - call("bit_and", counts(size_of(builder, length)), 2**32 - 1)

    def has_too_few(end: Formula) -> Formula:
        both = counts(end - 1)
        above, equal = call("bit_and", both, 2**32 - 1), call("shift_right", both, 32)
        return ~(position(len(rows)) < above + call("minimum", equal, ties))

    found = search(literal(0, I64), size_of(builder, count_bits(builder, length)), has_too_few)
    return emit_map(builder, (*rows, k), lambda: found)


def _emit_merge(builder: Builder, keys: Tensor, level: Size) -> Tensor:
    """Where each key comes from, once sorted runs of `2**level` keys are merged in pairs."""
    key, slot = read_row(builder, keys), position(len(keys.shape) - 1)
    length, run = size_of(builder, keys.shape[-1]), call("shift_left", 1, size_of(builder, level))
    start = call("bit_and", slot, run * -2)
    middle, end = (call("minimum", start + run * n, length) for n in (1, 2))

    # Before `slot` come the first run's keys up to `left`, and the second's up to its `right`.
    def right(left: Formula) -> Formula:
        return middle + slot - left

    def precedes(first: Formula, second: Formula) -> Formula:
        return (first < middle) & ~((second < end) & (key(first) < key(second)))

    left = search(
        start,
        size_of(builder, level + 1),
        lambda left: ~(slot < left) & precedes(left - 1, right(left)),
    )
    source = where(precedes(left, right(left)), left, right(left))
    return emit_map(builder, keys.shape, lambda: source)


def _emit_sort(builder: Builder, keys: Tensor, places: Tensor) -> Tensor:
    """`places`, in the falling order of `keys`."""
    if _is_within(keys.shape[-1], _SHORT_SORT):
        return emit_take(builder, places, _emit_order(builder, keys, keys.shape[-1]))
    loop = Loop(builder, count_bits(builder, builder.maximum(keys.shape[-1] - 1, 0)))
    runs, origins = loop.carry(keys), loop.carry(places)
    with builder.inside(loop.body):
        sources = _emit_merge(builder, runs.current, loop.iteration)
        for each in (runs, origins):
            each.next = emit_take(builder, each.current, sources)
    loop.close()
    return origins.last


def _choose_block(length: Size, k: Size) -> int | None:
    """A length at which the blocks and the candidates are about as many, if blocks pay."""
    if not isinstance(k, int):
        return None
    if not isinstance(length, int):
        return 2 * _LEAST_BLOCK
    block = max(_LEAST_BLOCK, 2 ** round(math.log2(max(length / k, 1)) / 2))
    return block if 3 * k * block <= 2 * length else None


def _emit_candidates(builder: Builder, x: Tensor, key: Function, k: Size, block: int) -> Tensor:
    """The places in the `k` best blocks and after the last whole block, from left to right."""
    *rows, length = x.shape
    axis, count = len(rows), builder.quotient(length, block)
    whole = emit_range(builder, x, axis, 0, count * block)
    blocks = emit_reshape(builder, whole, (*rows, count, block))
    maxima = emit_reduce(builder, "maximum", blocks, [axis + 1], key, keep_dims=False)
    taken = builder.minimum(k, count)
    best = read_row(builder, _emit_selection(builder, maxima, taken))
    slot, rest = (
        call("shift_right", position(axis), block.bit_length() - 1),
        size_of(builder, count),
    )
    # A loop of one step or none, since there may be no whole block to read.
    number = repeat(
        size_of(builder, builder.minimum(taken, 1)),
        rest,
        lambda *_: where(slot < size_of(builder, taken), best(slot), rest),
    )
    place = number * block + call("bit_and", position(axis), block - 1)
    return emit_map(builder, (*rows, length - (count - taken) * block), lambda: place)


def emit_top_places(builder: Builder, x: Tensor, k: Size, *, largest: bool) -> Tensor:
    """Where the `k` largest or smallest of each row are, from the best. A row has at least `k`."""
    axis, length = len(x.shape) - 1, x.shape[-1]
    builder.require("slt", length, 2**31, "its axis has {0} elements, expected fewer than {1}")

    def key(x: Formula) -> Formula:
        return _to_key(x) if largest else call("bit_xor", _to_key(x), -1)

    keys = emit_map(builder, x.shape, key, x)
    if k == 1:
        return emit_arg_extreme(builder, keys, axis, "maximum")
    if _is_within(length, _SHORT_ROW):
        return _emit_order(builder, keys, k)
    if k in (0, length):
        every = emit_map(builder, x.shape, lambda: position(axis))
        return emit_range(builder, _emit_sort(builder, keys, every), axis, 0, k)
    if block := _choose_block(length, k):
        candidates = _emit_candidates(builder, x, key, k, block)
        keys = emit_map(builder, candidates.shape, key, emit_take(builder, x, candidates))
        if _is_within(candidates.shape[-1], _SHORT_ROW):
            return emit_take(builder, candidates, _emit_order(builder, keys, k))
        places = emit_take(builder, candidates, _emit_selection(builder, keys, k))
    else:
        places = _emit_selection(builder, keys, k)
    keys = emit_map(builder, places.shape, key, emit_take(builder, x, places))
    return _emit_sort(builder, keys, places)
