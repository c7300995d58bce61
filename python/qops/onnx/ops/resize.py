"""Resize, and Upsample, its form before opset 10.

## Resizing and padding

A nearest Resize, DepthToSpace, SpaceToDepth and Pad move the codes of a dequantized tensor. A
constant Pad does so only if its value is 0 or its result is quantized alike. Pad cuts off its
negative amounts before it reflects, wraps or repeats an edge.

A linear or cubic Resize interpolates in float. It rounds an integer result to the nearest, where
ONNX Runtime rounds down. Coordinates are computed in float32, as in ONNX Runtime. With
`align_corners`, the corners are those of the result as it is cut to whole elements, as in PyTorch.
"""

from collections.abc import Collection, Sequence
from functools import partial, reduce

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, known, of_sizes
from qops.onnx.formula import Formula, call, convert, where
from qops.onnx.glue import apply, emit_cast, require_sizes
from qops.onnx.ir import F32, NUMBERS, Refusal, Value
from qops.onnx.moves import emit_range, emit_reshape
from qops.onnx.node import Node, check_axes
from qops.onnx.registry import GENERIC, converts
from qops.onnx.resampling import (
    ROUNDINGS,
    TRANSFORMS,
    Axis,
    Filter,
    Place,
    cubic_weight,
    emit_extrapolation,
    emit_filtered,
    emit_nearest,
    linear_weight,
    read_size,
)
from qops.onnx.sizes import Size, as_static, divide_exactly

_POLICIES = {"stretch": "", "not_larger": "minimum", "not_smaller": "maximum"}


def _number(value: float) -> Tensor:
    return known(np.array(value), F32)


def _get_number(scalar: Tensor) -> float | None:
    return scalar.evaluate().item() if isinstance(scalar, Constant) else None


def _read_choice(node: Node, name: str, default: str, choices: Collection[str]) -> str:
    if (choice := node.attribute(name, default)) not in choices:
        raise Refusal(f"{name} is {choice!r}, expected one of {', '.join(choices)}")
    return choice


def _is_given(node: Node, index: int) -> bool:
    """Before opset 13, an empty tensor stands for an input that is left out."""
    tensor = node.inputs[index] if node.has_input(index) else None
    return tensor is not None and not (
        isinstance(tensor, Constant | Value) and tensor.shape == (0,)
    )


def _read_scalars(node: Node, index: int, name: str, count: int) -> list[Tensor]:
    """The elements of a vector of floats. Those that a Concat took from constants are known."""
    vector = node.input(index, F32, rank=1)
    node.builder.require("eq", vector.shape[0], count, f"{name} has {{0}} values, expected {{1}}")
    parts = [(vector, count)]
    if joined := node.producer(index, "Concat"):
        pieces = joined.alike(F32)
        if (lengths := as_static(piece.shape[0] for piece in pieces)) is not None:
            parts = list(zip(pieces, lengths, strict=True))
    return [
        emit_reshape(node.builder, emit_range(node.builder, part, 0, place, 1), ())
        for part, length in parts
        for place in range(length)
    ]


def _scale_length(builder: Builder, length: Size, scale: Tensor) -> Size:
    is_positive = read_size(builder, lambda scale: convert(scale > 0, F32), scale)
    builder.require("eq", is_positive, 1, "a scale is not positive")
    if (factor := _get_number(scale)) is not None and factor.is_integer():
        return int(factor) * length
    return read_size(builder, lambda n, scale: convert(n, F32) * scale, of_sizes(length), scale)


def _find_scale(builder: Builder, length: Size, resized: Size) -> Tensor:
    if isinstance(factor := divide_exactly(resized, length), int):
        return _number(factor)
    sizes = (emit_cast(builder, of_sizes(size), F32) for size in (resized, length))
    return apply(builder, Formula.__truediv__, *sizes)


