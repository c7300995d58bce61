"""DepthToSpace and SpaceToDepth, which trade square blocks of pixels for channels."""

from qops.onnx.codes import move_codes
from qops.onnx.constants import Tensor
from qops.onnx.glue import require_sizes
from qops.onnx.ir import Refusal
from qops.onnx.moves import emit_reshape, emit_transpose
from qops.onnx.node import Node
from qops.onnx.registry import GENERIC, converts
from qops.onnx.remap import emit_remap
from qops.onnx.sizes import Size


def _read_block(node: Node) -> tuple[int, bool]:
    """Its side, and whether the pixels of one channel lie together."""
    side, mode = node.attribute("blocksize", 0), node.attribute("mode", "DCR")
    if not 1 <= side < 2**24:
        raise Refusal(f"blocksize is {side}, expected it from 1 to {2**24 - 1}")
    if mode not in ("CRD", "DCR"):
        raise Refusal(f"mode is {mode!r}, expected CRD or DCR")
    return side, mode == "CRD"


def _divide(node: Node, x: Tensor, dim: int, divisor: int) -> Size:
    quotient = node.builder.quotient(x.shape[dim], divisor)
    message = f"dimension {dim} is {{1}}, expected a multiple of {divisor}"
    node.builder.require("eq", quotient * divisor, x.shape[dim], message)
    return quotient


@converts("DepthToSpace", GENERIC)
def depth_to_space(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, rank=4)
    (side, is_together), (batch, _, height, width) = _read_block(node), x.shape
    channels = _divide(node, x, 1, side * side)
    shape = batch, channels, height * side, width * side
    require_sizes(builder, shape)

    def move(x: Tensor, _: Tensor) -> Tensor:
        if is_together or isinstance(channels, int):
            pixel = f"((d2 mod {side}) * {side} + d3 mod {side})"
            channel = (
                f"d1 * {side * side} + {pixel}" if is_together else f"{pixel} * {channels} + d1"
            )
            indices = ["d0", channel, f"d2 floordiv {side}", f"d3 floordiv {side}"]
            return emit_remap(builder, x, shape, indices)
        # An affine map cannot multiply by a symbolic size.
        blocks = emit_reshape(builder, x, (batch, side, side, channels, height, width))
        return emit_reshape(builder, emit_transpose(builder, blocks, [0, 3, 4, 1, 5, 2]), shape)

    return move_codes(builder, x, move)


@converts("SpaceToDepth", GENERIC)
def space_to_depth(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, rank=4)
    (side, is_together), (batch, channels, *_) = _read_block(node), x.shape
    height, width = (_divide(node, x, dim, side) for dim in (2, 3))
    shape = batch, channels * side * side, height, width
    require_sizes(builder, shape)

    def move(x: Tensor, _: Tensor) -> Tensor:
        if is_together or (isinstance(channels, int) and channels > 0):
            split = side * side if is_together else channels
            major, minor = f"(d1 floordiv {split})", f"(d1 mod {split})"
            channel, pixel = (major, minor) if is_together else (minor, major)
            row, column = f"{pixel} floordiv {side}", f"{pixel} mod {side}"
            indices = ["d0", channel, f"d2 * {side} + {row}", f"d3 * {side} + {column}"]
            return emit_remap(builder, x, shape, indices)
        blocks = emit_reshape(builder, x, (batch, channels, height, side, width, side))
        return emit_reshape(builder, emit_transpose(builder, blocks, [0, 3, 5, 1, 2, 4]), shape)

    return move_codes(builder, x, move)
