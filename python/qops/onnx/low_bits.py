"""Integers of 2 and 4 bits.

A constant keeps its ONNX type, and an initializer also its packed bytes. A tensor that is computed
or passed at run time has a byte for each code.
"""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx.external_data_helper import uses_external_data

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_value
from qops.onnx.formula import clamp
from qops.onnx.glue import apply
from qops.onnx.ir import I8, U8, Array, DType, Value
from qops.onnx.node import Node
from qops.onnx.tensors import read_dtype, read_external_data, read_tensor

# By name, since NumPy has no such types of its own.
_FORMATS = {"int4": (4, I8), "uint4": (4, U8), "int2": (2, I8), "uint2": (2, U8)}


def is_low_bit(dtype: DType) -> bool:
    return dtype.name in _FORMATS


def count_bits(dtype: DType) -> int:
    return _FORMATS[dtype.name][0] if is_low_bit(dtype) else 8 * dtype.itemsize


def widened(dtype: DType) -> DType:
    """The byte that holds a low-bit code; any other type stays."""
    return _FORMATS[dtype.name][1] if is_low_bit(dtype) else dtype


def pack(codes: Array, bits: int) -> Array:
    """Bytes of `codes`, side by side along the last dimension, which must fill whole bytes."""
    count = 8 // bits
    packed = np.zeros((*codes.shape[:-1], codes.shape[-1] // count), U8)
    for slot in range(count):
        packed |= (codes[..., slot::count].view(U8) & (2**bits - 1)) << slot * bits
    return packed


def unpack(packed: Array, bits: int, dtype: DType = U8) -> Array:
    """The inverse of `pack`, for codes that `dtype` holds."""
    count = 8 // bits
    codes = np.empty((*packed.shape[:-1], packed.shape[-1] * count), dtype)
    for slot in range(count):
        codes[..., slot::count] = (packed << 8 - bits - slot * bits).view(dtype) >> 8 - bits
    return codes


class PackedConstant(Constant):
    """A low-bit initializer, which is unpacked only for as long as its `array` is needed."""

    packed: Array
    _shape: tuple[int, ...]
    _dtype: DType

    def __init__(self, name: str, packed: Array, shape: tuple[int, ...], dtype: DType) -> None:
        vars(self).update(name=name, packed=packed, _shape=shape, _dtype=dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def array(self) -> Array:
        return self.as_bytes().astype(self.dtype)

    def as_bytes(self) -> Array:
        codes = unpack(self.packed, count_bits(self.dtype), widened(self.dtype))
        return codes[: math.prod(self.shape)].reshape(self.shape)


def read_initializer(tensor: onnx.TensorProto, model: Path | None, data: bytes | None) -> Constant:
    """The arguments are those of `read_tensor`."""
    dtype, shape = read_dtype(tensor.data_type), tuple(tensor.dims)
    if is_low_bit(dtype) and min(shape, default=1) > 0:
        if uses_external_data(tensor):
            data = read_external_data(tensor, model)
        packed = np.frombuffer(data or tensor.raw_data, U8)
        if packed.size == -(-math.prod(shape) * count_bits(dtype) // 8):
            return PackedConstant(tensor.name, packed, shape, dtype)
    return Constant(tensor.name, read_tensor(tensor, model, data))


def read_code_type(node: Node, index: int) -> DType:
    """The ONNX type of an input, which may be a low-bit one."""
    x = node.item(index)
    if isinstance(x, Constant):
        return x.dtype
    return (x.low_bit or x.dtype) if isinstance(x, Value) else node.input(index).dtype


def as_bytes(x: Constant) -> Array:
    if isinstance(x, PackedConstant):
        return x.as_bytes()
    return x.array.astype(widened(x.dtype), copy=False)


def with_bytes(node: Node) -> Node:
    """`node`, with a byte for each code of its low-bit constants."""
    low = {
        index: Constant(x.name, as_bytes(x))
        for index, x in enumerate(node.inputs)
        if isinstance(x, Constant) and is_low_bit(x.dtype)
    }
    if not low:
        return node
    given = [index for index in range(len(node.inputs)) if node.has_input(index)]
    return node.with_inputs({index: low.get(index) or node.input(index) for index in given})


def narrow(builder: Builder, codes: Tensor, dtype: DType) -> Tensor:
    """Saturates bytes to `dtype`, if that is a low-bit type."""
    if not is_low_bit(dtype):
        return codes
    low = -(2 ** (count_bits(dtype) - 1)) if codes.dtype == I8 else 0
    codes = apply(builder, lambda x: clamp(x, low, low + 2 ** count_bits(dtype) - 1), codes)
    if isinstance(codes, Constant):
        return Constant(codes.name, codes.array.astype(dtype))
    return replace(as_value(builder, codes), low_bit=dtype)
