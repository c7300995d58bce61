"""Draws the ops that have no weights. Each `add_*` appends one op that takes `x`."""

import math
from dataclasses import replace

import numpy as np
from programs import PLAIN, ROW_FORMATS, TO_LAYOUT, Quantized, Tensor, is_dynamic
from random_shapes import (
    draw_broadcast_partner,
    draw_window,
    in_layout,
    is_number,
    read_image,
    show_broadcast_sizes,
)
from random_weighted_ops import draw_activation


def add_add(draw, x):
    shape, differs = draw_broadcast_partner(draw, x, range(len(x.shape)))
    # An earlier tensor of the same shape makes a residual connection.
    earlier = [
        y
        for y in draw.chain
        if y.shape == x.shape and is_number(y) and (y.element == "f32") == (x.element == "f32")
    ]
    if draw.chance(0.7 if len(earlier) > 1 else 0.05):
        y = earlier[0]
    else:
        y = show_broadcast_sizes(draw, draw.like(x, shape), differs)
    operands = draw.pick([x, y], [y, x])
    return draw.quantizing_op("add", operands, len(x.shape), activation=draw_activation(draw))


def add_relu(draw, x):
    return draw.op("relu", [x], x.element, x.shape)


def add_pool(draw, x):
    layout, _, size = read_image(x, draw.layout)
    kernel, window = draw_window(draw, size, [1, 2, 2, 3, 3, 5], is_pool=True)
    clauses = {"kernel": kernel, "ceil_mode": draw.chance(0.3), **window}
    rank = len(x.shape)
    if draw.chance(0.45):
        shape = draw.probe("max_pool2d", [x], x.element, rank, layout=layout, **clauses).shape
        return draw.op("max_pool2d", [x], x.element, shape, layout=layout, **clauses)
    clauses = (
        {"global": True} if draw.chance(0.3) else {**clauses, "count_padding": draw.chance(0.5)}
    )
    return draw.quantizing_op("avg_pool2d", [x], rank, layout=layout, **clauses)


def add_concat(draw, x):
    axis = draw.between(0, len(x.shape) - 1)
    parts = [x] + [
        draw.like(x, (*x.shape[:axis], draw.size(17), *x.shape[axis + 1 :]))
        for _ in range(draw.between(0, 2))
    ]
    parts = [parts[index] for index in draw.numpy.permutation(len(parts))]
    if is_dynamic(x.element) or draw.chance(0.7):
        return draw.quantizing_op("concat", parts, len(x.shape), axis=axis)
    shape = (*x.shape[:axis], sum(part.shape[axis] for part in parts), *x.shape[axis + 1 :])
    return draw.op("concat", parts, x.element, shape, axis=axis)


def add_reshape(draw, x):
    shape, rest = [], math.prod(x.shape)
    for _ in range(draw.between(0, 3)):
        shape.append(draw.pick(*(n for n in range(1, 34) if rest % n == 0)))
        rest //= shape[-1]
    shape.insert(draw.between(0, len(shape)), rest)
    hidden = draw.hidden(len(shape))
    needs_sizes = len(hidden) > 1 or (hidden and rest == 0) or draw.chance(0.1)
    sizes = draw.operand(np.array(shape, np.int64), static=True) if needs_sizes else None
    return draw.program.op("reshape", [x], x.element, shape, hidden, shape=sizes)


def with_axes_moved(element, permutation):
    if not isinstance(element, Quantized) or element.axis is None:
        return element
    return replace(element, axis=permutation.index(element.axis))


def add_transpose(draw, x):
    permutation = draw.numpy.permutation(len(x.shape)).tolist()
    shape = [x.shape[dim] for dim in permutation]
    element = with_axes_moved(x.element, permutation)
    return draw.op("transpose", [x], element, shape, permutation=permutation)


def add_convert_layout(draw, x):
    source, channels, size = read_image(x, draw.layout)
    target, kept = draw.pick(*TO_LAYOUT), None
    if target == "nchw4":
        channels += -channels % 4
    elif source == "nchw4":
        kept = channels = channels - draw.between(0, 3)
    if target != "nchw4":
        draw.layout = target
    shape = in_layout((x.shape[0], channels, *size), target)
    text = f" from {source} to {target}"
    return draw.op("convert_layout", [x], x.element, shape, text=text, channels=kept)


