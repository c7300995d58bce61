//===- TensorMap.h - What TMA knows of a tensor -----------------*- C++ -*-===//

#ifndef QOPS_LIB_CUDASIM_TENSORMAP_H
#define QOPS_LIB_CUDASIM_TENSORMAP_H

#include <cstdint>

namespace mlir::qops::sim {

/// TMA and `wgmma` move chunks of this size, and swizzle eight rows at a time.
constexpr uint32_t kChunkBytes = 16, kSwizzleRows = 8;

/// Where a byte of shared memory really is, in a tile with rows of `span`
/// bytes. A span of 0 means no swizzle.
inline uint32_t swizzle(uint32_t address, uint32_t span) {
  return span ? address ^ (address >> 3 & (span - kChunkBytes)) : address;
}

/// The contents of the opaque `CUtensorMap`. Dimensions start from the
/// innermost.
struct TensorMap {
  static constexpr unsigned kBytes = 128, kAlignment = 64, kMostDims = 5;
  static constexpr uint32_t kTiled = 0x454C4954, kIm2col = 0x4C4F4332;

  uint32_t kind;
  uint8_t rank, elementBytes, span;
  /// CUTLASS clears a bit here, to work around some drivers.
  uint64_t reserved;
  uint64_t address;
  /// In bytes, from the second dimension on.
  uint64_t strides[kMostDims - 1];
  uint32_t lastIndices[kMostDims];
  /// For im2col, the channels and then the pixels.
  uint16_t box[kMostDims];
  uint8_t steps[kMostDims];
  /// For im2col: a window's corner goes from `lower` to the image's last pixel
  /// plus `upper`.
  int16_t lower[kMostDims - 2], upper[kMostDims - 2];
};
static_assert(sizeof(TensorMap) <= TensorMap::kBytes);

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_TENSORMAP_H
