"""The table of converters, one for each ONNX op."""

from collections.abc import Callable
from dataclasses import dataclass

from qops.onnx.constants import Tensor
from qops.onnx.node import Node

Convert = Callable[[Node], Tensor]


@dataclass(frozen=True)
class Converter:
    convert: Convert
    #: What the op becomes and what is taken of it, for the documentation.
    becomes: str
    limits: str


#: By op type. An op outside the default domain is `domain.OpType`.
CONVERTERS: dict[str, Converter] = {}


def converts(op_type: str, becomes: str, limits: str = "") -> Callable[[Convert], Convert]:
    def register(convert: Convert) -> Convert:
        CONVERTERS[op_type] = Converter(convert, becomes, limits)
        return convert

    return register


def format_table() -> str:
    """The supported ops, as a Markdown table."""
    rows = [f"| {op} | {c.becomes} | {c.limits} |" for op, c in sorted(CONVERTERS.items())]
    return "\n".join(["| ONNX op | becomes | limits |", "|---|---|---|", *rows])