def _read_extents(node: Node, lengths: Sequence[Size]) -> tuple[list[Size], list[Tensor]]:
    """The new length and the scale of each axis. The node gives one of the two."""
    builder, scales_at = node.builder, 2 if node.opset >= 11 else 1
    policy = _POLICIES[_read_choice(node, "keep_aspect_ratio_policy", "stretch", _POLICIES)]
    if node.opset >= 9 and _is_given(node, scales_at) == _is_given(node, 3):
        raise Refusal("expected either scales or sizes")
    if not _is_given(node, 3):
        if node.opset >= 9:
            scales = _read_scalars(node, scales_at, "scales", len(lengths))
        else:
            numbers: list[float] | None = node.attribute("scales", None)
            scales = list(map(_number, numbers or ()))
            builder.require("eq", len(scales), len(lengths), "scales has {0} values, expected {1}")
        return list(map(partial(_scale_length, builder), lengths, scales)), scales

    sizes = node.sizes(3)
    builder.require("eq", len(sizes), len(lengths), "sizes has {0} values, expected {1}")
    require_sizes(builder, tuple(sizes))
    scales = list(map(partial(_find_scale, builder), lengths, sizes))
    if not policy:
        return sizes, scales
    scale = reduce(partial(apply, builder, partial(call, policy)), scales)
    sizes = [
        read_size(builder, lambda n, scale: convert(n, F32) * scale + 0.5, of_sizes(length), scale)
        for length in lengths
    ]
    return sizes, [scale] * len(sizes)


def _read_axes(node: Node, x: Tensor, transform: str) -> dict[int, Axis]:
    """By dimension, those that may change."""
    builder, rank = node.builder, len(x.shape)
    dims = check_axes(node.attribute("axes", []) or range(rank), rank)
    sizes, scales = _read_extents(node, [x.shape[dim] for dim in dims])
    region = [_number(0)] * len(dims) + [_number(1)] * len(dims)
    if transform == "tf_crop_and_resize" and _is_given(node, 1):
        region = _read_scalars(node, 1, "roi", len(region))

    axes = {}
    for dim, size, *scalars in zip(dims, sizes, scales, region, region[len(dims) :], strict=False):
        if size == x.shape[dim] and (size == 0 or list(map(_get_number, scalars)) == [1, 0, 1]):
            continue
        message = f"dimension {dim} is empty, and cannot be resized to {{0}}"
        builder.require("sle", builder.minimum(size, 1), x.shape[dim], message, size)
        axes[dim] = Axis(x.shape[dim], size, scalars[0], scalars[1], scalars[2], transform)
    require_sizes(
        builder, tuple(axes[d].resized if d in axes else n for d, n in enumerate(x.shape))
    )
    return axes


@converts("Resize", GENERIC)
@converts("Upsample", GENERIC)
def resize(node: Node) -> Tensor:
    builder, is_old = node.builder, node.opset < 11
    mode = _read_choice(node, "mode", "nearest", ("nearest", "linear", "cubic"))
    x = node.input(0) if mode == "nearest" else node.input(0, *NUMBERS)
    transform = "asymmetric" if is_old else "half_pixel"
    transform = _read_choice(node, "coordinate_transformation_mode", transform, TRANSFORMS)
    nearest = ROUNDINGS[_read_choice(node, "nearest_mode", "round_prefer_floor", ROUNDINGS)]
    cubic = partial(cubic_weight, a=node.attribute("cubic_coeff_a", -0.75))
    options = bool(node.attribute("antialias", 0)), bool(node.attribute("exclude_outside", 0))
    outside = node.attribute("extrapolation_value", 0.0)
    if not (axes := _read_axes(node, x, transform)):
        return x

    def rounding(x: Formula, place: Place) -> Formula:
        return where(place.scale < 1, call("ceil", x), call("floor", x)) if is_old else nearest(x)

    if mode == "nearest":
        y = emit_nearest(builder, x, axes, rounding)
    else:
        weigh, radius = (linear_weight, 1) if mode == "linear" else (cubic, 2)
        y = emit_filtered(builder, x, axes, Filter(weigh, radius, *options))
    return emit_extrapolation(builder, y, axes, outside) if transform == "tf_crop_and_resize" else y
