//===- Blocks.h - Arithmetic and bytes of blocked tensors -------*- C++ -*-===//
//
// `real = (code - zeroPoint) * scale`, with parameters for each block of a row.
// Codes narrower than a byte fill it from its low bits.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_NUMERICS_BLOCKS_H
#define QOPS_NUMERICS_BLOCKS_H

#include "qops/Numerics/HalfFloats.h"

#include <cstddef>
#include <optional>

namespace mlir::qops::numerics {

struct BlockParams {
  float scale;
  int zeroPoint;
};

/// Converts one block, of `count` values.
struct BlockCodec {
  int getMin() const { return isSigned ? -getHalfRange() : 0; }
  int getMax() const { return getMin() + 2 * getHalfRange() - 1; }
  int getMiddle() const { return getMin() + getHalfRange(); }
  int getHalfRange() const { return 1 << (bits - 1); }

  /// The parameters that `qops.quantize` chooses.
  BlockParams choose(const float *values, size_t count) const;

  /// Of several scales around that one, the one with the least error.
  /// The values are finite.
  BlockParams search(const float *values, size_t count) const;

  int quantize(float value, BlockParams params) const;

  /// The code in the low bits of `byte`.
  int decode(unsigned byte) const {
    int sign = isSigned ? getHalfRange() : 0;
    return static_cast<int>((byte & (2 * getHalfRange() - 1)) ^ sign) - sign;
  }

  /// Puts `code` at `position` in `bytes`, where the bits are still 0.
  void insert(int code, size_t position, uint8_t *bytes) const;

  /// Each code less `zeroPoint`. `count` codes fill whole bytes.
  void center(const uint8_t *bytes, size_t count, int zeroPoint,
              int16_t *centered) const;

  unsigned bits;
  bool isSigned, hasZeroPoints;
  /// None for `f32`.
  std::optional<HalfFloat> scaleFormat;
};

} // namespace mlir::qops::numerics

#endif // QOPS_NUMERICS_BLOCKS_H
