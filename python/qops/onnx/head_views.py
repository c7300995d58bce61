"""Finds the tensor of heads that an operand of attention is only a rearrangement of.

An exporter repeats the keys' heads and transposes them in up to six nodes, each of which would
copy the whole cache. Following them shows which sizes of their source make up each dimension:

    source   [batch] [heads]         [length] [size]
    operand  [batch] [heads, repeat] [size]   [length]
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor
from qops.onnx.heads import Heads
from qops.onnx.ir import F32, NARROW, Value
from qops.onnx.node import Node
from qops.onnx.sizes import Shape, Size, product

_RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
#: Stands for a dimension of the source, where `Expand` has made one.
_REPEAT = -1


class Edge(NamedTuple):
    """An input of a node."""

    node: Node
    number: int

    @property
    def tensor(self) -> Tensor:
        return self.node.input(self.number)

    @property
    def stored(self) -> Tensor:
        """As the model has it. Widening a cache of 16-bit floats would copy it."""
        x = self.node.stored_inputs[self.number]
        return x if isinstance(x, Value) and x.wide is None else self.tensor

    def producer(self, *op_types: str) -> Node | None:
        """The node that gives it, apart from those that change nothing but a float's width."""
        node = self.node.producer(self.number, "Cast", "Dropout", "Identity", *op_types)
        if node is None or node.proto.op_type in op_types:
            return node
        source = Edge(node, 0)
        are_floats = {self.tensor.dtype, source.tensor.dtype} <= {F32, *NARROW}
        return source.producer(*op_types) if are_floats else None

    def as_scalar(self) -> float | None:
        x = self.tensor
        is_scalar = isinstance(x, Constant) and x.array.size == 1 and x.dtype == F32
        return x.evaluate().item() if isinstance(x, Constant) and is_scalar else None

    def unscaled(self) -> tuple["Edge", float] | None:
        """What it is a constant multiple of, and the factor."""
        if not (node := self.producer("Div", "Mul")):
            return None
        is_product = node.proto.op_type == "Mul"
        for number in range(1 + is_product):
            source, factor = Edge(node, number), Edge(node, 1 - number).as_scalar()
            if factor and len(source.tensor.shape) == len(self.tensor.shape):
                return source, factor if is_product else 1 / factor
        return None


class View(NamedTuple):
    source: Heads
    #: The operand is the source times this.
    factor: float
    #: Sizes that are equal unless a tensor is empty. The view holds only if they are.
    conditions: list[tuple[Size, Size]]


class _Factor(NamedTuple):
    dim: int
    size: Size


class _Arrangement:
    """The factors of each dimension of a tensor, from the outermost on. None of them is 1."""

    def __init__(self, builder: Builder, shape: Shape) -> None:
        self.usual = builder.facts.usual.apply
        self.dims = [
            [_Factor(dim, size)] * (self.usual(size) != 1) for dim, size in enumerate(shape)
        ]
        self.conditions = list[tuple[Size, Size]]((n, 1) for n in shape if self.usual(n) == 1)

    def fills(self, factors: Sequence[_Factor], size: Size) -> bool:
        actual = product(factor.size for factor in factors)
        if holds := self.usual(actual) == self.usual(size):
            self.conditions.append((actual, size))
        return holds

    def reshape(self, shape: Shape) -> bool:
        left = [factor for factors in self.dims for factor in factors]
        self.dims = []
        for size in shape:
            count = next((n for n in range(len(left) + 1) if self.fills(left[:n], size)), None)
            if count is None:
                return False
            self.dims.append(left[:count])
            del left[:count]
        return not left

    def expand(self, shape: Shape) -> bool:
        self.dims = [[] for _ in range(len(shape) - len(self.dims))] + self.dims
        for factors, size in zip(self.dims, shape, strict=True):
            if not self.fills(factors, size):
                if factors:
                    return False
                factors.append(_Factor(_REPEAT, size))
        return True

    def follow(self, node: Node, shape: Shape) -> bool:
        """Whether the factors are still known in the result of `node`, which has `shape`."""
        if node.proto.op_type == "Transpose":
            order = node.attribute("perm", list(range(len(shape)))[::-1])
            self.dims = [self.dims[dim] for dim in order]
            return True
        return self.expand(shape) if node.proto.op_type == "Expand" else self.reshape(shape)

    def is_heads(self, source: Shape, axis: int, is_transposed: bool, may_repeat: bool) -> bool:
        order = [0, axis, 3, 3 - axis] if is_transposed else [0, axis, 3 - axis, 3]
        found = [[factor.dim for factor in factors] for factors in self.dims]
        while may_repeat and found[1][-1:] == [_REPEAT]:
            found[1].pop()
        return found == [[dim] * (self.usual(source[dim]) != 1) for dim in order]


def _walk_back(edge: Edge) -> Iterator[tuple[Tensor, float, list[tuple[Node, Shape]]]]:
    """Each earlier tensor, with the factor and the moves that lead from it to `edge`."""
    factor, moves = 1.0, list[tuple[Node, Shape]]()
    while True:
        yield edge.stored, factor, moves
        if scaled := edge.unscaled():
            edge, factor = scaled[0], factor * scaled[1]
        elif node := edge.producer("Expand", "Transpose", *_RESHAPES):
            edge, moves = Edge(node, 0), [(node, edge.tensor.shape), *moves]
        else:
            return


def find_view(edge: Edge, *, is_transposed: bool = False, may_repeat: bool = False) -> View | None:
    """The earliest source of an operand `[batch, heads, length, size]`, or of its transpose."""
    found = None
    for source, factor, moves in _walk_back(edge):
        if len(source.shape) != 4:
            continue
        arrangement = _Arrangement(edge.node.builder, source.shape)
        if all(arrangement.follow(*move) for move in moves):
            for axis in (2, 1):
                if arrangement.is_heads(source.shape, axis, is_transposed, may_repeat):
                    found = View(Heads(source, axis), factor, arrangement.conditions)
    return found
