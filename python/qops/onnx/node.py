"""An ONNX node as its converter sees it."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import onnx
from onnx import helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from qops.onnx.constants import Constant, Tensor
from qops.onnx.ir import F32, SIGNLESS_NAMES, Array, Builder, DType, Shape, Value

T = TypeVar("T")


class Refusal(Exception):
    """Why one node or tensor cannot be imported. The importer adds its name."""


def format_shape(shape: Shape) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def read_dtype(code: int) -> DType:
    if code not in helper.get_all_tensor_dtypes():
        raise Refusal(f"element type {code} is unknown")
    return helper.tensor_dtype_to_np_dtype(code)


def read_tensor(tensor: onnx.TensorProto) -> Array:
    if uses_external_data(tensor):
        raise Refusal("its external data is not loaded; import the model by its path")
    read_dtype(tensor.data_type)
    if any(size < 0 for size in tensor.dims):
        raise Refusal(f"its shape {list(tensor.dims)} has a negative size")
    try:
        return numpy_helper.to_array(tensor)
    except ValueError as error:
        raise Refusal(f"its data does not match its type: {error}") from error


def check_dtype(what: str, dtype: DType, expected: Sequence[DType] = tuple(SIGNLESS_NAMES)) -> None:
    if dtype not in expected:
        raise Refusal(f"{what} is {dtype}, expected {' or '.join(map(str, expected))}")


class Operands:
    """Turns tensors into SSA values, writing each constant only once."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._materialized: dict[Constant, Value] = {}

    def value(self, tensor: Tensor) -> Value:
        if isinstance(tensor, Value):
            return tensor
        if tensor not in self._materialized:
            check_dtype(f"constant {tensor.name!r}", tensor.dtype)
            self._materialized[tensor] = tensor.materialize(self.builder)
        return self._materialized[tensor]


class Node:
    def __init__(
        self, proto: onnx.NodeProto, inputs: Sequence[Tensor | None], operands: Operands
    ) -> None:
        self.proto = proto
        self.inputs = inputs
        self.builder = operands.builder
        self.value = operands.value
        #: An attribute that no converter reads might change the result, so it is refused.
        self.unread = {attribute.name: attribute for attribute in proto.attribute}

    def attribute(self, name: str, default: T) -> T:
        """Takes an attribute. ONNX's checker has already seen that it has its schema's type."""
        if name not in self.unread:
            return default
        value: Any = helper.get_attribute_value(self.unread.pop(name))
        return cast(T, value.decode(errors="replace") if isinstance(value, bytes) else value)

    def axis(self, default: int, rank: int, *, may_equal_rank: bool = False) -> int:
        """Takes `axis`, which may count from the end."""
        axis = self.attribute("axis", default)
        if not -rank <= axis < rank + may_equal_rank:
            raise Refusal(f"axis {axis} is out of range for rank {rank}")
        return axis + rank if axis < 0 else axis

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def input(self, index: int, *dtypes: DType, rank: int | None = None) -> Tensor:
        """An input, checked to have one of `dtypes` and `rank` where those are given."""
        tensor = self.inputs[index]
        if tensor is None:
            raise Refusal(f"input {index} is missing")
        if dtypes:
            check_dtype(self._describe(index), tensor.dtype, dtypes)
        if rank is not None and len(tensor.shape) != rank:
            raise Refusal(f"{self._describe(index)} has rank {len(tensor.shape)}, expected {rank}")
        return tensor

    def floats(self, index: int, rank: int | None = None) -> Value:
        return self.value(self.input(index, F32, rank=rank))

    def array(self, index: int, *dtypes: DType, rank: int | None = None) -> Array:
        """The values of an input that has to be constant."""
        tensor = self.input(index, *dtypes, rank=rank)
        if not isinstance(tensor, Constant):
            raise Refusal(f"{self._describe(index)} is computed at run time, expected a constant")
        return tensor.evaluate()

    def _describe(self, index: int) -> str:
        return f"input {self.proto.input[index]!r}"
