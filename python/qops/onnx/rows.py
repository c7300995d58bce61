"""Moves a pick of rows up, so that rows which nothing reads are not computed.

A decoder ends in the logits of its last token:

    MatMul, Add, norm, Gather    =>    Gather, MatMul, Add, norm

The nodes on the way are converted a second time, for those rows, and the builder drops their first
ops. Each computes a row from that row alone, so no bit changes. Quantized activations end the way,
since they are fused only with the very nodes around them.

## The last token

A Slice, or a Gather of one constant index, moves ahead of the nodes that work row by row. So if a
decoder returns the logits of its last token, its last feed-forward part runs for that token alone.
The move ends at a tensor that something else reads, and at a quantization.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor
from qops.onnx.ir import Value
from qops.onnx.moves import emit_range
from qops.onnx.narrow import convert_in_f32, widen
from qops.onnx.node import Node
from qops.onnx.sequences import Item
from qops.onnx.sizes import Size

_ELEMENTWISE = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Sum", "Max", "Min", "Where", "Cast", "Clip", "Identity"),
    *("Abs", "Neg", "Reciprocal", "Sqrt", "Exp", "Log", "Erf", "Tanh", "Sigmoid", "Softplus"),
    *("Relu", "LeakyRelu", "Elu", "HardSigmoid", "HardSwish", "Mish", "Swish"),
    *("Gelu", "BiasGelu", "FastGelu", "QuickGelu"),
}
#: These mix the dimensions from their `axis` on, or else only the last.
_NORMS = {
    *("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization"),
    *("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"),
}
_REDUCTIONS = {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2"}


def _is_product(node: Node) -> bool:
    """Whether it multiplies floats by a matrix of weights, which is what moving a pick saves."""
    if node.proto.op_type not in ("MatMul", "MatMulNBits") or node.producer(0, "DequantizeLinear"):
        return False
    if node.proto.op_type == "MatMulNBits":
        return True
    weights = node.inputs[1]
    if not isinstance(weights, Tensor) or len(weights.shape) != 2:
        return False
    if codes := node.producer(1, "DequantizeLinear"):
        return codes.attribute("block_size", 0) != 0
    return isinstance(weights, Constant) and not weights.quantization


def _is_separate(node: Node, axis: int) -> bool:
    """Whether `node` treats the slices along `axis`, which counts from the end, each alone."""
    op_type, x = node.proto.op_type, node.inputs[0]
    if op_type in _ELEMENTWISE:
        return True
    if not isinstance(x, Value) or (rank := len(x.shape)) < -axis:
        return False
    if op_type in _REDUCTIONS:
        is_known = not node.has_input(1) or isinstance(node.inputs[1], Constant)
        axes = node.integers(1, "axes") if is_known and node.attribute("keepdims", 1) else []
        return bool(axes) and axis % rank not in [each % rank for each in axes]
    if op_type == "Split":
        return axis != node.axis(0, rank) - rank
    if op_type in _NORMS:
        return axis < node.axis(-1, rank) - rank
    return axis < -1 and _is_product(node)


def _find_row_inputs(node: Node, axis: int, size: Size) -> list[int] | None:
    """The positions of the inputs that have rows; `None` if a pick cannot pass `node`."""
    op_type = node.proto.op_type
    if op_type not in {*_ELEMENTWISE, *_NORMS, *_REDUCTIONS, "Split", "MatMul", "MatMulNBits"}:
        return None
    if node.proto.domain not in ("", "ai.onnx", "com.microsoft") or not _is_separate(node, axis):
        return None
    broadcasts = op_type in _ELEMENTWISE or op_type in _NORMS
    positions = []
    for position, x in enumerate(node.inputs if broadcasts else node.inputs[:1]):
        if x is None or (isinstance(x, Tensor) and (len(x.shape) < -axis or x.shape[axis] == 1)):
            continue
        if not isinstance(x, Value) or node.builder.compare("eq", x.shape[axis], size) != 1:
            return None
        positions.append(position)
    return positions or None


def _find_way(pick: Node, axis: int, size: Size) -> list[tuple[Node, list[int]]]:
    """In order, the nodes that only `pick` depends on and can pass, each with its row inputs."""
    graph, way = pick.graph, []
    reads, waiting = Counter[str](), [pick.input_names[0]]
    while waiting:
        reads[name := waiting.pop()] += 1
        node = graph.producers.get(name)
        if node is None or any(reads[x] != graph.reads[x] for x in node.proto.output if x):
            continue
        if positions := _find_row_inputs(node, axis, size):
            way.append((node, positions))
            waiting += [node.input_names[position] for position in positions]
    return way[::-1]


def _convert_again(
    node: Node, positions: list[int], picked: dict[str, Item], take: Callable[[Value], Tensor]
) -> None:
    """Adds the outputs of `node` to `picked`."""
    inputs = list(node.stored_inputs)
    for position in positions:
        x = inputs[position]
        assert isinstance(x, Value), "only a value has rows"
        inputs[position] = picked.get(node.input_names[position]) or take(x)
    others = set(node.input_names) - {node.input_names[position] for position in positions}
    producers = {name: node.graph.producers[name] for name in others & node.graph.producers.keys()}
    domain, op_type = node.proto.domain, node.proto.op_type
    outer, node.builder.location = node.builder.location, node.location
    results = convert_in_f32(
        Node(node.proto, inputs, replace(node.graph, producers=producers)),
        f"{domain}.{op_type}" if domain == "com.microsoft" else op_type,
    )
    node.builder.location = outer
    picked.update({name: x for name, x in zip(node.proto.output, results, strict=False) if x})


def _take(builder: Builder, axis: int, start: Size, count: Size, step: int, x: Value) -> Value:
    rows = emit_range(builder, x, len(x.shape) + axis, start, count, step)
    assert isinstance(rows, Value), "a part of a value is one"
    if isinstance(x.wide, Value):
        return replace(rows, wide=_take(builder, axis, start, count, step, x.wide))
    return rows


def pick_rows(node: Node, x: Tensor, axis: int, start: Size, count: Size, step: int = 1) -> Tensor:
    """`emit_range`, as early as it saves work if `x` is the first input of `node`."""
    size, from_end = x.shape[axis], axis - len(x.shape)
    take = partial(_take, node.builder, from_end, start, count, step)
    picked: dict[str, Item] = {}
    if x is node.inputs[0] and isinstance(x, Value) and size not in (1, count):
        for each, positions in _find_way(node, from_end, size):
            if _is_product(each) or any(each.input_names[i] in picked for i in positions):
                _convert_again(each, positions, picked, take)
    if not isinstance(result := picked.get(node.input_names[0]), Value):
        return emit_range(node.builder, x, axis, start, count, step)
    return result if result.dtype == x.dtype else widen(node.builder, result)
