"""Moves the codes of a dequantized tensor instead of its floats.

    move(dequantize(codes))  =>  dequantize(move(codes))

That is a quarter of the bytes, and the op that follows still sees a dequantize to fuse with.
"""

from collections.abc import Callable

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_numbers, known
from qops.onnx.glue import emit_cast
from qops.onnx.ir import BYTES, F32, Quantization, Value
from qops.onnx.moves import emit_reshape
from qops.onnx.parameters import Parameters, emit_dequantize

#: Takes a tensor, and the scalar that stands for real zero in it.
Move = Callable[[Tensor, Tensor], Tensor]


def find_codes(builder: Builder, x: Tensor) -> tuple[Tensor, Parameters] | None:
    """The bytes that `x` dequantizes, if they have one scale and one zero point."""
    if not isinstance(x, Value):
        return None
    if (op := builder.definition(x)).mnemonic == "reshape":
        found = find_codes(builder, op.operands[0])
        return found and (emit_reshape(builder, found[0], x.shape), found[1])
    if op.mnemonic != "dequantize":
        return None
    codes = op.operands[0]
    quantization = codes.type.quantization
    if codes.dtype not in BYTES or quantization is None or quantization.axis is not None:
        return None
    if isinstance(quantization, Quantization):
        scale = Constant("scale", np.array(quantization.scales[0], F32))
        zero_point = Constant("zero_point", np.array(quantization.zero_points[0], codes.dtype))
        return codes, Parameters(codes.dtype, scale, zero_point)
    if (wrap := builder.definition(codes)).mnemonic != "wrap":
        return None
    return as_numbers(builder, wrap.operands[0]), Parameters(
        codes.dtype, wrap.operands[1], wrap.operands[2]
    )


def move_codes(builder: Builder, x: Tensor, move: Move, zero: Tensor | None = None) -> Tensor:
    """`move` of `x`. If that already is codes, `zero` is their zero point."""
    if not (found := find_codes(builder, x)):
        return move(x, emit_cast(builder, zero, x.dtype) if zero else known(np.zeros(()), x.dtype))
    codes, parameters = found
    moved = move(codes, emit_cast(builder, parameters.zero_point, codes.dtype))
    return emit_dequantize(builder, moved, parameters)