def draw_axis(draw, shape):
    return draw.between(0, len(shape) - 1) if shape and draw.chance(0.3) else None


def draw_row_format(draw, width):
    return draw.pick(*(rows for rows in ROW_FORMATS if width * rows.bits % 8 == 0))


def add_quantize(draw, x):
    values = draw.values(x)
    if len(x.shape) == 2 and np.all(np.abs(values) < 1e4) and draw.chance(0.4):
        return draw.op("quantize", [x], draw_row_format(draw, x.shape[-1]), x.shape)
    axis = draw_axis(draw, x.shape)
    if draw.chance(0.1):
        element = draw.quantized(x.shape, axis, storage="i32")
    else:
        element = draw.result_type(values, axis)
    if draw.program.arguments[-1:] == [x] and element.axis is None and draw.chance(0.4):
        draw.program.inputs[-1] = draw.near_ties(values, element.params[0])
    return draw.op("quantize", [x], element, x.shape, params=draw.params(element))


def add_choose_params(draw, x):
    """`choose_params`, and a `quantize` that shows both of its results."""
    element = draw.result_type(draw.values(x), draw_axis(draw, x.shape))
    clauses = f"storage = {element.storage}" + draw.pick("", " symmetric")
    clauses += draw.pick("", " reduce_range")
    shape = ()
    if element.axis is not None:
        clauses += f" axis = {element.axis}"
        shape = (x.shape[element.axis],)
    name, hidden = f"%params{len(draw.program.lines)}", draw.hidden(len(shape))
    params = [Tensor(f"{name}#{i}", type, shape, hidden) for i, type in enumerate(["f32", "i32"])]
    draw.program.lines.append(
        f"  {name}:2 = qops.choose_params {x.name} {clauses}"
        f" : ({x.type}) -> ({params[0].type}, {params[1].type})\n"
    )
    element = replace(element, known="chosen", narrow=None)
    return draw.op("quantize", [x], element, x.shape, params=params)


def add_dequantize(draw, x):
    return draw.op("dequantize", [x], "f32", x.shape)


def add_requantize(draw, x):
    # To its own type, which passes remove.
    if not is_dynamic(x.element) and x.element.storage != "i32" and draw.chance(0.15):
        return draw.program.op("requantize", [x], x.element, x.shape, x.hidden)
    values = draw.probe("dequantize", [x], "f32", len(x.shape))
    element = "f32" if draw.chance(0.1) else draw.result_type(values, draw_axis(draw, x.shape))
    return draw.op("requantize", [x], element, x.shape, params=draw.params(element))


def add_rewrap(draw, x):
    """`unwrap`, and a `wrap` of its results."""
    name = f"%parts{len(draw.program.lines)}"
    parts = [
        Tensor(f"{name}#{index}", PLAIN[array.dtype.name], array.shape, range(array.ndim))
        for index, array in enumerate(draw.program.run(x, "reference"))
    ]
    types = ", ".join(part.type for part in parts)
    draw.program.lines.append(
        f"  {name}:{len(parts)} = qops.unwrap {x.name} : ({x.type}) -> ({types})\n"
    )
    return draw.op("wrap", parts, x.element, x.shape)


def draw_indices(draw, rows, shape):
    indices = draw.numpy.integers(0, rows, shape).astype(draw.pick(np.int32, np.int64))
    return draw.operand(indices)


def add_gather(draw, x):
    indices = draw_indices(draw, x.shape[0], [draw.size(9) for _ in range(draw.between(0, 2))])
    return draw.op("gather", [x, indices], x.element, indices.shape + x.shape[1:])


def add_embedding_bag(draw, x):
    lengths = draw.numpy.integers(0, draw.pick(2, 5, 40), draw.size(33))
    count = int(lengths.sum())
    kind = draw.pick("lengths", "offsets")
    bags = lengths if kind == "lengths" else np.cumsum(lengths) - lengths
    indices = draw_indices(draw, x.shape[0], [count])
    clauses = {kind: draw.operand(bags.astype(draw.pick(np.int32, np.int64)))}
    weights = draw.tensor([count], "f32") if draw.chance(0.5) else None
    clauses |= {"weights": weights, "mode": draw.pick("sum", "mean")}
    return draw.op("embedding_bag", [x, indices], "f32", (len(lengths), x.shape[1]), **clauses)
