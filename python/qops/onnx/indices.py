"""Indices that a model gives as data, which count from the end if they are negative."""

import numpy as np

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, is_worth_folding, known
from qops.onnx.formula import Formula, convert, position, where
from qops.onnx.glue import emit_map, find_extreme
from qops.onnx.ir import I64, DType
from qops.onnx.sizes import Size


def from_start(index: Formula, size: Formula) -> Formula:
    """An index that is out of range stays as it is, for the error to show."""
    index = convert(index, I64)
    return where((index < 0) & ~(index < -size), index + size, index)


def require_inside(builder: Builder, indices: Tensor, axis: int, size: Size) -> None:
    """Checks indices into dimension `axis`, which has `size`."""
    message = f"index {{0}} is outside dimension {axis}, of size {{1}}"
    lowest, highest = (find_extreme(builder, end, indices) for end in ("minimum", "maximum"))
    builder.require("sle", -size, lowest, message, lowest, size)
    builder.require("slt", highest, size, message)


def emit_iota(builder: Builder, count: Size, trailing: int = 0, dtype: DType = I64) -> Tensor:
    """0 to `count - 1`, with `trailing` dimensions of 1 that line it up with an earlier axis."""
    ones = (1,) * trailing
    if isinstance(count, int) and is_worth_folding([count]):
        return known(np.arange(count).reshape(count, *ones), dtype)
    return emit_map(builder, (count, *ones), lambda: convert(position(0), dtype))
