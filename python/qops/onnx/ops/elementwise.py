"""Add, Relu and Clip."""

import numpy as np

from qops.onnx.constants import Tensor
from qops.onnx.geometry import broadcast
from qops.onnx.ir import F32, Builder, TensorType, Value
from qops.onnx.node import Node, Refusal
from qops.onnx.registry import converts

_LARGEST = float(np.finfo(F32).max)


def emit_add(builder: Builder, lhs: Value, rhs: Value) -> Value:
    return builder.qops("add", [lhs, rhs], TensorType(broadcast(lhs.shape, rhs.shape)))


@converts("Add", "`qops.add`", "float32; a symbolic size never broadcasts")
def add(node: Node) -> Tensor:
    return emit_add(node.builder, node.floats(0), node.floats(1))


@converts("Relu", "`qops.relu`", "float32")
def relu(node: Node) -> Tensor:
    x = node.floats(0)
    return node.builder.qops("relu", [x], x.type)


def _read_bound(node: Node, index: int, name: str, default: float) -> float:
    """A bound of Clip: an input since opset 11, and an attribute before."""
    if not node.has_input(index):
        return node.attribute(name, default)
    bound = node.array(index, F32)
    if bound.size != 1:
        raise Refusal(f"{name} has {bound.size} values, expected one")
    return float(bound.item())


@converts("Clip", "relu or relu6", "float32; constant bounds, from 0 up or from 0 to 6")
def clip(node: Node) -> Tensor:
    low, high = _read_bound(node, 1, "min", -np.inf), _read_bound(node, 2, "max", np.inf)
    if low == 0 and high >= _LARGEST:
        return relu(node)
    if (low, high) != (0, 6):
        raise Refusal(f"it clips from {low:g} to {high:g}, expected from 0 up or from 0 to 6")
    # The dialect has relu6 only as an activation.
    x, zero = node.floats(0), node.builder.constant(np.zeros((), F32), "zero")
    return node.builder.qops("add", [x, zero], x.type, activation="relu6")
