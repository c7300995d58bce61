//===- Borders.h - Slices and pads, which work in any layout ----*- C++ -*-===//
//
// A `tensor.extract_slice` or a `tensor.pad` of an image says something of each
// dimension, and only the order of that changes:
//
//   %x[0, 16, 0, 0] [1, 16, 8, 8]    =>    %x[0, 0, 0, 16] [1, 8, 8, 16]
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_BORDERS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_BORDERS_H

#include "Conversions.h"

namespace mlir::qops {

/// Whether `op`, which may be null, slices a tensor of rank 4 or pads one with
/// a single value.
bool isSliceOrPad(Operation *op);

/// Reorders the amounts of such an op, whose image is about to make `change`.
/// Neither layout is blocked.
void reorderBorders(Operation *op, LayoutChange change);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_BORDERS_H
