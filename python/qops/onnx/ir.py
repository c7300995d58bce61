"""The types and values of the imported function."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from qops.onnx.sizes import Shape, Size

Array = NDArray[Any]
DType = np.dtype[Any]

F32: DType = np.dtype(np.float32)
F16: DType = np.dtype(np.float16)
BF16: DType = np.dtype(ml_dtypes.bfloat16)
I8: DType = np.dtype(np.int8)
U8: DType = np.dtype(np.uint8)
I16: DType = np.dtype(np.int16)
U16: DType = np.dtype(np.uint16)
I32: DType = np.dtype(np.int32)
I64: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)

#: Most converters never see these; see `narrow.py`.
NARROW = (F16, BF16)
BYTES = (I8, U8)
#: Only QuantizeLinear and DequantizeLinear take these.
SHORTS = (I16, U16)
INDICES = (I32, I64)
NUMBERS = (F32, *BYTES, *INDICES)
DTYPES = (*NUMBERS, BOOL, *NARROW)
#: A tensor holds a bool as a byte, which the qops ops can move and vectors can load.
SIGNLESS_NAMES = {F32: "f32", F16: "f16", BF16: "bf16"} | {
    dtype: f"i{8 * dtype.itemsize}" for dtype in (*BYTES, *INDICES, BOOL, *SHORTS)
}


class Refusal(Exception):
    """Why one node or tensor cannot be imported. The importer adds its name."""


class Mismatch(Refusal):
    """Sizes or indices that break ONNX's rules, which is an error even in a node that is unused."""


def check_dtype(what: str, dtype: DType, expected: Sequence[DType] = DTYPES) -> None:
    if dtype not in expected:
        raise Refusal(f"{what} is {dtype}, expected {' or '.join(map(str, expected))}")


def _format_storage(storage: DType) -> str:
    return f"{'i' if storage.kind == 'i' else 'u'}{8 * storage.itemsize}"


@dataclass(frozen=True)
class Quantization:
    """The parameters of a `!quant.uniform`. The default maps each integer to itself."""

    scales: tuple[float, ...] = (1.0,)
    zero_points: tuple[int, ...] = (0,)
    axis: int | None = None

    def as_arrays(self, rank: int) -> tuple[Array, Array]:
        """The scales and the zero points, shaped to broadcast to a tensor of `rank`."""
        shape = [-1 if dim == self.axis else 1 for dim in range(rank)]
        scales, zero_points = np.array(self.scales, F32), np.array(self.zero_points, I64)
        return scales.reshape(shape), zero_points.reshape(shape)

    @cached_property
    def _pairs(self) -> str:
        # A model has many thousands, and the bits of an f64 are much quicker to write and to
        # parse than its digits.
        scales = np.array(self.scales, ">f8").tobytes().hex(" ", 8).split()
        return ", ".join(
            f"0x{scale}:{zero_point}" if zero_point else f"0x{scale}"
            for scale, zero_point in zip(scales, self.zero_points, strict=True)
        )

    def format(self, storage: DType) -> str:
        head, pairs = f"{_format_storage(storage)}:f32", self._pairs
        if self.axis is None:
            return f"!quant.uniform<{head}, {pairs}>"
        return f"!quant.uniform<{head}:{self.axis}, {{{pairs}}}>"


@dataclass(frozen=True)
class Dynamic:
    """A `!qops.dynamic`. It only leads into or out of an op: no ONNX tensor has it."""

    axis: int | None = None

    def format(self, storage: DType) -> str:
        axis = "" if self.axis is None else f", axis = {self.axis}"
        return f"!qops.dynamic<{_format_storage(storage)}{axis}>"


@dataclass(frozen=True)
class Blocked:
    """A `!qops.blocked`, which no ONNX tensor has either."""

    bits: int
    block: int
    scales: DType = F32
    has_zero_points: bool = False
    is_transposed: bool = False

    @property
    def axis(self) -> int:
        return 0 if self.is_transposed else -1

    def format(self, storage: DType) -> str:
        flags = ", zero_points" * self.has_zero_points + ", transposed" * self.is_transposed
        codes = f"{'i' if storage.kind == 'i' else 'u'}{self.bits}"
        return f"!qops.blocked<{codes}, {self.block}, {SIGNLESS_NAMES[self.scales]}{flags}>"


@dataclass(frozen=True)
class TensorType:
    shape: Shape
    dtype: DType = F32
    quantization: Quantization | Dynamic | Blocked | None = None

    @staticmethod
    def of_numbers(shape: Shape, dtype: DType) -> "TensorType":
        """The type of an ONNX tensor. Bytes are quantized, since a bare `i8` has no sign."""
        return TensorType(shape, dtype, Quantization() if dtype.itemsize == 1 else None)

    def with_shape(self, shape: Sequence[Size]) -> "TensorType":
        return replace(self, shape=tuple(shape))

    def format(self, element: str) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{element}>"

    def __str__(self) -> str:
        if self.quantization is None:
            return self.format(SIGNLESS_NAMES[self.dtype])
        return self.format(self.quantization.format(self.dtype))


@dataclass(frozen=True, eq=False)
class Table:
    """Says that each element of a tensor is a function of the byte at its place in `codes`."""

    codes: "Value"
    #: The function, at each byte read as unsigned.
    entries: Array
    #: Whether a lookup would replace upstream ops. The qops ops have integer forms of their own.
    replaces_glue: bool = False


@dataclass(frozen=True)
class Value:
    """An SSA value of tensor type. Once it is computed, it has the sizes that its type names."""

    name: str
    type: TensorType
    table: Table | None = field(default=None, compare=False)
    #: The same values before infinities became the largest f32, which a quantize may take instead.
    with_infinities: "Value | None" = field(default=None, compare=False)
    #: For 16-bit floats that a node has computed, the f32 `Tensor` that later nodes take instead.
    wide: Any = field(default=None, compare=False)
    #: The 2-bit or 4-bit type of ONNX whose codes these bytes hold.
    low_bit: DType | None = field(default=None, compare=False)

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype
