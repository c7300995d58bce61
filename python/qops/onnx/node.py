"""An ONNX node as its converter sees it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import onnx
from onnx import helper

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_value, read_sizes
from qops.onnx.ir import DTYPES, F32, INDICES, Array, DType, Mismatch, Refusal, Value, check_dtype
from qops.onnx.sequences import Item, TensorList
from qops.onnx.sizes import ENDLESS, Size, may_be_equal, product

T = TypeVar("T")

#: Converts the nodes of a graph for the given inputs, and returns its outputs.
ConvertBody = Callable[[onnx.GraphProto, Sequence[Item]], list[Item]]

# Each size that is data takes ops of its own.
_MOST_SIZES = 1024


@dataclass
class Graph:
    """What the nodes of a graph share."""

    opset: int
    #: The model's file, beside which its external data is.
    path: Path | None
    builder: Builder
    #: For a graph in an attribute, which sees the tensors of this one.
    convert_body: ConvertBody
    #: For some Ifs, by their first output's name: whether the first branch is the one that may run.
    branches: Mapping[str, bool]
    #: How often the elements of each tensor are read.
    reads: Counter[str]
    #: By the name of each output.
    producers: dict[str, "Node"] = field(default_factory=dict)


class Node:
    def __init__(self, proto: onnx.NodeProto, inputs: Sequence[Item | None], graph: Graph) -> None:
        self.proto = proto
        self.inputs = inputs
        self.input_names: Sequence[str] = proto.input
        self.graph = graph
        self.builder = graph.builder
        self.location = graph.builder.location
        self.opset = graph.opset
        #: Its inputs, and the type of its floats, as the model has them. `inputs` has f32.
        self.stored_inputs = inputs
        self.float_type = F32
        self._attributes = {attribute.name: attribute for attribute in proto.attribute}
        #: An attribute that no converter reads might change the result, so it is refused.
        self.unread = set(self._attributes)

    def with_inputs(self, inputs: dict[int, Tensor]) -> "Node":
        """This node for another op's converter: it has only `inputs`, each in place of one here."""
        node = copy(self)
        node.inputs = node.stored_inputs = list(inputs.values())
        node.input_names = [self.input_names[index] for index in inputs]
        # The nodes that gave the old inputs say nothing of the new ones.
        node.graph = replace(self.graph, producers={})
        return node

    def producer(self, index: int, *op_types: str, output: int = 0) -> "Node | None":
        """The node that gives an input, if it is one of `op_types`."""
        node = self.graph.producers.get(self.input_names[index]) if self.has_input(index) else None
        if node is None or node.proto.op_type not in op_types:
            return None
        return node if node.proto.output[output : output + 1] == [self.input_names[index]] else None

    def attribute(self, name: str, default: T) -> T:
        """Takes an attribute, which has the type of `default` unless that is `None`."""
        if name not in self._attributes:
            return default
        self.unread.discard(name)
        value: Any = helper.get_attribute_value(self._attributes[name])
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        # ONNX's checker has no schema for the ops of other domains.
        if default is not None and (
            type(value) is not type(default)
            or (isinstance(value, list) and not all(isinstance(item, int) for item in value))
        ):
            raise Refusal(f"attribute {name!r} has the wrong type")
        return cast(T, value)

    def attributes(self, name: str, kind: type[T]) -> list[T]:
        """Takes a list of floats or of strings, which is empty if it is left out."""
        items: Any = self.attribute(name, None) or []
        if isinstance(items, list):
            items = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in items]
        if not (isinstance(items, list) and all(isinstance(item, kind) for item in items)):
            raise Refusal(f"attribute {name!r} has the wrong type")
        return items

    def axis(self, default: int, rank: int, *, may_equal_rank: bool = False) -> int:
        """Takes `axis`, which may count from the end."""
        axis = self.attribute("axis", default)
        return axis if may_equal_rank and axis == rank else check_axes([axis], rank)[0]

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def item(self, index: int) -> Item:
        """An input that may be a tensor or a sequence."""
        item = self.inputs[index] if index < len(self.inputs) else None
        if item is None:
            raise Refusal(f"input {index} is missing")
        return item

    def sequence(self, index: int) -> TensorList:
        if not isinstance(item := self.item(index), TensorList):
            raise Refusal(f"{self._describe(index)} is a tensor, expected a sequence")
        return item

    def input(self, index: int, *dtypes: DType, rank: int | range | None = None) -> Tensor:
        """An input, checked to have one of `dtypes` and `rank` where those are given."""
        tensor = self.item(index)
        if isinstance(tensor, TensorList):
            raise Refusal(f"{self._describe(index)} is a sequence, expected a tensor")
        check_dtype(self._describe(index), tensor.dtype, dtypes or DTYPES)
        ranks = [rank] if isinstance(rank, int) else rank
        if ranks is not None and len(tensor.shape) not in ranks:
            raise Refusal(
                f"{self._describe(index)} has rank {len(tensor.shape)}, "
                f"expected {' or '.join(map(str, ranks))}"
            )
        return tensor

    def alike(self, *dtypes: DType, start: int = 0) -> list[Tensor]:
        """The inputs from `start` on, which all have the same one of `dtypes`."""
        dtype = self.input(start, *dtypes).dtype
        return [self.input(index, dtype) for index in range(start, len(self.inputs))]

    def scalar(self, index: int, *dtypes: DType) -> Tensor:
        """An input that has one element."""
        tensor = self.input(index, *dtypes)
        if not all(may_be_equal(size, 1) for size in tensor.shape):
            raise Mismatch(
                f"{self._describe(index)} has shape {list(tensor.shape)}, expected one value"
            )
        message = f"input {index} has dimensions of {{0}} values, expected one"
        self.builder.require("eq", product(tensor.shape), 1, message)
        return tensor

    def floats(self, index: int) -> Value:
        return as_value(self.builder, self.input(index, F32))

    def array(self, index: int, *dtypes: DType, rank: int | range | None = None) -> Array:
        """The values of an input that has to be constant."""
        tensor = self.input(index, *dtypes, rank=rank)
        if not isinstance(tensor, Constant):
            raise Refusal(f"{self._describe(index)} is computed at run time, expected a constant")
        return tensor.evaluate()

    def integers(self, index: int, attribute: str) -> list[int]:
        """Constant numbers that are an input in newer opsets, and an attribute in older ones."""
        if not self.has_input(index):
            return self.attribute(attribute, [])
        if self.input(index, *INDICES).shape == (0,):
            return []
        return list(self.array(index, *INDICES, rank=range(2)).ravel().tolist())

    def sizes(self, index: int) -> list[Size]:
        """The integers of an input, such as a shape. If they are data, their number is static."""
        tensor = self.input(index, *INDICES, rank=range(2))
        if not isinstance(tensor, Value):
            return [self._without_overflow(size) for size in tensor.evaluate().ravel().tolist()]
        if product(tensor.shape) not in range(_MOST_SIZES + 1):
            raise Refusal(
                f"{self._describe(index)} depends on data and has shape {list(tensor.shape)}, "
                f"expected a static length of at most {_MOST_SIZES}"
            )
        # No size is this large, and a sum of a few such numbers cannot overflow.
        builder, limit = self.builder, 16 * ENDLESS
        sizes = read_sizes(builder, tensor)
        return [builder.minimum(builder.maximum(size, -limit), limit) for size in sizes]

    def run_time_axes(self, index: int) -> list[Size] | None:
        """An input of axes, unless it is constant, empty or left out."""
        is_open = self.has_input(index) and not isinstance(self.input(index), Constant)
        return (self.sizes(index) or None) if is_open else None

    def _without_overflow(self, size: Size) -> Size:
        """Sizes that passed through int32 cancel only once they are checked to have fitted."""
        exact = self.builder.facts.without_overflow.apply(size)
        self.builder.require("eq", exact, size, "a dimension of {0} has overflowed int32 to {1}")
        return exact

    def _describe(self, index: int) -> str:
        return f"input {self.input_names[index]!r}"


def check_axes(axes: Sequence[int], rank: int) -> list[int]:
    """`axes`, of which the negative ones count from the end."""
    for axis in axes:
        if not -rank <= axis < rank:
            raise Refusal(f"axis {axis} is out of range for rank {rank}")
    dims = [axis % rank for axis in axes]
    if len(set(dims)) < len(dims):
        raise Refusal(f"axes {list(axes)} name a dimension twice")
    return dims
