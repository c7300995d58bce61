"""NumPy's broadcasting, for sizes that may turn out to be 1 at run time.

In the IR only a static 1 stretches. So an operand whose symbolic size may have to stretch first
passes through a branch, which copies it only if it does:

    %x = scf.if %has_the_shape { scf.yield %operand } else { scf.yield %stretched_copy }

## Symbolic sizes

One compiled function serves every value of the symbolic sizes, and ONNX's rules hold for each.
Sizes that do not fit are an error, even in a node whose result is unused.

- The importer follows `Shape` through integer arithmetic, so `[b, s, 384]` reshaped to `[b, s, -1,
  32]` is `?x?x12x32`.
- Shapes, bounds and axes may be data, if the number of them is static. A GPU waits for the sizes
  that they give. Axes and steps that are data make slower code than constant ones.
- Input sizes of one name must be equal where they meet, even if one is 1. Give them different names
  if they are to broadcast.
- Where a size may have to broadcast, the ops on the two sides are not fused. To avoid that, name
  the sizes alike or fix them with `sizes`.
- A size that is cast to int32 wraps. If it is then used as a shape or a bound, it must have fitted.
"""

from itertools import zip_longest

from qops.onnx.builder import SAME_LOCATION, Builder, Op
from qops.onnx.constants import Tensor, per_tensor_value, unwrap
from qops.onnx.formula import load, position, size_of
from qops.onnx.ir import Blocked, Dynamic, Mismatch, Value
from qops.onnx.sizes import Shape, Size, Symbol, may_be_equal, product
from qops.onnx.upstream import format_generic, loop_names, refine


def require_one_or(builder: Builder, size: Size, target: Size, message: str, *values: Size) -> None:
    """Checks that `size` is 1 or `target`."""
    if target != 1 and builder.facts.may_stretch(size, target):
        size = builder.select(builder.compare("eq", size, 1), target, size)
    builder.require("eq", size, target, message, *values)


def _broadcast_sizes(builder: Builder, lhs: Size, rhs: Size, dim: int) -> Size:
    if 1 in (lhs, rhs):
        return lhs * rhs
    facts = builder.facts
    message = f"dimension {dim} is {{0}} in one operand and {{1}} in the other"
    stretches = facts.may_stretch(lhs, rhs), facts.may_stretch(rhs, lhs)
    if not any(stretches):
        if lhs != rhs and facts.declared.apply(lhs) == facts.declared.apply(rhs):
            message += ", but the model declares them equal"
        return builder.unify(lhs, rhs, message)
    if all(stretches):
        # In one order, so that the same two sizes always give the same unknown.
        first, other = sorted((lhs, rhs), key=builder.index)
        result = builder.select(builder.compare("eq", first, 1), other, first)
        facts.add_broadcast(result, lhs)
        facts.add_broadcast(result, rhs)
    else:
        result, other = (rhs, lhs) if stretches[0] else (lhs, rhs)
    require_one_or(builder, other, result, message, lhs, rhs)
    return result


def broadcast(builder: Builder, lhs: Shape, rhs: Shape) -> Shape:
    """The shape that two shapes are checked to broadcast to."""
    pairs = list(zip_longest(reversed(lhs), reversed(rhs), fillvalue=1))[::-1]
    if not all(1 in pair or may_be_equal(*pair) for pair in pairs):
        raise Mismatch(f"shapes {list(lhs)} and {list(rhs)} do not broadcast")
    return tuple(_broadcast_sizes(builder, *pair, dim) for dim, pair in enumerate(pairs))


