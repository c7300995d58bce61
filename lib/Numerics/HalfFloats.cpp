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
#include <cstring>

using namespace mlir::qops::numerics;

constexpr int kSign = 0x8000;

static int getMinExponent(HalfFloat format) {
  return 2 - (1 << (14 - format.fractionBits));
}

static int getInfinity(HalfFloat format) {
  return kSign - (1 << format.fractionBits);
}

// A model's every weight passes through here, for which `std::ldexp` and
// `std::ilogb` are too slow.
constexpr int kDoubleBias = 1023, kDoubleFractionBits = 52;

static double powerOfTwo(int exponent) {
  uint64_t bits = static_cast<uint64_t>(exponent + kDoubleBias)
                  << kDoubleFractionBits;
  double power = 0;
  std::memcpy(&power, &bits, sizeof power);
  return power;
}

static int getExponent(double magnitude) {
  uint64_t bits = 0;
  std::memcpy(&bits, &magnitude, sizeof bits);
  return static_cast<int>(bits >> kDoubleFractionBits) - kDoubleBias;
}

uint16_t HalfFloat::encode(double value) const {
  int sign = std::signbit(value) ? kSign : 0, infinity = getInfinity(*this);
  if (std::isnan(value))
    return sign | infinity | 1 << (fractionBits - 1);
  if (std::isinf(value))
    return sign | infinity;
  int minExponent = getMinExponent(*this);
  int exponent = std::max(getExponent(std::abs(value)), minExponent);
  auto steps = static_cast<int>(
      std::nearbyint(std::abs(value) * powerOfTwo(fractionBits - exponent)));
  return sign |
         std::min(((exponent - minExponent) << fractionBits) + steps, infinity);
}

std::optional<uint16_t> HalfFloat::encodeExactly(float value) const {
  constexpr int kFloatFractionBits = 23, kFloatBias = 127;
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  int sign = std::signbit(value) ? kSign : 0;
  int field = static_cast<int>(bits >> kFloatFractionBits & UINT8_MAX);
  uint32_t steps = (bits & ((1 << kFloatFractionBits) - 1)) |
                   (field != 0 ? 1 << kFloatFractionBits : 0);
  int binades = std::max(field, 1) - kFloatBias - getMinExponent(*this);
  int shift =
      std::min(kFloatFractionBits - fractionBits - std::min(binades, 0), 31);
  int magnitude =
      (std::max(binades, 0) << fractionBits) + static_cast<int>(steps >> shift);
  if (steps >> shift << shift != steps || magnitude >= getInfinity(*this))
    return std::nullopt;
  return sign | magnitude;
}

float HalfFloat::decode(uint16_t bits) const {
  float sign = bits & kSign ? -1 : 1;
  int magnitude = bits & ~kSign;
  if (magnitude >= getInfinity(*this))
    return std::copysign(magnitude == getInfinity(*this) ? INFINITY : NAN,
                         sign);
  int binades = std::max((magnitude >> fractionBits) - 1, 0);
  int steps = magnitude - (binades << fractionBits);
  return sign * static_cast<float>(steps * powerOfTwo(getMinExponent(*this) +
                                                      binades - fractionBits));
}
