//===- Conversions.h - Layout conversions in the IR -------------*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_CONVERSIONS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_CONVERSIONS_H

#include "Dialect/Transforms/PassReport.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

struct LayoutChange {
  /// What a `convert_layout` does, or a `transpose` that could be one.
  static std::optional<LayoutChange> of(Operation *op);

  /// The type of an image after the change, with all of its channels. Its
  /// quantized axis is not one that either layout splits.
  RankedTensorType apply(RankedTensorType image) const;

  /// Whether an image of this type would keep its elements in their order, so
  /// that `qops.reshape` can make the change.
  bool isReshape(RankedTensorType image) const;

  Layout from, to;
};

/// Whether `qops.convert_layout` takes the elements of `image`.
bool isConvertible(RankedTensorType image);

/// If `user` is a `tensor.dim` of an image, where `change` puts that dimension.
std::optional<int64_t> getMeasuredDim(Operation *user, LayoutChange change);

/// Whether `op` may drop channels although its result type, which has `?`
/// channels, does not show it.
bool mayDropChannelsUnseen(ConvertLayoutOp op);

/// Merges and cancels neighbouring conversions, and turns those that move
/// nothing into reshapes.
void simplifyConversions(Operation *root, PassReport &report);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_CONVERSIONS_H
