//===- Windows.cpp - Sliding a window over an image -----------------------===//

#include "Windows.h"

using namespace mlir;
using namespace mlir::qops;

int64_t qops::getReachAfter(const WindowAxis &axis) {
  return axis.padAfter + (axis.ceilMode ? axis.stride - 1 : 0);
}

static Value countWindows(OpLowering &b, Value size, const WindowAxis &axis) {
  Value zero = b.index(0);
  Value slack =
      b.add(size, axis.padBefore + getReachAfter(axis) - axis.getExtent());
  Value fits = b.lessEqual(zero, slack);
  b.require(b.either(fits, b.equal(size, zero)),
            "input dimension is {0} with its padding, expected at least the "
            "window's " +
                Twine(axis.getExtent()),
            b.add(size, axis.padBefore + axis.padAfter));
  Value last = b.div(b.max(slack, zero), axis.stride);
  Value count = b.add(last, 1);
  if (axis.ceilMode) {
    Value start = b.mul(last, axis.stride);
    count = b.select(b.less(start, b.add(size, axis.padBefore)), count, last);
  }
  return b.select(fits, count, zero);
}

Value qops::requireBlocks(OpLowering &b, Value image, const ImageAxes &axes) {
  if (!axes.isBlocked())
    return image;
  Sizes sizes = b.sizes(image);
  sizes.back() =
      b.unify(sizes.back(), b.index(axes.block),
              "input's last dimension is {0}, expected blocks of {1} channels");
  return b.refine(image, sizes);
}

Sizes qops::getWindowedSizes(OpLowering &b, Sizes sizes, const ImageAxes &axes,
                             const Window &window) {
  for (auto [dim, axis] : llvm::zip(axes.spatial, window))
    sizes[dim] = countWindows(b, sizes[dim], axis);
  return sizes;
}

Value qops::padForWindows(OpLowering &b, Value image, const ImageAxes &axes,
                          const Window &window, Value scalar) {
  Sizes before(axes.getRank(), b.index(0)), after = before;
  for (auto [dim, axis] : llvm::zip(axes.spatial, window)) {
    before[dim] = b.index(axis.padBefore);
    after[dim] = b.index(getReachAfter(axis));
  }
  return b.pad(image, before, after, scalar);
}
