"""Constant scales that no quantized type holds: zero, negative and subnormal ones.

A dead channel of a trained model often has one.

## Unusual scales

Every op takes a constant scale that is finite. If 8-bit weights have a zero or negative scale, they
get other codes and scales with the same values, and the op is still an integer one. So does a
channel of zeros with any scale. Any other tensor with a zero, negative or subnormal scale is
computed in float, with a remark.
"""

import numpy as np

from qops.onnx.constants import Constant, find_bad_scale, is_good_scale
from qops.onnx.ir import BYTES, F32, Quantization


def repair_scales(x: Constant) -> Constant | None:
    """The same real values with scales that a type holds; `None` if there are no such bytes."""
    assert x.quantization, "only integers have scales"
    if find_bad_scale(np.array(x.quantization.scales, F32)) is None:
        return x
    if x.array.dtype not in BYTES:
        return None
    scales, zero_points = x.quantization.as_arrays(x.array.ndim)
    zero_points = zero_points.astype(np.int16)
    others = tuple(dim for dim in range(x.array.ndim) if dim != x.axis)
    codes, limits = x.array.astype(np.int16), np.iinfo(x.array.dtype)

    # A channel of zeros can have any scale. The largest gives a bias the most room in i32.
    is_dead = (scales == 0) | (codes == zero_points).all(others, keepdims=True)
    is_usable = is_good_scale(np.abs(scales))
    if not (is_dead | is_usable).all():
        return None
    spare = np.abs(scales)[is_usable].max() if is_usable.any() else 1

    # (q - z) s = ((m - q) - (m - z)) |s| for a negative s. With m = 2z the zero point stays, which
    # is faster; where that would leave the range, the range itself is mirrored.
    mirrored = 2 * zero_points - codes
    fits = ((limits.min <= mirrored) & (mirrored <= limits.max)).all(others, keepdims=True)
    mirror = np.where(fits, 2 * zero_points, limits.min + limits.max).astype(np.int16)
    codes = np.where(is_dead, zero_points, np.where(scales < 0, mirror - codes, codes))
    zero_points = np.where((scales < 0) & ~is_dead, mirror - zero_points, zero_points)

    quantization = Quantization(
        tuple(np.where(is_usable, np.abs(scales), spare).astype(F32).ravel().tolist()),
        tuple(zero_points.ravel().tolist()),
        x.axis,
    )
    return Constant(x.name, codes.astype(x.array.dtype), quantization)
