//===- Affine.h - Arithmetic of scales and zero points ----------*- C++ -*-===//
//
// `real = (code - zeroPoint) * scale`. Each float operation here is one rounded
// step of the definition, so none may be reordered or fused.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_NUMERICS_AFFINE_H
#define QOPS_NUMERICS_AFFINE_H

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace mlir::qops::numerics {

struct AffineParams {
  float scale = 1;
  int32_t zeroPoint = 0;
};

/// The codes from `min` to `max`, inclusive.
struct CodeRange {
  int32_t min, max;
};

/// The larger and the smaller of two floats. NaN wins, and -0 is below +0.
template <typename Float>
Float maximum(Float a, Float b) {
  return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b;
}
template <typename Float>
Float minimum(Float a, Float b) {
  return -maximum(-a, -b);
}

inline bool isValidScale(float scale) {
  return std::isnormal(scale) && scale > 0;
}

/// `sat(rne(value) + zeroPoint)`. NaN counts as 0.
inline int32_t roundAndSaturate(float value, int32_t zeroPoint,
                                CodeRange range) {
  // A double holds every code exactly, and has no bits for a fraction beside
  // this constant: adding it rounds half to even. Clamping to integers first
  // gives the same result as clamping last.
  constexpr double kNoFraction = 0x1.8p52;
  double zero = zeroPoint;
  double clamped = std::isnan(value) ? 0 : value;
  clamped = std::min(std::max(clamped, range.min - zero), range.max - zero);
  return static_cast<int32_t>(clamped + kNoFraction - kNoFraction + zero);
}

inline int32_t quantize(float real, AffineParams params, CodeRange range) {
  return roundAndSaturate(real / params.scale, params.zeroPoint, range);
}

/// The value of `code` in steps of `scale`, before rounding. With a `scale` of
/// 1, this dequantizes.
inline float rescale(int32_t code, AffineParams params, float scale) {
  return static_cast<float>(int64_t(code) - params.zeroPoint) *
         (params.scale / scale);
}

/// The smallest interval that holds 0 and the finite values that it has seen.
struct RealRange {
  void include(const float *values, size_t count);

  float lo = 0, hi = 0;
};

/// How `choose_params` maps an interval to 8-bit codes.
struct Scheme {
  bool isSigned = false;
  bool isSymmetric = false;
  bool reducesRange = false;
};

AffineParams chooseParams(RealRange range, Scheme scheme);

} // namespace mlir::qops::numerics

#endif // QOPS_NUMERICS_AFFINE_H
