"""What an elementwise op computes, written once for the three ways in which it is run.

    sigmoid = lambda x: 1 / (1 + call("exp", -x))

A formula becomes the body of a `linalg.generic`; is evaluated on constants and tables, with the
same bits; or is applied to symbolic sizes.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qops.onnx.builder import SAME_LOCATION, Builder
from qops.onnx.functions import evaluate_function
from qops.onnx.ir import BOOL, F32, I32, I64, INDICES, NARROW, SIGNLESS_NAMES, Array, DType, Value
from qops.onnx.sizes import Size


class _Primitive(NamedTuple):
    evaluate: Callable[..., Any]
    on_floats: str
    on_signed: str = ""
    #: Where it differs.
    on_unsigned: str = ""
    on_sizes: Callable[[Builder, Size, Size], Size] | None = None

    def get_mnemonic(self, dtype: DType) -> str:
        if dtype == F32:
            return self.on_floats
        return self.on_signed if dtype.kind == "i" else self.on_unsigned or self.on_signed


def _divide(lhs: Array, rhs: Array) -> Any:
    return lhs / rhs if lhs.dtype.kind == "f" else (lhs - np.fmod(lhs, rhs)) // rhs


def _maximum(lhs: Array, rhs: Array) -> Any:
    """As `arith.maximumf`, for which -0 is less than 0."""
    return np.where(lhs == rhs, np.where(np.signbit(lhs), rhs, lhs), np.maximum(lhs, rhs))


def _minimum(lhs: Array, rhs: Array) -> Any:
    return np.where(lhs == rhs, np.where(np.signbit(lhs), lhs, rhs), np.minimum(lhs, rhs))


def _rounding(mnemonic: str) -> _Primitive:
    return _Primitive(functools.partial(evaluate_function, mnemonic), mnemonic)


_PRIMITIVES = {
    "add": _Primitive(np.add, "arith.addf", "arith.addi", "", lambda _, a, b: a + b),
    "subtract": _Primitive(np.subtract, "arith.subf", "arith.subi", "", lambda _, a, b: a - b),
    "multiply": _Primitive(np.multiply, "arith.mulf", "arith.muli", "", lambda _, a, b: a * b),
    "divide": _Primitive(_divide, "arith.divf", "arith.divsi", "arith.divui", Builder.quotient),
    "maximum": _Primitive(
        _maximum, "arith.maximumf", "arith.maxsi", "arith.maxui", Builder.maximum
    ),
    "minimum": _Primitive(
        _minimum, "arith.minimumf", "arith.minsi", "arith.minui", Builder.minimum
    ),
    "equal": _Primitive(
        np.equal, "arith.cmpf oeq,", "arith.cmpi eq,", "", lambda ir, a, b: ir.compare("eq", a, b)
    ),
    "less": _Primitive(
        np.less,
        "arith.cmpf olt,",
        "arith.cmpi slt,",
        "arith.cmpi ult,",
        lambda ir, a, b: ir.compare("slt", a, b),
    ),
    "and": _Primitive(np.logical_and, "", "arith.andi", "", lambda _, a, b: a * b),
    "or": _Primitive(np.logical_or, "", "arith.ori", "", Builder.maximum),
    "bit_and": _Primitive(np.bitwise_and, "", "arith.andi"),
    "bit_or": _Primitive(np.bitwise_or, "", "arith.ori"),
    "bit_xor": _Primitive(np.bitwise_xor, "", "arith.xori"),
    # A shift by the width or more is poison.
    "shift_left": _Primitive(np.left_shift, "", "arith.shli"),
    "shift_right": _Primitive(np.right_shift, "", "arith.shrsi", "arith.shrui"),
    "where": _Primitive(np.where, "arith.select", "arith.select"),
    "negate": _Primitive(np.negative, "arith.negf"),
    "abs": _Primitive(np.abs, "math.absf"),
    "acos": _rounding("math.acos"),
    "acosh": _rounding("math.acosh"),
    "asin": _rounding("math.asin"),
    "asinh": _rounding("math.asinh"),
    "atan": _rounding("math.atan"),
    "atanh": _rounding("math.atanh"),
    "ceil": _Primitive(np.ceil, "math.ceil"),
    "cos": _rounding("math.cos"),
    "cosh": _rounding("math.cosh"),
    "erf": _rounding("math.erf"),
    "exp": _rounding("math.exp"),
    "expm1": _rounding("math.expm1"),
    "floor": _Primitive(np.floor, "math.floor"),
    "fmod": _Primitive(np.fmod, "arith.remf"),
    "log": _rounding("math.log"),
    "log1p": _rounding("math.log1p"),
    "power": _rounding("math.powf"),
    "round": _Primitive(np.rint, "math.roundeven"),
    "sin": _rounding("math.sin"),
    "sinh": _rounding("math.sinh"),
    "sqrt": _Primitive(np.sqrt, "math.sqrt"),
    "tan": _rounding("math.tan"),
    "tanh": _rounding("math.tanh"),
}


@dataclass(frozen=True, eq=False)
class Formula:
    #: A primitive, or what one of the functions below makes.
    op: str
    dtype: DType
    operands: tuple["Formula", ...] = ()
    payload: Any = None

    def __add__(self, other: "Operand") -> "Formula":
        return call("add", self, other)

    def __sub__(self, other: "Operand") -> "Formula":
        return call("subtract", self, other)

    def __mul__(self, other: "Operand") -> "Formula":
        return call("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Formula":
        return call("divide", self, other)

    def __rtruediv__(self, other: float) -> "Formula":
        return call("divide", other, self)

    def __neg__(self) -> "Formula":
        return call("negate", self) if self.dtype == F32 else call("subtract", 0, self)

    def __lt__(self, other: "Operand") -> "Formula":
        return call("less", self, other)

    def __gt__(self, other: "Operand") -> "Formula":
        return call("less", other, self)

    def __and__(self, other: "Formula") -> "Formula":
        return call("and", self, other)

    def __or__(self, other: "Formula") -> "Formula":
        return call("or", self, other)

    def __invert__(self) -> "Formula":
        return call("equal", self, 0)

    __radd__ = __add__
    __rmul__ = __mul__

    def takes_sizes(self) -> bool:
        is_known = self.op in ("argument", "literal", "convert", "where") or (
            self.op in _PRIMITIVES and _PRIMITIVES[self.op].on_sizes is not None
        )
        is_integer = self.dtype in (*INDICES, BOOL)
        return is_known and is_integer and all(x.takes_sizes() for x in self.operands)


Operand = Formula | float


def argument(number: int, dtype: DType) -> Formula:
    return Formula("argument", dtype, payload=number)


def literal(number: float, dtype: DType) -> Formula:
    return Formula("literal", dtype, payload=np.array(number, dtype))


def position(dim: int) -> Formula:
    """The index of the result's element."""
    return Formula("position", I64, payload=dim)


