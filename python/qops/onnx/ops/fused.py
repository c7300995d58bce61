"""What ONNX Runtime's optimizer fuses, apart from attention.

Each op is taken apart again, since the pipelines do their own fusing.

## Optimized models

The ops that ONNX Runtime's optimizer fuses are accepted, except those of `com.microsoft.nchwc`,
which are laid out for one CPU. So save a float CNN at `ORT_ENABLE_EXTENDED`, or not optimized at
all.
"""

import numpy as np

from qops.onnx.broadcast import stretch_one_way
from qops.onnx.constants import Tensor, as_value, known, per_tensor_value
from qops.onnx.formula import Formula, call, convert
from qops.onnx.glue import apply, emit_add, emit_reduce
from qops.onnx.ir import BYTES, F32, I32, Refusal, check_dtype
from qops.onnx.moves import emit_broadcast, emit_range, emit_transpose
from qops.onnx.node import Node
from qops.onnx.ops.weighted import Scaling, emit_matmul, multiplied
from qops.onnx.parameters import Parameters, emit_dequantize
from qops.onnx.registry import CONVERTERS, convert_as, converts, emit_op
from qops.onnx.sizes import Shape, Size
from qops.onnx.tensors import read_dtype

_PARTS = "the ops that it was fused from"

#: With the names of their parameters.
_ACTIVATIONS = {
    "Clip": ("min", "max"),
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "HardSwish": (),
    "LeakyRelu": ("alpha",),
    "Relu": (),
    "Selu": ("alpha", "gamma"),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
    "ThresholdedRelu": ("alpha",),
}


def read_vector(node: Node, index: int, name: str, size: Size) -> Tensor:
    vector = node.input(index, F32, rank=1)
    message = f"{name} has a dimension of {{0}}, expected {{1}}"
    node.builder.require("eq", vector.shape[0], size, message)
    return vector


def _read_biased(node: Node, index: int) -> Tensor:
    """The first input, plus the one at `index` if there is one."""
    x = node.input(0, F32)
    if not node.has_input(index):
        return x
    if not x.shape:
        raise Refusal("its input has rank 0, expected at least 1")
    return emit_add(node.builder, x, read_vector(node, index, "the bias", x.shape[-1]))


@converts("com.microsoft.BiasGelu", _PARTS)
def bias_gelu(node: Node) -> Tensor:
    return emit_op(node, "Gelu", _read_biased(node, 1))


@converts("com.microsoft.FastGelu", _PARTS)
def fast_gelu(node: Node) -> Tensor:
    return emit_op(node, "Gelu", _read_biased(node, 1), approximate="tanh")


@converts("com.microsoft.QuickGelu", _PARTS)
def quick_gelu(node: Node) -> Tensor:
    x = node.input(0, F32)
    gate = emit_op(node, "Sigmoid", multiplied(node.builder, x, node.attribute("alpha", 1.702)))
    return apply(node.builder, Formula.__mul__, x, gate)


@converts("com.microsoft.FusedMatMul", _PARTS)
@converts("com.microsoft.TransposeMatMul", _PARTS)
def fused_matmul(node: Node) -> Tensor:
    def read(index: int, letter: str) -> Tensor:
        x = node.input(index, F32)
        dims = list(range(len(x.shape)))
        if node.attribute(f"transBatch{letter}", 0):
            if len(dims) < 3:
                raise Refusal(f"{letter} has rank {len(dims)}, expected a batch to transpose")
            dims = [*dims[1:-1], 0, dims[-1]]
        if node.attribute(f"trans{letter}", 0):
            dims = dims[:-2] + dims[:-3:-1]
        return x if dims == sorted(dims) else emit_transpose(node.builder, x, dims)

    product = emit_matmul(node.builder, read(0, "A"), read(1, "B"), Scaling())
    return multiplied(node.builder, product, node.attribute("alpha", 1.0))


def _read_activation(node: Node) -> str:
    name = node.attribute("activation", "")
    if name and not (name in _ACTIVATIONS and name in CONVERTERS):
        raise Refusal(f"activation {name!r} is not supported")
    return name


def _activate(node: Node, name: str, x: Tensor, parameters: dict[str, float]) -> Tensor:
    if name == "Clip":
        return emit_op(node, name, x, *(known(np.array(n), F32) for n in parameters.values()))
    return emit_op(node, name or "Identity", x, **parameters)


def _convert_as(node: Node, op_type: str) -> Tensor:
    """The op with this node's attributes, and its first three inputs."""
    count = 3 if node.has_input(2) else 2
    return convert_as(op_type, node.with_inputs({i: node.input(i) for i in range(count)}))


@converts("com.microsoft.FusedGemm", _PARTS)
def fused_gemm(node: Node) -> Tensor:
    name = _read_activation(node)
    keys = [key for key in _ACTIVATIONS.get(name, ()) if f"activation_{key}" in node.unread]
    parameters = {key: node.attribute(f"activation_{key}", 0.0) for key in keys}
    node.input(0, rank=2)
    return _activate(node, name, _convert_as(node, "Gemm"), parameters)


@converts("com.microsoft.FusedConv", _PARTS)
def fused_conv(node: Node) -> Tensor:
    name, values = _read_activation(node), node.attributes("activation_params", float)
    keys = _ACTIVATIONS.get(name, ())
    # HardSwish comes with the parameters of its HardSigmoid.
    if len(values) != len(keys) and name != "HardSwish":
        raise Refusal(f"activation_params is {values}, expected {len(keys)} numbers")
    y = _convert_as(node, "Conv")
    if node.has_input(3):
        addend = stretch_one_way(node.builder, node.input(3, F32), y.shape, "Z")
        y = emit_add(node.builder, y, addend)
    return _activate(node, name, y, dict(zip(keys, values, strict=False)))


