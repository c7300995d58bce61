"""Draws a short chain of random ops. Each `add_*` appends one op that takes `x`."""

import math
from dataclasses import dataclass, replace

import numpy as np
from programs import ROW_FORMATS, TO_LAYOUT, Quantized, Rowwise, Tensor, is_dynamic
from random_tensors import Draw

# The reference runs each op a few times, in plain loops.
_MOST_PRODUCTS = 3_000_000


def is_number(x):
    """Float, or 8 bits with one scale: what most ops take."""
    q = x.element
    return q == "f32" or (isinstance(q, Quantized) and q.storage != "i32" and q.axis is None)


def is_image(x):
    is_shaped = len(x.shape) == 4 or (len(x.shape) == 5 and x.shape[-1] == 4)
    return is_number(x) and is_shaped and read_image(x, "nchw")[1] > 0 and all(x.shape[1:])


def read_image(x, layout):
    """The layout of `x`, which is `layout` unless it is blocked, its channels and its size."""
    if len(x.shape) == 5:
        return "nchw4", x.shape[1] * 4, x.shape[2:4]
    return (
        (layout, x.shape[3], x.shape[1:3])
        if layout == "nhwc"
        else (layout, x.shape[1], x.shape[2:])
    )


def in_layout(shape, layout):
    return TO_LAYOUT[layout](np.empty(shape, np.int8)).shape


