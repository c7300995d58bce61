"""Draws upstream's ops on floats: sums, softmax and norms. Each `add_*` appends one."""

from programs import Tensor


def emit_empty(draw, x, dims):
    """An empty tensor with the sizes of the `dims` of `x`, and 1 for each `None`."""
    program, sizes = draw.program, []
    for dim in (dim for dim in dims if dim in x.hidden):
        index = program.emit(x, f"arith.constant {dim} : index")
        sizes.append(program.emit(x, f"tensor.dim {x.name}, {index.name} : {x.type}").name)
    hidden = tuple(place for place, dim in enumerate(dims) if dim in x.hidden)
    empty = Tensor("", "f32", tuple(1 if dim is None else x.shape[dim] for dim in dims), hidden)
    return program.emit(empty, f"tensor.empty({', '.join(sizes)}) : {empty.type}")


def emit_generic(draw, inputs, output, body):
    """Each operand is a tensor and its loops. `body` makes `%y` of `%x0`, ... and `%out`."""
    operands = [*inputs, output]
    loops = range(max(len(dims) for _, dims in operands))

    def spell(dims):
        return f"({', '.join('0' if dim is None else f'd{dim}' for dim in dims)})"

    maps = ", ".join(f"affine_map<{spell(loops)} -> {spell(dims)}>" for _, dims in operands)
    kinds = ", ".join('"parallel"' if dim in output[1] else '"reduction"' for dim in loops)
    names, types = (", ".join(getattr(x, key) for x, _ in inputs) for key in ("name", "type"))
    arguments = "".join(f"%x{number}: f32, " for number in range(len(inputs)))
    result, lines = output[0], "".join(f"    {line} : f32\n" for line in [*body, "linalg.yield %y"])
    return draw.program.emit(
        result,
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}\n"
        f"      ins({names} : {types}) outs({result.name} : {result.type}) {{\n"
        f"  ^bb0({arguments}%out: f32):\n{lines}  }} -> {result.type}",
    )


def emit_sum(draw, x, kept, term):
    """The sum, over all but the `kept` dimensions, of the `%t` that `term` makes of `%x0`."""
    empty = emit_empty(draw, x, kept)
    start = draw.program.emit(x, f"arith.constant {draw.pick('0.0', '-0.0', '1.5')} : f32")
    initial = draw.program.emit(
        empty,
        f"linalg.fill ins({start.name} : f32) outs({empty.name} : {empty.type}) -> {empty.type}",
    )
    body = [term, "%y = arith.addf %out, %t"] if term else ["%y = arith.addf %out, %x0"]
    return emit_generic(draw, [(x, range(len(x.shape)))], (initial, kept), body)


def draw_kept(draw, x):
    """Some dimensions of `x`: most often, all but the last. `None` keeps another with size 1."""
    rank = len(x.shape)
    reduced = {draw.pick(rank - 1, rank - 1, *range(rank))}
    reduced |= {dim for dim in range(rank) if draw.chance(0.2)}
    dims = [None if dim in reduced else dim for dim in range(rank)]
    return dims if draw.chance(0.3) else [dim for dim in dims if dim is not None]


def add_sum(draw, x):
    term = draw.pick("", "", "%t = arith.mulf %x0, %x0", "%t = math.tanh %x0", "%t = math.erf %x0")
    return emit_sum(draw, x, draw_kept(draw, x), term)


def add_softmax(draw, x):
    rank = len(x.shape)
    empty, axis = emit_empty(draw, x, range(rank)), draw.pick(rank - 1, *range(rank))
    return draw.program.emit(
        x,
        f"linalg.softmax dimension({axis}) ins({x.name} : {x.type})"
        f" outs({empty.name} : {x.type}) -> {x.type}",
    )


def add_norm(draw, x):
    """A layer norm or an RMS norm, with a fixed divisor in place of the count."""
    every, kept = range(len(x.shape)), draw_kept(draw, x)

    def apply(x, sums, body):
        body = ["%count = arith.constant 24.0", "%mean = arith.divf %x1, %count", *body]
        output = emit_empty(draw, x, every), every
        return emit_generic(draw, [(x, every), (sums, kept)], output, body)

    if draw.chance(0.6):
        x = apply(x, emit_sum(draw, x, kept, ""), ["%y = arith.subf %x0, %mean"])
    squares = emit_sum(draw, x, kept, "%t = arith.mulf %x0, %x0")
    body = ["%tiny = arith.constant 1.0e-5", "%padded = arith.addf %mean, %tiny"]
    return apply(x, squares, [*body, "%r = math.rsqrt %padded", "%y = arith.mulf %x0, %r"])
