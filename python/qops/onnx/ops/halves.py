"""Products of 16-bit activations and 8-bit weights, as two 8-bit products.

With a code `q = 256 h + l`, and a zero point `z = 256 zh + zl` likewise,

    (q - z) s = (h - zh) 256 s + (l - zl) s

Each term is a dequantized tensor of bytes, and a conv or a matmul is linear in its input.

## 16-bit QDQ

Only QuantizeLinear and DequantizeLinear take int16 and uint16, and a model's inputs and outputs
cannot be uint16. A Conv, ConvTranspose, MatMul or Gemm of 16-bit activations and 8-bit weights runs
as two integer ops. With 16-bit weights it stays float, with a remark. Other ops run in float
between the roundings.
"""

from collections.abc import Callable
from functools import wraps

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.codes import find_codes
from qops.onnx.constants import Constant, Tensor
from qops.onnx.formula import Formula, call, convert
from qops.onnx.glue import apply
from qops.onnx.ir import BYTES, F32, I8, SHORTS, U8, DType, Value
from qops.onnx.node import Node
from qops.onnx.ops.quantize import read_parameters
from qops.onnx.parameters import Parameters, emit_dequantize


def _find_dequantize(node: Node, index: int) -> Node | None:
    """The node that gives an input from 16-bit codes."""
    producer = node.producer(index, "DequantizeLinear")
    codes = producer and producer.inputs[0]
    return producer if isinstance(codes, Constant | Value) and codes.dtype in SHORTS else None


def _split(dequantize: Node) -> list[Tensor] | None:
    """The high and the low term, if the parameters are constant and per tensor."""
    builder, codes = dequantize.builder, dequantize.input(0, *SHORTS)
    if dequantize.attribute("block_size", 0):
        return None
    quantization = read_parameters(dequantize, codes.shape, codes.dtype).static()
    if not (isinstance(codes, Value) and quantization and quantization.axis is None):
        return None
    (scale,), (zero_point,) = quantization.scales, quantization.zero_points
    if not np.finfo(F32).tiny <= scale <= np.finfo(F32).max / 256:
        return None

    def term(storage: DType, shift: int) -> Tensor:
        half = apply(builder, lambda q: convert(call("shift_right", q, shift), storage), codes)
        own_scale = Constant("scale", np.array(scale * 2**shift, F32))
        own_zero_point = Constant("zero_point", np.array(zero_point >> shift).astype(storage))
        return emit_dequantize(builder, half, Parameters(storage, own_scale, own_zero_point))

    return [term(I8 if codes.dtype.kind == "i" else U8, 8), term(U8, 0)]


def _is_from_bytes(builder: Builder, x: Tensor) -> bool:
    if isinstance(x, Constant):
        return x.quantization is not None and x.array.dtype in BYTES
    return find_codes(builder, x) is not None


def in_halves(emit: Callable[[Node], Tensor]) -> Callable[[Node], Tensor]:
    """Extends the converter of an op whose inputs are an activation, weights and maybe a bias."""

    @wraps(emit)
    def convert_product(node: Node) -> Tensor:
        builder, source = node.builder, _find_dequantize(node, 0)
        if not (source or _find_dequantize(node, 1)):
            return emit(node)
        weights = node.input(1)
        if not (source and _is_from_bytes(builder, weights) and (terms := _split(source))):
            builder.remarks[builder.location] = (
                "stays float: 16 bits are taken only in the first operand, with one constant "
                "scale, beside 8-bit weights"
            )
            return emit(node)
        bias = {2: node.input(2)} if node.has_input(2) else {}
        high = emit(node.with_inputs({0: terms[0], 1: weights}))
        low = emit(node.with_inputs({0: terms[1], 1: weights, **bias}))
        return apply(builder, Formula.__add__, high, low)

    return convert_product
