//===- Windows.h - Sliding a window over an image ---------------*- C++ -*-===//

#ifndef QOPS_LIB_CONVERSION_QOPSTOLINALG_WINDOWS_H
#define QOPS_LIB_CONVERSION_QOPSTOLINALG_WINDOWS_H

#include "OpLowering.h"

namespace mlir::qops {

/// How far the last window may reach beyond the input.
int64_t getReachAfter(const WindowAxis &axis);

/// `image`, once its last dimension is checked to be a block, if it has blocks.
Value requireBlocks(OpLowering &b, Value image, const ImageAxes &axes);

/// `sizes` of an image, with the spatial ones replaced by the numbers of
/// windows; this is `WindowAxis::getOutputSize` at run time.
Sizes getWindowedSizes(OpLowering &b, Sizes sizes, const ImageAxes &axes,
                       const Window &window);

/// `image` with a halo of `scalar` that holds every window.
Value padForWindows(OpLowering &b, Value image, const ImageAxes &axes,
                    const Window &window, Value scalar);

/// Where tap `tap` of window `output` is in the padded image.
inline AffineExpr getTapIndex(const WindowAxis &axis, AffineExpr output,
                              AffineExpr tap) {
  return output * axis.stride + tap * axis.dilation;
}

} // namespace mlir::qops

#endif // QOPS_LIB_CONVERSION_QOPSTOLINALG_WINDOWS_H
