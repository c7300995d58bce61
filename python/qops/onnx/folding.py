"""Computes at import the nodes whose inputs are all constant.

An op that we support runs through its own converter, so that it means the same whether or not it
is folded. Any other op, type or attribute is left to the evaluator of the `onnx` package.

## Constant nodes

A node whose inputs are all constant is computed at import. If qops does not support it,
`onnx.reference` computes it, so float64 arithmetic on constants is accepted too. Random ops are
never folded. A supported op is left to run time if its result has over 4,096 elements more than its
inputs, or if it keeps weights quantized.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper

from qops._compile import compile
from qops._module import Module
from qops._native import Error
from qops.onnx.blocked import is_dequantized_blocks
from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, as_value, is_worth_folding
from qops.onnx.functions import evaluate_function
from qops.onnx.ir import Mismatch, Refusal, Value
from qops.onnx.node import Node
from qops.onnx.registry import CONVERTERS
from qops.onnx.sequences import Item, TensorList

#: The first several outputs of a node, with `None` for any that it lacks.
Results = Sequence[Item | None]

# These draw new numbers on each call.
_RANDOM = ("Bernoulli", "Dropout", "Multinomial", "Random")
_ANGLES = ("Sin", "Cos", "Tan", "Asin", "Acos", "Atan")
# The evaluator would take the last bits of these from the machine.
_FUNCTIONS = {"Pow": "math.powf"} | {
    name: f"math.{name.lower()}"
    for name in (*_ANGLES, *(f"{angle}h" for angle in _ANGLES), "Erf", "Exp", "Log")
}
# For more elements than this, compiling takes less time than interpreting.
_MOST_INTERPRETED = 2**16


def _convert(node: Node, op_type: str) -> Results:
    if op_type not in CONVERTERS:
        raise Refusal("this op is not supported")
    result = CONVERTERS[op_type].convert(node)
    if node.unread:
        raise Refusal(f"attribute {min(node.unread, key=str)!r} is not supported")
    return result if isinstance(result, Sequence) else [result]


def _run(node: Node, op_type: str) -> Results:
    """Converts `node` again, into a function of its own, and runs that."""
    builder = Builder()
    builder.location = node.location
    graph = replace(node.graph, builder=builder, producers={})
    results = _convert(Node(node.proto, node.inputs, graph), op_type)
    values = [as_value(builder, x) for x in results if isinstance(x, Value)]
    if not values:
        return results
    text, resources = builder.finish(values, [str(number) for number in range(len(values))])
    module = Module(text)
    for resource in resources.items():
        module._native.define_resource(*resource)
    is_slow = sum(array.size for array in resources.values()) > _MOST_INTERPRETED
    try:
        outputs = compile(module, "host" if is_slow else "reference", threads=1)()
    except Error as error:
        raise Mismatch(str(error).removeprefix(f"{node.location}: ")) from error
    arrays = iter(outputs if len(values) > 1 else [outputs])
    return [
        Constant(node.location, np.asarray(next(arrays)).view(x.dtype))
        if isinstance(x, Value)
        else x
        for x in results
    ]


def _evaluate(node: Node, inputs: Sequence[Constant]) -> Results | None:
    """`None` if the evaluator cannot either."""
    # It takes a while to load, and few models need it.
    from onnx.reference import ReferenceEvaluator

    proto = node.proto
    if proto.domain or proto.op_type.startswith(_RANDOM):
        return None
    feeds = dict(zip(filter(None, proto.input), (x.evaluate() for x in inputs), strict=True))
    try:
        # Given only a node, the evaluator would take it to be of the newest opset.
        typed = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in proto.output if name]
        graph = helper.make_graph([proto], "folded", typed, outputs)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            arrays = iter(ReferenceEvaluator(graph, {"": node.opset}).run(None, feeds))
    # It checks little, so a bad node can make it raise anything.
    except Exception:
        return None
    found = [next(arrays) if name else None for name in proto.output]
    operands = [x.evaluate() for x in inputs] if proto.op_type in _FUNCTIONS else []
    if operands and operands[0].dtype in (np.float16, np.float32, np.float64):
        found[0] = evaluate_function(_FUNCTIONS[proto.op_type], *operands)
    return [
        Constant(name, np.asarray(x)) if isinstance(x, np.ndarray | np.generic) else None
        for name, x in zip(proto.output, found, strict=True)
    ]


def convert_or_fold(node: Node, op_type: str) -> Results:
    """The outputs of `node`, which are constant if its inputs are, unless they are far larger."""
    inputs = [x for x in node.inputs if isinstance(x, Constant)]
    # A body may read other tensors, and the evaluator would look for external data by itself.
    is_closed = not any(each.HasField("g") or each.t.external_data for each in node.proto.attribute)
    if not inputs or len(inputs) < sum(x is not None for x in node.inputs) or not is_closed:
        return _convert(node, op_type)
    try:
        results = _convert(node, op_type)
    except Refusal as refusal:
        if isinstance(refusal, Mismatch) or (folded := _evaluate(node, inputs)) is None:
            raise
        if op_type == "DequantizeLinear":
            node.builder.remarks[node.location] = f"these weights are stored as floats: {refusal}"
        return folded
    values = [x for x in results if isinstance(x, Value)]
    # Floats in place of quantized weights would keep the op that takes them from being fused.
    if not values or any(x.quantization for x in inputs):
        return results
    if any(is_dequantized_blocks(node.builder, x) for x in values):
        return results
    if any(isinstance(x, TensorList) for x in results):
        return results
    if all(is_worth_folding(x.shape, *inputs) for x in values):
        return _run(node, op_type)
    return results