def size_of(builder: Builder, size: Size) -> Formula:
    return Formula("size", I64, payload=builder.index(size))


def load(storage: Value, indices: Sequence[Formula]) -> Formula:
    """An element of a tensor. Nothing checks the indices."""
    return Formula("load", storage.dtype, tuple(convert(i, I64) for i in indices), storage)


def _lift(operands: Sequence[Operand]) -> tuple[Formula, ...]:
    dtype = next(x.dtype for x in operands if isinstance(x, Formula))
    return tuple(x if isinstance(x, Formula) else literal(x, dtype) for x in operands)


def call(primitive: str, *operands: Operand) -> Formula:
    """The operands have one type, which a plain number takes too."""
    lifted = _lift(operands)
    formula = Formula(
        primitive, BOOL if primitive in ("equal", "less") else lifted[0].dtype, lifted
    )
    # Left in the IR, upstream's canonicalizer would fold this with the machine's C library.
    if formula.dtype == F32 and all(x.op == "literal" for x in lifted):
        return Formula("literal", F32, payload=evaluate(formula, []))
    return formula


def where(condition: Formula, if_true: Operand, if_false: Operand) -> Formula:
    lifted = _lift([if_true, if_false])
    return Formula("where", lifted[0].dtype, (condition, *lifted))


