//===- Images.h - Layouts and windows at run time ---------------*- C++ -*-===//

#ifndef QOPS_LIB_REFERENCE_IMAGES_H
#define QOPS_LIB_REFERENCE_IMAGES_H

#include "Evaluator.h"
#include "qops/Dialect/IR/Geometry.h"

namespace mlir::qops::reference {

/// Checks that a blocked image has whole blocks.
LogicalResult checkImage(Evaluator &evaluator, ArrayRef<int64_t> shape,
                         Layout layout);

/// The number of windows down and across an image.
FailureOr<std::array<int64_t, 2>> countWindows(Evaluator &evaluator,
                                               ArrayRef<int64_t> shape,
                                               Layout layout,
                                               const Window &window);

/// The taps of one window along one axis that land in `[low, high)`.
struct Taps {
  Taps(const WindowAxis &axis, int64_t window, int64_t low, int64_t high);

  auto getIndices() const { return llvm::seq(first, end); }
  int64_t getCount() const { return end - first; }
  /// Where in the input a tap lands.
  int64_t locate(int64_t tap) const { return origin + tap * dilation; }

private:
  int64_t origin, dilation, first, end;
};

/// Copies the first `channels` channels between images of one batch and size.
void copyChannels(int64_t channels, const Tensor &source, Layout from,
                  Tensor &target, Layout to);

/// A new image with the batch and size of `source`, and room for `channels`.
FailureOr<Tensor> allocateImage(Evaluator &evaluator, const Tensor &source,
                                Layout from, Layout to, int64_t channels);

/// `image` in another layout. Any channels that are added hold zero bits.
FailureOr<Tensor> convertLayout(Evaluator &evaluator, const Tensor &image,
                                Layout from, Layout to);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_IMAGES_H
