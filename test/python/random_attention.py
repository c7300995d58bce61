"""Draws attention, with the rotary embedding of its queries and the append to its keys."""

import numpy as np


def _draw_hidden(draw):
    """Only the batch and the tokens may be `?`."""
    return tuple(dim for dim in draw.hidden(4) if dim in (0, 2))


def _draw_heads(draw, shape):
    return draw.program.tensor(draw.floats(shape), hidden=_draw_hidden(draw))


def start_queries(draw):
    sizes = (
        draw.pick(1, 2),
        draw.pick(1, 2, 6),
        draw.size(33),
        2 * draw.size(33, may_be_empty=False),
    )
    return _draw_heads(draw, sizes)


def _add_rotary(draw, x):
    batch, _, tokens, size = x.shape
    angles = draw.floats((50, draw.between(1, size // 2)))
    tables = [draw.operand(turn(angles), constant=0.6, static=True) for turn in (np.cos, np.sin)]
    clauses = {
        "positions": draw.program.tensor(draw.numpy.integers(0, 50, (batch, tokens))),
        "interleaved": draw.chance(0.5),
    }
    return draw.program.op("rotary", [x, *tables], "f32", x.shape, _draw_hidden(draw), **clauses)


def add_attention(draw, x):
    batch, heads, tokens, size = x.shape
    groups = draw.pick(*(count for count in range(1, heads + 1) if heads % count == 0))
    past, width = draw.size(130), draw.size(65, may_be_empty=False)
    if draw.chance(0.6):
        x = _add_rotary(draw, x)
    shape = (batch, groups, past + tokens, size)
    if draw.chance(0.6):
        parts = [_draw_heads(draw, (batch, groups, count, size)) for count in (past, tokens)]
        keys = draw.program.op("append", parts, "f32", shape, _draw_hidden(draw), axis=2)
    else:
        keys = _draw_heads(draw, shape)
    values = _draw_heads(draw, (*shape[:3], width))
    is_causal = draw.chance(0.6)
    clauses = {"causal": is_causal, "window": draw.pick(None, None, 1, 40) if is_causal else None}
    if draw.chance(0.3):
        clauses["mask"] = draw.program.tensor(draw.floats((1, 1, tokens, shape[2])))
    if draw.chance(0.3):
        clauses["lengths"] = draw.program.tensor(draw.numpy.integers(0, shape[2] + 1, batch))
    result, hidden = (batch, heads, tokens, width), _draw_hidden(draw)
    return draw.program.op(
        "attention", [x, keys, values], "f32", result, hidden, text=" scale = 0.125", **clauses
    )
