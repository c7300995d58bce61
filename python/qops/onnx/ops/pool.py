"""MaxPool, AveragePool and GlobalAveragePool."""

from qops.onnx.builder import Clause
from qops.onnx.constants import Tensor, as_value, per_tensor_value
from qops.onnx.geometry import SIGNAL_RANKS, Window, image_shape
from qops.onnx.ir import BYTES, F32, Refusal, TensorType
from qops.onnx.moves import emit_reshape, from_image
from qops.onnx.node import Node
from qops.onnx.registry import converts


def _emit_pool(node: Node, mnemonic: str, x: Tensor, **clauses: Clause) -> Tensor:
    builder = node.builder
    window = Window.read(node, x.shape, node.attribute("kernel_shape", []))
    if any(pad >= extent for pad, extent in zip(window.padding, window.extents * 2, strict=True)):
        raise Refusal(f"pads is {window.padding}, expected less than the window, {window.extents}")
    ceil_mode = bool(node.attribute("ceil_mode", 0))
    image = per_tensor_value(builder, emit_reshape(builder, x, window.image))
    type = image.type.with_shape(window.result_shape(builder, x.shape[1], ceil_mode))
    clauses = {"kernel": window.kernel, "ceil_mode": ceil_mode, **window.clauses(), **clauses}
    return from_image(builder, builder.qops(mnemonic, [image], type, **clauses), len(x.shape))


@converts("MaxPool", "`qops.max_pool2d`", "1-D or 2-D; no `Indices` output")
def max_pool(node: Node) -> Tensor:
    node.attribute("storage_order", 0)  # It orders only the indices.
    return _emit_pool(node, "max_pool2d", node.input(0, F32, *BYTES, rank=SIGNAL_RANKS))


@converts("AveragePool", "`qops.avg_pool2d`", "1-D or 2-D")
def average_pool(node: Node) -> Tensor:
    count_padding = bool(node.attribute("count_include_pad", 0))
    x = node.input(0, F32, rank=SIGNAL_RANKS)
    return _emit_pool(node, "avg_pool2d", x, count_padding=count_padding)


@converts("GlobalAveragePool", "`qops.avg_pool2d global`", "1-D or 2-D")
def global_average_pool(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, rank=SIGNAL_RANKS)
    image = as_value(builder, emit_reshape(builder, x, image_shape(x.shape)))
    type = TensorType((*x.shape[:2], 1, 1))
    result = builder.qops("avg_pool2d", [image], type, **{"global": True})
    return from_image(builder, result, len(x.shape))
