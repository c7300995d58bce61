"""Elementwise arithmetic, comparisons, logic and casts."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from qops.onnx.constants import Constant, Tensor
from qops.onnx.formula import Formula, call, convert, where
from qops.onnx.glue import Function, apply, emit_add, emit_cast, find_extreme
from qops.onnx.ir import BOOL, BYTES, DTYPES, F32, I8, INDICES, NUMBERS, DType, check_dtype
from qops.onnx.node import Node
from qops.onnx.ops.integer import fuse_scaling
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import product
from qops.onnx.tensors import read_dtype


def _register(op_type: str, function: Function, dtypes: Sequence[DType] = NUMBERS) -> None:
    """An op whose inputs all have the same one of `dtypes`."""

    @converts(op_type, GENERIC, "float32" if dtypes == [F32] else "")
    def elementwise(node: Node) -> Tensor:
        return apply(node.builder, function, *node.alike(*dtypes))


def _absolute(x: Formula) -> Formula:
    return call("abs", x) if x.dtype == F32 else where(x < 0, -x, x)


_register("Abs", _absolute)
_register("Neg", lambda x: -x, [F32, I8, *INDICES])
_register("Sub", lambda a, b: a - b)
_register("Reciprocal", lambda x: 1 / x, [F32])
_register("IsNaN", lambda x: ~call("equal", x, x), [F32])
for _name in ("Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Round", "Sin", "Sqrt", "Tanh"):
    _register(_name, partial(call, _name.lower()), [F32])

_register("Equal", partial(call, "equal"), DTYPES)
_register("Less", lambda a, b: a < b)
_register("Greater", lambda a, b: a > b)
_register("LessOrEqual", lambda a, b: (a < b) | call("equal", a, b))
_register("GreaterOrEqual", lambda a, b: (a > b) | call("equal", a, b))
_register("Not", lambda x: ~x, [BOOL])
_register("And", lambda a, b: a & b, [BOOL])
_register("Or", lambda a, b: a | b, [BOOL])
_register("Xor", lambda a, b: ~call("equal", a, b), [BOOL])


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
    a, b = node.alike(*BYTES, *INDICES)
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


@converts("Mod", GENERIC, "integers")
def modulo(node: Node) -> Tensor:
    has_sign_of_dividend = node.attribute("fmod", 0)

    def remainder(a: Formula, b: Formula) -> Formula:
        rest = a - _divide_without_trap(a, b) * b
        if has_sign_of_dividend:
            return rest
        return where(where(b < 0, rest > 0, rest < 0), rest + b, rest)

    return _apply_division(node, remainder)


def _integer_power(x: Formula, y: Formula) -> Formula:
    """The sign is found apart, since a large odd exponent is even in f32."""
    magnitude = call("power", call("abs", x), convert(y, F32))
    is_negative = (x < 0) | (1 / x < 0)
    return where(is_negative & ~call("equal", y / 2 * 2, y), -magnitude, magnitude)


@converts("Pow", GENERIC, "a float32 base")
def power(node: Node) -> Tensor:
    base, exponent = node.input(0, F32), node.input(1, *NUMBERS)
    is_scalar = isinstance(exponent, Constant) and exponent.array.size == 1
    number = node.array(1).item() if is_scalar else None

    def raised(x: Formula, y: Formula) -> Formula:
        # Norms square and take roots, and GELU cubes, which need no call of a library.
        if number in (2, 3):
            return x * x if number == 2 else x * x * x
        if number in (0.5, -0.5):
            # Unlike a square root, a power is positive at -0 and at minus infinity.
            root = where(call("equal", x, -np.inf), np.inf, call("abs", call("sqrt", x)))
            return root if number > 0 else 1 / root
        if number == -1:
            return 1 / x
        return call("power", x, y) if y.dtype == F32 else _integer_power(x, y)

    return apply(node.builder, raised, base, exponent)


@converts("Where", GENERIC)
def select(node: Node) -> Tensor:
    return apply(node.builder, where, node.input(0, BOOL), *node.alike(start=1))


def _cast(node: Node, dtype: DType) -> Tensor:
    # These two are for 8-bit floats only.
    node.attribute("saturate", 1)
    node.attribute("round_mode", "up")
    check_dtype("the result", dtype)
    x = node.inputs[0]
    if isinstance(x, Constant) and x.dtype in (np.float16, np.float64) and dtype == F32:
        with np.errstate(over="ignore"):
            return Constant(x.name, x.array.astype(F32))
    return emit_cast(node.builder, node.input(0), dtype)


@converts("Cast", GENERIC)
def cast(node: Node) -> Tensor:
    return _cast(node, read_dtype(node.attribute("to", 0)))


@converts("CastLike", GENERIC)
def cast_like(node: Node) -> Tensor:
    return _cast(node, node.input(1).dtype)