def _stretch_storage(builder: Builder, storage: Value, shape: Shape) -> Value:
    pairs = list(zip(storage.shape, shape, strict=True))
    # Both branches give the operand's type, so that neither changes a layout.
    type, loops = storage.type, loop_names(len(shape))
    has_shape = product(builder.compare("eq", *pair) for pair in pairs)
    condition = builder.emit(
        f"arith.cmpi ne, {builder.index(has_shape)}, {builder.index(0)} : index"
    )
    sizes = ", ".join(builder.index(target) for size, target in pairs if isinstance(size, Symbol))
    indices = [
        position(dim)
        if size == target
        else position(dim) * size_of(builder, builder.compare("eq", size, target))
        for dim, (size, target) in enumerate(pairs)
    ]
    copy = format_generic([], (Value("%empty", type), loops), load(storage, indices), len(shape))
    name = builder.emit(
        f"scf.if {condition} -> {type} {{\n"
        f"    scf.yield {storage.name} : {type} {SAME_LOCATION}\n"
        f"  }} else {{\n"
        f"    %empty = tensor.empty({sizes}) : {type} {SAME_LOCATION}\n"
        f"    %copy = {copy} {SAME_LOCATION}\n"
        f"    scf.yield %copy : {type} {SAME_LOCATION}\n"
        f"  }}"
    )
    # The type has a `?` even where the result is known to have a static size.
    unknowns = [
        Symbol.of(builder.index(target), True) if isinstance(size, Symbol) else size
        for size, target in pairs
    ]
    return refine(builder, Value(name, type.with_shape(unknowns)), shape)


def _find_codes(builder: Builder, x: Value) -> Value | None:
    """The integers that dequantize to `x`, perhaps after reshapes and transposes."""
    moves: list[tuple[Op, Shape]] = []
    while (op := builder.definition(x)).mnemonic in ("reshape", "transpose"):
        moves.append((op, x.shape))
        x = op.operands[0]
    if op.mnemonic != "dequantize":
        return None
    codes = op.operands[0]
    if isinstance(codes.type.quantization, Blocked):
        return None
    if moves and codes.type.quantization and codes.type.quantization.axis is not None:
        return None
    for op, shape in reversed(moves):
        codes = builder.qops(op.mnemonic, [codes], codes.type.with_shape(shape), **op.clauses)
    return codes


def _stretch(builder: Builder, x: Value, shape: Shape) -> Value:
    type = x.type.with_shape(shape)
    # An op becomes an integer one only if its operands come straight from a dequantize.
    if codes := _find_codes(builder, x):
        axis = codes.type.quantization.axis if codes.type.quantization else None
        if axis is None or x.shape[axis] == shape[axis]:
            return builder.qops("dequantize", [_stretch(builder, codes, shape)], type)
    if isinstance(type.quantization, Dynamic):
        storage, *parameters = unwrap(builder, x)
        stretched = _stretch_storage(builder, builder.reinterpret(storage, None), shape)
        return builder.qops("wrap", [stretched, *parameters], type)
    assert not isinstance(type.quantization, Blocked), "no ONNX tensor is blocked"
    stretched = _stretch_storage(builder, builder.reinterpret(x, None), shape)
    return builder.reinterpret(stretched, type.quantization)


def stretch(builder: Builder, x: Tensor, shape: Shape) -> Tensor:
    """`x`, which is known to broadcast to `shape`, with only static 1s left to stretch."""
    if not isinstance(x, Value):
        return x
    stretched = tuple(
        target if size != 1 and builder.facts.may_stretch(size, target) else size
        for size, target in zip(x.shape, shape[len(shape) - len(x.shape) :], strict=True)
    )
    return x if stretched == x.shape else _stretch(builder, per_tensor_value(builder, x), stretched)


def stretch_one_way(builder: Builder, x: Tensor, shape: Shape, subject: str) -> Tensor:
    """`stretch`, for an `x` that may not change the shape of what it is applied to."""
    first = len(shape) - len(x.shape)
    pairs = list(zip(x.shape, shape[max(first, 0) :], strict=False))
    if first < 0 or not all(size == 1 or may_be_equal(size, target) for size, target in pairs):
        raise Mismatch(f"{subject} has shape {list(x.shape)}, which does not fit {list(shape)}")
    for dim, (size, target) in enumerate(pairs):
        message = f"dimension {dim} of {subject} is {{0}}, expected 1 or {{1}}"
        require_one_or(builder, size, target, message, size, target)
    return stretch(builder, x, shape)
