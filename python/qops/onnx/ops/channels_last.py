"""ONNX Runtime's ops with the channels last, which its highest level of optimization writes.

Each is the usual op between two transposes, and those cancel against their neighbours'.
"""

from collections.abc import Callable
from copy import copy
from functools import partial

from qops.onnx.constants import Tensor
from qops.onnx.geometry import SIGNAL_RANKS
from qops.onnx.moves import emit_transpose
from qops.onnx.node import Node
from qops.onnx.registry import convert_as, converts
from qops.onnx.remap import to_channels_first, to_channels_last

_BECOMES = "the op without `Nhwc` or a domain, between transposes"


def _transposed(node: Node, convert: Callable[[Node], Tensor]) -> Tensor:
    x, inner = node.input(0, rank=SIGNAL_RANKS), copy(node)
    rank = len(x.shape)
    inner.inputs = [emit_transpose(node.builder, x, to_channels_first(rank)), *node.inputs[1:]]
    return emit_transpose(node.builder, convert(inner), to_channels_last(rank))


def in_either_layout(node: Node, convert: Callable[[Node], Tensor]) -> Tensor:
    """`convert` takes the channels first, and `node` may have `channels_last`."""
    return _transposed(node, convert) if node.attribute("channels_last", 0) else convert(node)


@converts("com.microsoft.QLinearConv", _BECOMES)
def qlinear_conv(node: Node) -> Tensor:
    return in_either_layout(node, partial(convert_as, "QLinearConv"))


@converts("com.microsoft.NhwcMaxPool", _BECOMES)
def max_pool(node: Node) -> Tensor:
    return _transposed(node, partial(convert_as, "MaxPool"))
