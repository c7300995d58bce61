"""Activation functions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from qops.onnx.constants import Constant, Tensor
from qops.onnx.formula import Formula, call, clamp, where
from qops.onnx.glue import Function, apply
from qops.onnx.ir import F32, NUMBERS, Refusal, TensorType, Value
from qops.onnx.moves import emit_reshape
from qops.onnx.node import Node
from qops.onnx.registry import GENERIC, converts

_LARGEST = float(np.finfo(F32).max)


@converts("Relu", f"`qops.relu`; for integers {GENERIC}")
def relu(node: Node) -> Tensor:
    x = node.input(0, *NUMBERS)
    as_qops = partial(node.builder.qops, "relu") if x.dtype == F32 else None
    return apply(node.builder, lambda x: call("maximum", x, 0), x, as_qops=as_qops)


def _relu6(node: Node) -> Tensor:
    def as_qops(operands: Sequence[Value], type: TensorType) -> Value:
        # The dialect has relu6 only as an activation.
        zero = node.builder.constant(np.zeros((), F32), "zero")
        return node.builder.qops("add", [*operands, zero], type, activation="relu6")

    return apply(node.builder, lambda x: clamp(x, 0, 6), node.input(0), as_qops=as_qops)


def _read_bound(node: Node, index: int, name: str, default: float) -> Tensor | None:
    """A bound of Clip: an input since opset 11, and an attribute before."""
    dtype = node.input(0).dtype
    if node.has_input(index):
        return emit_reshape(node.builder, node.scalar(index, dtype), ())
    bound = node.attribute(name, default if dtype == F32 else None)
    return None if bound is None else Constant(name, np.array(bound, node.input(0, F32).dtype))


def _get_number(bound: Tensor | None) -> float | None:
    return bound.evaluate().item() if isinstance(bound, Constant) else None


@converts("Clip", f"relu or relu6 where it is one, or else {GENERIC}")
def clip(node: Node) -> Tensor:
    x = node.input(0, *NUMBERS)
    # A bound that is left out is the largest finite number, so even then no infinity stays.
    low, high = _read_bound(node, 1, "min", -_LARGEST), _read_bound(node, 2, "max", _LARGEST)
    if x.dtype == F32 and _get_number(low) == 0:
        if _get_number(high) == 6:
            return _relu6(node)
        if _get_number(high) == math.inf:
            return relu(node)
        if _get_number(high) == _LARGEST:
            rectified = relu(node)
            y = apply(node.builder, lambda x: call("minimum", x, _LARGEST), rectified)
            if isinstance(y, Value) and isinstance(rectified, Value):
                return replace(y, with_infinities=rectified)
            return y
    for primitive, bound in (("maximum", low), ("minimum", high)):
        if bound is not None:
            x = apply(node.builder, partial(call, primitive), x, bound)
    return x


def _activate(node: Node, function: Function) -> Tensor:
    return apply(node.builder, function, node.input(0, F32))


@converts("Sigmoid", GENERIC, "float32")
def sigmoid(node: Node) -> Tensor:
    return _activate(node, lambda x: 1 / (1 + call("exp", -x)))


@converts("HardSigmoid", GENERIC, "float32")
def hard_sigmoid(node: Node) -> Tensor:
    slope, offset = node.attribute("alpha", 0.2), node.attribute("beta", 0.5)
    return _activate(node, lambda x: clamp(x * slope + offset, 0, 1))


@converts("HardSwish", GENERIC, "float32")
def hard_swish(node: Node) -> Tensor:
    return _activate(node, lambda x: x * clamp(x * (1 / 6) + 0.5, 0, 1))


@converts("LeakyRelu", GENERIC, "float32")
def leaky_relu(node: Node) -> Tensor:
    slope = node.attribute("alpha", 0.01)
    return _activate(node, lambda x: where(x < 0, x * slope, x))


@converts("PRelu", GENERIC, "float32")
def parametric_relu(node: Node) -> Tensor:
    return apply(node.builder, lambda x, slope: where(x < 0, x * slope, x), *node.alike(F32))


def _elu(x: Formula, floor: float, width: float = 1) -> Formula:
    return where(x < 0, (call("exp", x / width) - 1) * floor, x)


@converts("Elu", GENERIC, "float32")
def elu(node: Node) -> Tensor:
    floor = node.attribute("alpha", 1.0)
    return _activate(node, lambda x: _elu(x, floor))


@converts("Selu", GENERIC, "float32")
def selu(node: Node) -> Tensor:
    floor, gain = node.attribute("alpha", 1.6732631922), node.attribute("gamma", 1.0507010221)
    return _activate(node, lambda x: _elu(x, floor) * gain)


@converts("Celu", GENERIC, "float32")
def celu(node: Node) -> Tensor:
    floor = node.attribute("alpha", 1.0)
    return _activate(node, lambda x: _elu(x, floor, floor))


def _softplus(x: Formula) -> Formula:
    # In this form the exponential cannot overflow.
    return call("maximum", x, 0) + call("log1p", call("exp", -call("abs", x)))


@converts("Softplus", GENERIC, "float32")
def softplus(node: Node) -> Tensor:
    return _activate(node, _softplus)


@converts("Mish", GENERIC, "float32")
def mish(node: Node) -> Tensor:
    return _activate(node, lambda x: x * call("tanh", _softplus(x)))


@converts("Swish", GENERIC, "float32")
def swish(node: Node) -> Tensor:
    slope = node.attribute("alpha", 1.0)
    return _activate(node, lambda x: x / (1 + call("exp", x * -slope)))


@converts("Softsign", GENERIC, "float32")
def softsign(node: Node) -> Tensor:
    return _activate(node, lambda x: x / (1 + call("abs", x)))


@converts("ThresholdedRelu", GENERIC, "float32")
def thresholded_relu(node: Node) -> Tensor:
    threshold = node.attribute("alpha", 1.0)
    return _activate(node, lambda x: where(x > threshold, x, 0))


@converts("Shrink", GENERIC, "float32")
def shrink(node: Node) -> Tensor:
    limit, bias = node.attribute("lambd", 0.5), node.attribute("bias", 0.0)
    return _activate(node, lambda x: where(x < -limit, x + bias, where(x > limit, x - bias, 0)))


@converts("Gelu", GENERIC, "float32")
@converts("com.microsoft.Gelu", GENERIC, "float32")
def gelu(node: Node) -> Tensor:
    mode = node.attribute("approximate", "none")
    if mode not in ("none", "tanh"):
        raise Refusal(f"approximate {mode!r} is unknown")

    def gate(x: Formula) -> Formula:
        if mode == "none":
            return call("erf", x * math.sqrt(0.5))
        return call("tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))

    return _activate(node, lambda x: 0.5 * x * (1 + gate(x)))
