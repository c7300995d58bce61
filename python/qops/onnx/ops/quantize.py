"""QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear."""

from onnx import TensorProto

from qops.onnx.constants import Tensor
from qops.onnx.glue import emit_cast
from qops.onnx.ir import BYTES, F32, I32, NARROW, SHORTS, U8, DType, check_dtype
from qops.onnx.low_bits import narrow, read_code_type, widened, with_bytes
from qops.onnx.node import Node
from qops.onnx.ops.block_quantize import dequantize_in_blocks, quantize_in_blocks
from qops.onnx.parameters import Parameters, emit_dequantize, emit_quantize, quantize_dynamically
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import Shape, as_static
from qops.onnx.tensors import read_dtype

_QUANTIZE = f"`qops.quantize`; to 16 bits or in blocks, {GENERIC}", "to integers of 2 to 16 bits"
_DEQUANTIZE = (
    f"`qops.dequantize`; from 16 bits, {GENERIC}",
    "from integers of 2 to 32 bits",
)


def read_parameters(node: Node, shape: Shape, storage: DType) -> Parameters:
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
        storage = read_code_type(node, 2) if node.has_input(2) else U8
    check_dtype("the result", widened(storage), (*BYTES, *SHORTS))
    if node.attribute("block_size", 0):
        codes = quantize_in_blocks(node, x, storage)
    else:
        parameters = read_parameters(with_bytes(node), x.shape, widened(storage))
        codes = emit_quantize(node.builder, x, parameters)
    return narrow(node.builder, codes, storage)


@converts("DequantizeLinear", *_DEQUANTIZE)
@converts("com.microsoft.DequantizeLinear", *_DEQUANTIZE)
def dequantize_linear(node: Node) -> Tensor:
    _check_is_float(node, "output_dtype", *NARROW)
    storage = read_code_type(node, 0)
    if node.attribute("block_size", 0):
        check_dtype("its input", widened(storage), (*BYTES, *SHORTS, I32))
        return dequantize_in_blocks(node, storage)
    node = with_bytes(node)
    x = node.input(0, *BYTES, *SHORTS, I32)
    return emit_dequantize(node.builder, x, read_parameters(node, x.shape, x.dtype))


@converts("DynamicQuantizeLinear", "`qops.quantize` to `!qops.dynamic<u8>`")
def dynamic_quantize_linear(node: Node) -> list[Tensor]:
    codes, scale, zero_point = quantize_dynamically(node.builder, node.input(0, F32))
    return [codes, scale, emit_cast(node.builder, zero_point, U8)]
