"""Scales and zero points, which ONNX passes beside a tensor and qops keeps with it.

Constant ones go in a `!quant.uniform` type, and any others in a `!qops.dynamic` value. Neither
holds a bad scale (see `scales.py`), so one that cannot be repaired is applied in float. So are
those of 16-bit codes, which have no quantized type.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qops.onnx.broadcast import require_one_or
from qops.onnx.builder import Builder, Clause
from qops.onnx.constants import Constant, Tensor, as_storage, as_value, find_bad_scale, unwrap
from qops.onnx.formula import Formula, call, convert, load, where
from qops.onnx.glue import Function, apply, emit_cast, emit_map
from qops.onnx.ir import (
    BYTES,
    F32,
    I32,
    I64,
    SHORTS,
    U8,
    Array,
    DType,
    Dynamic,
    Quantization,
    Refusal,
    Table,
    TensorType,
    Value,
)
from qops.onnx.moves import emit_broadcast, emit_reshape
from qops.onnx.node import Node
from qops.onnx.scales import repair_scales
from qops.onnx.sizes import Shape, as_static

#: The scale of an op that takes only zero points.
ONE = Constant("one", np.ones((), F32))


@dataclass(frozen=True)
class Parameters:
    storage: DType
    #: Two scalars, or with an axis two vectors.
    scale: Tensor
    zero_point: Tensor
    axis: int | None = None

    @staticmethod
    def read(
        node: Node,
        storage: DType,
        scale: Tensor,
        zero_point_index: int,
        shape: Shape = (),
        axis: int | None = None,
    ) -> "Parameters":
        """With an `axis`, there may be a value for each index along it in a tensor of `shape`."""
        builder = node.builder
        zero_point: Tensor = Constant("zero_point", np.zeros((), storage))
        if node.has_input(zero_point_index):
            zero_point = node.input(zero_point_index, storage)
        # The op's own zero point lets its unwrap cancel against our wrap.
        if chooser := node.producer(zero_point_index, "DynamicQuantizeLinear", output=2):
            zero_point = quantize_dynamically(builder, chooser.input(0))[2]
        if storage in SHORTS:
            zero_point = emit_cast(builder, zero_point, I32)

        if isinstance(scale, Constant) and not np.isfinite(scale.evaluate()).all():
            raise Refusal(f"scale {np.abs(scale.evaluate()).max():g} is not finite")

        vectors = [x for x in (scale, zero_point) if any(size != 1 for size in x.shape)]
        is_static = any(as_static(x.shape) is not None for x in vectors)
        if any(len(x.shape) > 1 for x in vectors) or (axis is None and is_static):
            expected = "scalars" if axis is None else "scalars or equal vectors"
            raise Refusal(
                f"the scale has shape {list(scale.shape)} and the zero point "
                f"{list(zero_point.shape)}, expected {expected}"
            )
        # A vector of one value is for the whole tensor, even if its size is symbolic.
        count = 1 if axis is None else shape[axis]
        for x in vectors:
            message = "it has {0} scales or zero points, expected {1}"
            message += "" if axis is None else f" for axis {axis}"
            require_one_or(builder, x.shape[0], count, message, x.shape[0], count)
            count = x.shape[0] if isinstance(x.shape[0], int) else count
        if not vectors or count == 1:
            scale, zero_point = (emit_reshape(builder, x, ()) for x in (scale, zero_point))
            return Parameters(storage, scale, zero_point)
        if count == 0:
            return Parameters(storage, ONE, Constant("zero_point", np.zeros((), storage)))
        scale, zero_point = (
            emit_broadcast(
                builder, x if len(x.shape) == 1 else emit_reshape(builder, x, ()), (count,)
            )
            for x in (scale, zero_point)
        )
        return Parameters(storage, scale, zero_point, axis)

    @staticmethod
    def after(node: Node, index: int, axis: int | None = None) -> "Parameters":
        """Those of input `index`, which follow it."""
        x = node.input(index, *BYTES)
        return Parameters.read(node, x.dtype, node.input(index + 1, F32), index + 2, x.shape, axis)

    def static(self) -> Quantization | None:
        """The parameters as a type, if they are constant."""
        if not (isinstance(self.scale, Constant) and isinstance(self.zero_point, Constant)):
            return None
        scales, zero_points = (x.evaluate().ravel().tolist() for x in (self.scale, self.zero_point))
        return Quantization(tuple(scales), tuple(zero_points), self.axis)

    def find_bad_scale(self) -> float | None:
        """A constant scale that neither a type nor a `!qops.dynamic` value may have."""
        return find_bad_scale(self.scale.evaluate()) if isinstance(self.scale, Constant) else None

    def repair(self, x: Tensor) -> "tuple[Parameters, Tensor] | None":
        """Parameters with no bad scale, and integers that mean under them what `x` does here."""
        if self.find_bad_scale() is None:
            return self, x
        quantization = self.static()
        if not (quantization and isinstance(x, Constant)):
            return None
        repaired = repair_scales(Constant(x.name, x.array, quantization))
        if not (repaired and repaired.quantization):
            return None
        shape = () if self.axis is None else (-1,)
        scales = np.array(repaired.quantization.scales, F32).reshape(shape)
        zero_points = np.array(repaired.quantization.zero_points, self.storage).reshape(shape)
        parameters = replace(
            self, scale=Constant("scale", scales), zero_point=Constant("zero_point", zero_points)
        )
        return parameters, Constant(x.name, repaired.array)

    def in_float(self, builder: Builder, function: Function, x: Tensor) -> Tensor:
        """`function` of each element with its scale and zero point, for want of a valid type."""
        if self.storage not in SHORTS:
            builder.remarks[builder.location] = (
                "stays float: a scale is zero, subnormal or negative"
            )
        ones = () if self.axis is None else (1,) * (len(x.shape) - self.axis - 1)
        parameters = (
            emit_reshape(builder, p, p.shape + ones) for p in (self.scale, self.zero_point)
        )
        return apply(builder, function, x, *parameters)

    def attach(self, builder: Builder, x: Tensor) -> Value:
        """The integers `x`, as an operand that knows these parameters."""
        if quantization := self.static():
            return builder.reinterpret(as_storage(builder, x), quantization)
        type = TensorType(x.shape, self.storage, Dynamic(self.axis))
        return builder.qops("wrap", [as_storage(builder, x), *self._operands(builder)], type)

    def produce(
        self,
        builder: Builder,
        mnemonic: str,
        operands: Sequence[Value],
        shape: Shape,
        **clauses: Clause,
    ) -> Value:
        """A qops op whose result is quantized to these parameters."""
        if quantization := self.static():
            type = TensorType(shape, self.storage, quantization)
            return builder.qops(mnemonic, operands, type, **clauses)
        type = TensorType(shape, self.storage, Dynamic(self.axis))
        result = builder.qops(mnemonic, operands, type, **clauses, params=self._operands(builder))
        return unwrap(builder, result)[0]

    def _operands(self, builder: Builder) -> tuple[Value, Value]:
        zero_point = emit_cast(builder, self.zero_point, I32)
        return as_value(builder, self.scale), as_value(builder, zero_point)


def quantize_dynamically(builder: Builder, x: Tensor) -> list[Value]:
    """To u8 over the range of `x`: the codes, their scale, and their zero point in i32."""
    type = TensorType(x.shape, U8, Dynamic())
    return unwrap(builder, builder.qops("quantize", [as_value(builder, x)], type))


def _quantize_array(reals: Array, quantization: Quantization, storage: DType) -> Array:
    scales, zero_points = quantization.as_arrays(reals.ndim)
    with np.errstate(all="ignore"):
        codes = np.nan_to_num(np.rint(reals / scales)) + zero_points
    return np.asarray(np.clip(codes, np.iinfo(storage).min, np.iinfo(storage).max), storage)


def quantize_element(storage: DType, x: Formula, scale: Formula, zero_point: Formula) -> Formula:
    steps = call("round", x / scale)
    code = where(call("equal", steps, steps), steps, 0) + convert(zero_point, F32)
    return convert(code, storage)


def dequantize_element(code: Formula, scale: Formula, zero_point: Formula) -> Formula:
    wide = I64 if code.dtype == I32 else I32
    return convert(convert(code, wide) - convert(zero_point, wide), F32) * scale


def _saturates_when_finite(quantization: Quantization) -> bool:
    """Whether the largest f32 gets the same code as infinity."""
    return max(quantization.scales) * 256 < float(np.finfo(F32).max)


def emit_quantize(builder: Builder, x: Tensor, parameters: Parameters) -> Tensor:
    """Where `x` is an elementwise function of one tensor of bytes, this is a lookup."""
    quantization, storage = parameters.static(), parameters.storage
    if quantization and isinstance(x, Constant):
        return Constant(x.name, _quantize_array(x.evaluate(), quantization, storage))
    if storage in SHORTS or parameters.find_bad_scale() is not None:
        return parameters.in_float(builder, partial(quantize_element, storage), x)
    x = as_value(builder, x)
    if quantization and x.with_infinities and _saturates_when_finite(quantization):
        x = x.with_infinities
    if not (quantization and quantization.axis is None and x.table and x.table.replaces_glue):
        return parameters.produce(builder, "quantize", [x], x.shape)

    table = Table(x.table.codes, _quantize_array(x.table.entries, quantization, storage))
    entries = builder.constant(table.entries, f"{builder.location}.table")
    # Read as unsigned, a byte cannot be outside the table.
    codes = Value(as_storage(builder, table.codes).name, TensorType(x.shape, U8))
    result = emit_map(builder, x.shape, lambda code: load(entries, [code]), codes)
    return replace(builder.reinterpret(result, quantization), table=table)


def emit_dequantize(builder: Builder, x: Tensor, parameters: Parameters) -> Tensor:
    if x.dtype in SHORTS:
        return parameters.in_float(builder, dequantize_element, x)
    repaired = parameters.repair(x)
    parameters, x = repaired or (parameters, x)
    if isinstance(x, Constant) and (quantization := parameters.static()):
        reals = Constant(x.name, x.array, quantization)
        if repaired:
            return reals
        # A bias's scale is a product, which underflows on a dead channel. That costs nothing, as
        # the integer ops take a float bias as well.
        if x.dtype == I32:
            return Constant(x.name, reals.evaluate())
    if not repaired:
        return parameters.in_float(builder, dequantize_element, x)
    result = builder.qops("dequantize", [parameters.attach(builder, x)], TensorType(x.shape))
    quantization = parameters.static()
    if not (
        isinstance(x, Value) and x.dtype in BYTES and quantization and quantization.axis is None
    ):
        return result
    table = x.table or Table(x, np.arange(256, dtype=U8).view(x.dtype))
    entries = Constant("table", table.entries, quantization).evaluate()
    return replace(result, table=replace(table, entries=entries))
