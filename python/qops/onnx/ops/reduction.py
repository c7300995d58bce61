"""Reductions, and the softmax and normalizations that are made of them."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain

from qops.onnx.axes import drop_axes, mark_axes
from qops.onnx.broadcast import stretch_one_way
from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_value, of_sizes
from qops.onnx.formula import Formula, call, convert, where
from qops.onnx.glue import Function, apply, emit_reduce
from qops.onnx.ir import DTYPES, F32, INDICES, DType, Refusal, Value, check_dtype
from qops.onnx.moves import emit_range, emit_reshape
from qops.onnx.node import Node, check_axes
from qops.onnx.ops.pool import global_average_pool
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import product
from qops.onnx.tensors import read_dtype
from qops.onnx.upstream import emit_empty

_SUMMABLE = (F32, *INDICES)
# A longer vector is not a shape.
_MAX_RANK = 64


def _square(x: Formula) -> Formula:
    return x * x


#: Reduces a tensor along some axes, which stay as sizes of 1 if it is told so.
Reduce = Callable[[Builder, Tensor, Sequence[int], bool], Tensor]


def _read_axes(node: Node, rank: int) -> list[int]:
    axes = check_axes(node.integers(1, "axes"), rank)
    if not node.attribute("noop_with_empty_axes", 0) and not axes:
        axes = list(range(rank))
    return sorted(axes)


def _reduce(node: Node, emit: Reduce, dtypes: Sequence[DType]) -> Tensor:
    builder, x = node.builder, node.input(0, *dtypes)
    keep_dims, rank = bool(node.attribute("keepdims", 1)), len(x.shape)
    if not (axes := node.run_time_axes(1)):
        return emit(builder, x, _read_axes(node, rank), keep_dims)
    node.attribute("noop_with_empty_axes", 0)
    # Each dimension becomes one that stays and one that is reduced. One of the two has size 1.
    marks = mark_axes(builder, axes, rank)
    kept = tuple(builder.select(mark, 1, n) for mark, n in zip(marks, x.shape, strict=True))
    reduced = (builder.select(mark, n, 1) for mark, n in zip(marks, x.shape, strict=True))
    pairs = emit_reshape(builder, x, tuple(chain(*zip(kept, reduced, strict=True))))
    result = emit(builder, pairs, range(1, 2 * rank, 2), False)
    shape = kept if keep_dims else drop_axes(builder, x.shape, marks, len(axes))
    return emit_reshape(builder, result, shape)


def _combining(primitive: str, term: Function | None = None, finish: str = "") -> Reduce:
    """Combines `term` of each element by `primitive`, and applies the primitive `finish`."""

    def emit(builder: Builder, x: Tensor, axes: Sequence[int], keep_dims: bool) -> Tensor:
        is_shape = not isinstance(x, Value) and x.dtype in INDICES and len(x.shape) == 1
        if is_shape and axes and not term and x.shape[0] in range(1, _MAX_RANK):
            assert isinstance(x.shape[0], int)
            sizes = (emit_range(builder, x, 0, index, 1) for index in range(x.shape[0]))
            result = reduce(partial(apply, builder, partial(call, primitive)), sizes)
            return emit_reshape(builder, result, (1,) * keep_dims)
        result = emit_reduce(builder, primitive, x, axes, term or (lambda x: x), keep_dims)
        return apply(builder, partial(call, finish), result) if finish else result

    return emit


def _emit_log_sum_exp(builder: Builder, x: Tensor, axes: Sequence[int], keep_dims: bool) -> Tensor:
    # Taking off the maximum keeps the sum finite. An infinite one would give NaN.
    largest = emit_reduce(builder, "maximum", x, axes)
    shift = apply(builder, lambda x: where(call("abs", x) < math.inf, x, 0), largest)
    shifted = apply(builder, Formula.__sub__, x, shift)
    total = emit_reduce(builder, "add", shifted, axes, partial(call, "exp"), keep_dims)
    shift = emit_reshape(builder, shift, total.shape)
    return apply(builder, lambda total, shift: call("log", total) + shift, total, shift)


def _register(op_type: str, emit: Reduce, dtypes: Sequence[DType] = (F32,)) -> None:
    limits = "float32" if len(dtypes) == 1 else ""
    converts(op_type, GENERIC, limits)(partial(_reduce, emit=emit, dtypes=dtypes))


_register("ReduceSum", _combining("add"), _SUMMABLE)
_register("ReduceProd", _combining("multiply"), _SUMMABLE)
_register("ReduceMax", _combining("maximum"), DTYPES)
_register("ReduceMin", _combining("minimum"), DTYPES)
_register("ReduceSumSquare", _combining("add", _square), _SUMMABLE)
_register("ReduceL1", _combining("add", lambda x: where(x < 0, -x, x)), _SUMMABLE)
_register("ReduceL2", _combining("add", _square, "sqrt"))
_register("ReduceLogSum", _combining("add", finish="log"))
_register("ReduceLogSumExp", _emit_log_sum_exp)


def _emit_mean(
    builder: Builder,
    x: Tensor,
    axes: Sequence[int],
    term: Function = lambda x: x,
    keep_dims: bool = True,
) -> Tensor:
    total = emit_reduce(builder, "add", x, axes, term, keep_dims)
    count = of_sizes(product(x.shape[axis] for axis in axes))
    return apply(builder, lambda total, count: total / convert(count, F32), total, count)


@converts("ReduceMean", f"`qops.avg_pool2d global` where it is one, or else {GENERIC}", "float32")
def reduce_mean(node: Node) -> Tensor:
    def emit(builder: Builder, x: Tensor, axes: Sequence[int], keep_dims: bool) -> Tensor:
        if len(x.shape) != 4 or axes != [2, 3] or 0 in x.shape:
            return _emit_mean(builder, x, axes, keep_dims=keep_dims)
        pooled = global_average_pool(node)
        return pooled if keep_dims else emit_reshape(builder, pooled, x.shape[:2])

    return _reduce(node, emit, [F32])


@converts("GlobalMaxPool", GENERIC, "float32")
def global_max_pool(node: Node) -> Tensor:
    x = node.input(0, F32)
    return emit_reduce(node.builder, "maximum", x, range(2, len(x.shape)))


def _read_softmax_axes(node: Node, rank: int, default_axis: int | None = None) -> range:
    """Before opset 13, a softmax runs over everything from its axis on."""
    is_old = node.opset < 13
    axis = node.axis(default_axis or (1 if is_old else -1), rank)
    return range(axis, rank if is_old else axis + 1)


@converts("Softmax", "`linalg.softmax`", "float32")
def softmax(node: Node, default_axis: int | None = None) -> Tensor:
    builder, x = node.builder, node.input(0, F32)
    axes = _read_softmax_axes(node, len(x.shape), default_axis)
    length = product(x.shape[axes.start : axes.stop])
    shape = (*x.shape[: axes.start], length, *x.shape[axes.stop :])
    rows = as_value(builder, emit_reshape(builder, x, shape))
    empty = emit_empty(builder, shape, F32)
    result = builder.tensor(
        f"linalg.softmax dimension({axes.start}) ins({rows.name} : {rows.type}) "
        f"outs({empty.name} : {empty.type}) -> {empty.type}",
        empty.type,
    )
    return emit_reshape(builder, result, x.shape)


@converts("LogSoftmax", GENERIC, "float32")
def log_softmax(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32)
    axes = _read_softmax_axes(node, len(x.shape))
    shifted = apply(builder, Formula.__sub__, x, emit_reduce(builder, "maximum", x, axes))
    # Each maximum adds 1 to the sum, beside which a tiny rest would be rounded away.
    rest = emit_reduce(builder, "add", shifted, axes, lambda x: where(x < 0, call("exp", x), x))
    maxima = emit_reduce(builder, "add", shifted, axes, lambda x: convert(~(x < 0), F32))
    logarithm = apply(builder, lambda rest, count: call("log1p", count - 1 + rest), rest, maxima)
    return apply(builder, Formula.__sub__, shifted, logarithm)


def _emit_inverse_deviation(node: Node, variance: Tensor) -> Tensor:
    epsilon = node.attribute("epsilon", 1e-5)
    return apply(node.builder, lambda variance: 1 / call("sqrt", variance + epsilon), variance)


@converts("LayerNormalization", GENERIC, "float32")
def layer_normalization(node: Node) -> list[Tensor]:
    builder, x = node.builder, node.input(0, F32)
    check_dtype("stash_type", read_dtype(node.attribute("stash_type", 1)), [F32])
    axes = range(node.axis(-1, len(x.shape)), len(x.shape))
    mean = _emit_mean(builder, x, axes)
    centered = apply(builder, Formula.__sub__, x, mean)
    inverse = _emit_inverse_deviation(node, _emit_mean(builder, centered, axes, _square))
    scale = stretch_one_way(builder, node.input(1, F32), x.shape, "the scale")
    y = apply(builder, lambda x, a, b: x * a * b, centered, inverse, scale)
    if node.has_input(2):
        bias = stretch_one_way(builder, node.input(2, F32), x.shape, "the bias")
        y = apply(builder, Formula.__add__, y, bias)
    return [y, mean, inverse]


@converts("BatchNormalization", GENERIC, "float32; inference")
def batch_normalization(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0, F32)
    if not x.shape:
        raise Refusal("its input has rank 0, expected at least 1")
    node.attribute("momentum", 0.9)  # It is for training.
    # Before opset 14, asking for the statistics is what selects training.
    is_training = node.attribute("training_mode", 0) or any(node.proto.output[1:])
    if is_training or not node.attribute("spatial", 1):
        raise Refusal("only inference, with statistics for each channel, is supported")
    vectors = [node.input(index, F32, rank=1) for index in (1, 2, 3, 4)]
    for vector in vectors:
        message = "a parameter has a dimension of {0}, expected one value for each of {1} channels"
        builder.require("eq", vector.shape[0], x.shape[1] if len(x.shape) > 1 else 1, message)
    scale, bias, mean, variance = (
        emit_reshape(builder, vector, vector.shape + (1,) * (len(x.shape) - 2))
        for vector in vectors
    )
    gain = apply(builder, Formula.__mul__, scale, _emit_inverse_deviation(node, variance))
    return apply(builder, lambda x, mean, gain, bias: (x - mean) * gain + bias, x, mean, gain, bias)
