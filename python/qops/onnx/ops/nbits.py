"""ONNX Runtime's ops on blocked weights: MatMulNBits and GatherBlockQuantized."""

from dataclasses import dataclass

import numpy as np

from qops.onnx.blocked import (
    BLOCK_MULTIPLE,
    LARGEST_BLOCK,
    count_blocks,
    emit_dequantize_blocks,
    emit_wrap,
    pack_constant,
    pad_rows,
    require_block_shape,
)
from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_storage, as_value, known, of_sizes
from qops.onnx.formula import Formula, call, convert, load, position
from qops.onnx.glue import apply, emit_add, emit_map, emit_reduce
from qops.onnx.indices import from_start
from qops.onnx.ir import F32, I8, I32, INDICES, U8, Blocked, Mismatch, Refusal, TensorType, Value
from qops.onnx.low_bits import as_bytes, is_low_bit, pack, unpack
from qops.onnx.moves import emit_reshape
from qops.onnx.node import Node, check_axes
from qops.onnx.ops.weighted import Scaling, emit_fully_connected
from qops.onnx.registry import converts, emit_op
from qops.onnx.remap import emit_pad, emit_take
from qops.onnx.sizes import product

# The `accuracy_level` that asks for int8 activations.
_INT8_LEVEL = 4


def _read_bits(node: Node) -> int:
    if (bits := node.attribute("bits", 4)) not in (2, 4, 8):
        raise Refusal(f"bits is {bits}, expected 2, 4 or 8")
    return bits


def _read_block(node: Node, default: int) -> int:
    block = node.attribute("block_size", default)
    if not BLOCK_MULTIPLE <= block <= LARGEST_BLOCK or block & (block - 1):
        raise Mismatch(
            f"block_size is {block}, expected a power of 2 from {BLOCK_MULTIPLE} to {LARGEST_BLOCK}"
        )
    return block


@dataclass(frozen=True)
class _Weights:
    """Those of a MatMulNBits: `columns` rows of `depth` codes."""

    columns: int
    depth: int
    bits: int
    block: int

    @property
    def blocks(self) -> int:
        return count_blocks(self.depth, self.block)

    def as_rows(self, builder: Builder, subject: str, x: Tensor, width: int) -> Tensor:
        """Exporters give these tensors any rank, so only their sizes count."""
        message = (
            f"its {subject} have {{0}} elements, expected {{1}} for N = {self.columns}, "
            f"K = {self.depth}, {self.bits} bits and a block size of {self.block}"
        )
        builder.require("eq", product(x.shape), self.columns * width, message)
        return emit_reshape(builder, x, (self.columns, width))


def _unpack_zero_points(builder: Builder, packed: Tensor, bits: int, blocks: int) -> Tensor:
    if isinstance(packed, Constant):
        return Constant(packed.name, unpack(packed.array, bits)[..., :blocks])
    storage, count = as_storage(builder, packed), 8 // bits

    def read() -> Formula:
        byte = position(1) / count
        shift = convert((position(1) - byte * count) * bits, U8)
        return call("shift_right", load(storage, [position(0), byte]), shift)

    # The op ignores the bits above a code's.
    return emit_map(builder, (packed.shape[0], blocks), read)


def _read_zero_points(node: Node, weights: _Weights) -> tuple[Tensor | None, Tensor | None]:
    """Those that are codes, or else the floats."""
    if not node.has_input(3):
        return None, None
    builder, given = node.builder, node.input(3, U8, F32)
    if given.dtype == U8:
        width = count_blocks(weights.blocks * weights.bits, 8)
        packed = weights.as_rows(builder, "packed zero points", given, width)
        return _unpack_zero_points(builder, packed, weights.bits, weights.blocks), None
    floats = weights.as_rows(builder, "zero points", given, weights.blocks)
    if isinstance(floats, Constant) and np.isin(floats.evaluate(), range(2**weights.bits)).all():
        return Constant(floats.name, floats.evaluate().astype(U8)), None
    return None, floats


def _sort_into_blocks(
    node: Node, weights: _Weights, x: Tensor, packed: Tensor
) -> tuple[Tensor, Tensor]:
    """Reorders the input and the weights so that each group of `g_idx` is a block."""
    groups = node.array(4, I32, rank=1)[: weights.depth]
    usual = np.arange(weights.depth) // weights.block
    if np.array_equal(groups, usual):
        return x, packed
    order = np.argsort(groups, kind="stable")
    if not (np.array_equal(groups[order], usual) and isinstance(packed, Constant)):
        raise Refusal(
            f"g_idx is taken only with constant weights, and with {weights.block} of its "
            f"{weights.depth} values in each group but the last"
        )
    codes = pad_rows(unpack(packed.array, weights.bits)[:, order], weights.blocks * weights.block)
    x = emit_take(node.builder, x, {len(x.shape) - 1: Constant("order", order.astype(np.int64))})
    return x, Constant(packed.name, pack(codes, weights.bits))


def _shift_blocks(
    builder: Builder, weights: _Weights, x: Tensor, scales: Tensor, zero_points: Tensor
) -> Tensor:
    """What float zero points add to the product with the middle code as the zero point.

    That is `(middle - z) s` times the sum of the input's block, for each block.
    """
    middle, last = 2 ** (weights.bits - 1), len(x.shape) - 1
    shifts = apply(builder, lambda s, z: (-z + middle) * s, scales, zero_points)
    padding = [0] * last + [weights.blocks * weights.block - weights.depth]
    x = emit_pad(builder, x, [0] * (last + 1), padding, known(np.zeros(()), F32))
    x = emit_reshape(builder, x, (*x.shape[:-1], weights.blocks, weights.block))
    sums = emit_reduce(builder, "add", x, [last + 1], keep_dims=False)
    return emit_fully_connected(builder, sums, shifts, None, Scaling())