def clamp(x: Formula, low: Operand, high: Operand) -> Formula:
    return call("minimum", call("maximum", x, low), high)


def convert(x: Formula, dtype: DType) -> Formula:
    """Integers wrap. Floats are cut toward zero, and saturate where upstream gives poison."""
    if dtype == x.dtype:
        return x
    if x.dtype in NARROW:
        return convert(Formula("convert", F32, (x,)), dtype)
    if dtype in NARROW:
        return Formula("convert", dtype, (convert(x, F32),))
    if dtype == BOOL:
        return ~call("equal", x, 0)
    if x.dtype != F32:
        return Formula("convert", dtype, (x,))
    # No f32 equals the largest int32 or int64, so a clamp alone would stop short of it.
    limits = np.iinfo(dtype)
    beyond = float(limits.max + 1)
    inside = where(x < beyond, call("maximum", x, limits.min), 0)
    is_beyond = (x > beyond) | call("equal", x, beyond)
    return where(is_beyond, limits.max, Formula("convert", dtype, (inside,)))


def bitcast(x: Formula, dtype: DType) -> Formula:
    return Formula("bitcast", dtype, (x,))


def repeat(
    count: Formula, initial: Formula, step: Callable[[Formula, Formula], Formula]
) -> Formula:
    """A loop. `step` takes the number of the step, from 0, and the value so far.

    A generic with one is vectorized only along a dimension that `count` does not depend on.
    """
    variables = Formula("variable", I64), Formula("variable", initial.dtype)
    return Formula("repeat", initial.dtype, (count, initial), (variables, step(*variables)))


def evaluate(formula: Formula, arguments: Sequence[Array]) -> Array:
    """For a formula with no `position`, `size_of`, `load`, `bitcast` or `repeat`."""
    if formula.op in ("argument", "literal"):
        return np.asarray(
            arguments[formula.payload] if formula.op == "argument" else formula.payload
        )
    operands = [evaluate(operand, arguments) for operand in formula.operands]
    with np.errstate(all="ignore"):
        if formula.op == "convert":
            return operands[0].astype(formula.dtype)
        return np.asarray(_PRIMITIVES[formula.op].evaluate(*operands)).astype(formula.dtype)


def evaluate_sizes(builder: Builder, formula: Formula, arguments: Sequence[Size]) -> Size:
    """For a formula that `takes_sizes`. A bool is 0 or 1."""
    if formula.op in ("argument", "literal"):
        return arguments[formula.payload] if formula.op == "argument" else int(formula.payload)
    operands = [evaluate_sizes(builder, operand, arguments) for operand in formula.operands]
    if formula.op == "where":
        return builder.select(*operands)
    if formula.op == "convert":
        result = operands[0]
    else:
        on_sizes = _PRIMITIVES[formula.op].on_sizes
        assert on_sizes
        result = on_sizes(builder, *operands)
    return builder.wrapped(result, 32 if formula.dtype == I32 else 64)


def _scalar_type(dtype: DType) -> str:
    return "i1" if dtype == BOOL else SIGNLESS_NAMES[dtype]


def format_literal(number: Array) -> str:
    """The attribute of a scalar as a tensor stores it."""
    bits = number.view(f"u{number.dtype.itemsize}").item()
    return f"0x{bits:X} : {SIGNLESS_NAMES[number.dtype]}"


def _conversion(source: DType, result: DType) -> str:
    if source in NARROW or result in NARROW:
        return "arith.extf" if result == F32 else "arith.truncf"
    if F32 in (source, result):
        integer = "si" if "i" in (source.kind, result.kind) else "ui"
        return f"arith.fpto{integer}" if source == F32 else f"arith.{integer}tofp"
    if source == BOOL or source.itemsize < result.itemsize:
        return "arith.extsi" if source.kind == "i" else "arith.extui"
    return "arith.trunci" if source.itemsize > result.itemsize else "arith.bitcast"


