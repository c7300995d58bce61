"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from onnx import TensorProto

from qops.onnx.constants import Tensor
from qops.onnx.glue import emit_cast
from qops.onnx.ir import BYTES, F32, I32, NARROW, SHORTS, U8, DType, Refusal, check_dtype
from qops.onnx.node import Node
from qops.onnx.parameters import Parameters, emit_dequantize, emit_quantize, quantize_dynamically
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import Shape, as_static
from qops.onnx.tensors import read_dtype

_QUANTIZE = f"`qops.quantize`; to 16 bits, {GENERIC}", "to 8 or 16 bits; per tensor or per axis"
_DEQUANTIZE = (
    f"`qops.dequantize`; from 16 bits, {GENERIC}",
    "from 8 or 16 bits, or int32; per tensor or per axis",
)


def read_parameters(node: Node, shape: Shape, storage: DType) -> Parameters:
    if node.attribute("block_size", 0) != 0:
        raise Refusal("blocked quantization is not supported")
    scale, axis = node.input(1, F32), None
    # A scale of symbolic size has to be a single one if the tensor has no such axis.
    has_axis = -len(shape) <= node.attribute("axis", 1) < len(shape)
    if any(size != 1 for size in scale.shape) and (has_axis or as_static(scale.shape)):
        axis = node.axis(1, len(shape))
    return Parameters.read(node, storage, scale, 2, shape, axis)


def _check_is_float(node: Node, attribute: str, *others: DType) -> None:
    dtype = read_dtype(node.attribute(attribute, 0) or TensorProto.FLOAT)
    check_dtype(attribute, dtype, [F32, *others])


@converts("QuantizeLinear", *_QUANTIZE)
@converts("com.microsoft.QuantizeLinear", *_QUANTIZE)
def quantize_linear(node: Node) -> Tensor:
    x = node.input(0, F32)
    _check_is_float(node, "precision")
    node.attribute("saturate", 1)  # Integers always saturate.
    if declared := node.attribute("output_dtype", 0):
        storage = read_dtype(declared)
    else:
        storage = node.input(2, *BYTES, *SHORTS).dtype if node.has_input(2) else U8
    check_dtype("the result", storage, (*BYTES, *SHORTS))
    return emit_quantize(node.builder, x, read_parameters(node, x.shape, storage))


@converts("DequantizeLinear", *_DEQUANTIZE)
@converts("com.microsoft.DequantizeLinear", *_DEQUANTIZE)
def dequantize_linear(node: Node) -> Tensor:
    x = node.input(0, *BYTES, *SHORTS, I32)
    _check_is_float(node, "output_dtype", *NARROW)
    return emit_dequantize(node.builder, x, read_parameters(node, x.shape, x.dtype))


@converts("DynamicQuantizeLinear", "`qops.quantize` to `!qops.dynamic<u8>`")
def dynamic_quantize_linear(node: Node) -> list[Tensor]:
    codes, scale, zero_point = quantize_dynamically(node.builder, node.input(0, F32))
    return [codes, scale, emit_cast(node.builder, zero_point, U8)]
