"""Tensors whose values are known at import.

They stay NumPy arrays until an op needs them as operands, so that a shape or a scale never
reaches the IR, and weights reach it already in the order that their op takes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qops.onnx.ir import F32, Array, Builder, DType, Quantization, TensorType, Value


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

    def evaluate(self) -> Array:
        if self.quantization is None:
            return self.array
        along_axis = [-1 if dim == self.axis else 1 for dim in range(self.array.ndim)]
        scales = np.array(self.quantization.scales, F32).reshape(along_axis)
        zero_points = np.array(self.quantization.zero_points, np.int64).reshape(along_axis)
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

    def scaled(self, factor: float) -> "Constant":
        """Multiplied by `factor`. Integers stay as they are, so then it must be positive."""
        if self.quantization is None:
            return replace(self, array=np.asarray(self.array * np.float32(factor)))
        scales = np.array(self.quantization.scales, F32) * np.float32(factor)
        return replace(self, quantization=replace(self.quantization, scales=tuple(scales.tolist())))

    def materialize(self, builder: Builder) -> Value:
        stored = builder.constant(self.array, self.name)
        if self.quantization is None:
            type = TensorType.of_numbers(self.shape, self.dtype)
            return builder.reinterpret(stored, type.quantization)
        quantized = builder.reinterpret(stored, self.quantization)
        return builder.qops("dequantize", [quantized], TensorType(self.shape))

    def _with(self, array: Array, axis: int | None) -> "Constant":
        quantization = self.quantization and replace(self.quantization, axis=axis)
        return Constant(self.name, array, quantization)


Tensor = Value | Constant
