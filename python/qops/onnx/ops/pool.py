"""MaxPool, AveragePool and GlobalAveragePool."""

from qops.onnx.constants import Tensor
from qops.onnx.geometry import Window
from qops.onnx.ir import F32, I8, U8, Clause, Value
from qops.onnx.node import Node, Refusal
from qops.onnx.ops.shape import per_tensor_value
from qops.onnx.registry import converts


def _emit_pool(node: Node, mnemonic: str, x: Value, **clauses: Clause) -> Value:
    kernel: list[int] = node.attribute("kernel_shape", [])
    window = Window.read(node, x.shape, kernel)
    if any(pad >= extent for pad, extent in zip(window.padding, window.extents * 2, strict=True)):
        raise Refusal(f"pads is {window.padding}, expected less than the window, {window.extents}")
    ceil_mode = bool(node.attribute("ceil_mode", 0))
    result = x.type.with_shape(window.result_shape(x.shape[1], ceil_mode))
    return node.builder.qops(
        mnemonic, [x], result, kernel=kernel, ceil_mode=ceil_mode, **window.clauses(), **clauses
    )


@converts("MaxPool", "`qops.max_pool2d`", "2-D; float32, int8 or uint8; no `Indices` output")
def max_pool(node: Node) -> Tensor:
    node.attribute("storage_order", 0)  # It orders only the indices.
    x = per_tensor_value(node, node.input(0, F32, I8, U8, rank=4))
    return _emit_pool(node, "max_pool2d", x)


@converts("AveragePool", "`qops.avg_pool2d`", "2-D; float32")
def average_pool(node: Node) -> Tensor:
    count_padding = bool(node.attribute("count_include_pad", 0))
    return _emit_pool(node, "avg_pool2d", node.floats(0, rank=4), count_padding=count_padding)


@converts("GlobalAveragePool", "`qops.avg_pool2d global`", "2-D; float32")
def global_average_pool(node: Node) -> Tensor:
    x = node.floats(0, rank=4)
    result = x.type.with_shape((*x.shape[:2], 1, 1))
    return node.builder.qops("avg_pool2d", [x], result, **{"global": True})
