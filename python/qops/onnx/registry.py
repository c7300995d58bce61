"""The table of converters, one for each ONNX op."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from onnx import helper

from qops.onnx.constants import Tensor
from qops.onnx.node import Node
from qops.onnx.sequences import Item

#: Returns the node's output, or a list of its first several with `None` for any that it lacks.
Convert = Callable[[Node], Item | Sequence[Item | None]]
_Convert = TypeVar("_Convert", bound=Convert)

#: How the table names what an op becomes, where many share it.
GENERIC = "`linalg.generic`"

_OPSET_OF_STEPS = 21


@dataclass(frozen=True)
class Converter:
    convert: Convert
    #: What the op becomes and what is taken of it, for the documentation.
    becomes: str
    limits: str


#: By op type. An op outside the default domain is `domain.OpType`.
CONVERTERS: dict[str, Converter] = {}


def converts(op_type: str, becomes: str, limits: str = "") -> Callable[[_Convert], _Convert]:
    def register(convert: _Convert) -> _Convert:
        CONVERTERS[op_type] = Converter(convert, becomes, limits)
        return convert

    return register


def convert_as(op_type: str, node: Node) -> Tensor:
    """The first output of `node`, if it were another op."""
    result = CONVERTERS[op_type].convert(node)
    first = result[0] if isinstance(result, Sequence) else result
    assert isinstance(first, Tensor), "the op gives tensors"
    return first


def emit_op(node: Node, op_type: str, *inputs: Tensor, **attributes: Any) -> Tensor:
    """The first output of an ONNX op, as a step of `node`, which is defined by such ops."""
    names = [f"{op_type} operand {index}" for index in range(len(inputs))]
    proto = helper.make_node(op_type, names, [node.location], **attributes)
    graph = replace(node.graph, opset=_OPSET_OF_STEPS, producers={})
    return convert_as(op_type, Node(proto, inputs, graph))


def format_table() -> str:
    """The supported ops, as a Markdown table with one row for those that read the same."""
    rows: dict[tuple[str, str], list[str]] = {}
    for op_type, converter in sorted(CONVERTERS.items()):
        rows.setdefault((converter.becomes, converter.limits), []).append(op_type)
    lines = [
        f"| {', '.join(ops)} | {becomes} | {limits} |" for (becomes, limits), ops in rows.items()
    ]
    return "\n".join(["| ONNX op | becomes | limits |", "|---|---|---|", *lines])
