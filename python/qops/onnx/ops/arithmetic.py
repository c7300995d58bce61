"""Elementwise arithmetic, comparisons, logic and casts."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from qops.onnx.broadcast import broadcast
from qops.onnx.constants import Constant, Tensor
from qops.onnx.formula import Formula, call, convert, literal, repeat, where
from qops.onnx.glue import Function, apply, emit_add, emit_cast, emit_map, find_extreme
from qops.onnx.ir import BOOL, DTYPES, F32, I8, I64, INDICES, NUMBERS, DType, Refusal, check_dtype
from qops.onnx.low_bits import read_code_type
from qops.onnx.node import Node
from qops.onnx.ops.integer import fuse_scaling
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import product
from qops.onnx.tensors import read_dtype

_INTEGERS = [dtype for dtype in NUMBERS if dtype.kind in "iu"]


def _register(op_type: str, function: Function, dtypes: Sequence[DType] = NUMBERS) -> None:
    """An op whose inputs all have the same one of `dtypes`."""

    @converts(op_type, GENERIC, "float32" if dtypes == [F32] else "")
    def elementwise(node: Node) -> Tensor:
        return apply(node.builder, function, *node.alike(*dtypes))


def _absolute(x: Formula) -> Formula:
    return call("abs", x) if x.dtype == F32 else where(x < 0, -x, x)


def _sign(x: Formula) -> Formula:
    """NaN stays NaN."""
    return where(x > 0, 1, x if x.dtype.kind == "u" else where(x < 0, -1, _absolute(x)))


_register("Abs", _absolute)
_register("Neg", lambda x: -x, [F32, I8, *INDICES])
_register("Sub", lambda a, b: a - b)
_register("Reciprocal", lambda x: 1 / x, [F32])
_register("IsNaN", lambda x: ~call("equal", x, x), [F32])
_register("Sign", _sign)
for _name in ("Ceil", "Erf", "Exp", "Expm1", "Floor", "Log", "Log1p", "Round", "Sqrt"):
    _register(_name, partial(call, _name.lower()), [F32])
for _name in ("Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh"):
    _register(_name, partial(call, _name.lower()), [F32])
    _register(f"A{_name.lower()}", partial(call, f"a{_name.lower()}"), [F32])

_register("Equal", partial(call, "equal"), DTYPES)
_register("Less", lambda a, b: a < b)
_register("Greater", lambda a, b: a > b)
_register("LessOrEqual", lambda a, b: (a < b) | call("equal", a, b))
_register("GreaterOrEqual", lambda a, b: (a > b) | call("equal", a, b))
_register("Not", lambda x: ~x, [BOOL])
_register("And", lambda a, b: a & b, [BOOL])
_register("Or", lambda a, b: a | b, [BOOL])
_register("Xor", lambda a, b: ~call("equal", a, b), [BOOL])
_register("BitwiseAnd", partial(call, "bit_and"), _INTEGERS)
_register("BitwiseOr", partial(call, "bit_or"), _INTEGERS)
_register("BitwiseXor", partial(call, "bit_xor"), _INTEGERS)
_register("BitwiseNot", lambda x: -x - 1, _INTEGERS)


@converts("BitShift", GENERIC)
def bit_shift(node: Node) -> Tensor:
    direction = node.attribute("direction", "")
    if direction not in ("LEFT", "RIGHT"):
        raise Refusal(f"direction {direction!r} is unknown")

    def shift(x: Formula, count: Formula) -> Formula:
        is_inside = ~(count < 0) & (count < 8 * x.dtype.itemsize)
        beyond = -convert(x < 0, x.dtype) if direction == "RIGHT" else 0
        return where(is_inside, call(f"shift_{direction.lower()}", x, count), beyond)

    return apply(node.builder, shift, *node.alike(*_INTEGERS))


@converts("IsInf", GENERIC, "float32")
def is_infinite(node: Node) -> Tensor:
    largest = float(np.finfo(F32).max)
    high = largest if node.attribute("detect_positive", 1) else np.inf
    low = -largest if node.attribute("detect_negative", 1) else -np.inf
    return apply(node.builder, lambda x: (x < low) | (x > high), node.input(0, F32))


def _combine(node: Node, primitive: str) -> Tensor:
    return reduce(partial(apply, node.builder, partial(call, primitive)), node.alike(*NUMBERS))


converts("Max", GENERIC)(partial(_combine, primitive="maximum"))
converts("Min", GENERIC)(partial(_combine, primitive="minimum"))


@converts("Add", f"`qops.add`; for integers {GENERIC}")
@converts("Sum", f"`qops.add`; for integers {GENERIC}")
def add(node: Node) -> Tensor:
    if node.input(0).dtype != F32:
        return _combine(node, "add")
    return reduce(partial(emit_add, node.builder), node.alike(F32))


@converts("Mean", GENERIC, "float32")
def mean(node: Node) -> Tensor:
    terms = node.alike(F32)
    total = reduce(partial(apply, node.builder, Formula.__add__), terms)
    return apply(node.builder, lambda total: total / len(terms), total)


@converts("Mul", GENERIC)
def multiply(node: Node) -> Tensor:
    result = _combine(node, "multiply")
    return fuse_scaling(node, result.shape) or result


def _divide_without_trap(a: Formula, b: Formula) -> Formula:
    """The CPU traps on a divisor of 0, and on the lowest integer over -1."""
    divisor = where(call("equal", b, 0), 1, b)
    if b.dtype.kind == "u":
        return a / divisor
    negates = call("equal", b, -1)
    return where(negates, -a, a / where(negates, 1, divisor))


def _apply_division(node: Node, function: Function) -> Tensor:
    a, b = node.alike(*_INTEGERS)
    builder, result = node.builder, apply(node.builder, function, a, b)
    has_zero = find_extreme(builder, "maximum", b, lambda b: call("equal", b, 0))
    # With an empty result, nothing is divided.
    is_empty = builder.compare("eq", product(result.shape), 0)
    builder.require("sle", builder.select(is_empty, 0, has_zero), 0, "it divides by zero")
    return result


@converts("Div", GENERIC)
def divide(node: Node) -> Tensor:
    if node.input(0, *NUMBERS).dtype == F32:
        return apply(node.builder, Formula.__truediv__, *node.alike(F32))
    return _apply_division(node, _divide_without_trap)


@converts("Mod", GENERIC)
def modulo(node: Node) -> Tensor:
    has_sign_of_dividend = node.attribute("fmod", 0)

    def remainder(a: Formula, b: Formula) -> Formula:
        rest = call("fmod", a, b) if a.dtype == F32 else a - _divide_without_trap(a, b) * b
        if has_sign_of_dividend:
            return rest
        return where(where(b < 0, rest > 0, rest < 0), rest + b, rest)

    if node.input(0).dtype == F32:
        return apply(node.builder, remainder, *node.alike(F32))
    return _apply_division(node, remainder)


def _integer_power(x: Formula, y: Formula) -> Formula:
    """The sign is found apart, since a large odd exponent is even in f32."""
    magnitude = call("power", call("abs", x), convert(y, F32))
    is_negative = (x < 0) | (1 / x < 0)
    return where(is_negative & ~call("equal", y / 2 * 2, y), -magnitude, magnitude)


def _raise_integer(x: Formula, y: Formula) -> Formula:
    """Exact for a whole `y`, but that it wraps. Any other power is cut toward zero."""
    whole, one = convert(y, I64), literal(1, x.dtype)

    def has_bit(bit: Formula | int) -> Formula:
        return ~call("equal", call("bit_and", call("shift_right", whole, bit), 1), 0)

    def square(step: Formula, power: Formula) -> Formula:
        return power * power * where(has_bit(-step + 62), x, 1)

    inverse = where(call("equal", _absolute(x), 1), where(has_bit(0), x, 1), 0)
    power = where(whole < 0, inverse, repeat(literal(63, I64), one, square))
    if y.dtype != F32:
        return power
    root = convert(call("power", convert(x, F32), y), x.dtype)
    return where(call("equal", call("floor", y), y), power, root)


@converts("Pow", GENERIC)
def power(node: Node) -> Tensor:
    builder, base, exponent = node.builder, node.input(0, F32, *INDICES), node.input(1, *NUMBERS)
    is_scalar = isinstance(exponent, Constant) and exponent.array.size == 1
    number = node.array(1).item() if is_scalar else None
    if base.dtype != F32 and number not in (2, 3):
        shape = broadcast(builder, base.shape, exponent.shape)
        return emit_map(builder, shape, _raise_integer, base, exponent)

    def raised(x: Formula, y: Formula) -> Formula:
        # Norms square and take roots, and GELU cubes, which a few products do faster.
        if number in (2, 3):
            return x * x if number == 2 else x * x * x
        if number in (0.5, -0.5):
            # Unlike a square root, a power is positive at -0 and at minus infinity.
            root = where(call("equal", x, -np.inf), np.inf, call("abs", call("sqrt", x)))
            return root if number > 0 else 1 / root
        if number == -1:
            return 1 / x
        return call("power", x, y) if y.dtype == F32 else _integer_power(x, y)

    return apply(builder, raised, base, exponent)


@converts("Where", GENERIC)
def select(node: Node) -> Tensor:
    return apply(node.builder, where, node.input(0, BOOL), *node.alike(start=1))


def _cast(node: Node, dtype: DType) -> Tensor:
    # These two are for 8-bit floats only.
    node.attribute("saturate", 1)
    node.attribute("round_mode", "up")
    check_dtype("the result", dtype)
    x = node.inputs[0]
    if isinstance(x, Constant) and x.dtype == np.float64 and dtype == F32:
        with np.errstate(over="ignore"):
            return Constant(x.name, x.array.astype(F32))
    return emit_cast(node.builder, node.input(0), dtype)


@converts("Cast", GENERIC)
def cast(node: Node) -> Tensor:
    return _cast(node, read_dtype(node.attribute("to", 0)))


@converts("CastLike", GENERIC)
def cast_like(node: Node) -> Tensor:
    return _cast(node, read_code_type(node, 1))
