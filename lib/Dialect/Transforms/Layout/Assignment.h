//===- Assignment.h - Which ops change their layout -------------*- C++ -*-===//
//
// An image is a tensor with a batch, channels, a height and a width. Window ops
// (convs and pools) must move to the target layout. Axis ops, elementwise
// ops, slices and pads work in any layout, so they may move or stay. Each
// image between an op that moves and one that stays costs a conversion of its
// bytes, so the best choice is a minimum cut:
//
//   x --f32-- quantize --i8-- conv --i8-- relu --i8-- dequantize --f32-- y
//                        ^                       ^
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_ASSIGNMENT_H
#define QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_ASSIGNMENT_H

#include "Dialect/Transforms/PassReport.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// The ops to move to `target`, each with the layout that it is in now.
DenseMap<Operation *, Layout> assignLayouts(Operation *root, Layout target,
                                            PassReport &report);

/// The operands of a movable op, or of ops in its body, that leave `layout`
/// with it. Those that broadcast may lack leading dimensions, and a single
/// element needs no layout.
SmallVector<OpOperand *> getImageOperands(Operation *op, Layout layout);

/// Whether the result of a movable op changes layout with it.
bool hasImageResult(Operation *op);

/// `type` with the leading dimensions that broadcasting gives it in `layout`.
RankedTensorType getBroadcastImageType(Type type, Layout layout);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_ASSIGNMENT_H
