"""Draws convs, FCs and matmuls. Each `add_*` appends one op that takes `x`."""

import math
from dataclasses import replace

import numpy as np
from programs import Quantized
from random_shapes import (
    draw_broadcast_partner,
    draw_window,
    in_layout,
    read_image,
    show_broadcast_sizes,
)

# The reference runs each op a few times, in plain loops.
_MOST_PRODUCTS = 3_000_000


def draw_activation(draw):
    return draw.pick(None, None, "relu", "relu6")


def draw_weights(draw, x, shape, axis, *, static=True):
    if x.element == "f32":
        return draw.tensor(shape, "f32", constant=0.7, static=static)
    axis = axis if draw.chance(0.5) else None
    element = draw.quantized(shape, axis, storage=draw.pick("i8", "i8", "u8"), centred=0.65)
    return draw.tensor(shape, element, constant=0.7, static=static)


def add_weighted(draw, mnemonic, x, w, rank, *, depth, channels, axis, **clauses):
    """Conv, FC or matmul, with any bias and result. `axis` is the result's channel axis."""
    has_epilogue = mnemonic != "matmul"
    has_bias = has_epilogue and draw.chance(0.7)
    activation = draw_activation(draw) if has_epilogue else None
    if x.element == "f32":
        bias = draw.tensor([channels], "f32", constant=0.7) if has_bias else None
        return draw.quantizing_op(
            mnemonic, [x, w], rank, bias=bias, activation=activation, **clauses
        )

    is_per_axis = w.element.axis is not None
    accumulator = Quantized("i32", x.element.params[0] * w.element.params[0])
    knows_scale = x.element.known != "chosen"
    gives_accumulator = draw.chance(0.15)
    bias = None
    if has_bias:
        units = draw.numpy.normal(0, 2000 * math.sqrt(depth), channels)
        if draw.chance(draw.extremity):
            units = draw.numpy.choice([-(2**31), 2**31 - 1, 2**24 + 1, 0], channels)
        if not gives_accumulator and draw.chance(0.35):
            bias = draw.operand((units * accumulator.scale).astype(np.float32), constant=0.7)
        else:
            typed = replace(accumulator, axis=0 if is_per_axis else None)
            element = typed if knows_scale and draw.chance(0.4) else None
            bias = draw.operand(units.astype(np.int32), element, constant=0.7)
    if not gives_accumulator:
        return draw.quantizing_op(
            mnemonic, [x, w], rank, bias=bias, activation=activation, **clauses
        )

    element = "i32"
    if (axis is not None or not is_per_axis) and draw.chance(0.6):
        known = "static" if knows_scale and draw.chance(0.5) else "chosen"
        element = replace(accumulator, axis=axis if is_per_axis else None, known=known)
    shape = draw.probe(mnemonic, [x, w], "i32", rank, bias=bias, **clauses).shape
    return draw.op(mnemonic, [x, w], element, shape, bias=bias, **clauses)


def add_winograd_conv(draw, x):
    """3x3 with no stride, dilation or groups, which is rare among all convs."""
    _, _, size = read_image(x, draw.layout)
    padding = draw.pick([1] * 4, [draw.between(min(size) < 3, 3) for _ in range(4)])
    return add_conv_with(draw, x, 1, [3, 3], {"padding": [int(side) for side in padding]})


def add_conv(draw, x):
    layout, channels, size = read_image(x, draw.layout)
    block = 4 if layout == "nchw4" else 1
    divisors = [n for n in range(2, channels + 1) if channels % (n * block) == 0] or [1]
    groups = draw.pick(1, 1, 1, channels, channels, draw.pick(*divisors))
    kernel, window = draw_window(draw, size, [1, 1, 2, 3, 3, 3, 5, 7], is_pool=False)
    return add_conv_with(draw, x, groups, kernel, window)


def add_narrow_groups(draw, x):
    """Groups of a few inputs and as many outputs, which are rarer still."""
    layout, channels, size = read_image(x, draw.layout)
    width = draw.pick(*(n for n in (2, 4, 8) if channels % n == 0 and (n, layout) != (2, "nchw4")))
    kernel, window = draw_window(draw, size, [1, 2, 3, 3, 3, 5], is_pool=False)
    return add_conv_with(draw, x, channels // width, kernel, window, outputs=width)


def add_conv_with(draw, x, groups, kernel, window, outputs=None):
    layout, channels, size = read_image(x, draw.layout)
    block = 4 if layout == "nchw4" else 1
    inputs = channels // groups
    depth = inputs * math.prod(kernel)
    filter_layout = layout
    if inputs == 1 and groups > 1:
        outputs, filter_layout = (1, "nchw") if block == 4 else (draw.pick(1, 1, 1, 2), layout)
    elif outputs is None:
        work = max(x.shape[0], 1) * math.prod(size) * depth * groups
        most = min(130 // groups, _MOST_PRODUCTS // work)
        outputs = -(-draw.size(max(most, 1), may_be_empty=False) // block) * block
    samples = x.shape[:1] if draw.chance(0.15) else ()
    shape = in_layout((*samples, groups * outputs, inputs, *kernel), filter_layout)
    return add_weighted(
        draw,
        "batch_conv2d" if samples else "conv2d",
        x,
        draw_weights(draw, x, shape, len(samples)),
        len(x.shape),
        depth=depth,
        channels=groups * outputs,
        axis={"nchw": 1, "nhwc": 3}.get(layout),
        groups=groups,
        layout=layout,
        **window,
    )


def draw_columns(draw, x):
    return draw.size(max(_MOST_PRODUCTS // max(math.prod(x.shape), 1), 1))


def add_fully_connected(draw, x):
    rank, depth, channels = len(x.shape), x.shape[-1], draw_columns(draw, x)
    rounding = draw.pick(None, "f16", "bf16") if x.element == "f32" else None
    w = draw_weights(draw, x, (channels, depth), 0)
    sizes = {"depth": depth, "channels": channels, "axis": rank - 1}
    return add_weighted(draw, "fully_connected", x, w, rank, round_operands=rounding, **sizes)


def add_matmul(draw, x):
    depth = x.shape[-1]
    if draw.chance(0.1):
        w = draw_weights(draw, x, (depth,), None, static=False)
        rank = len(x.shape) - 1
        return add_weighted(draw, "matmul", x, w, rank, depth=depth, channels=1, axis=None)
    batch, differs = draw_broadcast_partner(draw, x, range(len(x.shape) - 2))
    if len(x.shape) <= 2 and draw.chance(0.2):
        batch = [2]
    shape = (*batch, depth, draw_columns(draw, x))
    w = draw_weights(draw, x, shape, len(shape) - 1, static=False)
    w = show_broadcast_sizes(draw, w, differs)
    rank = max(len(x.shape), len(shape)) - (len(x.shape) == 1)
    return add_weighted(draw, "matmul", x, w, rank, depth=depth, channels=shape[-1], axis=rank - 1)
