"""Writes rows at computed places, one after another, so that a later one meets an earlier one.

This is a plain loop. `lib/Codegen/GPU/ScatterKernels.cpp` runs it in parallel, with the same bits.
"""

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_numbers, as_storage, of_sizes
from qops.onnx.formula import (
    Formula,
    argument,
    convert,
    format_block,
    format_ops,
    load,
    position,
    repeat,
)
from qops.onnx.glue import Function, emit_map
from qops.onnx.indices import emit_iota
from qops.onnx.ir import I64
from qops.onnx.moves import emit_broadcast

# From this length on, it pays to copy rows as vectors.
_LONG_ROW = 8


def _emit_loop(
    builder: Builder, data: Tensor, rows: Tensor, updates: Tensor, combine: Function
) -> Tensor:
    start, places, news = (as_storage(builder, x) for x in (data, rows, updates))
    type, zero, one = start.type, builder.index(0), builder.index(1)
    count, length = map(builder.index, updates.shape)
    ops, result = format_ops(combine(argument(0, data.dtype), argument(1, data.dtype)))
    inner = [
        f"%in0 = tensor.extract %partial[%row, %column] : {type}",
        f"%in1 = tensor.extract {news.name}[%update, %column] : {news.type}",
        *ops,
        f"%inserted = tensor.insert {result} into %partial[%row, %column] : {type}",
        f"scf.yield %inserted : {type}",
    ]
    outer = [
        f"%place = tensor.extract {places.name}[%update] : {places.type}",
        "%row = arith.index_cast %place : i64 to index",
        f"%updated = scf.for %column = {zero} to {length} step {one} "
        f"iter_args(%partial = %so_far) -> ({type}) {format_block(inner)}",
        f"scf.yield %updated : {type}",
    ]
    text = (
        f"scf.for %update = {zero} to {count} step {one} "
        f"iter_args(%so_far = {start.name}) -> ({type}) {format_block(outer)}"
    )
    return as_numbers(builder, builder.tensor(text, type))


def emit_scatter(
    builder: Builder, data: Tensor, rows: Tensor, updates: Tensor, combine: Function | None
) -> Tensor:
    """Combines each row of the matrix `updates` with that of `data` which `rows` names.

    Without `combine`, it replaces that row. The caller has checked `rows`, a vector of int64.
    """
    (height, length), count = data.shape, updates.shape[0]
    if 0 in (height, length, count):
        return data
    if combine or (isinstance(length, int) and length < _LONG_ROW):
        return _emit_loop(builder, data, rows, updates, combine or (lambda _, new: new))

    # Only the updates' numbers are scattered, and each row then fetches the last of its own.
    none = emit_broadcast(builder, of_sizes(-1), (height, 1))
    last = _emit_loop(builder, none, rows, emit_iota(builder, count, 1), lambda _, new: new)
    storage = as_storage(builder, updates)

    def fetch(old: Formula, number: Formula) -> Formula:
        # A loop of one step or none, since there may be no update to read.
        return repeat(
            convert(number > -1, I64), old, lambda *_: load(storage, [number, position(1)])
        )

    return emit_map(builder, data.shape, fetch, data, last)
