"""The normalizations of images and signals: by instance, by group, by a norm, and LRN."""

from dataclasses import dataclass

from qops.onnx.builder import Builder
from qops.onnx.codes import find_codes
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
from qops.onnx.glue import Function, apply, emit_map, emit_reduce
from qops.onnx.ir import F32, I32, I64, Refusal, TensorType, check_dtype
from qops.onnx.moves import emit_reshape, emit_transpose
from qops.onnx.node import Node
from qops.onnx.parameters import ONE
from qops.onnx.registry import GENERIC, converts
from qops.onnx.remap import emit_remap, to_channels_last
from qops.onnx.sizes import Shape, Size, product
from qops.onnx.tensors import read_dtype

_RANKS = range(2, 9)
# A window of up to this many channels is one expression and not a loop.
_MOST_UNROLLED = 9


@dataclass(frozen=True)
class _Groups:
    """The channels of `shape` that share their statistics. Without a `count`, each is alone."""

    builder: Builder
    shape: Shape
    count: int | None

    @property
    def members(self) -> Size:
        return self.builder.quotient(self.shape[1], self.count) if self.count else 1

    def spread(self, x: Tensor) -> Tensor:
        """From `[batch, count]` to a value for each channel."""
        shape = (*x.shape, self.members)
        spread = emit_remap(self.builder, x, shape, ["d0", "d1"])
        return emit_reshape(self.builder, spread, (x.shape[0], self.shape[1]))

    def total(self, x: Tensor) -> Tensor:
        """From a value for each sample and channel to their sums, which broadcast to `shape`."""
        batch, channels, *pixels = self.shape
        if self.count:
            grouped = emit_reshape(self.builder, x, (batch, self.count, self.members))
            x = self.spread(emit_reduce(self.builder, "add", grouped, [2], keep_dims=False))
        return emit_reshape(self.builder, x, (batch, channels, *(1 for _ in pixels)))


def _measure_floats(groups: _Groups, x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance."""
    builder, pixels = groups.builder, range(2, len(x.shape))

    def average(x: Tensor) -> Tensor:
        count = groups.members
        if len(x.shape) == 4 and 0 not in x.shape:
            # Unlike a reduction, a pool takes any layout.
            type = TensorType((*x.shape[:2], 1, 1))
            sums = builder.qops("avg_pool2d", [as_value(builder, x)], type, **{"global": True})
        else:
            sums, count = emit_reduce(builder, "add", x, pixels), count * product(x.shape[2:])
        return apply(builder, lambda s, n: s / convert(n, F32), groups.total(sums), of_sizes(count))

    mean = average(x)
    return mean, average(apply(builder, lambda x, mean: (x - mean) * (x - mean), x, mean))


def _measure_codes(groups: _Groups, codes: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the variance, in steps. The sums are exact, so each target has the same bits."""
    builder, rank = groups.builder, len(codes.shape)
    pixels = range(2, rank)
    if rank > 3:
        # This cancels against the conversion after a conv.
        codes, pixels = emit_transpose(builder, codes, to_channels_last(rank)), range(1, rank - 1)

    def total(term: Function) -> Tensor:
        def wide(q: Formula) -> Formula:
            return convert(term(convert(q, I32)), I64)

        return groups.total(emit_reduce(builder, "add", codes, pixels, wide, keep_dims=False))

    def find_variance(sums: Formula, squares: Formula, n: Formula) -> Formula:
        # Around the code nearest to the mean, nothing large is left to cancel in floats.
        centre = convert(call("round", convert(sums, F32) / convert(n, F32)), I64)
        rest = sums - centre * n
        offset = convert(rest, F32) / convert(n, F32)
        return convert(squares - centre * (sums + rest), F32) / convert(n, F32) - offset * offset

    sums, squares = total(lambda q: q), total(lambda q: q * q)
    count = of_sizes(groups.members * product(groups.shape[2:]))
    mean = apply(builder, lambda sums, n: convert(sums, F32) / convert(n, F32), sums, count)
    return mean, apply(builder, find_variance, sums, squares, count)


def _normalize(node: Node, x: Tensor, scale: Tensor, bias: Tensor, groups: _Groups) -> Tensor:
    """`scale` and `bias` have a value for each channel."""
    builder, epsilon = node.builder, node.attribute("epsilon", 1e-5)
    step: Tensor = ONE
    if found := find_codes(builder, x):
        # The zero point cancels against the mean.
        x, step = found[0], found[1].scale
    mean, variance = (_measure_codes if found else _measure_floats)(groups, x)

    def find_gain(variance: Formula, step: Formula, scale: Formula) -> Formula:
        return scale * step / call("sqrt", variance * step * step + epsilon)

    def normalize(x: Formula, mean: Formula, gain: Formula, bias: Formula) -> Formula:
        return (convert(x, F32) - mean) * gain + bias

    shape = (x.shape[1], *(1 for _ in x.shape[2:]))
    scale, bias = (emit_reshape(builder, vector, shape) for vector in (scale, bias))
    return apply(
        builder, normalize, x, mean, apply(builder, find_gain, variance, step, scale), bias
    )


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
    return _normalize(node, x, scale, bias, _Groups(node.builder, x.shape, None))


@converts("GroupNormalization", GENERIC, "float32")
def group_normalization(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32, rank=_RANKS)
    check_dtype("stash_type", read_dtype(node.attribute("stash_type", 1)), [F32])
    channels, groups = x.shape[1], node.attribute("num_groups", 0)
    if groups < 1:
        raise Refusal(f"num_groups is {groups}, expected at least 1")
    message = f"its input has {{1}} channels, expected a multiple of {groups}"
    builder.require("eq", builder.quotient(channels, groups) * groups, channels, message)
    grouping = _Groups(builder, x.shape, groups)
    if node.opset >= 21:
        scale, bias = _read_vectors(node, channels, "channels")
    else:
        scale, bias = (
            grouping.spread(emit_reshape(builder, vector, (1, groups)))
            for vector in _read_vectors(node, groups, "groups")
        )
    return _normalize(node, x, scale, bias, grouping)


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
