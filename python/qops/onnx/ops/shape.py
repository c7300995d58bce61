"""The ops that make or move elements without arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qops.onnx.constants import Constant, Tensor
from qops.onnx.geometry import may_be_equal
from qops.onnx.ir import F32, I8, I64, U8, Builder, Quantization, Size, TensorType, Value
from qops.onnx.node import Node, Refusal, format_shape, read_tensor
from qops.onnx.registry import converts


def per_tensor_value(node: Node, tensor: Tensor) -> Value:
    """An operand for an op that moves elements, which cannot carry a quantized axis along.

    In ONNX the parameters belong to the nodes around a tensor, so dropping them loses nothing.
    """
    value = node.value(tensor)
    if value.type.quantization is not None and value.type.quantization.axis is not None:
        return node.builder.reinterpret(value, Quantization())
    return value


@converts("Identity", "nothing")
def identity(node: Node) -> Tensor:
    return node.input(0)


@converts("Constant", "`arith.constant`, where an op uses it", "dense numbers")
def constant(node: Node) -> Tensor:
    name = node.proto.output[0]
    if (tensor := node.attribute("value", None)) is not None:
        return Constant(name, read_tensor(tensor))
    for kind, dtype in (("float", F32), ("floats", F32), ("int", I64), ("ints", I64)):
        if (numbers := node.attribute(f"value_{kind}", None)) is not None:
            return Constant(name, np.array(numbers, dtype))
    raise Refusal("it holds no dense tensor of numbers")


def emit_transpose(node: Node, x: Tensor, permutation: list[int]) -> Tensor:
    if isinstance(x, Constant):
        return x.transposed(permutation)
    x = per_tensor_value(node, x)
    result = x.type.with_shape([x.shape[dim] for dim in permutation])
    return node.builder.qops("transpose", [x], result, permutation=permutation)


@converts("Transpose", "`qops.transpose`")
def transpose(node: Node) -> Tensor:
    x = node.input(0)
    dims = list(range(len(x.shape)))
    permutation = node.attribute("perm", dims[::-1])
    if sorted(permutation) != dims:
        raise Refusal(f"perm is {permutation}, expected each of {len(dims)} axes once")
    return emit_transpose(node, x, permutation)


@converts("Concat", "`qops.concat`", "float32, int8 or uint8")
def concat(node: Node) -> Tensor:
    first = per_tensor_value(node, node.input(0, F32, I8, U8))
    rank = len(first.shape)
    axis = node.axis(0, rank)
    parts, shape = [first], list(first.shape)
    for index in range(1, len(node.inputs)):
        part = node.value(node.input(index, first.dtype, rank=rank))
        # ONNX joins integers as they are, so none may be requantized.
        parts.append(node.builder.reinterpret(part, first.type.quantization))
        for dim, (known, size) in enumerate(zip(shape, part.shape, strict=True)):
            if dim == axis:
                shape[dim] = None if known is None or size is None else known + size
            elif not may_be_equal(known, size):
                raise Refusal(f"its inputs differ in dimension {dim}: {known} and {size}")
            elif known is None:
                shape[dim] = size
    return node.builder.qops("concat", parts, first.type.with_shape(shape), axis=axis)


@dataclass(frozen=True)
class _Extent:
    """A size of a reshaped tensor: `factor * (the input's symbolic sizes at dims) / divisor`."""

    factor: int
    dims: tuple[int, ...] = ()
    divisor: int = 1

    @staticmethod
    def of(x: Tensor, dims: Sequence[int]) -> "_Extent":
        """The number of elements in some dimensions of `x`."""
        factor = math.prod(size for dim in dims if (size := x.shape[dim]) is not None)
        return _Extent(factor, tuple(dim for dim in dims if x.shape[dim] is None))

    @property
    def size(self) -> Size:
        return None if self.dims and self.factor else self.factor // self.divisor

    def emit(self, builder: Builder, x: Value) -> str:
        def index(number: int) -> str:
            return builder.emit(f"arith.constant {number} : index")

        size = index(self.factor)
        for dim in self.dims:
            symbolic = builder.emit(f"tensor.dim {x.name}, {index(dim)} : {x.type}")
            size = builder.emit(f"arith.muli {size}, {symbolic} : index")
        size = builder.emit(f"arith.divui {size}, {index(self.divisor)} : index")
        return builder.emit(f"arith.index_cast {size} : index to i64")


def _emit_reshape(node: Node, x: Tensor, extents: Sequence[_Extent]) -> Tensor:
    shape = tuple(extent.size for extent in extents)
    static = tuple(size for size in shape if size is not None)
    if isinstance(x, Constant) and (reshaped := x.reshaped(static)):
        return reshaped
    x = per_tensor_value(node, x)
    sizes = None
    # The op infers one `?` by itself, unless the other sizes multiply to 0.
    if shape.count(None) > (0 if 0 in shape else 1):
        type = TensorType((len(shape),), I64)
        elements = ", ".join([extent.emit(node.builder, x) for extent in extents])
        sizes = Value(node.builder.emit(f"tensor.from_elements {elements} : {type}"), type)
    return node.builder.qops("reshape", [x], x.type.with_shape(shape), shape=sizes)


@converts("Flatten", "`qops.reshape`")
def flatten(node: Node) -> Tensor:
    x = node.input(0)
    dims = range(len(x.shape))
    axis = node.axis(1, len(dims), may_equal_rank=True)
    return _emit_reshape(node, x, [_Extent.of(x, dims[:axis]), _Extent.of(x, dims[axis:])])


@converts("Reshape", "`qops.reshape`", "a constant shape")
def reshape(node: Node) -> Tensor:
    x = node.input(0)
    sizes: list[int] = node.array(1, I64, rank=1).tolist()
    zero_copies = not node.attribute("allowzero", 0)
    copied = [dim for dim, size in enumerate(sizes) if size == 0 and zero_copies]
    mismatch = Refusal(f"shape {format_shape(x.shape)} cannot be reshaped to {sizes}")
    if min(sizes, default=0) < -1 or sizes.count(-1) > 1 or max(copied, default=-1) >= len(x.shape):
        raise mismatch

    # Copied dimensions cancel out, so [0, -1] has a static second size under a symbolic batch.
    rest = _Extent.of(x, [dim for dim in range(len(x.shape)) if dim not in copied])
    given = math.prod(size for dim, size in enumerate(sizes) if size != -1 and dim not in copied)
    if -1 in sizes:
        fits = given != 0 and (rest.size is None or rest.size % given == 0)
    else:
        fits = may_be_equal(rest.size, given) or (given == 0 and 0 in x.shape)
    if not fits:
        raise mismatch

    def extent(dim: int, size: int) -> _Extent:
        if dim in copied:
            return _Extent.of(x, [dim])
        return _Extent(rest.factor, rest.dims, given) if size == -1 else _Extent(size)

    return _emit_reshape(node, x, [extent(*item) for item in enumerate(sizes)])
