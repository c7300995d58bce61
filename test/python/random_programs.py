"""Draws a short chain of random ops. Each `start_*` makes an input for the first."""

import math
from dataclasses import dataclass, replace

import random_attention as attention
import random_blocks as blocks
import random_ops as ops
import random_reductions as reductions
import random_weighted_ops as weighted
from programs import Program, Quantized, Rowwise, is_dynamic
from random_shapes import in_layout, is_image, is_number
from random_tensors import Draw


def start_numbers(draw, shape):
    shape = draw.stretch(shape)
    return draw.tensor(shape, "f32" if draw.chance(0.15) else draw.quantized(), constant=0.02)


def start_any(draw):
    return start_numbers(draw, draw.shape(draw.between(1, 4)))


def start_matrix(draw):
    batch = draw.pick((), (), (), (draw.size(3),), (draw.size(2), draw.size(3)))
    rows = (draw.size(130 if not batch else 17),) if draw.chance(0.9) else ()
    return start_numbers(draw, (*batch, *rows, draw.size(257)))


def start_image(draw, multiple=1):
    layout = draw.pick(draw.layout, draw.layout, "nchw4")
    channels = draw.size(96, may_be_empty=False)
    channels += -channels % max(multiple, 4 if layout == "nchw4" else 1)
    size = [draw.between(1, 34 if channels < 16 else 15) for _ in range(2)]
    batch = 0 if draw.chance(draw.emptiness) else draw.pick(1, 1, 2, 3)
    return start_numbers(draw, in_layout((batch, channels, *size), layout))


def start_floats(draw):
    shape = draw.shape(draw.pick(0, 1, 2, 2, 2, 3, 4))
    return draw.operand(draw.floats(shape, special=draw.chance(0.3)))


def start_rows(draw):
    # Around the length from which a sum is added in blocks.
    is_long = draw.chance(0.08)
    shape = draw.shape(draw.between(1, 4))
    if is_long:
        shape = draw.pick(lambda n: (2, n), lambda n: (n, 2))(draw.pick(4096, 4097, 8229))
    return draw.operand(draw.floats(shape, special=draw.chance(0.1)), constant=0.02)


def start_float_rows(draw):
    shape = (*draw.shape(3)[: draw.pick(1, 1, 0, 2)], draw.size(257))
    return draw.operand(draw.floats(shape, special=draw.chance(0.15)), constant=0.02)


def start_codes(draw):
    shape = draw.shape(draw.between(0, 4))
    storage = draw.pick("i8", "u8", "i32")
    return draw.tensor(shape, draw.quantized(shape, ops.draw_axis(draw, shape), storage=storage))


def start_wrapped(draw):
    shape = draw.shape(draw.between(0, 3))
    element = draw.quantized(shape, ops.draw_axis(draw, shape))
    return draw.tensor(shape, replace(element, known="given"))


def start_table(draw):
    values = draw.floats((draw.size(65, may_be_empty=False), draw.size(130)))
    values[0] = values[0, :1]
    element = ops.draw_row_format(draw, values.shape[1]) if draw.chance(0.85) else None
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
    Step(weighted.add_conv, start_image, is_image, 10),
    Step(weighted.add_winograd_conv, start_image, is_image, 3),
    Step(weighted.add_fully_connected, start_matrix, lambda x: is_number(x) and x.shape, 4),
    Step(weighted.add_matmul, start_matrix, lambda x: is_number(x) and x.shape, 3),
]
GROUPED_STEPS = [
    Step(weighted.add_narrow_groups, lambda draw: start_image(draw, draw.pick(2, 8)), is_image)
]
WINOGRAD_STEPS = [Step(weighted.add_winograd_conv, start_image, is_image)]
REDUCTION_STEPS = [
    Step(add, start_rows, lambda x: x.element == "f32" and x.shape, 2)
    for add in (reductions.add_sum, reductions.add_softmax, reductions.add_norm)
]
BLOCK_STEPS = [
    Step(add, start_float_rows, lambda x: x.element == "f32" and x.shape, frequency)
    for add, frequency in ((blocks.add_block_product, 2), (blocks.add_block_round_trip, 1))
]
#: Other ops seldom give heads of a static size, so attention only comes first.
ATTENTION_STEPS = [Step(attention.add_attention, attention.start_queries, None)]
STEPS = [
    *WEIGHTED_STEPS,
    *BLOCK_STEPS,
    *REDUCTION_STEPS,
    Step(ops.add_add, start_any, is_number, 3),
    Step(ops.add_relu, start_any, is_per_tensor),
    Step(ops.add_pool, start_image, is_image, 4),
    Step(ops.add_concat, start_any, lambda x: is_number(x) and x.shape),
    Step(ops.add_reshape, start_any, is_per_tensor),
    Step(ops.add_transpose, start_codes, lambda x: not is_rowwise(x) and x.shape),
    Step(ops.add_convert_layout, start_image, is_image),
    Step(ops.add_quantize, start_floats, lambda x: x.element == "f32", 3),
    Step(ops.add_choose_params, start_floats, lambda x: x.element == "f32"),
    Step(ops.add_dequantize, start_codes, lambda x: not isinstance(x.element, str)),
    Step(ops.add_requantize, start_codes, lambda x: isinstance(x.element, Quantized), 2),
    Step(ops.add_rewrap, start_wrapped, lambda x: is_dynamic(x.element) or is_rowwise(x)),
    Step(ops.add_gather, start_table, is_table),
    Step(
        ops.add_embedding_bag,
        start_table,
        lambda x: is_table(x) and len(x.shape) == 2 and (is_rowwise(x) or x.element == "f32"),
        3,
    ),
]


class Chain(Draw):
    """The program of one seed. `chain` holds its first input, then each op's result."""

    def __init__(self, seed, first_steps=STEPS, choices=None):
        super().__init__(seed, choices)
        #: How tensors of rank 4 are read as images.
        self.layout = self.pick("nchw", "nhwc")
        step = self._pick_step(first_steps)
        self.chain = [step.start(self)]
        for _ in range(self.pick(1, 1, 1, 2, 3, 4)):
            # Rarely drawn, but the simplest choice: this is how shrinking drops the first ops.
            if len(self.chain) > 1 and not self.chance(0.999):
                self._start_from_last()
            x = step.add(self, self.chain[-1])
            self.chain.append(x)
            steps = [step for step in STEPS if step.accepts(x)]
            if not steps or math.prod(x.shape) > 100_000:
                break
            step = self._pick_step(steps)

    def _start_from_last(self):
        inputs = self.program.run(self.chain[-1], "reference")
        x = replace(self.chain[-1], name="%arg0")
        self.program = Program()
        self.program.arguments, self.program.inputs, self.chain = [x], inputs, [x]

    def _pick_step(self, steps):
        return self.pick(*(step for step in steps for _ in range(step.frequency)))
