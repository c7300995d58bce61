//===- HalfFloats.h - The 16-bit float formats ------------------*- C++ -*-===//
//
// Narrowing rounds half to even, keeps subnormals, overflows to infinity and
// keeps NaN.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_NUMERICS_HALFFLOATS_H
#define QOPS_NUMERICS_HALFFLOATS_H

#include <cstdint>
#include <optional>

namespace mlir::qops::numerics {

/// A format with a sign bit, and the other 15 split between exponent and
/// fraction.
struct HalfFloat {
  uint16_t encode(double value) const;
  /// None if `value` would be rounded, or is not finite. Far quicker than
  /// `encode`.
  std::optional<uint16_t> encodeExactly(float value) const;
  float decode(uint16_t bits) const;
  float round(float value) const { return decode(encode(value)); }

  int fractionBits;
};

constexpr HalfFloat kF16 = {10}, kBF16 = {7};

} // namespace mlir::qops::numerics

#endif // QOPS_NUMERICS_HALFFLOATS_H
