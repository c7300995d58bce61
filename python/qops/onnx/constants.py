"""Tensors whose values are known at import.

They stay NumPy arrays until an op needs them as operands, so that a shape or a scale never
reaches the IR, and weights reach it already in the order that their op takes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.ir import (
    F32,
    I32,
    I64,
    SIGNLESS_NAMES,
    Array,
    DType,
    Quantization,
    TensorType,
    Value,
    check_dtype,
)
from qops.onnx.sizes import Size, Symbol, as_static, product

# Up to here, a result is computed at import even if it is larger than what it is made from.
_SMALL = 4096


def is_good_scale(scales: Array) -> Array:
    """Which of them a quantized type can hold."""
    return np.asarray((scales >= np.finfo(F32).tiny) & (scales <= np.finfo(F32).max))


def find_bad_scale(scales: Array) -> float | None:
    is_good = is_good_scale(scales)
    return None if is_good.all() else float(scales[~is_good].flat[0])


@dataclass(frozen=True, eq=False)
class Constant:
    """`array`; or with a `quantization`, the f32 values that its integers stand for."""

    name: str
    array: Array
    quantization: Quantization | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> DType:
        return self.array.dtype if self.quantization is None else F32

    @property
    def axis(self) -> int | None:
        return None if self.quantization is None else self.quantization.axis

    @cached_property
    def widened(self) -> "Constant":
        """Its 16-bit floats as f32. All of its users share the array."""
        return Constant(self.name, self.array.astype(F32))

    def evaluate(self) -> Array:
        if self.quantization is None:
            return self.array
        scales, zero_points = self.quantization.as_arrays(self.array.ndim)
        with np.errstate(over="ignore"):
            return np.asarray((self.array - zero_points).astype(F32) * scales)

    def transposed(self, permutation: Sequence[int]) -> "Constant":
        axis = None if self.axis is None else permutation.index(self.axis)
        return self._with(self.array.transpose(permutation), axis)

    def reshaped(self, shape: tuple[int, ...]) -> "Constant | None":
        """`None` where the quantized axis would be split or merged."""
        array = self.array.reshape(shape)
        if self.axis is None:
            return self._with(array, None)
        before, size = np.prod(self.shape[: self.axis]), self.shape[self.axis]
        for axis in range(len(shape)):
            if np.prod(shape[:axis]) == before and shape[axis] == size:
                return self._with(array, axis)
        return None

    def taken(self, indices: Array, axis: int) -> "Constant":
        """The slices at a vector of `indices` along `axis`."""
        array, quantization = self.array.take(indices, axis), self.quantization
        if quantization is None or quantization.axis != axis:
            return replace(self, array=array)
        if indices.size == 0:
            return Constant(self.name, array.astype(F32))
        scales = tuple(quantization.scales[index] for index in indices)
        zero_points = tuple(quantization.zero_points[index] for index in indices)
        return Constant(self.name, array, Quantization(scales, zero_points, axis))

    def scaled(self, factor: float) -> "Constant | None":
        """Multiplied by `factor`. Integers stay as they are; `None` if no scale allows that."""
        if self.quantization is None:
            return replace(self, array=np.asarray(self.array * np.float32(factor)))
        scales = np.array(self.quantization.scales, F32) * np.float32(factor)
        if find_bad_scale(scales) is not None:
            return None
        return replace(self, quantization=replace(self.quantization, scales=tuple(scales.tolist())))

    def materialize(self, builder: Builder) -> Value:
        check_dtype(f"constant {self.name!r}", self.dtype, list(SIGNLESS_NAMES))
        stored = builder.constant(self.array, self.name)
        if self.quantization is None:
            return as_numbers(builder, stored)
        quantized = builder.reinterpret(stored, self.quantization)
        return builder.qops("dequantize", [quantized], TensorType(self.shape))

    def _with(self, array: Array, axis: int | None) -> "Constant":
        quantization = self.quantization and replace(self.quantization, axis=axis)
        return Constant(self.name, array, quantization)


@dataclass(frozen=True, eq=False)
class SizeTensor:
    """Integers or bools that come from shapes. `array` holds a `Size` for each, some symbolic."""

    array: Array
    dtype: DType

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    def evaluate(self) -> Array:
        return self.array

    def transposed(self, permutation: Sequence[int]) -> "Known":
        return known(self.array.transpose(permutation), self.dtype)

    def reshaped(self, shape: tuple[int, ...]) -> "Known":
        return known(self.array.reshape(shape), self.dtype)

    def taken(self, indices: Array, axis: int) -> "Known":
        return known(self.array.take(indices, axis), self.dtype)

    def materialize(self, builder: Builder) -> Value:
        type = TensorType(self.shape, self.dtype)
        elements = ", ".join(
            builder.emit(f"arith.index_cast {index} : index to {SIGNLESS_NAMES[self.dtype]}")
            for index in map(builder.index, self.array.flat)
        )
        return as_numbers(
            builder, builder.tensor(f"tensor.from_elements {elements} : {type}", type)
        )


Known = Constant | SizeTensor
Tensor = Value | Known


def known(array: Array, dtype: DType) -> Known:
    """The tensor of an array of numbers or sizes."""
    if array.dtype != object:
        return Constant("constant", array.astype(dtype))
    sizes = [size if isinstance(size, Symbol) else int(size) for size in array.flat]
    if (numbers := as_static(sizes)) is None:
        return SizeTensor(np.array(sizes, object).reshape(array.shape), dtype)
    wrapped = np.array([number % 2**64 for number in numbers], np.uint64)
    return known(wrapped.reshape(array.shape), dtype)


def of_sizes(sizes: Size | Sequence[Size], dtype: DType = I64) -> Known:
    return known(np.array(sizes, object), dtype)


def is_worth_folding(shape: Sequence[Size], *sources: Tensor) -> bool:
    """Whether to compute a result at import: it is small, or no larger than its sources."""
    count = product(shape)
    if as_static(shape) is None or not isinstance(count, int):
        return False
    arrays = [source.array for source in sources if not isinstance(source, Value)]
    return len(arrays) == len(sources) and count <= _SMALL + sum(array.size for array in arrays)


def as_numbers(builder: Builder, value: Value) -> Value:
    """`value` with the type that any ONNX tensor of its elements may have."""
    return builder.reinterpret(value, Quantization() if value.dtype.itemsize == 1 else None)


def as_value(builder: Builder, tensor: Tensor) -> Value:
    return tensor if isinstance(tensor, Value) else tensor.materialize(builder)


def read_sizes(builder: Builder, x: Value) -> list[Size]:
    """The elements of a tensor of int32 or int64, whose shape is static."""
    builder.has_sizes_from_data = True
    sizes: list[Size] = []
    for place in np.ndindex(*as_static(x.shape) or ()):
        indices = ", ".join(map(builder.index, place))
        element = builder.emit(f"tensor.extract {x.name}[{indices}] : {x.type}")
        name = builder.emit(f"arith.index_cast {element} : {SIGNLESS_NAMES[x.dtype]} to index")
        sizes.append(Symbol.of(name, False))
    return sizes


def as_storage(builder: Builder, tensor: Tensor) -> Value:
    """An operand for an upstream op, which takes no quantized type."""
    return builder.reinterpret(as_value(builder, tensor), None)


def per_tensor_value(builder: Builder, tensor: Tensor) -> Value:
    """An operand for an op that moves elements, which cannot carry a quantized axis along.

    In ONNX the parameters belong to the nodes around a tensor, so dropping them loses nothing.
    """
    value = as_value(builder, tensor)
    if value.type.quantization is not None and value.type.quantization.axis is not None:
        return builder.reinterpret(value, Quantization())
    return value


def unwrap(builder: Builder, x: Value) -> list[Value]:
    """The integers, the scale and the zero point of a `!qops.dynamic` tensor."""
    axis = x.type.quantization.axis if x.type.quantization else None
    shape = () if axis is None else (x.shape[axis],)
    types = TensorType(x.shape, x.dtype), TensorType(shape, F32), TensorType(shape, I32)
    text = f"qops.unwrap {x.name} : ({x.type}) -> ({', '.join(map(str, types))})"
    name = builder.emit(text, results=len(types))
    return [as_numbers(builder, Value(f"{name}#{i}", type)) for i, type in enumerate(types)]
