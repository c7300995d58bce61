"""MaxPool, AveragePool and GlobalAveragePool."""

from dataclasses import replace

import numpy as np

from qops.onnx.builder import Builder, Clause
from qops.onnx.codes import move_codes
from qops.onnx.constants import Tensor, as_value, known, per_tensor_value
from qops.onnx.formula import Formula, literal
from qops.onnx.geometry import SIGNAL_RANKS, Window
from qops.onnx.glue import apply, emit_map
from qops.onnx.ir import BYTES, F32, Refusal, TensorType
from qops.onnx.moves import emit_reshape, emit_transpose, from_image
from qops.onnx.node import Node
from qops.onnx.registry import converts
from qops.onnx.remap import to_channels_first, to_channels_last
from qops.onnx.sizes import Shape, product


def _read_window(node: Node, x: Tensor) -> Window:
    window = Window.read(node, x.shape, node.attribute("kernel_shape", []))
    pairs = zip(window.padding, window.extents * 2, strict=True)
    if any(isinstance(pad, int) and pad >= extent for pad, extent in pairs):
        raise Refusal(f"pads is {window.padding}, expected less than the window, {window.extents}")
    # SAME fixes the number of windows by itself.
    return replace(window, ceil_mode=bool(node.attribute("ceil_mode", 0)) and not window.is_same)


def _emit_pool(
    builder: Builder, mnemonic: str, x: Tensor, window: Window, **clauses: Clause
) -> Tensor:
    def pad(x: Tensor, zero: Tensor) -> Tensor:
        lowest = known(np.array(-np.inf if x.dtype == F32 else np.iinfo(x.dtype).min), x.dtype)
        return window.pad(builder, x, lowest if mnemonic == "max_pool2d" else zero)

    def pool(image: Tensor, window: Window, shape: Shape, layout: str | None = None) -> Tensor:
        value = per_tensor_value(builder, image)
        own = window.clauses()
        own.update(kernel=window.kernel, ceil_mode=window.ceil_mode)
        type = value.type.with_shape(shape)
        return builder.qops(mnemonic, [value], type, **own, layout=layout, **clauses)

    x, counts = emit_reshape(builder, x, window.image), window.count(builder)
    if not window.is_static:
        x, window = move_codes(builder, x, pad), window.without_padding()
    batch, channels, *sizes = x.shape
    if len(counts) == 2:
        return pool(x, window, (batch, channels, *counts))

    # A volume is pooled plane by plane, and then along its depth, with each plane as one row.
    x = emit_transpose(builder, x, to_channels_last(5))
    x = emit_reshape(builder, x, (batch * sizes[0], *sizes[1:], channels))
    x = pool(x, window.of_planes(), (batch * sizes[0], *counts[1:], channels), "nhwc")
    if not window.keeps_depth():
        x = emit_reshape(builder, x, (batch, sizes[0], product(counts[1:]), channels))
        x = pool(x, window.of_depth(), (batch, counts[0], *x.shape[2:]), "nhwc")
    x = emit_reshape(builder, x, (batch, *counts, channels))
    return emit_transpose(builder, x, to_channels_first(5))


@converts("MaxPool", "`qops.max_pool2d`", "1-D to 3-D; no `Indices` output")
def max_pool(node: Node) -> Tensor:
    node.attribute("storage_order", 0)  # It orders only the indices.
    x = node.input(0, F32, *BYTES, rank=SIGNAL_RANKS)
    y = _emit_pool(node.builder, "max_pool2d", x, _read_window(node, x))
    return from_image(node.builder, y, len(x.shape))


@converts("AveragePool", "`qops.avg_pool2d`", "1-D to 3-D")
def average_pool(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, rank=SIGNAL_RANKS)
    window, count_padding = _read_window(node, x), bool(node.attribute("count_include_pad", 0))
    y = _emit_pool(builder, "avg_pool2d", x, window, count_padding=count_padding)
    if not count_padding and not window.is_static:
        # The pool has counted the zeros that were added. This is the share of the others.
        ones = emit_map(builder, (1, 1, *window.image[2:]), lambda: literal(1, F32))
        shares = _emit_pool(builder, "avg_pool2d", ones, replace(window, image=ones.shape))
        y = apply(builder, Formula.__truediv__, y, shares)
    return from_image(builder, y, len(x.shape))


@converts("GlobalAveragePool", "`qops.avg_pool2d global`", "1-D to 3-D")
def global_average_pool(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, rank=SIGNAL_RANKS)
    image = emit_reshape(builder, x, (*x.shape[:2], product(x.shape[2:-1]), x.shape[-1]))
    type = TensorType((*x.shape[:2], 1, 1))
    result = builder.qops("avg_pool2d", [as_value(builder, image)], type, **{"global": True})
    return emit_reshape(builder, result, (*x.shape[:2], *(1 for _ in x.shape[2:])))
