"""The normalizations of images and signals: by instance, by group, by a norm, and LRN."""

from collections.abc import Sequence

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_storage, as_value, of_sizes
from qops.onnx.formula import (
    Formula,
    call,
    clamp,
    convert,
    literal,
    load,
    position,
    repeat,
    size_of,
    where,
)
from qops.onnx.glue import apply, emit_map, emit_reduce
from qops.onnx.ir import F32, I64, Refusal, TensorType, check_dtype
from qops.onnx.moves import emit_reshape
from qops.onnx.node import Node
from qops.onnx.registry import GENERIC, converts
from qops.onnx.remap import emit_remap
from qops.onnx.sizes import Size, product
from qops.onnx.tensors import read_dtype

_RANKS = range(2, 9)
# A window of up to this many channels is one expression and not a loop.
_MOST_UNROLLED = 9


def _average(builder: Builder, x: Tensor, axes: Sequence[int]) -> Tensor:
    total = emit_reduce(builder, "add", x, axes)
    count = of_sizes(product(x.shape[axis] for axis in axes))
    return apply(builder, lambda total, count: total / convert(count, F32), total, count)


def _average_pixels(builder: Builder, x: Tensor) -> Tensor:
    """Of an image, as a pool: that takes any layout, and sums codes as integers."""
    if len(x.shape) != 4 or 0 in x.shape:
        return _average(builder, x, range(2, len(x.shape)))
    type = TensorType((*x.shape[:2], 1, 1))
    return builder.qops("avg_pool2d", [as_value(builder, x)], type, **{"global": True})


def _spread(builder: Builder, x: Tensor, channels: Size, groups: int) -> Tensor:
    """From `[batch, groups, 1]` to `[batch, channels]`."""
    shape = (x.shape[0], groups, builder.quotient(channels, groups))
    spread = emit_remap(builder, x, shape, ["d0", "d1", "0"])
    return emit_reshape(builder, spread, (x.shape[0], channels))


def _normalize(node: Node, x: Tensor, scale: Tensor, bias: Tensor, groups: int | None) -> Tensor:
    """`scale` and `bias` have a value for each channel. Without `groups`, each is its own."""
    builder, epsilon = node.builder, node.attribute("epsilon", 1e-5)
    (batch, channels), ones = x.shape[:2], (1,) * (len(x.shape) - 2)

    def average(x: Tensor) -> Tensor:
        means = _average_pixels(builder, x)
        if groups is None:
            return means
        means = emit_reshape(builder, means, (batch, groups, builder.quotient(channels, groups)))
        means = _spread(builder, _average(builder, means, [2]), channels, groups)
        return emit_reshape(builder, means, (batch, channels, *ones))

    mean = average(x)
    variance = average(apply(builder, lambda x, mean: (x - mean) * (x - mean), x, mean))
    scale, bias = (emit_reshape(builder, vector, (channels, *ones)) for vector in (scale, bias))
    gain = apply(builder, lambda v, scale: scale / call("sqrt", v + epsilon), variance, scale)
    return apply(builder, lambda x, mean, gain, bias: (x - mean) * gain + bias, x, mean, gain, bias)


def _read_vectors(node: Node, count: Size, unit: str) -> list[Tensor]:
    vectors = [node.input(index, F32, rank=1) for index in (1, 2)]
    for vector in vectors:
        message = (
            f"a parameter has a dimension of {{0}}, expected one value for each of {{1}} {unit}"
        )
        node.builder.require("eq", vector.shape[0], count, message)
    return vectors


@converts("InstanceNormalization", GENERIC, "float32")
def instance_normalization(node: Node) -> Tensor:
    x = node.input(0, F32, rank=_RANKS)
    scale, bias = _read_vectors(node, x.shape[1], "channels")
    return _normalize(node, x, scale, bias, None)


@converts("GroupNormalization", GENERIC, "float32")
def group_normalization(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, rank=_RANKS)
    check_dtype("stash_type", read_dtype(node.attribute("stash_type", 1)), [F32])
    channels, groups = x.shape[1], node.attribute("num_groups", 0)
    if groups < 1:
        raise Refusal(f"num_groups is {groups}, expected at least 1")
    message = f"its input has {{1}} channels, expected a multiple of {groups}"
    builder.require("eq", builder.quotient(channels, groups) * groups, channels, message)
    if node.opset >= 21:
        scale, bias = _read_vectors(node, channels, "channels")
    else:
        scale, bias = (
            _spread(builder, emit_reshape(builder, vector, (1, groups, 1)), channels, groups)
            for vector in _read_vectors(node, groups, "groups")
        )
    return _normalize(node, x, scale, bias, groups)


@converts("LpNormalization", GENERIC, "float32")
def lp_normalization(node: Node) -> Tensor:
    builder, x, p = node.builder, node.input(0, F32), node.attribute("p", 2)
    if p not in (1, 2):
        raise Refusal(f"p is {p}, expected 1 or 2")
    axes = [node.axis(-1, len(x.shape))]
    total = emit_reduce(builder, "add", x, axes, lambda x: call("abs", x) if p == 1 else x * x)
    norm = total if p == 1 else apply(builder, lambda total: call("sqrt", total), total)
    return apply(builder, lambda x, norm: where(call("equal", norm, 0), 0, x / norm), x, norm)


@converts("LRN", GENERIC, "float32")
def local_response_normalization(node: Node) -> Tensor:
    builder, x, size = node.builder, node.input(0, F32, rank=_RANKS), node.attribute("size", 0)
    alpha, beta = node.attribute("alpha", 1e-4), node.attribute("beta", 0.75)
    bias, before = node.attribute("bias", 1.0), (size - 1) // 2
    if size < 1:
        raise Refusal(f"size is {size}, expected at least 1")
    storage, last = as_storage(builder, x), size_of(builder, x.shape[1] - 1)

    def add_square(tap: Formula, total: Formula) -> Formula:
        indices = [position(dim) for dim in range(len(x.shape))]
        channel = indices[1] + tap - before
        indices[1] = clamp(channel, 0, last)
        neighbour = load(storage, indices)
        return where(call("equal", channel, indices[1]), total + neighbour * neighbour, total)

    def normalize(x: Formula) -> Formula:
        total = literal(0, F32)
        if size > _MOST_UNROLLED:
            total = repeat(literal(size, I64), total, add_square)
        else:
            for tap in range(size):
                total = add_square(literal(tap, I64), total)
        base = total * (alpha / size) + bias
        # The usual exponent takes only two roots.
        root = call("sqrt", base)
        return x / (root * call("sqrt", root) if beta == 0.75 else call("power", base, beta))

    return emit_map(builder, x.shape, normalize, x)
