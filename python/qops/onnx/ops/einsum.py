"""Einsum, as transposes and matmuls. The operands are multiplied from left to right."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from qops.onnx.broadcast import broadcast, stretch
from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_storage
from qops.onnx.formula import Formula, load, position
from qops.onnx.glue import apply, emit_map, emit_reduce
from qops.onnx.ir import F32, NUMBERS, Refusal
from qops.onnx.moves import emit_reshape, emit_transpose
from qops.onnx.node import Node
from qops.onnx.ops.weighted import Scaling, emit_matmul
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import Size, product

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"

#: A letter; or for a dimension under an ellipsis, its place from the end as a number.
Label = str


class _Factor(NamedTuple):
    tensor: Tensor
    labels: Sequence[Label]


def _expand(term: str, count: int) -> list[Label]:
    """The labels of `term`, whose ellipsis stands for `count` dimensions."""
    before, dots, after = term.partition("...")
    return [*before, *map(str, range(-count, 0) if dots else ()), *after]


def _parse(equation: str, ranks: Sequence[int]) -> tuple[list[list[Label]], list[Label]]:
    """The labels of each input, and of the output."""
    equation = equation.replace(" ", "")
    left, arrow, right = equation.partition("->")
    terms = left.split(",")
    if not re.fullmatch(rf"{_TERM}(,{_TERM})*(->{_TERM})?", equation) or len(terms) != len(ranks):
        raise Refusal(f"equation {equation!r} is not one of {len(ranks)} inputs")
    hidden = [rank - len(term.replace(".", "")) for term, rank in zip(terms, ranks, strict=True)]
    for term, rank, count in zip(terms, ranks, hidden, strict=True):
        if count < 0 or (count and "." not in term):
            raise Refusal(f"term {term!r} does not fit an input of rank {rank}")
    inputs = list(map(_expand, terms, hidden))
    if not arrow:
        right = "..." + "".join(sorted(c for c, n in Counter(left).items() if n == 1 and c != ","))
    output = _expand(right, max(hidden))
    if len(set(output)) < len(output) or not set(output) <= {c for x in inputs for c in x}:
        raise Refusal(f"output {right!r} has a label twice, or one that no input has")
    return inputs, output


def _take_diagonal(builder: Builder, factor: _Factor) -> _Factor:
    x, labels = factor
    sizes: dict[Label, Size] = {}
    for label, size in zip(labels, x.shape, strict=True):
        message = f"the dimensions labelled {label} are {{0}} and {{1}} in one input"
        sizes[label] = builder.unify(sizes.get(label, size), size, message)
    if len(sizes) == len(labels):
        return factor
    distinct = list(sizes)
    element = load(as_storage(builder, x), [position(distinct.index(c)) for c in labels])
    return _Factor(emit_map(builder, tuple(sizes.values()), lambda: element), distinct)


class _Product:
    """Multiplies factors in which a label always has the same size."""

    def __init__(self, builder: Builder, factors: Sequence[_Factor]) -> None:
        self.builder = builder
        self.sizes: dict[Label, Size] = {}
        for x, labels in factors:
            for label, size in zip(labels, x.shape, strict=True):
                (self.sizes[label],) = broadcast(builder, (self.sizes.get(label, 1),), (size,))

    def conform(self, factor: _Factor) -> _Factor:
        """A factor does not depend on a label along which it is broadcast."""
        x = stretch(self.builder, factor.tensor, tuple(self.sizes[c] for c in factor.labels))
        pairs = zip(factor.labels, x.shape, strict=True)
        labels = [c for c, size in pairs if size != 1 or self.sizes[c] == 1]
        return self.label(x, labels)

    def label(self, x: Tensor, labels: Sequence[Label]) -> _Factor:
        return _Factor(emit_reshape(self.builder, x, tuple(self.sizes[c] for c in labels)), labels)

    def arrange(self, factor: _Factor, groups: Sequence[Sequence[Label]]) -> Tensor:
        """The factor with a dimension for each group of labels, which is 1 if it has none."""
        x, labels = factor
        groups = [[c for c in group if c in labels] for group in groups]
        order = [labels.index(c) for group in groups for c in group]
        if order != sorted(order):
            x = emit_transpose(self.builder, x, order)
        shape = tuple(product(self.sizes[c] for c in group) for group in groups)
        return emit_reshape(self.builder, x, shape)

    def sum_to(self, factor: _Factor, kept: Collection[Label]) -> _Factor:
        x, labels = factor
        if axes := [axis for axis, label in enumerate(labels) if label not in kept]:
            x = emit_reduce(self.builder, "add", x, axes, keep_dims=False)
        return _Factor(x, [label for label in labels if label in kept])

    def multiply(self, a: _Factor, b: _Factor, kept: Sequence[Label]) -> _Factor:
        """Sums over the labels that are not `kept`."""
        # The kernels pack their second operand, which for a constant is done once.
        if isinstance(a.tensor, Constant):
            a, b = b, a
        a, b = self.sum_to(a, {*kept, *b.labels}), self.sum_to(b, {*kept, *a.labels})
        depth = [c for c in a.labels if c not in kept]
        if not depth or a.tensor.dtype != F32:
            labels = [*dict.fromkeys(c for c in kept if c in (*a.labels, *b.labels)), *depth]
            x, y = (self.arrange(factor, [[c] for c in labels]) for factor in (a, b))
            return self.sum_to(_Factor(apply(self.builder, Formula.__mul__, x, y), labels), kept)
        batch = [c for c in a.labels if c in b.labels and c in kept]
        rows = [c for c in a.labels if c not in b.labels]
        columns = [c for c in b.labels if c not in a.labels]
        x = self.arrange(a, [*([c] for c in batch), rows, depth])
        y = self.arrange(b, [*([c] for c in batch), depth, columns])
        return self.label(emit_matmul(self.builder, x, y, Scaling()), [*batch, *rows, *columns])


@converts("Einsum", f"`qops.matmul`; for integers, and where nothing is summed, {GENERIC}")
def einsum(node: Node) -> Tensor:
    builder, tensors = node.builder, node.alike(*NUMBERS)
    inputs, output = _parse(node.attribute("equation", ""), [len(x.shape) for x in tensors])
    factors = [
        _take_diagonal(builder, _Factor(*pair)) for pair in zip(tensors, inputs, strict=True)
    ]
    algebra = _Product(builder, factors)
    result, *rest = map(algebra.conform, factors)
    while rest:
        factor = rest.pop(0)
        result = algebra.multiply(result, factor, [*output, *(c for x in rest for c in x.labels)])
    return algebra.arrange(algebra.sum_to(result, output), [[label] for label in output])
