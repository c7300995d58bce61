//===- Affine.cpp - Arithmetic of scales and zero points ------------------===//

#include "qops/Numerics/Affine.h"

#include <cstring>
#include <limits>

using namespace mlir::qops;
using namespace mlir::qops::numerics;

void RealRange::include(const float *values, size_t count) {
  // Magnitudes are ordered as their bits are, and unlike a float maximum, an
  // integer one vectorizes.
  constexpr int32_t kInfinity = 0x7f800000;
  int32_t largest[2] = {0, 0};
  for (size_t i = 0; i < count; ++i) {
    int32_t bits = 0;
    std::memcpy(&bits, &values[i], sizeof(bits));
    int32_t magnitude = bits & INT32_MAX;
    int32_t finite = magnitude < kInfinity ? magnitude : 0;
    largest[0] = std::max(largest[0], bits < 0 ? finite : 0);
    largest[1] = std::max(largest[1], bits < 0 ? 0 : finite);
  }
  float magnitudes[2];
  std::memcpy(magnitudes, largest, sizeof(magnitudes));
  lo = std::min(lo, -magnitudes[0]);
  hi = std::max(hi, magnitudes[1]);
}

AffineParams numerics::chooseParams(RealRange range, Scheme scheme) {
  int32_t half = scheme.reducesRange ? 64 : 128;
  int32_t middle = scheme.isSigned ? 0 : half;
  CodeRange codes = {middle - half, middle + half - 1};

  // Both ends are halved first, so that their distance cannot overflow.
  float scale =
      scheme.isSymmetric
          ? std::max(-range.lo, range.hi) / static_cast<float>(half - 1)
          : (range.hi / 2 - range.lo / 2) /
                (static_cast<float>(codes.max - codes.min) / 2);
  scale = range.lo == range.hi
              ? 1
              : std::max(scale, std::numeric_limits<float>::min());
  if (scheme.isSymmetric)
    return {scale, middle};
  return {scale,
          roundAndSaturate(static_cast<float>(codes.min) - range.lo / scale, 0,
                           codes)};
}
