"""QuantizeLinear and DequantizeLinear."""

import numpy as np
from onnx import TensorProto

from qops.onnx.constants import Constant, Tensor
from qops.onnx.geometry import may_be_equal
from qops.onnx.ir import F32, I8, I32, U8, DType, Quantization, Shape, TensorType
from qops.onnx.node import Node, Refusal, check_dtype, format_shape, read_dtype
from qops.onnx.registry import converts

_LIMITS = "constant parameters, per tensor or per axis"


def _read_quantization(node: Node, shape: Shape, storage: DType) -> Quantization:
    if node.attribute("block_size", 0) != 0:
        raise Refusal("blocked quantization is not supported")
    scales = node.array(1, F32)
    zero_points = node.array(2, storage) if node.has_input(2) else np.zeros(scales.shape, storage)
    if scales.ndim > 1 or scales.size == 0 or zero_points.size != scales.size:
        raise Refusal(
            f"the scale has shape {format_shape(scales.shape)} and the zero point "
            f"{format_shape(zero_points.shape)}, expected two scalars or two equal vectors"
        )
    axis = None
    if scales.size == 1:
        node.attribute("axis", 1)
    else:
        axis = node.axis(1, len(shape))
        if not may_be_equal(shape[axis], scales.size):
            raise Refusal(f"it has {scales.size} scales, expected {shape[axis]} for axis {axis}")
    return Quantization(tuple(scales.ravel().tolist()), tuple(zero_points.ravel().tolist()), axis)


def _find_bad_scale(quantization: Quantization) -> float | None:
    least, most = float(np.finfo(F32).tiny), float(np.finfo(F32).max)
    return next((scale for scale in quantization.scales if not least <= scale <= most), None)


def _check_scales(quantization: Quantization) -> None:
    if (scale := _find_bad_scale(quantization)) is not None:
        raise Refusal(f"scale {scale:g} is not positive and normal")


def _check_is_f32(node: Node, attribute: str) -> None:
    check_dtype(attribute, read_dtype(node.attribute(attribute, 0) or TensorProto.FLOAT), [F32])


@converts("QuantizeLinear", "`qops.quantize`", f"to int8 or uint8; {_LIMITS}")
def quantize_linear(node: Node) -> Tensor:
    x = node.floats(0)
    _check_is_f32(node, "precision")
    node.attribute("saturate", 1)  # Integers always saturate.
    if declared := node.attribute("output_dtype", 0):
        storage = read_dtype(declared)
    else:
        storage = node.input(2).dtype if node.has_input(2) else U8
    check_dtype("the result", storage, [I8, U8])
    quantization = _read_quantization(node, x.shape, storage)
    _check_scales(quantization)
    return node.builder.qops("quantize", [x], TensorType(x.shape, storage, quantization))


@converts("DequantizeLinear", "`qops.dequantize`", f"from int8, uint8 or int32; {_LIMITS}")
def dequantize_linear(node: Node) -> Tensor:
    x = node.input(0, I8, U8, I32)
    _check_is_f32(node, "output_dtype")
    quantization = _read_quantization(node, x.shape, x.dtype)
    if isinstance(x, Constant):
        result = Constant(x.name, x.array, quantization)
        # A bias's scale is a product, which underflows on a dead channel. No type holds such a
        # scale, but the integer ops take a float bias as well.
        if x.dtype == I32 and _find_bad_scale(quantization) is not None:
            return Constant(x.name, result.evaluate())
        _check_scales(quantization)
        return result
    _check_scales(quantization)
    quantized = node.builder.reinterpret(x, quantization)
    return node.builder.qops("dequantize", [quantized], TensorType(x.shape))
