//===- HalfFloats.cpp - The 16-bit float formats --------------------------===//
//
// A magnitude is `steps * 2^(exponent - fractionBits)`. Its bits are
// `(exponent - minExponent) << fractionBits` plus `steps`: the leading one of a
// normal number carries into the exponent field, which a subnormal leaves at 0.
//
//===----------------------------------------------------------------------===//

#include "qops/Numerics/HalfFloats.h"

#include <algorithm>
#include <cmath>

using namespace mlir::qops::numerics;

constexpr int kSign = 0x8000;

static int getMinExponent(HalfFloat format) {
  return 2 - (1 << (14 - format.fractionBits));
}

static int getInfinity(HalfFloat format) {
  return kSign - (1 << format.fractionBits);
}

uint16_t HalfFloat::encode(double value) const {
  int sign = std::signbit(value) ? kSign : 0, infinity = getInfinity(*this);
  if (std::isnan(value))
    return sign | infinity | 1 << (fractionBits - 1);
  if (std::isinf(value))
    return sign | infinity;
  int minExponent = getMinExponent(*this);
  int exponent = std::max(std::ilogb(value), minExponent);
  auto steps = static_cast<int>(
      std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent)));
  return sign |
         std::min(((exponent - minExponent) << fractionBits) + steps, infinity);
}

float HalfFloat::decode(uint16_t bits) const {
  float sign = bits & kSign ? -1 : 1;
  int magnitude = bits & ~kSign;
  if (magnitude >= getInfinity(*this))
    return std::copysign(magnitude == getInfinity(*this) ? INFINITY : NAN,
                         sign);
  int binades = std::max((magnitude >> fractionBits) - 1, 0);
  int steps = magnitude - (binades << fractionBits);
  return sign * std::ldexp(static_cast<float>(steps),
                           getMinExponent(*this) + binades - fractionBits);
}
