"""Tensors with parameters for each block along one axis.

Weights become `!qops.blocked`. `--qops-fuse-qdq` then takes their dequantize into the FC, matmul or
gather that reads it.

## Weights of 2, 4 and 8 bits

These nodes keep their weights packed, as [`!qops.blocked`](#qopsblocked). Equal weights are stored
once.

- MatMulNBits becomes an FC. With `accuracy_level` 4 its input is quantized to int8 for each block,
  and otherwise it stays float. Fractional zero points, as HQQ writes them, cost a second, float FC.
  With `g_idx` the input is sorted by group on each call.
- GatherBlockQuantized gathers packed rows. An index outside the table is an error, where ONNX
  Runtime gives zeros.
- A DequantizeLinear of constants in blocks joins the MatMul, Gemm or Gather after it, whose
  activations stay float. The blocks must lie along the summed axis, or a table's last one, and be a
  multiple of 16 or span that axis.
- The same goes for a 2-bit or 4-bit matrix with one scale or one for each channel, and for an 8-bit
  matrix of 2^20 weights or more before a MatMul or Gemm.

Beside a quantized activation, or before a Conv, those last matrices get a byte for each weight and
the usual integer op. Any other blocked QuantizeLinear or DequantizeLinear runs element by element.
A model's input or output of 2-bit or 4-bit integers has one code in each byte.
"""

import math
from collections.abc import Sequence

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_storage, is_worth_folding
from qops.onnx.ir import BYTES, F16, F32, I8, Array, Blocked, DType, TensorType, Value
from qops.onnx.low_bits import PackedConstant, as_bytes, count_bits, is_low_bit, pack, widened
from qops.onnx.remap import emit_remap
from qops.onnx.sizes import Shape, as_static

BLOCK_MULTIPLE, LARGEST_BLOCK = 16, 4096
# Stands in for a block that spans a whole axis, or is too long.
_USUAL_BLOCK = 32


def count_blocks(size: int, block: int) -> int:
    return -(-size // block)


def _narrow_scales(scales: Tensor) -> Tensor:
    """Those of most models are `f16` numbers, whatever their type, and take half the bytes so."""
    if not isinstance(scales, Constant):
        return scales
    with np.errstate(over="ignore", under="ignore"):
        wide = scales.evaluate().astype(F32, copy=False)
        halves = wide.astype(F16)
    return Constant(scales.name, halves if np.array_equal(halves, wide) else wide)


def emit_wrap(
    builder: Builder,
    shape: Shape,
    codes: DType,
    bits: int,
    block: int,
    parts: Sequence[Tensor | None],
    is_transposed: bool = False,
) -> Value:
    """A blocked tensor of `shape`, from its bytes, its scales and its zero points, if any.

    `codes` is the byte that has their sign.
    """
    packed, scales, zero_points = parts
    assert packed and scales, "only the zero points may be left out"
    middle = 0 if codes == I8 else 2 ** (bits - 1)
    if isinstance(zero_points, Constant) and (zero_points.array == middle).all():
        zero_points = None
    operands = [
        builder.constant(builder.shared(x.array), x.name)
        if isinstance(x, Constant)
        else as_storage(builder, x)
        for x in (packed, _narrow_scales(scales), zero_points)
        if x
    ]
    blocked = Blocked(bits, block, operands[1].dtype, zero_points is not None, is_transposed)
    return builder.qops("wrap", operands, TensorType(shape, codes, blocked))


def emit_dequantize_blocks(builder: Builder, x: Value) -> Value:
    return builder.qops("dequantize", [x], TensorType(x.shape))


def is_dequantized_blocks(builder: Builder, x: Tensor) -> bool:
    if not isinstance(x, Value):
        return False
    op = builder.definition(x)
    return op.mnemonic == "dequantize" and isinstance(op.operands[0].type.quantization, Blocked)


def pad_rows(rows: Array, width: int) -> Array:
    if rows.shape[-1] == width:
        return rows
    return np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, width - rows.shape[-1])])


def pack_constant(
    builder: Builder, x: Constant, scales: Array, zero_points: Array, axis: int, block: int
) -> Value | None:
    """`x` as a blocked tensor, if there is a type for it.

    The parameters broadcast to one for each `block` along `axis`.
    """
    rank, depth, bits = len(x.shape), x.shape[axis], count_bits(x.dtype)
    is_transposed = axis != rank - 1
    is_whole = block % BLOCK_MULTIPLE == 0
    if not (is_low_bit(x.dtype) or x.dtype in BYTES) or 0 in x.shape or rank < 2:
        return None
    if (is_transposed and rank > 2) or not (is_whole or block >= depth):
        return None
    own = block
    if not is_whole or block > LARGEST_BLOCK:
        own = math.gcd(block, _USUAL_BLOCK) if is_whole else _USUAL_BLOCK
    count = count_blocks(depth, own)

    def spread(parameters: Array) -> Array:
        rows = [n for dim, n in enumerate(x.shape) if dim != axis]
        picked = np.moveaxis(parameters, axis, -1)
        picked = np.broadcast_to(picked, (*rows, count_blocks(depth, block)))
        return picked[..., np.arange(count) * own // block]

    if isinstance(x, PackedConstant) and not is_transposed and depth * bits % 8 == 0:
        packed = pad_rows(x.packed.reshape(*x.shape[:-1], -1), count * own * bits // 8)
    else:
        packed = pack(pad_rows(np.moveaxis(as_bytes(x), axis, -1), count * own), bits)
    parts = [
        Constant(x.name, packed),
        Constant(f"{x.name}.scales", spread(scales)),
        Constant(f"{x.name}.zero_points", spread(zero_points)),
    ]
    return emit_wrap(builder, x.shape, widened(x.dtype), bits, own, parts, is_transposed)


def require_block_shape(
    builder: Builder, subject: str, parameters: Tensor, shape: Shape, axis: int, block: int
) -> None:
    """Checks that `parameters`, of the right rank, has a value for each block of `shape`."""
    for dim, (given, size) in enumerate(zip(parameters.shape, shape, strict=True)):
        message = f"dimension {dim} of its {subject} is {{0}}, expected {{1}}"
        if dim == axis:
            size = builder.quotient(size + block - 1, block)
            message += f" for a block size of {block}"
        builder.require("eq", given, size, message)


def repeat_blocks(builder: Builder, parameters: Tensor, x: Tensor, axis: int, block: int) -> Tensor:
    """The parameter of each element of `x`."""
    static = as_static(x.shape)
    if isinstance(parameters, Constant) and static and is_worth_folding(static, x):
        blocks = np.arange(static[axis]) // block
        return Constant(parameters.name, parameters.evaluate().take(blocks, axis))
    indices = [f"d{dim}" for dim in range(len(x.shape))]
    indices[axis] += f" floordiv {block}"
    return emit_remap(builder, parameters, x.shape, indices)
