//===- Rows.cpp - Arithmetic and bytes of row-wise tensors ----------------===//

#include "qops/Numerics/Rows.h"

#include "qops/Numerics/Affine.h"
#include "qops/Numerics/HalfFloats.h"

#include <cstring>
#include <optional>

using namespace mlir::qops::numerics;

namespace {
struct Extremes {
  float min, max;
};
} // namespace

/// Turns the bits of a float into an integer of the same order, and back.
static int32_t reorder(int32_t bits) {
  return bits < 0 ? bits ^ INT32_MAX : bits;
}

/// None if a value is not finite.
static std::optional<Extremes> findExtremes(const float *values, size_t count) {
  if (count == 0)
    return Extremes{0, 0};
  // Compared as integers, the loop vectorizes and NaN is an extreme.
  int32_t min = INT32_MAX, max = INT32_MIN;
  for (size_t i = 0; i < count; ++i) {
    int32_t bits = 0;
    std::memcpy(&bits, &values[i], sizeof(bits));
    min = std::min(min, reorder(bits));
    max = std::max(max, reorder(bits));
  }
  int32_t bits[2] = {reorder(min), reorder(max)};
  Extremes found;
  std::memcpy(&found, bits, sizeof(found));
  if (!std::isfinite(found.min) || !std::isfinite(found.max))
    return std::nullopt;
  // Adding 0 turns -0 into +0.
  return Extremes{found.min + 0.0F, found.max + 0.0F};
}

RowParams RowCodec::loadParams(const void *params) const {
  RowParams floats;
  if (bits == 8) {
    std::memcpy(&floats, params, sizeof(floats));
    return floats;
  }
  uint16_t halves[2];
  std::memcpy(halves, params, sizeof(halves));
  return {kF16.decode(halves[0]), kF16.decode(halves[1])};
}

static RowStatus storeParams(RowParams params, void *bytes, unsigned bits) {
  if (bits == 8) {
    std::memcpy(bytes, &params, sizeof(params));
  } else {
    uint16_t halves[2] = {kF16.encode(params.scale), kF16.encode(params.bias)};
    std::memcpy(bytes, halves, sizeof(halves));
  }
  return std::isfinite(params.scale) && std::isfinite(params.bias)
             ? RowStatus::Ok
             : RowStatus::ParamsNotFinite;
}

static RowParams quantizeSeparate(const float *values, size_t width,
                                  Extremes row, uint8_t *codes) {
  float range = row.max - row.min;
  if (range < 1e-10F) {
    std::fill_n(codes, width, 0);
    return {1, row.min};
  }
  float scale = range / 255, inverse = 1 / scale;
  for (size_t i = 0; i < width; ++i) {
    // Nothing is negative, and the sum is exact in a double where it matters,
    // so truncating it rounds half away from zero.
    double steps = (values[i] - row.min) * inverse;
    codes[i] = static_cast<uint8_t>(std::min(255.0, steps + 0.5));
  }
  return {scale, row.min};
}

static RowParams quantizeBytes(const float *values, size_t width, Extremes row,
                               uint8_t *codes) {
  float range = row.max - row.min, inverse = 255 / (range + 1e-8F);
  for (size_t i = 0; i < width; ++i)
    codes[i] = roundAndSaturate((values[i] - row.min) * inverse, 0, {0, 255});
  return {range / 255, row.min};
}

static RowParams quantizePacked(const float *values, size_t width, Extremes row,
                                unsigned bits, uint8_t *codes) {
  int32_t largest = (1 << bits) - 1;
  float bias = kF16.round(row.min);
  float scale = kF16.round((row.max - bias) / static_cast<float>(largest));
  if (scale == 0)
    scale = 1;
  float inverse = 1 / scale;
  std::fill_n(codes, width * bits / 8, 0);
  for (size_t i = 0; i < width; ++i)
    codes[i * bits / 8] |=
        roundAndSaturate((values[i] - bias) * inverse, 0, {0, largest})
        << (i * bits % 8);
  return {scale, bias};
}

RowStatus RowCodec::quantize(const float *values, uint8_t *codes,
                             void *params) const {
  std::optional<Extremes> row = findExtremes(values, width);
  if (!row)
    return RowStatus::ValueNotFinite;
  if (!isFused)
    return storeParams(quantizeSeparate(values, width, *row, codes), params,
                       bits);
  return storeParams(bits == 8
                         ? quantizeBytes(values, width, *row, codes)
                         : quantizePacked(values, width, *row, bits, codes),
                     params, bits);
}

void RowCodec::dequantize(const uint8_t *codes, const void *params,
                          float *values) const {
  auto [scale, bias] = loadParams(params);
  for (size_t i = 0; i < width; ++i) {
    auto code = static_cast<float>((codes[i * bits / 8] >> (i * bits % 8)) &
                                   ((1 << bits) - 1));
    values[i] = isFused ? std::fma(code, scale, bias) : code * scale + bias;
  }
}
