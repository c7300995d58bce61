"""Writes the MLIR text of one function.

An op that is already there is not written again, and one that nothing uses is left out. So a
converter may ask for what it needs without looking, and may replace what earlier nodes became.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from qops.onnx.ir import BOOL, Array, DType, Quantization, TensorType, Value
from qops.onnx.size_builder import SizeBuilder
from qops.onnx.size_facts import SizeFacts
from qops.onnx.sizes import Shape, Size, Symbol, terms_of

Clause = Value | tuple[Value, Value] | list[int] | str | int | bool | None

#: Stands for an op's location inside its region.
SAME_LOCATION = "loc(*)"

# Ops that cannot fail. They leave the regions that they do not depend on, so that a size or a
# constant has one name inside and outside.
_HOISTED = re.compile(r"arith\.(?!.*div|rem)|tensor\.dim ")


def _alias_long_types(text: str) -> str:
    """Has MLIR parse the scales of each channel once, and not at every use."""
    aliases: dict[str, str] = {}

    def rename(match: re.Match[str]) -> str:
        return match[1] or aliases.setdefault(match[0], f"!channels{len(aliases)}")

    string, long_type = r'"(?:[^"\\]|\\.)*"', r"!quant\.uniform<[^ ]*, \{[^{}]*\}>"
    body = re.sub(f"({string})|{long_type}", rename, text)
    return "".join(f"{alias} = {type}\n" for type, alias in aliases.items()) + body


@dataclass(frozen=True)
class Op:
    text: str
    location: str
    results: int = 1
    #: Of a qops op only.
    mnemonic: str = ""
    operands: Sequence[Value] = ()
    clauses: Mapping[str, Clause] = field(default_factory=dict)
    #: The ops in its regions, at any depth.
    nested: Mapping[str, "Op"] = field(default_factory=dict)

    def has_checks(self) -> bool:
        return self.results == 0 or any(op.results == 0 for op in self.nested.values())


@dataclass
class Region:
    """The body of the function, of a branch or of a loop."""

    #: What its own checks have shown, as well as those before it.
    facts: SizeFacts
    arguments: set[str] = field(default_factory=set)
    ops: dict[str, Op] = field(default_factory=dict)
    #: Of the ops, by their text.
    names: dict[str, str] = field(default_factory=dict)

    def defines(self, name: str) -> bool:
        name = name.partition("#")[0]
        return name in self.ops or name in self.arguments

    def computes(self, size: Size) -> bool:
        """Whether `size` is unknown outside."""
        return any(self.defines(u.name) for _, unknowns in terms_of(size) for u in unknowns)

    def needed(self, names: Sequence[str]) -> dict[str, Op]:
        """In order, the ops that the values `names` or a check depend on."""
        used = {name.partition("#")[0] for name in names}
        for name, op in reversed(self.ops.items()):
            if name in used or op.has_checks():
                used.update([name, *re.findall(r"%\d+", op.text)])
        return {name: op for name, op in self.ops.items() if name in used}


def flatten(ops: Mapping[str, Op]) -> dict[str, Op]:
    """`ops`, and those in their regions."""
    return {key: each for name, op in ops.items() for key, each in [*op.nested.items(), (name, op)]}


def _quote(text: str | bytes) -> str:
    """`text` as an MLIR string. Protobuf hands over a name that is not UTF-8 as bytes."""
    data = text.encode() if isinstance(text, str) else text
    # Nor may it look like a value, a resource or `SAME_LOCATION` to the searches below.
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\%<*' else f"\\{b:02X}" for b in data)
    return f'"{"".join(escaped)}"'


def format_ops(ops: Mapping[str, Op]) -> str:
    lines = []
    for name, op in ops.items():
        head = f"{name}:{op.results} = " if op.results else ""
        text = f"  {head}{op.text} {SAME_LOCATION}\n"
        lines.append(text.replace(SAME_LOCATION, f"loc({_quote(op.location)})"))
    return "".join(lines)


def _hex(array: Array) -> str:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes().hex()


def _values_in(clause: Clause) -> tuple[Value, ...]:
    if isinstance(clause, Value):
        return (clause,)
    return clause if isinstance(clause, tuple) else ()


def _format_clause(keyword: str, clause: Clause) -> str:
    if clause is None or clause is False:
        return ""
    if clause is True:
        return f" {keyword}"
    if values := _values_in(clause):
        return f" {keyword}({', '.join(value.name for value in values)})"
    return f" {keyword} = {clause}"


class Builder(SizeBuilder):
    """Writes `@main`, an op at a time. Each op is located at the name in `location`."""

    def __init__(self) -> None:
        super().__init__()
        self.location = ""
        #: By location.
        self.remarks: dict[str, str] = {}
        self._arguments: list[str] = []
        #: Those that are open, from the function's inwards.
        self._regions = [Region(self.facts)]
        self._count = 0
        self._named_sizes: dict[str, Symbol] = {}
        self._blobs: dict[str, Array] = {}
        #: By the identity of an array, which `_blobs` keeps alive.
        self._blob_keys: dict[int, str] = {}
        #: By their shape, their type and a few of their elements.
        self._shared: dict[tuple[object, ...], list[Array]] = {}

    def argument(self, name: str, sizes: Sequence[int | str], dtype: DType) -> Value:
        """An argument, with a symbol for each size that is a name, even an empty one."""
        self.location, argument = name, f"%arg{len(self._arguments)}"
        shape = tuple(Symbol.of("", True) if isinstance(size, str) else size for size in sizes)
        type = TensorType.of_numbers(shape, dtype)
        declared = type.format("i1") if dtype == BOOL else str(type)
        quoted = _quote(name)
        self._arguments.append(f"{argument}: {declared} {{qops.name = {quoted}}} loc({quoted})")

        def measure(dim: int, label: str) -> Symbol:
            size = Symbol.of(
                self.emit(f"tensor.dim {argument}, {self.index(dim)} : {declared}"), True
            )
            if label and (first := self._named_sizes.setdefault(label, size)) != size:
                self.facts.declared.add(size, first)
                self.facts.usual.add(size, first)
            return size

        measured = [measure(dim, n) if isinstance(n, str) else n for dim, n in enumerate(sizes)]
        type = type.with_shape(measured)
        if dtype != BOOL:
            return Value(argument, type)
        bare = TensorType(type.shape, BOOL)
        widened = self.tensor(f"arith.extui {argument} : {declared} to {bare}", bare)
        return self.reinterpret(widened, Quantization())

    def emit(self, text: str, results: int = 1) -> str:
        return self._append(Op(text, self.location, results))

    def emit_with_regions(self, text: str, results: int, ops: Mapping[str, Op]) -> str:
        """An op whose `text` holds that of `ops`."""
        return self._append(Op(text, self.location, results, nested=flatten(ops)))

    def new_region(self) -> Region:
        return Region(self.facts.copy())

    def new_argument(self, region: Region) -> str:
        region.arguments.add(name := self._new_name())
        return name

    @contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        """Writes to `region` for a while. It may not run, so its checks show nothing outside."""
        self._regions.append(region)
        self.facts = region.facts
        try:
            yield
        finally:
            self._regions.pop()
            self.facts = self._regions[-1].facts

    def tensor(self, text: str, type: TensorType) -> Value:
        return Value(self.emit(text), type)

    def qops(
        self, mnemonic: str, operands: Sequence[Value], result: TensorType, **clauses: Clause
    ) -> Value:
        """A `qops` op. Clauses that are `None` or `False` are left out."""
        names = ", ".join(operand.name for operand in operands)
        syntax = "".join(_format_clause(*item) for item in clauses.items())
        typed = [*operands, *(value for clause in clauses.values() for value in _values_in(clause))]
        types = ", ".join(str(operand.type) for operand in typed)
        text = f"qops.{mnemonic} {names}{syntax} : ({types}) -> {result}"
        return Value(self._append(Op(text, self.location, 1, mnemonic, operands, clauses)), result)

    def constant(self, array: Array, name: str) -> Value:
        """An `arith.constant`, whose bytes go in a resource named after `name`."""
        type = TensorType(array.shape, array.dtype)
        if array.size == 0:
            attribute = "dense<>"
        elif array.size == 1:
            attribute = f'dense<"0x{_hex(array)}">'
        else:
            if id(array) not in self._blob_keys:
                key = re.sub(r"[^\w.]|^(?![a-z])", "_", str(name), flags=re.ASCII | re.IGNORECASE)
                while key in self._blobs:
                    key += f"_{len(self._blobs)}"
                self._blobs[key], self._blob_keys[id(array)] = array, key
            attribute = f"dense_resource<{self._blob_keys[id(array)]}>"
        return self.tensor(f"arith.constant {attribute} : {type}", type)

    def shared(self, array: Array) -> Array:
        """An earlier array with the same bytes, or else `array`. `constant` stores it once."""
        bits = array.view(f"u{array.itemsize}")
        sample = bits.flat[:: array.size // 64 + 1].tobytes()
        alike = self._shared.setdefault((array.shape, array.dtype, sample), [])
        for other in alike:
            if np.array_equal(other.view(bits.dtype), bits):
                return other
        alike.append(array)
        return array

    def empty(self, shape: Shape, type: str) -> str:
        sizes = ", ".join(self.index(size) for size in shape if isinstance(size, Symbol))
        return self.emit(f"tensor.empty({sizes}) : {type}")

    def reinterpret(self, value: Value, quantization: Quantization | None) -> Value:
        """The same integers under other parameters, or with `None` as bare storage."""
        if value.type.quantization == quantization:
            return value
        if value.type.quantization is not None and quantization is not None:
            value = self.reinterpret(value, None)
        type = replace(value.type, quantization=quantization)
        return self.tensor(f"quant.scast {value.name} : {value.type} to {type}", type)

    def emit_assert(self, condition: str, message: str, values: Sequence[str]) -> None:
        text = f"cf.assert {condition}, {_quote(message)}"
        if values:
            types = ", ".join("index" for _ in values)
            text = f"qops.assert {condition}, {_quote(message)} ({', '.join(values)} : {types})"
        self.emit(text, results=0)

    def definition(self, value: Value) -> Op:
        """The op that gives `value`; one with no text for an argument or one of several results."""
        found = (region.ops[value.name] for region in self._regions if value.name in region.ops)
        return next(found, Op("", ""))

    def needed(self, names: Sequence[str]) -> dict[str, Op]:
        return self._regions[-1].needed(names)

    def finish(
        self, results: Sequence[Value], labels: Sequence[str]
    ) -> tuple[str, dict[str, Array]]:
        """The text and the resources of a function that returns `results`, named `labels`."""
        names, types = zip(*map(self._as_result, results), strict=True)
        ops = self.needed(names)
        location = f"loc({_quote(self.location)})"
        named = ", ".join(
            f"{type} {{qops.name = {_quote(label)}}}"
            for type, label in zip(types, labels, strict=True)
        )
        parts = [f"func.func @main({', '.join(self._arguments)}) -> ({named}) {{\n"]
        parts.append(format_ops(ops))
        keys = re.findall(r"dense_resource<([\w.]+)>", "".join(op.text for op in ops.values()))
        parts.append(f"  return {', '.join(names)} : {', '.join(types)} {location}\n")
        parts.append(f"}} {location}\n")
        return _alias_long_types("".join(parts)), {key: self._blobs[key] for key in keys}

    def _append(self, op: Op) -> str:
        for region in self._regions:
            if op.text in region.names:
                return region.names[op.text]
        home = self._regions[-1]
        if len(self._regions) > 1 and _HOISTED.match(op.text):
            operands = re.findall(r"%\d+", op.text)
            homes = (region for region in self._regions[::-1] if any(map(region.defines, operands)))
            home = next(homes, self._regions[0])
        name = home.names[op.text] = self._new_name()
        home.ops[name] = op
        return name

    def _new_name(self) -> str:
        self._count += 1
        return f"%{self._count - 1}"

    def _as_result(self, value: Value) -> tuple[str, str]:
        if value.dtype != BOOL:
            return value.name, str(value.type)
        bare, type = self.reinterpret(value, None), value.type.format("i1")
        operands = f"ins({bare.name} : {bare.type}) outs({self.empty(value.shape, type)} : {type})"
        return self.emit(f"linalg.map {{ arith.trunci }} {operands}"), type
