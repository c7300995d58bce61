"""The ops that make a tensor from attributes and shapes."""

import math
from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_value, known, of_sizes, read_sizes
from qops.onnx.formula import Formula, call, convert, where
from qops.onnx.geometry import count_steps
from qops.onnx.glue import apply, find_extreme, require_sizes
from qops.onnx.indices import emit_iota
from qops.onnx.ir import F32, I64, INDICES, Refusal, Value, check_dtype
from qops.onnx.moves import emit_broadcast, emit_reshape
from qops.onnx.node import Node
from qops.onnx.registry import GENERIC, converts
from qops.onnx.sizes import ENDLESS, Size, Symbol, product
from qops.onnx.tensors import read_tensor

_SIZES = "sizes that the importer follows"
_FILLED = f"a constant, or if large or symbolic {GENERIC}"


@converts("Constant", "`arith.constant`, where an op uses it", "dense numbers")
def constant(node: Node) -> Tensor:
    name = next(iter(node.proto.output), "")
    if "value" in node.unread:
        return Constant(name, read_tensor(node.attribute("value", TensorProto()), node.graph.path))
    for kind, dtype in (("float", F32), ("floats", F32), ("int", I64), ("ints", I64)):
        numbers = np.array(node.attribute(f"value_{kind}", None))
        if numbers.dtype.kind in "fi":
            return Constant(name, numbers.astype(dtype))
    raise Refusal("it holds no dense tensor of numbers")


@converts("Shape", _SIZES)
def shape(node: Node) -> Tensor:
    sizes = node.input(0).shape
    return of_sizes(sizes[node.attribute("start", 0) : node.attribute("end", len(sizes))])


@converts("Size", _SIZES)
def size(node: Node) -> Tensor:
    return of_sizes(product(node.input(0).shape))


@converts("ConstantOfShape", _FILLED)
def constant_of_shape(node: Node) -> Tensor:
    tensor = node.attribute("value", None)
    filler = np.zeros((), F32) if tensor is None else read_tensor(tensor, node.graph.path)
    check_dtype("the value", filler.dtype)
    if filler.size != 1:
        raise Refusal(f"the value has shape {list(filler.shape)}, expected one element")
    sizes = tuple(node.sizes(0))
    require_sizes(node.builder, sizes)
    return emit_broadcast(node.builder, known(filler.reshape(()), filler.dtype), sizes)


def _count_floats(builder: Builder, operands: Sequence[Tensor]) -> Size:
    """In `f64`, as ONNX Runtime has it. An infinite length or NaN is too large."""
    emit = builder.emit
    elements = (
        emit(f"tensor.extract {as_value(builder, x).name}[] : tensor<f32>") for x in operands
    )
    start, limit, step = (emit(f"arith.extf {x} : f32 to f64") for x in elements)
    distance = emit(f"arith.subf {limit}, {start} : f64")
    length = emit(f"arith.divf {distance}, {step} : f64")
    for op, bound in (("minnumf", ENDLESS), ("maximumf", 0)):
        length = emit(f"arith.{op} {length}, {emit(f'arith.constant {bound}.0 : f64')} : f64")
    count = emit(f"arith.fptosi {emit(f'math.ceil {length} : f64')} : f64 to i64")
    builder.has_sizes_from_data = True
    return Symbol.of(emit(f"arith.index_cast {count} : i64 to index"), True)


def _count_integers(*operands: Formula) -> Formula:
    start, limit, step = (convert(x, I64) for x in operands)
    is_backwards = step < 0
    distance = where(is_backwards, start - limit, limit - start)
    count = (distance - 1) / call("maximum", where(is_backwards, -step, step), 1) + 1
    is_empty = ~where(is_backwards, limit < start, start < limit)
    return where(is_empty, 0, where(distance < 0, ENDLESS, count))


def _count_range(node: Node, start: Tensor, limit: Tensor, step: Tensor) -> Size:
    builder, operands = node.builder, (start, limit, step)
    is_zero = find_extreme(builder, "maximum", step, lambda step: call("equal", step, 0))
    builder.require("eq", is_zero, 0, "delta is 0")
    if step.dtype != F32 and not any(isinstance(x, Value) for x in operands):
        return count_steps(builder, *(node.sizes(index)[0] for index in range(3)))
    if step.dtype == F32 and all(isinstance(x, Constant) for x in operands):
        first, last, delta = (float(node.array(index).item()) for index in range(3))
        if not math.isfinite(length := (last - first) / delta):
            raise Refusal("it has no finite length")
        return max(math.ceil(length), 0)
    if step.dtype == F32:
        return _count_floats(builder, operands)
    count = apply(builder, _count_integers, *operands)
    return builder.maximum(read_sizes(builder, as_value(builder, count))[0], 0)


@converts("Range", _FILLED)
def range_(node: Node) -> Tensor:
    builder, dtype = node.builder, node.input(0, F32, *INDICES).dtype
    node.attribute("stash_type", 1)  # It is for 16-bit floats.
    start, limit, step = (emit_reshape(builder, node.scalar(i, dtype), ()) for i in range(3))
    count = _count_range(node, start, limit, step)
    require_sizes(builder, (count,))
    steps = emit_iota(builder, count, dtype=dtype)
    return apply(builder, lambda start, step, i: start + i * step, start, step, steps)
