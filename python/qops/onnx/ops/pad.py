"""Pad, in each mode. A negative amount cuts elements off."""

from collections.abc import Sequence

import numpy as np

from qops.onnx.axes import mark_axes, mark_axis, pick
from qops.onnx.builder import Builder
from qops.onnx.codes import move_codes
from qops.onnx.constants import Constant, Tensor, known, of_sizes
from qops.onnx.formula import Formula, call, clamp, where
from qops.onnx.glue import Function, apply, require_sizes
from qops.onnx.ir import Refusal
from qops.onnx.moves import emit_range, emit_reshape
from qops.onnx.node import Node, check_axes
from qops.onnx.registry import GENERIC, converts
from qops.onnx.remap import emit_pad, emit_positions, emit_take
from qops.onnx.sizes import Size


def _wrap(index: Formula, length: Formula) -> Formula:
    period = call("maximum", length, 1)
    rest = index - index / period * period
    return where(rest < 0, rest + period, rest)


def _reflect(index: Formula, length: Formula) -> Formula:
    period = 2 * length - 2
    phase = _wrap(index, period)
    return where(phase < length, phase, period - phase)


#: By mode: the index that stands in for one outside a dimension of some length.
_SOURCES: dict[str, Function] = {
    "edge": lambda index, length: clamp(index, 0, length - 1),
    "reflect": _reflect,
    "wrap": _wrap,
}


def _read_amounts(node: Node, rank: int) -> tuple[list[Size], list[Size]]:
    """For each dimension, those before it and those after it."""
    builder = node.builder
    amounts = node.sizes(1) if node.has_input(1) else list[Size](node.integers(1, "pads"))
    axes: Sequence[Size] | None = node.run_time_axes(3)
    if axes:
        mark_axes(builder, axes, rank)
    else:
        axes = check_axes(node.integers(3, "axes") or range(rank), rank)
    if len(amounts) != 2 * len(axes):
        raise Refusal(f"pads is {amounts}, expected {2 * len(axes)} numbers")
    marks = [mark_axis(builder, axis, rank) for axis in axes]
    low, high = (
        [pick(builder, [marked[dim] for marked in marks], side, 0) for dim in range(rank)]
        for side in (amounts[: len(axes)], amounts[len(axes) :])
    )
    return low, high


def _cut(builder: Builder, x: Tensor, low: Sequence[Size], high: Sequence[Size]) -> Tensor:
    for dim, (before, after) in enumerate(zip(low, high, strict=True)):
        start, lost = (builder.maximum(amount, 0) - amount for amount in (before, after))
        kept = x.shape[dim] - start - lost
        message = f"it cuts off more than dimension {dim} has, which is {{0}}"
        builder.require("sle", 0, kept, message, x.shape[dim])
        x = emit_range(builder, x, dim, start, kept)
    return x


def _repeat_elements(
    builder: Builder, x: Tensor, low: Sequence[Size], high: Sequence[Size], source: Function
) -> Tensor:
    shape = tuple(a + n + b for a, n, b in zip(low, x.shape, high, strict=True))
    require_sizes(builder, shape)
    sources = {}
    for dim, (before, length, padded) in enumerate(zip(low, x.shape, shape, strict=True)):
        if padded == length:
            continue
        message = f"dimension {dim} is empty, and has nothing to pad with"
        builder.require("sle", builder.minimum(padded, 1), length, message)
        operands = emit_positions(builder, padded), of_sizes(before), of_sizes(length)
        sources[dim] = apply(builder, lambda y, before, n: source(y - before, n), *operands)
    return emit_take(builder, x, sources) if sources else x


@converts("Pad", f"`tensor.pad`; in a mode other than `constant`, {GENERIC}")
def pad(node: Node) -> Tensor:
    builder, x, mode = node.builder, node.input(0), node.attribute("mode", "constant")
    if mode not in ("constant", *_SOURCES):
        raise Refusal(f"mode is {mode!r}, expected constant, {', '.join(_SOURCES)}")
    amounts = _read_amounts(node, len(x.shape))
    low, high = ([builder.maximum(amount, 0) for amount in side] for side in amounts)
    if node.has_input(2):
        filler = emit_reshape(builder, node.scalar(2, x.dtype), ())
    else:
        filler = known(np.array(node.attribute("value", 0.0)), x.dtype)

    def move(x: Tensor, filler: Tensor) -> Tensor:
        if mode == "constant":
            return _cut(builder, emit_pad(builder, x, low, high, filler), *amounts)
        return _repeat_elements(builder, _cut(builder, x, *amounts), low, high, _SOURCES[mode])

    is_zero = isinstance(filler, Constant) and not any(filler.evaluate().tobytes())
    return move_codes(builder, x, move) if is_zero or mode != "constant" else move(x, filler)
