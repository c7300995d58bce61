"""Resampling a tensor along some axes: the arithmetic of Resize.

Each axis gets small tables, which are constant if its sizes are: where each output lies in the
input, and what its neighbours there weigh. Coordinates are computed in f32 and in the order that
ONNX Runtime uses, since a tie decides which neighbour is the nearest.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.codes import find_codes, move_codes
from qops.onnx.constants import Constant, Tensor, as_storage, known, of_sizes, read_sizes
from qops.onnx.formula import (
    Formula,
    call,
    clamp,
    convert,
    literal,
    load,
    position,
    repeat,
    size_of,
    where,
)
from qops.onnx.glue import Function, apply, emit_map, emit_reduce, require_sizes
from qops.onnx.ir import F32, I64, Value
from qops.onnx.moves import emit_reshape, replace_at
from qops.onnx.remap import emit_positions, emit_remap, emit_take
from qops.onnx.sizes import ENDLESS, Size, divide_exactly

# With up to this many neighbours, an element is one expression and not a loop.
_MOST_UNROLLED = 4
_LARGEST_REPEAT = 64


@dataclass(frozen=True)
class Place:
    """An index `y` of the result, with what is known of its axis. All are f32."""

    y: Formula
    scale: Formula
    length: Formula
    resized: Formula
    start: Formula
    end: Formula


def _half_pixel(p: Place) -> Formula:
    return (p.y + 0.5) / p.scale - 0.5


def _half_pixel_symmetric(p: Place) -> Formula:
    lost = -(p.resized / (p.scale * p.length)) + 1
    return p.length / 2 * lost + _half_pixel(p)


def _crop_and_resize(p: Place) -> Formula:
    last = p.length - 1
    spread = p.start * last + p.y * (p.end - p.start) * last / (p.resized - 1)
    return where(p.resized > 1, spread, 0.5 * (p.start + p.end) * last)


#: By `coordinate_transformation_mode`: where a place of the result lies in the input.
TRANSFORMS: dict[str, Callable[[Place], Formula]] = {
    "align_corners": lambda p: where(p.resized > 1, p.y * (p.length - 1) / (p.resized - 1), 0),
    "asymmetric": lambda p: p.y / p.scale,
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _half_pixel_symmetric,
    "pytorch_half_pixel": lambda p: where(p.resized > 1, _half_pixel(p), 0),
    "tf_crop_and_resize": _crop_and_resize,
    "tf_half_pixel_for_nn": lambda p: (p.y + 0.5) / p.scale,
}

#: By `nearest_mode`.
ROUNDINGS: dict[str, Function] = {
    "ceil": lambda x: call("ceil", x),
    "floor": lambda x: call("floor", x),
    "round_prefer_ceil": lambda x: call("floor", x + 0.5),
    "round_prefer_floor": lambda x: call("ceil", x - 0.5),
}


def read_size(builder: Builder, function: Function, *scalars: Tensor) -> Size:
    """An f32 `function` of `scalars`, cut to a size."""
    size = apply(builder, lambda *x: convert(clamp(function(*x), 0, ENDLESS), I64), *scalars)
    if not isinstance(size, Value):
        return int(size.evaluate().item())
    return builder.maximum(read_sizes(builder, size)[0], 0)


@dataclass(frozen=True)
class Axis:
    length: Size
    resized: Size
    #: These three are f32 scalars. `start` and `end` are the region of interest, from 0 to 1.
    scale: Tensor
    start: Tensor
    end: Tensor
    transform: str

    def tabulate(self, builder: Builder, function: Callable[[Formula, Place], Formula]) -> Tensor:
        """For each index of the result, `function` of its coordinate in the input."""

        def entry(*operands: Formula) -> Formula:
            place = Place(*(convert(operand, F32) for operand in operands))
            return function(TRANSFORMS[self.transform](place), place)

        sizes = of_sizes(self.length), of_sizes(self.resized)
        positions = emit_positions(builder, self.resized)
        return apply(builder, entry, positions, self.scale, *sizes, self.start, self.end)


#: From a coordinate to the whole number that is taken for it.
Rounding = Callable[[Formula, Place], Formula]


def _find_nearest(builder: Builder, axis: Axis, rounding: Rounding) -> Tensor:
    def index(x: Formula, place: Place) -> Formula:
        return call("maximum", convert(rounding(x, place), I64), 0)

    indices, last = axis.tabulate(builder, index), of_sizes(axis.length - 1)
    return apply(builder, lambda index, last: call("minimum", index, last), indices, last)


def _count_repeats(builder: Builder, axis: Axis, rounding: Rounding) -> int | None:
    """The `k` for which index `y` comes from `y // k`, if there is one."""
    factor = divide_exactly(axis.resized, axis.length)
    is_periodic = axis.transform not in ("align_corners", "tf_crop_and_resize")
    if not (is_periodic and isinstance(factor, int) and 0 < factor <= _LARGEST_REPEAT):
        return None
    if not isinstance(axis.scale, Constant) or axis.scale.evaluate() != factor:
        return None
    indices = _find_nearest(builder, replace(axis, length=3, resized=3 * factor), rounding)
    repeated = np.arange(3).repeat(factor)
    is_repeated = isinstance(indices, Constant) and np.array_equal(indices.array, repeated)
    return factor if is_repeated else None


def emit_nearest(
    builder: Builder, x: Tensor, axes: Mapping[int, Axis], rounding: Rounding
) -> Tensor:
    shape = tuple(axes[dim].resized if dim in axes else n for dim, n in enumerate(x.shape))
    factors = {dim: _count_repeats(builder, axis, rounding) for dim, axis in axes.items()}
    if all(factors.values()):
        indices = [f"d{dim} floordiv {factors.get(dim, 1)}" for dim in range(len(shape))]
        return move_codes(builder, x, lambda x, _: emit_remap(builder, x, shape, indices))
    sources = {dim: _find_nearest(builder, axis, rounding) for dim, axis in axes.items()}
    return move_codes(builder, x, lambda x, _: emit_take(builder, x, sources))


@dataclass(frozen=True)
class Filter:
    """What a neighbour weighs, by its distance. From `radius` on, that is nothing."""

    weigh: Function
    radius: int
    #: Whether it widens when the tensor shrinks, and so covers every input.
    antialias: bool = False
    #: Whether neighbours beyond the edge count for nothing, instead of repeating the edge.
    exclude_outside: bool = False


def linear_weight(distance: Formula) -> Formula:
    return call("maximum", -distance + 1, 0)


def cubic_weight(distance: Formula, a: float) -> Formula:
    """Keys' kernel, whose slope at a distance of 1 is `a`."""
    near = (distance * (a + 2) - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return where(distance < 1, near, where(distance < 2, far, 0))


@dataclass(frozen=True)
class _Taps:
    """The neighbours of each index `y`: `first[y] + tap`, which weighs `weights[tap, y]`."""

    count: Size
    first: Tensor
    weights: Value


def _find_taps(builder: Builder, axis: Axis, filter: Filter) -> _Taps:
    def narrowing(scale: Formula, length: Formula) -> Formula:
        # Below half an element the result is empty, and the filter need not grow any more.
        least = 0.5 / (convert(length, F32) + 1)
        return where(scale > least, call("minimum", scale, 1), least)

    narrowed: Tensor = known(np.ones(()), F32)
    if filter.antialias:
        narrowed = apply(builder, narrowing, axis.scale, of_sizes(axis.length))
    reach = read_size(builder, lambda narrowed: call("ceil", filter.radius / narrowed), narrowed)
    require_sizes(builder, (2 * reach, axis.resized))

    def find_first(x: Formula, reach: Formula) -> Formula:
        return convert(clamp(call("floor", x), -ENDLESS, ENDLESS), I64) - reach + 1

    def weigh(tap: Formula, first: Formula, x: Formula, narrowed: Formula, n: Formula) -> Formula:
        index = first + tap
        weight = filter.weigh(call("abs", convert(index, F32) - x) * narrowed)
        return where((index > -1) & (index < n), weight, 0) if filter.exclude_outside else weight

    coordinates = axis.tabulate(builder, lambda x, _: x)
    first = apply(builder, find_first, coordinates, of_sizes(reach))
    taps = emit_reshape(builder, emit_positions(builder, 2 * reach), (2 * reach, 1))
    weights = apply(builder, weigh, taps, first, coordinates, narrowed, of_sizes(axis.length))
    if filter.antialias or filter.exclude_outside:
        totals = emit_reduce(builder, "add", weights, [0])
        weights = apply(builder, lambda w, t: where(call("equal", t, 0), w, w / t), weights, totals)
    return _Taps(2 * reach, first, as_storage(builder, weights))


def _filter_along(builder: Builder, x: Tensor, dim: int, axis: Axis, filter: Filter) -> Tensor:
    """The result is f32. Codes are dequantized as they are read."""
    taps, shape = _find_taps(builder, axis, filter), replace_at(x.shape, dim, axis.resized)
    codes, parameters = find_codes(builder, x) or (x, None)
    storage, last = as_storage(builder, codes), size_of(builder, axis.length - 1)
    scalars = [parameters.scale, parameters.zero_point] if parameters else []

    def element(first: Formula, *scalars: Formula) -> Formula:
        def term(tap: Formula) -> Formula:
            indices = [position(each) for each in range(len(shape))]
            indices[dim] = clamp(first + tap, 0, last)
            return load(taps.weights, [tap, position(dim)]) * convert(load(storage, indices), F32)

        if isinstance(taps.count, int) and taps.count <= _MOST_UNROLLED:
            total = reduce(Formula.__add__, (term(literal(n, I64)) for n in range(taps.count)))
        else:
            count = size_of(builder, taps.count)
            total = repeat(count, literal(0, F32), lambda tap, total: total + term(tap))
        # The weights add up to 1, so the zero point comes off only once.
        return (total - convert(scalars[1], F32)) * scalars[0] if scalars else total

    return emit_map(builder, shape, element, taps.first, *scalars, first_dims=[dim, 0, 0])


def emit_filtered(builder: Builder, x: Tensor, axes: Mapping[int, Axis], filter: Filter) -> Tensor:
    """Integers are rounded to the nearest, and saturate."""
    y = x
    # Along the last axis each lane is loaded on its own, so that comes before the others grow.
    for dim in sorted(axes, reverse=True):
        y = _filter_along(builder, y, dim, axes[dim], filter)
    return y if x.dtype == F32 else apply(builder, lambda y: convert(call("round", y), x.dtype), y)


def emit_extrapolation(
    builder: Builder, y: Tensor, axes: Mapping[int, Axis], value: float
) -> Tensor:
    """`y`, with `value` wherever a coordinate is outside the input."""

    def choose(y: Formula, *flags: Formula) -> Formula:
        return where(reduce(Formula.__or__, flags), convert(literal(value, F32), y.dtype), y)

    flags = [a.tabulate(builder, lambda x, p: (x < 0) | (x > p.length - 1)) for a in axes.values()]
    return emit_map(builder, y.shape, choose, y, *flags, first_dims=[0, *axes])
