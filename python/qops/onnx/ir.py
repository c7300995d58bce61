"""Types, values and a builder for the MLIR text of one function."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
#: `None` is a size known only at run time.
Size = int | None
Shape = tuple[Size, ...]

F32: DType = np.dtype(np.float32)
I8: DType = np.dtype(np.int8)
U8: DType = np.dtype(np.uint8)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)
SIGNLESS_NAMES = {F32: "f32", I8: "i8", U8: "i8", I32: "i32", I64: "i64"}

# A resource blob opens with its alignment.
_BLOB_HEADER = (64).to_bytes(4, "little").hex()


@dataclass(frozen=True)
class Quantization:
    """The parameters of a `!quant.uniform`. The default maps each integer to itself."""

    scales: tuple[float, ...] = (1.0,)
    zero_points: tuple[int, ...] = (0,)
    axis: int | None = None

    def format(self, storage: DType) -> str:
        # An f32 is an f64 too, and 17 digits give any f64 back.
        pairs = ", ".join(
            f"{scale:.16e}:{zero_point}"
            for scale, zero_point in zip(self.scales, self.zero_points, strict=True)
        )
        head = f"{storage.kind}{8 * storage.itemsize}:f32"
        if self.axis is None:
            return f"!quant.uniform<{head}, {pairs}>"
        return f"!quant.uniform<{head}:{self.axis}, {{{pairs}}}>"


@dataclass(frozen=True)
class TensorType:
    shape: Shape
    dtype: DType = F32
    quantization: Quantization | None = None

    @staticmethod
    def of_numbers(shape: Shape, dtype: DType) -> "TensorType":
        """The type of an ONNX tensor. Bytes are quantized, since a bare `i8` has no sign."""
        return TensorType(shape, dtype, Quantization() if dtype in (I8, U8) else None)

    def with_shape(self, shape: Sequence[Size]) -> "TensorType":
        return replace(self, shape=tuple(shape))

    def __str__(self) -> str:
        sizes = "".join("?x" if size is None else f"{size}x" for size in self.shape)
        if self.quantization is None:
            return f"tensor<{sizes}{SIGNLESS_NAMES[self.dtype]}>"
        return f"tensor<{sizes}{self.quantization.format(self.dtype)}>"


@dataclass(frozen=True)
class Value:
    """An SSA value of tensor type."""

    name: str
    type: TensorType

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype


Clause = Value | Sequence[int] | str | int | bool | None


def quote(text: str | bytes) -> str:
    """`text` as an MLIR string. Protobuf hands over a name that is not UTF-8 as bytes."""
    data = text.encode() if isinstance(text, str) else text
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)
    return f'"{"".join(escaped)}"'


def _format_clause(keyword: str, clause: Clause) -> str:
    if clause is None or clause is False:
        return ""
    if clause is True:
        return f" {keyword}"
    if isinstance(clause, Value):
        return f" {keyword}({clause.name})"
    return f" {keyword} = {clause if isinstance(clause, str | int) else list(clause)}"


class Builder:
    """Writes `@main`, an op at a time. Each op is located at the name in `location`."""

    def __init__(self) -> None:
        self.location = ""
        self._arguments: list[str] = []
        self._lines: list[str] = []
        self._blobs: dict[str, Array] = {}

    def argument(self, name: str, type: TensorType) -> Value:
        value = Value(f"%arg{len(self._arguments)}", type)
        self._arguments.append(f"{value.name}: {type} loc({quote(name)})")
        return value

    def emit(self, op: str) -> str:
        """Appends the text of an op that has one result, and returns that result's name."""
        name = f"%{len(self._lines)}"
        self._lines.append(f"  {name} = {op} loc({quote(self.location)})\n")
        return name

    def qops(
        self, mnemonic: str, operands: Sequence[Value], result: TensorType, **clauses: Clause
    ) -> Value:
        """A `qops` op. Clauses that are `None` or `False` are left out."""
        names = ", ".join(operand.name for operand in operands)
        syntax = "".join(_format_clause(*item) for item in clauses.items())
        typed = [*operands, *(clause for clause in clauses.values() if isinstance(clause, Value))]
        types = ", ".join(str(operand.type) for operand in typed)
        return Value(self.emit(f"qops.{mnemonic} {names}{syntax} : ({types}) -> {result}"), result)

    def constant(self, array: Array, name: str) -> Value:
        """An `arith.constant`, whose bytes go in a resource named after `name`."""
        type = TensorType(array.shape, array.dtype)
        if array.size == 0:
            attribute = "dense<>"
        elif array.size == 1:
            attribute = f'dense<"0x{_hex(array)}">'
        else:
            key = re.sub(r"[^\w.]|^(?![a-z])", "_", str(name), flags=re.ASCII | re.IGNORECASE)
            while key in self._blobs:
                key += f"_{len(self._blobs)}"
            self._blobs[key] = array
            attribute = f"dense_resource<{key}>"
        return Value(self.emit(f"arith.constant {attribute} : {type}"), type)

    def reinterpret(self, value: Value, quantization: Quantization | None) -> Value:
        """The same integers under other parameters, or with `None` as bare storage."""
        if value.type.quantization == quantization:
            return value
        if value.type.quantization is not None and quantization is not None:
            value = self.reinterpret(value, None)
        type = replace(value.type, quantization=quantization)
        return Value(self.emit(f"quant.scast {value.name} : {value.type} to {type}"), type)

    def finish(self, results: Sequence[Value]) -> str:
        """The text of the module, whose function returns `results`."""
        names = ", ".join(result.name for result in results)
        types = ", ".join(str(result.type) for result in results)
        location = f"loc({quote(self.location)})"
        blobs = ",\n".join(
            f'  {key}: "0x{_BLOB_HEADER}{_hex(array)}"' for key, array in self._blobs.items()
        )
        return (
            f"func.func @main({', '.join(self._arguments)}) -> ({types}) {{\n"
            f"{''.join(self._lines)}"
            f"  return {names} : {types} {location}\n"
            f"}} {location}\n"
            f"{{-# dialect_resources: {{ builtin: {{\n{blobs}\n}} }} #-}}\n"
        )


def _hex(array: Array) -> str:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes().hex()