def draw_window(draw, size, kernels, *, is_pool):
    """A kernel and the clauses of a window that fits an image of `size`."""
    is_square = draw.chance(0.7)
    axes = []
    for length in size:
        if not (axes and is_square):
            kernel, dilation = draw.pick(*kernels), draw.pick(1, 1, 1, 1, 2, 3)
            stride = draw.pick(1, 1, 1, 2, 2, 3)
            extent = (kernel - 1) * dilation + 1
            most = extent - 1 if is_pool else extent
            uneven = (draw.between(0, most), draw.between(0, most))
            padding = draw.pick((0, 0), (extent // 2,) * 2, (extent // 2,) * 2, uneven)
        fits = length + sum(padding) >= extent
        axes.append((kernel, stride, dilation, *(padding if fits else (extent // 2,) * 2)))
    kernel, strides, dilations, before, after = map(list, zip(*axes, strict=True))
    return kernel, {"strides": strides, "dilations": dilations, "padding": before + after}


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
        draw.sum_floats(depth, draw.values(x), draw.values(w))
        draw.sum_floats(1, draw.values(bias) if bias else 0)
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


def add_conv(draw, x):
    layout, channels, size = read_image(x, draw.layout)
    block = 4 if layout == "nchw4" else 1
    divisors = [n for n in range(2, channels + 1) if channels % (n * block) == 0] or [1]
    groups = draw.pick(1, 1, 1, 1, channels, draw.pick(*divisors))
    kernel, window = draw_window(draw, size, [1, 1, 2, 3, 3, 3, 5, 7], is_pool=False)
    inputs = channels // groups
    depth = inputs * math.prod(kernel)
    if inputs == 1 and groups > 1:
        outputs, filter_layout = (1, "nchw") if block == 4 else (draw.pick(1, 1, 1, 2), layout)
    else:
        work = max(x.shape[0], 1) * math.prod(size) * depth * groups
        most = min(130 // groups, _MOST_PRODUCTS // work)
        outputs = -(-draw.size(max(most, 1), may_be_empty=False) // block) * block
        filter_layout = layout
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


def draw_broadcast_partner(draw, x, dims):
    """Sizes that broadcast with `dims` of `x`, and those of them that may be hidden."""
    dims = dims[draw.pick(0, 0, draw.between(0, len(dims))) :]
    stretches = [x.shape[dim] == 1 and dim not in x.hidden for dim in dims]
    sizes = [
        draw.between(1, 3) if stretch else draw.pick(*[x.shape[dim]] * 4, 1)
        for dim, stretch in zip(dims, stretches, strict=True)
    ]
    return sizes, [size != x.shape[dim] for size, dim in zip(sizes, dims, strict=True)]


def show_broadcast_sizes(draw, tensor, differs):
    """Makes static the sizes of the latest operand that broadcast, as a `?` never does."""
    hidden = tuple(dim for dim in tensor.hidden if dim >= len(differs) or not differs[dim])
    if hidden != tensor.hidden:
        tensor = draw.program.arguments[-1] = replace(tensor, hidden=hidden)
    return tensor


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
    if x.element == "f32":
        draw.sum_floats(2, draw.values(x))
    return draw.quantizing_op("avg_pool2d", [x], rank, layout=layout, **clauses)


def add_concat(draw, x):
    axis = draw.between(0, len(x.shape) - 1)
    parts = [x] + [
        draw.like(x, (*x.shape[:axis], draw.size(17), *x.shape[axis + 1 :]))
        for _ in range(draw.between(0, 2))
    ]
    draw.random.shuffle(parts)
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
    permutation = draw.random.sample(range(len(x.shape)), len(x.shape))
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
    values = draw.probe("dequantize", [x], "f32", len(x.shape))
    element = "f32" if draw.chance(0.1) else draw.result_type(values, draw_axis(draw, x.shape))
    return draw.op("requantize", [x], element, x.shape, params=draw.params(element))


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
    rows = draw.values(x) if x.element == "f32" else draw.probe("dequantize", [x], "f32", 2)
    draw.sum_floats(2 * lengths.max(initial=0), rows, draw.values(weights) if weights else 1)
    clauses |= {"weights": weights, "mode": draw.pick("sum", "mean")}
    return draw.op("embedding_bag", [x, indices], "f32", (len(lengths), x.shape[1]), **clauses)


def start_numbers(draw, shape):
    return draw.tensor(shape, "f32" if draw.chance(0.15) else draw.quantized(), constant=0.02)


def start_any(draw):
    return start_numbers(draw, draw.shape(draw.between(1, 4)))


def start_matrix(draw):
    batch = draw.pick((), (), (), (draw.size(3),), (draw.size(2), draw.size(3)))
    rows = (draw.size(130 if not batch else 17),) if draw.chance(0.9) else ()
    return start_numbers(draw, (*batch, *rows, draw.size(257)))


def start_image(draw):
    layout = draw.pick(draw.layout, draw.layout, "nchw4")
    channels = draw.size(96, may_be_empty=False)
    channels += -channels % 4 if layout == "nchw4" else 0
    size = [draw.between(1, 34 if channels < 16 else 15) for _ in range(2)]
    batch = 0 if draw.chance(draw.emptiness) else draw.pick(1, 1, 2, 3)
    return start_numbers(draw, in_layout((batch, channels, *size), layout))


def start_floats(draw):
    shape = draw.shape(draw.pick(0, 1, 2, 2, 2, 3, 4))
    return draw.operand(draw.floats(shape, special=draw.chance(0.3)))


def start_codes(draw):
    shape = draw.shape(draw.between(0, 4))
    storage = draw.pick("i8", "u8", "i32")
    return draw.tensor(shape, draw.quantized(shape, draw_axis(draw, shape), storage=storage))


def start_table(draw):
    values = draw.floats((draw.size(65, may_be_empty=False), draw.size(130)))
    values[0] = values[0, :1]
    element = draw_row_format(draw, values.shape[1]) if draw.chance(0.85) else None
    return draw.operand(values, element, constant=0.3)


@dataclass(frozen=True)
class Step:
    add: object
    #: Makes an input, for an op that comes first.
    start: object
    accepts: object
    frequency: int = 1


def is_rowwise(x):
    return isinstance(x.element, Rowwise)


def is_per_tensor(x):
    return x.element == "f32" or (isinstance(x.element, Quantized) and x.element.axis is None)


def is_table(x):
    rank = len(x.shape)
    return (rank > 1 if is_rowwise(x) else rank > 0 and is_per_tensor(x)) and x.shape[0] > 0


WEIGHTED_STEPS = [
    Step(add_conv, start_image, is_image, 12),
    Step(add_fully_connected, start_matrix, lambda x: is_number(x) and x.shape, 4),
    Step(add_matmul, start_matrix, lambda x: is_number(x) and x.shape, 3),
]
STEPS = [
    *WEIGHTED_STEPS,
    Step(add_add, start_any, is_number, 3),
    Step(add_relu, start_any, is_per_tensor),
    Step(add_pool, start_image, is_image, 4),
    Step(add_concat, start_any, lambda x: is_number(x) and x.shape),
    Step(add_reshape, start_any, is_per_tensor),
    Step(add_transpose, start_codes, lambda x: not is_rowwise(x) and x.shape),
    Step(add_convert_layout, start_image, is_image),
    Step(add_quantize, start_floats, lambda x: x.element == "f32", 3),
    Step(add_choose_params, start_floats, lambda x: x.element == "f32"),
    Step(add_dequantize, start_codes, lambda x: not isinstance(x.element, str)),
    Step(add_requantize, start_codes, lambda x: isinstance(x.element, Quantized), 2),
    Step(add_gather, start_table, is_table),
    Step(
        add_embedding_bag,
        start_table,
        lambda x: is_table(x) and len(x.shape) == 2 and (is_rowwise(x) or x.element == "f32"),
        2,
    ),
]


class Chain(Draw):
    """The program of one seed. `chain` holds its first input, then each op's result."""

    def __init__(self, seed, first_steps=STEPS):
        super().__init__(seed)
        #: How tensors of rank 4 are read as images.
        self.layout = self.pick("nchw", "nhwc")
        step = self._pick_step(first_steps)
        self.chain = [step.start(self)]
        for _ in range(self.pick(1, 1, 1, 2, 3, 4)):
            x = step.add(self, self.chain[-1])
            self.chain.append(x)
            steps = [step for step in STEPS if step.accepts(x)]
            if self.tolerance is not None or not steps or math.prod(x.shape) > 100_000:
                break
            step = self._pick_step(steps)

    def _pick_step(self, steps):
        return self.random.choices(steps, [step.frequency for step in steps])[0]
