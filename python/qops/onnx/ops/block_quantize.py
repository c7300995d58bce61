"""QuantizeLinear and DequantizeLinear with a `block_size`, and low-bit weights without one."""

import math
from functools import partial

import numpy as np

from qops.onnx.blocked import (
    emit_dequantize_blocks,
    pack_constant,
    repeat_blocks,
    require_block_shape,
)
from qops.onnx.constants import Constant, Tensor
from qops.onnx.glue import apply
from qops.onnx.ir import BYTES, F32, DType, Mismatch, Refusal
from qops.onnx.low_bits import is_low_bit, read_code_type, widened, with_bytes
from qops.onnx.node import Node
from qops.onnx.parameters import dequantize_element, quantize_element

# From this many weights on, dequantizing them on each call would take milliseconds.
_LARGE = 2**20
_SELECTIONS = (
    *("Cast", "Dropout", "Flatten", "Gather", "GlobalMaxPool", "Identity", "MaxPool", "Relu"),
    *("Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
)


def _read_blocks(node: Node, x: Tensor, storage: DType) -> tuple[Tensor, Tensor, int, int]:
    """The checked scales and zero points, the axis and the block size."""
    rank, block = len(x.shape), node.attribute("block_size", 0)
    if block < 0:
        raise Mismatch(f"block_size is {block}, expected it positive")
    axis, scales = node.axis(1, rank), node.input(1, F32, rank=rank)
    require_block_shape(node.builder, "scale", scales, x.shape, axis, block)
    if not node.has_input(2):
        return scales, Constant("zero_point", np.zeros([1] * rank, widened(storage))), axis, block
    if widened(given := read_code_type(node, 2)) != widened(storage):
        raise Refusal(f"its zero point is {given}, expected {storage}")
    zero_points = node.inputs[2]
    inputs = {2: zero_points if isinstance(zero_points, Constant) else node.input(2)}
    zero_points = with_bytes(node.with_inputs(inputs)).input(0, widened(storage), rank=rank)
    require_block_shape(node.builder, "zero point", zero_points, x.shape, axis, block)
    return scales, zero_points, axis, block


def _read_element_parameters(node: Node, x: Tensor, storage: DType) -> list[Tensor]:
    scales, zero_points, axis, block = _read_blocks(node, x, storage)
    return [
        p if set(p.shape) == {1} else repeat_blocks(node.builder, p, x, axis, block)
        for p in (scales, zero_points)
    ]


def quantize_in_blocks(node: Node, x: Tensor, storage: DType) -> Tensor:
    """The codes, which for a low-bit `storage` are bytes that are not yet saturated to it."""
    parameters = _read_element_parameters(node, x, storage)
    return apply(node.builder, partial(quantize_element, widened(storage)), x, *parameters)


def dequantize_in_blocks(node: Node, storage: DType) -> Tensor:
    builder, x = node.builder, node.item(0)
    if isinstance(x, Constant):
        scales, zero_points, axis, block = _read_blocks(node, x, storage)
        if isinstance(scales, Constant) and isinstance(zero_points, Constant):
            packed = pack_constant(builder, x, scales.evaluate(), zero_points.array, axis, block)
            if packed:
                return emit_dequantize_blocks(builder, packed)
        builder.remarks[builder.location] = (
            "these weights do not stay packed: that takes constant parameters, and a block size "
            "that is a multiple of 16, along the last axis or the first of a matrix"
        )
    codes = with_bytes(node).input(0, widened(storage))
    parameters = _read_element_parameters(node, codes, storage)
    return apply(builder, dequantize_element, codes, *parameters)


def _may_be_quantized(node: Node) -> bool:
    """Whether `--qops-fuse-qdq` might find a dequantize behind the first input."""
    while source := node.producer(0, *_SELECTIONS):
        node = source
    return node.producer(0, "DequantizeLinear") is not None


def read_weights(node: Node, index: int, axis: int) -> Tensor:
    """An input of floats, which is summed or kept whole along `axis`.

    A low-bit matrix, or a large one of bytes, with one scale or one for each slice across `axis`,
    gets blocks along it. Beside a quantized activation it stays bytes, for the integer op.
    """
    reals, source = node.input(index, F32), node.producer(index, "DequantizeLinear")
    codes = source and source.inputs[0]
    if not (isinstance(codes, Constant) and len(codes.shape) == 2):
        return reals
    is_large = index == 1 and codes.dtype in BYTES and math.prod(codes.shape) >= _LARGE
    if not (is_low_bit(codes.dtype) or (is_large and not _may_be_quantized(node))):
        return reals
    if not (isinstance(reals, Constant) and reals.quantization) or reals.axis == axis:
        return reals
    if index == 1 and node.producer(0, "DequantizeLinear"):
        return reals
    # A repair of bad scales may have changed the codes.
    repaired = Constant(codes.name, reals.array.astype(codes.dtype))
    if not np.array_equal(repaired.array, reals.array):
        return reals
    scales, zero_points = reals.quantization.as_arrays(2)
    zero_points = zero_points.astype(widened(codes.dtype))
    packed = pack_constant(node.builder, repaired, scales, zero_points, axis, codes.shape[axis])
    return emit_dequantize_blocks(node.builder, packed) if packed else reals