class _Body:
    """A block of scalar ops, each written once."""

    def __init__(self, outer: "_Body | None" = None) -> None:
        self.root: _Body = outer.root if outer else self
        self.lines: list[str] = []
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()
        self._names: dict[str | Formula, str] = dict(outer._names) if outer else {}

    def emit(self, text: str) -> str:
        if text not in self._names:
            self._names[text] = self._new_name()
            self.lines.append(f"{self._names[text]} = {text}")
        return self._names[text]

    def _new_name(self) -> str:
        return f"%e{next(self._numbers)}"

    def unpack(self, stored: str, dtype: DType) -> str:
        return self.emit(f"arith.trunci {stored} : i8 to i1") if dtype == BOOL else stored

    def compute(self, formula: Formula) -> str:
        if formula not in self._names:
            self._names[formula] = self._write(formula)
        return self._names[formula]

    def _write_loop(self, formula: Formula, count: str, initial: str) -> str:
        (number, carried), step = formula.payload
        zero, one = (self.emit(f"arith.constant {n} : index") for n in (0, 1))
        end = self.emit(f"arith.index_cast {count} : i64 to index")
        body, counter, type = _Body(self), self._new_name(), _scalar_type(formula.dtype)
        body._names[number] = body.emit(f"arith.index_cast {counter} : index to i64")
        body._names[carried] = self._new_name()
        body.lines.append(f"scf.yield {body.compute(step)} : {type}")
        return self.emit(
            f"scf.for {counter} = {zero} to {end} step {one} "
            f"iter_args({body._names[carried]} = {initial}) -> ({type}) {format_block(body.lines)}"
        )

    def _write(self, formula: Formula) -> str:
        op, dtype, payload = formula.op, formula.dtype, formula.payload
        operands = [self.compute(operand) for operand in formula.operands]
        if op == "argument":
            return self.unpack(f"%in{payload}", dtype)
        if op == "literal":
            return self.unpack(self.emit(f"arith.constant {format_literal(payload)}"), dtype)
        if op == "position":
            index = self.root.emit(f"linalg.index {payload} : index")
            return self.emit(f"arith.index_cast {index} : index to i64")
        if op == "size":
            return self.emit(f"arith.index_cast {payload} : index to i64")
        if op == "load":
            indices = ", ".join(self.emit(f"arith.index_cast {i} : i64 to index") for i in operands)
            element = self.emit(f"tensor.extract {payload.name}[{indices}] : {payload.type}")
            return self.unpack(element, dtype)
        if op == "repeat":
            return self._write_loop(formula, *operands)
        source = formula.operands[-1].dtype
        type = _scalar_type(source)
        if op in ("bitcast", "convert"):
            mnemonic = _conversion(source, dtype) if op == "convert" else "arith.bitcast"
            type = f"{type} to {_scalar_type(dtype)}"
        else:
            mnemonic = _PRIMITIVES[op].get_mnemonic(source)
        return self.emit(f"{mnemonic} {', '.join(operands)} : {type}")


def format_block(ops: Sequence[str], label: str = "") -> str:
    located = "".join(f"    {op} {SAME_LOCATION}\n" for op in ops)
    return f"{{\n{label}{located}  }}"


def format_ops(formula: Formula) -> tuple[list[str], str]:
    """The ops that compute `formula` from `%in0` and so on, and its value as a tensor stores it."""
    body = _Body()
    result = body.compute(formula)
    if formula.dtype == BOOL:
        result = body.emit(f"arith.extui {result} : i1 to i8")
    return body.lines, result


def format_region(formula: Formula, arguments: Sequence[DType]) -> str:
    """The region of a `linalg.generic` that yields `formula`."""
    ops, result = format_ops(formula)
    declared = ", ".join(
        f"%in{number}: {SIGNLESS_NAMES[dtype]} {SAME_LOCATION}"
        for number, dtype in enumerate(arguments)
    )
    ops.append(f"linalg.yield {result} : {SIGNLESS_NAMES[formula.dtype]}")
    return format_block(ops, f"  ^bb0({declared}):\n")
