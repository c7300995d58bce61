"""Draws the ops on blocked tensors. Each `add_*` appends a few that take floats and give floats."""

import math
from dataclasses import replace

from programs import Blocked
from random_ops import draw_indices
from random_weighted_ops import draw_activation, draw_columns


def draw_blocked(draw, transposed=False):
    codes = draw.pick("u4", "u4", "i4", "u2", "i2", "u8", "i8")
    block, scales = draw.pick(32, 32, 16, 48, 128), draw.pick("f32", "f16")
    return Blocked(codes, block, scales, draw.chance(0.4), transposed)


def _draw_op(draw, mnemonic, operands, element, shape):
    """An op with a blocked result, whose blocked dimension is static."""
    axis = 0 if element.transposed else len(shape) - 1
    hidden = [dim for dim in draw.hidden(len(shape)) if dim != axis]
    return draw.program.op(mnemonic, operands, element, shape, hidden)


def add_block_product(draw, x):
    mnemonic = draw.pick("fully_connected", "fully_connected", "matmul")
    element, columns = draw_blocked(draw, mnemonic == "matmul"), draw_columns(draw, x)
    shape = (x.shape[-1], columns) if element.transposed else (columns, x.shape[-1])
    w = draw.operand(draw.floats(shape), element, constant=0.6, static=True)
    clauses = {}
    if mnemonic == "fully_connected":
        bias = draw.tensor([columns], "f32", constant=0.6) if draw.chance(0.5) else None
        clauses = {"bias": bias, "activation": draw_activation(draw)}
    if draw.chance(0.6):
        x = _draw_op(draw, "quantize", [x], Blocked("i8", element.block), x.shape)
    return draw.op(mnemonic, [x, w], "f32", (*x.shape[:-1], columns), **clauses)


def add_block_round_trip(draw, x):
    """`quantize` and `dequantize`, perhaps with a gather or a transpose between them."""
    element = draw_blocked(draw, len(x.shape) == 2 and draw.chance(0.2))
    q = _draw_op(draw, "quantize", [x], element, x.shape)
    if len(x.shape) == 2 and draw.chance(0.2):
        element, hidden = replace(element, transposed=not element.transposed), q.hidden
        hidden = [1 - dim for dim in hidden]
        q = draw.program.op("transpose", [q], element, x.shape[::-1], hidden, permutation=[1, 0])
    if len(q.shape) > 1 and math.prod(q.shape) and not element.transposed and draw.chance(0.5):
        indices = draw_indices(draw, q.shape[0], [draw.size(9)])
        q = _draw_op(draw, "gather", [q, indices], element, indices.shape + q.shape[1:])
    return draw.op("dequantize", [q], "f32", q.shape)