def emit_rms_norm(node: Node, x: Tensor, scale: Tensor, axis: int, epsilon: float) -> list[Tensor]:
    """The result, and the inverse of the root mean square."""
    builder, axes = node.builder, known(np.arange(axis, len(x.shape)), I32)
    mean = emit_op(node, "ReduceMean", apply(builder, lambda x: x * x, x), axes)
    inverse = apply(builder, lambda mean: 1 / call("sqrt", mean + epsilon), mean)
    scale = stretch_one_way(builder, scale, x.shape, "the scale")
    return [apply(builder, lambda x, a, b: x * a * b, x, inverse, scale), inverse]


@converts("SimplifiedLayerNormalization", _PARTS)
def simplified_layer_normalization(node: Node) -> list[Tensor]:
    x = node.input(0, F32)
    check_dtype("stash_type", read_dtype(node.attribute("stash_type", 1)), [F32])
    axis, epsilon = node.axis(-1, len(x.shape)), node.attribute("epsilon", 1e-5)
    return emit_rms_norm(node, x, node.input(1, F32), axis, epsilon)


def _read_skip_sum(node: Node, bias_index: int) -> Tensor:
    x = node.input(0, F32, rank=range(2, 4))
    skip = stretch_one_way(node.builder, node.input(1, F32), x.shape, "skip")
    # In this order the bias joins the product that it was taken from.
    return emit_add(node.builder, _read_biased(node, bias_index), skip)


@converts("com.microsoft.SkipLayerNormalization", _PARTS, "no `mean` or `inv_std_var` output")
def skip_layer_normalization(node: Node) -> list[Tensor | None]:
    total = _read_skip_sum(node, 4)
    vectors = [read_vector(node, 2, "gamma", total.shape[-1])]
    if node.has_input(3):
        vectors.append(read_vector(node, 3, "beta", total.shape[-1]))
    epsilon = node.attribute("epsilon", 1e-12)
    return [
        emit_op(node, "LayerNormalization", total, *vectors, epsilon=epsilon),
        None,
        None,
        total,
    ]


@converts(
    "com.microsoft.SkipSimplifiedLayerNormalization", _PARTS, "no `mean` or `inv_std_var` output"
)
def skip_simplified_layer_normalization(node: Node) -> list[Tensor | None]:
    total = _read_skip_sum(node, 3)
    scale, epsilon = (
        read_vector(node, 2, "gamma", total.shape[-1]),
        node.attribute("epsilon", 1e-12),
    )
    return [emit_rms_norm(node, total, scale, len(total.shape) - 1, epsilon)[0], None, None, total]


def _read_ids(node: Node, index: int, name: str, shape: Shape) -> Tensor:
    ids = node.input(index, I32, rank=2)
    for dim, pair in enumerate(zip(ids.shape, shape, strict=True)):
        node.builder.require("eq", *pair, f"dimension {dim} of {name} is {{0}}, expected {{1}}")
    return ids


@converts("com.microsoft.EmbedLayerNormalization", _PARTS)
@converts("com.microsoft.QEmbedLayerNormalization", _PARTS)
def embed_layer_normalization(node: Node) -> list[Tensor]:
    builder, words = node.builder, node.input(0, I32, rank=2)
    is_quantized = node.proto.op_type.startswith("Q")
    dtypes, size = BYTES if is_quantized else (F32,), node.input(2, rank=2).shape[1]
    node.attribute("mask_index_type", 0)  # It only says whether that output is used.

    def read(index: int, rank: int) -> Tensor:
        weights = node.input(index, *dtypes, rank=rank)
        message = f"input {index} has a last dimension of {{0}}, expected {{1}}"
        builder.require("eq", weights.shape[-1], size, message)
        return weights

    def as_floats(index: int, x: Tensor) -> Tensor:
        """`x` is from the input at `index`."""
        if not is_quantized:
            return x
        parameters = Parameters.read(node, x.dtype, node.input(index + 6, F32), index + 11)
        return emit_dequantize(builder, x, parameters)

    def look_up(index: int, ids: Tensor) -> Tensor:
        table = per_tensor_value(builder, read(index, 2))
        type = table.type.with_shape((*ids.shape, table.shape[1]))
        return as_floats(index, builder.qops("gather", [table, as_value(builder, ids)], type))

    if not is_quantized and node.has_input(8):
        ids = stretch_one_way(builder, node.input(8, I32, rank=2), words.shape, "position_ids")
        positions = look_up(3, ids)
    else:
        table, length = read(3, 2), words.shape[1]
        message = "the sequence has a dimension of {0}, but there are only {1} positions"
        builder.require("sle", length, table.shape[0], message)
        positions = as_floats(3, emit_range(builder, table, 0, 0, length))
    total = apply(builder, Formula.__add__, look_up(2, words), positions)
    if node.has_input(1) or node.has_input(4):
        segments = look_up(4, _read_ids(node, 1, "segment_ids", words.shape))
        total = apply(builder, Formula.__add__, total, segments)
    vectors = (as_floats(index, read(index, 1)) for index in (5, 6))
    y = emit_op(
        node, "LayerNormalization", total, *vectors, epsilon=node.attribute("epsilon", 1e-12)
    )

    if not node.has_input(7):
        return [y, emit_broadcast(builder, known(np.zeros(()), I32), words.shape[:1]), total]
    mask = _read_ids(node, 7, "the mask", words.shape)
    counts = emit_reduce(
        builder, "add", mask, [1], lambda x: convert(call("equal", x, 1), I32), keep_dims=False
    )
    return [y, counts, total]
