"""The ops that are imported through ONNX's own definition of them in other ops."""

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import helper

from qops.onnx.bodies import instantiate, walk
from qops.onnx.constants import Tensor
from qops.onnx.ir import Refusal
from qops.onnx.node import Node
from qops.onnx.registry import converts
from qops.onnx.sequences import Item

_OPS = (
    "BlackmanWindow",
    "HammingWindow",
    "HannWindow",
    "MeanVarianceNormalization",
    "NegativeLogLikelihoodLoss",
    "RMSNormalization",
    "SoftmaxCrossEntropyLoss",
)


def _format_type(x: Tensor | None) -> bytes:
    if x is None:
        return b""
    shape = [size if isinstance(size, int) else None for size in x.shape]
    type = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), shape)
    return bytes(type.SerializeToString())


def _find_definition(node: Node, inputs: Sequence[Tensor | None]) -> onnx.FunctionProto:
    """It may depend on the opset, the attributes and the types."""
    # The package's type stubs lack the methods for definitions.
    schema: Any = onnx.defs.get_schema(node.proto.op_type, node.opset)
    fixed = [n for n in schema.function_opset_versions if n <= node.opset]
    varying = [n for n in schema.context_dependent_function_opset_versions if n <= node.opset]
    contents = b""
    try:
        if varying:
            contents = schema.get_context_dependent_function_with_opset_version(
                max(varying), node.proto.SerializeToString(), list(map(_format_type, inputs))
            )
        elif fixed:
            contents = schema.get_function_with_opset_version(max(fixed))
    except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
        raise Refusal(str(error).partition("\n")[0]) from error
    function = onnx.FunctionProto()
    function.ParseFromString(contents)
    if not function.node:
        raise Refusal("ONNX gives no definition of it for these attributes and types")
    defaults = (each.default_value for each in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function


def expand_definition(node: Node) -> list[Item | None]:
    inputs = [node.input(i) if node.has_input(i) else None for i in range(len(node.inputs))]
    body = instantiate(_find_definition(node, inputs), node.proto)
    for graph in walk(body):
        for step in graph.node:
            step.name = node.location
    node.unread.clear()
    # A definition need not compute an output that is left out.
    for index in reversed(range(len(body.output))):
        if not node.proto.output[index]:
            del body.output[index]
    results = iter(node.graph.convert_body(body, [x for x in inputs if x]))
    return [next(results) if name else None for name in node.proto.output]


for _op in _OPS:
    converts(_op, "the ops by which ONNX defines it")(expand_definition)
