//===- Geometry.h - Layouts, windows and filters ----------------*- C++ -*-===//
//
// The shape arithmetic of images. Any size may be `ShapedType::kDynamic`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_GEOMETRY_H
#define QOPS_DIALECT_IR_GEOMETRY_H

#include "qops/Dialect/IR/Types.h"

#include <array>

namespace mlir::qops {

/// Where a layout keeps each dimension of an image or a filter. The batch (a
/// filter's output channel) is always first. A blocked layout splits channel
/// `c` into `c / block` at `channel` and `c % block` in a last dimension:
///
///   nchw4:  [N, C / 4, H, W, 4]     channel = 1, spatial = {2, 3}, block = 4
struct ImageAxes {
  static ImageAxes of(Layout layout);

  bool isBlocked() const { return block > 1; }
  int64_t getRank() const { return isBlocked() ? 5 : 4; }

  /// The channels in an image of this shape, padding included.
  int64_t getChannels(ArrayRef<int64_t> shape) const;

  /// The shape of an image, with its channels rounded up to whole blocks.
  SmallVector<int64_t> getShape(int64_t batch, int64_t channels,
                                std::array<int64_t, 2> size) const;

  /// The dimension of `other` that plays the part of `dim`; none where either
  /// layout splits it.
  std::optional<int64_t> translate(int64_t dim, const ImageAxes &other) const;

  int64_t channel;
  std::array<int64_t, 2> spatial;
  int64_t block;
};

/// A sliding window along one spatial axis.
struct WindowAxis {
  /// The distance from the first tap to the last, inclusive.
  int64_t getExtent() const { return (kernel - 1) * dilation + 1; }

  /// The number of windows over `size` positions; none if not even one fits.
  /// An empty input that fits none gives an empty result.
  std::optional<int64_t> getOutputSize(int64_t size) const;

  int64_t kernel = 1, stride = 1, dilation = 1, padBefore = 0, padAfter = 0;
  /// Whether a last window may overhang the padding.
  bool ceilMode = false;
};

/// Height, then width.
using Window = std::array<WindowAxis, 2>;

/// A conv's weights, whatever their layout.
struct FilterShape {
  int64_t getInputChannels() const { return groups * inputsPerGroup; }
  int64_t getOutputChannels() const { return groups * outputsPerGroup; }

  int64_t groups, inputsPerGroup, outputsPerGroup;
  /// Whether a batch dimension comes before the filter's own.
  bool perSample;
  /// The layout of one filter: the op's, but NCHW for depthwise NCHW4.
  Layout layout;
};

/// Whether two sizes can be equal at run time.
inline bool mayBeEqual(int64_t lhs, int64_t rhs) {
  return ShapedType::isDynamic(lhs) || ShapedType::isDynamic(rhs) || lhs == rhs;
}

/// The NumPy broadcast of two shapes, in which only a static 1 stretches; none
/// if they disagree.
std::optional<SmallVector<int64_t>> broadcastShapes(ArrayRef<int64_t> lhs,
                                                    ArrayRef<int64_t> rhs);

/// "[2, ?, 4]".
std::string formatShape(ArrayRef<int64_t> shape);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_GEOMETRY_H
