"""Nodes on float16 and bfloat16 tensors: widen exactly, compute in f32, and round once.

So converters know only f32. A rounded result remembers its values as f32, which is what the next
node takes, and tensors are in 16 bits only where the model stores or passes them.

## Float16 and bfloat16

An op that takes float32 takes these too. Each node widens its inputs, computes in float32, and
rounds its result once. ONNX Runtime on a CPU leaves out the roundings between nodes, so the two
differ by a few steps. The result of a DequantizeLinear is not rounded, so that the nodes which take
it still become integer ops.

Inputs, outputs, KV caches and embedding tables stay 16 bits in memory. So do the weights of convs
and matmuls on x86 with AVX2, except in the imported module and in a library without `--prepack`.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np
import onnx

from qops.onnx.builder import Builder
from qops.onnx.constants import Constant, Tensor, as_value
from qops.onnx.folding import Results, convert_or_fold
from qops.onnx.formula import convert
from qops.onnx.glue import emit_map
from qops.onnx.ir import F32, NARROW, DType, Value
from qops.onnx.node import Node
from qops.onnx.registry import CONVERTERS
from qops.onnx.sequences import Item
from qops.onnx.tensors import read_dtype

# These only move elements, and so work in either width.
_MOVES = (
    *("Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape"),
    *("Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
)
_ALL = range(2**31)
# The inputs that converters take as they are: for their type, to pass them on, or as a cache.
_KEPT: dict[str, Container[int]] = {
    **dict.fromkeys(("EyeLike", "If", "Loop", "Scan", "Shape", "Size"), _ALL),
    "Attention": (4, 5),
    "CastLike": (1,),
    "com.microsoft.GroupQueryAttention": (3, 4),
    "com.microsoft.MultiHeadAttention": (6, 7),
}


def _cast(builder: Builder, x: Tensor, dtype: DType) -> Value:
    return emit_map(builder, x.shape, lambda x: convert(x, dtype), as_value(builder, x))


def widen(builder: Builder, x: Tensor) -> Tensor:
    """`x` as f32 if it has 16-bit floats, and else itself."""
    if x.dtype not in NARROW:
        return x
    if isinstance(x, Constant):
        return x.widened
    wide: Tensor | None = x.wide if isinstance(x, Value) else None
    return wide or _cast(builder, x, F32)


def narrow(builder: Builder, x: Tensor, dtype: DType, *, keeps_values: bool = False) -> Tensor:
    """`x`, an f32 tensor, rounded to `dtype`. With `keeps_values`, it widens to `x` again."""
    if dtype == x.dtype:
        return x
    if isinstance(x, Constant) and x.quantization is None:
        with np.errstate(over="ignore", invalid="ignore"):
            return Constant(x.name, x.array.astype(dtype))
    rounded = _cast(builder, x, dtype)
    return replace(rounded, wide=x if keeps_values else _cast(builder, rounded, F32))


def _is_narrow(x: Item | None) -> bool:
    return isinstance(x, Value | Constant) and x.dtype in NARROW


def _get_type_name(formals: Sequence[onnx.defs.OpSchema.FormalParameter], index: int) -> str:
    """The last of an op's inputs or outputs may repeat."""
    return str(formals[min(index, len(formals) - 1)].type_str)


def _find_output_types(node: Node, op_type: str, usual: DType) -> list[DType]:
    """The type of each output, should it hold floats."""
    dtypes = [x.dtype if isinstance(x, Tensor) else F32 for x in node.inputs]
    count = len(node.proto.output)
    if op_type.endswith("DequantizeLinear"):
        code = next((each.i for each in node.proto.attribute if each.name == "output_dtype"), 0)
        return [read_dtype(code)] if code else [*dtypes[1:2], F32]
    if op_type == "SimplifiedLayerNormalization":
        return [*dtypes[1:2], F32, F32]
    if op_type in ("Cast", "CastLike"):
        return [F32]
    if not onnx.defs.has(op_type, node.opset):
        return [usual] * count
    schema, bound = onnx.defs.get_schema(op_type, node.opset), dict[str, DType]()
    for index, dtype in enumerate(dtypes):
        if node.has_input(index) and dtype in (F32, *NARROW):
            # Widening must not hide that ONNX wants two inputs to have one type.
            node.input(index, bound.setdefault(_get_type_name(schema.inputs, index), dtype))
    return [bound.get(_get_type_name(schema.outputs, index), F32) for index in range(count)]


def convert_in_f32(node: Node, op_type: str) -> Results:
    """The outputs of `node`, whose inputs are widened for its converter."""
    builder = node.builder
    narrows = [x for x in node.inputs if isinstance(x, Value | Constant) and _is_narrow(x)]
    is_dequantize = op_type.endswith("DequantizeLinear")
    if not (narrows or is_dequantize or op_type.startswith("Cast")) or op_type not in CONVERTERS:
        return convert_or_fold(node, op_type)
    is_computed = [x.wide is not None for x in narrows if isinstance(x, Value)]
    is_stored = op_type in _MOVES and not (is_computed and all(is_computed))
    kept = _ALL if is_stored or "Sequence" in op_type else _KEPT.get(op_type, ())
    if kept is _ALL:
        return convert_or_fold(node, op_type)

    node.float_type = narrows[0].dtype if narrows else F32
    dtypes = _find_output_types(node, op_type, node.float_type)
    node.inputs = [
        widen(builder, x) if isinstance(x, Value | Constant) and index not in kept else x
        for index, x in enumerate(node.inputs)
    ]
    # An op becomes an integer one only if its operands come straight from a dequantize.
    keeps_values = is_dequantize or op_type in _MOVES
    results = list(convert_or_fold(node, op_type))
    for index, (y, dtype) in enumerate(zip(results, dtypes, strict=False)):
        if isinstance(y, Tensor) and y.dtype == F32 and dtype in NARROW:
            results[index] = narrow(builder, y, dtype, keeps_values=keeps_values)
        elif isinstance(y, Value) and _is_narrow(y) and op_type.startswith("Cast"):
            results[index] = replace(y, wide=widen(builder, y))
    return results