@converts(
    "com.microsoft.MatMulNBits",
    "`qops.fully_connected` with blocked weights",
    "2, 4 or 8 bits; a constant `g_idx` of full groups",
)
def matmul_n_bits(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32)
    sizes = node.attribute("N", -1), node.attribute("K", -1)
    if min(sizes) < 0 or not x.shape:
        raise Refusal(f"N and K are {sizes}, expected sizes, and an input of rank 1 or more")
    if node.attribute("weight_prepacked", 0):
        raise Refusal("its weights are prepacked for another runtime's kernels")
    if (level := node.attribute("accuracy_level", 0)) not in range(_INT8_LEVEL + 1):
        raise Refusal(f"accuracy_level is {level}, expected 0 to {_INT8_LEVEL}")
    weights = _Weights(*sizes, _read_bits(node), _read_block(node, 0))
    message = "its input's last dimension is {0}, expected K = {1}"
    builder.require("eq", x.shape[-1], weights.depth, message)
    x = emit_reshape(builder, x, (*x.shape[:-1], weights.depth))

    width = weights.blocks * weights.block * weights.bits // 8
    packed = weights.as_rows(builder, "weights", node.input(1, U8), width)
    scales = weights.as_rows(builder, "scales", node.input(2, F32), weights.blocks)
    zero_points, fractional = _read_zero_points(node, weights)
    if node.has_input(4):
        x, packed = _sort_into_blocks(node, weights, x, packed)
    bias = None
    if node.has_input(5):
        bias = as_value(builder, node.input(5, F32, rank=1))
        message = "its bias has a dimension of {0}, expected N = {1}"
        builder.require("eq", bias.shape[0], weights.columns, message)

    operand = as_value(builder, x)
    if level == _INT8_LEVEL:
        codes = TensorType(x.shape, I8, Blocked(8, weights.block))
        operand = builder.qops("quantize", [operand], codes)
    parts = packed, scales, zero_points
    w = emit_wrap(builder, sizes, U8, weights.bits, weights.block, parts)
    result = TensorType((*x.shape[:-1], weights.columns))
    y = builder.qops("fully_connected", [operand, w], result, bias=bias)
    if fractional is None:
        return y
    return emit_add(builder, y, _shift_blocks(builder, weights, x, scales, fractional))


def _read_table(node: Node, data: Constant, axis: int, block: int) -> Value | None:
    """The table of a GatherBlockQuantized as a blocked tensor, if there is a type for it."""
    builder, rank, bits = node.builder, len(data.shape), _read_bits(node)
    scales = Constant(data.name + ".scales", node.array(2, F32, rank=rank))
    is_packed = data.dtype == U8 and bits < 8
    shape = (*data.shape[:-1], data.shape[-1] * 8 // bits) if is_packed else data.shape
    require_block_shape(builder, "scales", scales, shape, axis, block)

    zero_points = np.array(2 ** (bits - 1) if data.dtype == U8 else 0, U8).reshape([1] * rank)
    if node.has_input(3):
        given = node.inputs[3]
        if not isinstance(given, Constant) or given.dtype != data.dtype or len(given.shape) != rank:
            raise Refusal("its zero points are not a constant of the data's type and rank")
        zero_points = as_bytes(given)
        if is_packed and given.shape[-1] == count_blocks(scales.shape[-1] * bits, 8):
            zero_points = unpack(zero_points, bits)[..., : scales.shape[-1]]
        subject = Constant(given.name, zero_points)
        require_block_shape(builder, "zero points", subject, shape, axis, block)
    if not is_packed:
        return pack_constant(builder, data, scales.array, zero_points, axis, block)
    if axis != rank - 1:
        return None
    packed = pad_rows(data.array, scales.shape[-1] * block * bits // 8)
    each = Constant(data.name + ".zero_points", np.broadcast_to(zero_points, scales.shape))
    return emit_wrap(builder, shape, U8, bits, block, (Constant(data.name, packed), scales, each))


@converts(
    "com.microsoft.GatherBlockQuantized",
    "`qops.gather` of a blocked table",
    "constant integer data, with blocks along its last axis unless it is a matrix",
)
def gather_block_quantized(node: Node) -> Tensor:
    builder, data = node.builder, node.item(0)
    if not (isinstance(data, Constant) and (data.dtype == U8 or is_low_bit(data.dtype))):
        raise Refusal("its data is not a constant of uint8, int4 or uint4")
    rank = len(data.shape)
    (gather_axis,) = check_axes([node.attribute("gather_axis", 0)], rank)
    (axis,) = check_axes([node.attribute("quantize_axis", 1)], rank)
    if not (table := _read_table(node, data, axis, _read_block(node, 128))):
        raise Refusal(
            f"its data, of shape {list(data.shape)}, cannot have blocks along axis {axis}"
        )
    indices = node.input(1, *INDICES)
    if gather_axis != 0 or axis == 0:
        builder.remarks[builder.location] = (
            "its whole table is dequantized on each call: only rows of blocks are picked packed"
        )
        reals = emit_dequantize_blocks(builder, table)
        return emit_op(node, "Gather", reals, indices, axis=gather_axis)
    picked = as_value(builder, apply(builder, from_start, indices, of_sizes(table.shape[0])))
    rows = table.type.with_shape((*indices.shape, *table.shape[1:]))
    return emit_dequantize_blocks(builder, builder.qops("gather", [table, picked], rows))
