//===- LinalgIdioms.h - How front ends write small ops ----------*- C++ -*-===//
//
// Linalg has no padding, bias or relu of its own. These recognise the named and
// generic ops that stand for them, by their indexing maps and bodies.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_LINALGIDIOMS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_LINALGIDIOMS_H

#include "Matchers.h"

namespace mlir::qops {

/// An elementwise clamp of an `f32` tensor from 0 up, or from 0 to 6.
std::optional<Clamp> matchUpstreamClamp(Operation *op);

/// An `f32` tensor, plus a vector along one of its dimensions.
struct VectorSum {
  static std::optional<VectorSum> of(Operation *op);

  /// The vector may have other dimensions, of size 1.
  Value tensor, vector;
  int64_t axis;
};

/// An image, and the padding around it: top, left, bottom, right.
struct PaddedImage {
  /// Looks through a `tensor.pad` of the two `spatial` dimensions by static
  /// amounts, with a value that `isNeutral`.
  static PaddedImage of(Value image, std::array<int64_t, 2> spatial,
                        function_ref<bool(Value)> isNeutral);

  Value image;
  std::array<int64_t, 4> padding = {};
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_LINALGIDIOMS_H
