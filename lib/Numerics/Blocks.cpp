//===- Blocks.cpp - Arithmetic and bytes of blocked tensors ---------------===//

#include "qops/Numerics/Blocks.h"

#include <algorithm>
#include <array>
#include <cmath>

using namespace mlir::qops::numerics;

namespace {
/// The values of a block, and 0, lie from `low` to `high`.
struct Range {
  Range(const float *values, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      low = std::min(low, values[i]);
      high = std::max(high, values[i]);
      isFinite &= std::isfinite(values[i]);
    }
  }

  float getExtreme() const { return high > -low ? high : low; }

  float low = 0, high = 0;
  bool isFinite = true;
};
} // namespace

static float roundScale(const BlockCodec &codec, float scale) {
  return codec.scaleFormat ? codec.scaleFormat->round(scale) : scale;
}

/// `rne(t)` for a code, with no call of the C library: the sum has no bits left
/// for a fraction.
static float roundSmall(float t) {
  constexpr float kRounder = 0x1.8p23F;
  return (t + kRounder) - kRounder;
}

/// `rne(t)` between two integers, with NaN taken as 0.
static int roundClamped(float t, int low, int high) {
  if (std::isnan(t))
    return 0;
  return static_cast<int>(roundSmall(
      std::clamp(t, static_cast<float>(low), static_cast<float>(high))));
}

static int chooseZeroPoint(const BlockCodec &codec, float low, float scale) {
  if (!codec.hasZeroPoints)
    return codec.getMiddle();
  float t = static_cast<float>(codec.getMin()) - low / scale;
  return std::isnan(t) ? codec.getMin()
                       : roundClamped(t, codec.getMin(), codec.getMax());
}

BlockParams BlockCodec::choose(const float *values, size_t count) const {
  Range range(values, count);
  float scale = 0;
  if (!range.isFinite)
    scale = NAN;
  else if (hasZeroPoints)
    scale = (range.high / 2 - range.low / 2) /
            (static_cast<float>(getMax() - getMin()) / 2);
  else if (bits == 8)
    scale = std::abs(range.getExtreme()) / INT8_MAX;
  else
    scale = range.getExtreme() / static_cast<float>(-getHalfRange());
  scale = roundScale(*this, scale);
  return {scale, chooseZeroPoint(*this, range.low, scale)};
}

BlockParams BlockCodec::search(const float *values, size_t count) const {
  // The candidates cut the range into up to one step fewer or more than usual.
  constexpr int kCandidates = 16;
  constexpr float kStepsApart = 0.125F, kClearlyMore = 1 + 1e-5F;

  Range range(values, count);
  float span = hasZeroPoints ? range.high - range.low : -range.getExtreme();
  if (bits == 8 || !std::isnormal(span))
    return choose(values, count);

  std::array<float, kCandidates> steps, low, high, products = {}, squares = {};
  int usual = hasZeroPoints ? getMax() - getMin() : getHalfRange();
  for (int c = 0; c < kCandidates; ++c) {
    steps[c] =
        static_cast<float>(usual - 1) + static_cast<float>(c) * kStepsApart;
    int zeroPoint = chooseZeroPoint(*this, range.low, span / steps[c]);
    low[c] = static_cast<float>(getMin() - zeroPoint);
    high[c] = static_cast<float>(getMax() - zeroPoint);
  }
  float meanSquare = 0, energy = 0;
  for (size_t i = 0; i < count; ++i)
    meanSquare += values[i] / span * (values[i] / span);
  meanSquare /= static_cast<float>(count);
  for (size_t i = 0; i < count; ++i) {
    // Large values count more. A plain squared error would clip a language
    // model's outliers, which costs more accuracy than the search gains.
    float x = values[i] / span, importance = std::sqrt(meanSquare + x * x);
    energy += importance * x * x;
    for (int c = 0; c < kCandidates; ++c) {
      float t = std::min(std::max(x * steps[c], low[c]), high[c]);
      float code = roundSmall(t);
      products[c] += importance * x * code;
      squares[c] += importance * code * code;
    }
  }

  // Given codes leave an error of `energy - gain` at their best scale.
  auto gain = [&](int c) {
    return squares[c] > 0 ? products[c] * products[c] / squares[c] : 0;
  };
  int best = kCandidates / 2;
  for (int c = 0; c < kCandidates; ++c)
    if (gain(c) > gain(best) * kClearlyMore)
      best = c;
  // That scale shrinks the block a little. This one does not, so that no bias
  // builds up from layer to layer.
  return {roundScale(*this, energy / products[best] * span),
          getMin() - static_cast<int>(low[best])};
}

int BlockCodec::quantize(float value, BlockParams params) const {
  int lowest = getMin() + (bits == 8 && !hasZeroPoints ? 1 : 0);
  return roundClamped(value / params.scale, lowest - params.zeroPoint,
                      getMax() - params.zeroPoint) +
         params.zeroPoint;
}

void BlockCodec::insert(int code, size_t position, uint8_t *bytes) const {
  size_t bit = position * bits;
  bytes[bit / 8] |= (code & (2 * getHalfRange() - 1)) << bit % 8;
}

/// With the width a constant, the loop is vectorized.
template <unsigned Bits>
static void centerBytes(BlockCodec codec, const uint8_t *bytes, size_t count,
                        int zeroPoint, int16_t *centered) {
  constexpr unsigned kPerByte = 8 / Bits;
  codec.bits = Bits;
  for (size_t i = 0; i < count / kPerByte; ++i)
    for (unsigned slot = 0; slot < kPerByte; ++slot)
      centered[i * kPerByte + slot] = static_cast<int16_t>(
          codec.decode(bytes[i] >> slot * Bits) - zeroPoint);
}

void BlockCodec::center(const uint8_t *bytes, size_t count, int zeroPoint,
                        int16_t *centered) const {
  auto *centerAll = bits == 8   ? centerBytes<8>
                    : bits == 4 ? centerBytes<4>
                                : centerBytes<2>;
  centerAll(*this, bytes, count, zeroPoint, centered);
}
