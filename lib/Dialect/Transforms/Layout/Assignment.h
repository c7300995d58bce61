//===- Assignment.h - Which ops change their layout -------------*- C++ -*-===//
//
// Convs and pools must change. Concat and the elementwise ops, ours and
// upstream's, work in any layout, so they are free to follow or to stay. Each
// image with ops on both sides costs a conversion of its bytes, and the choice
// is a minimum cut:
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

/// The operands of a movable op that change layout with it. Those of an add
/// may lack leading dimensions, and a lone element needs no layout.
SmallVector<OpOperand *> getImageOperands(Operation *op);

/// `type` with the leading dimensions that broadcasting gives it in `layout`.
RankedTensorType getBroadcastImageType(Type type, Layout layout);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_ASSIGNMENT_H
