//===- Shapes.h - Result shapes at run time ---------------------*- C++ -*-===//

#ifndef QOPS_LIB_REFERENCE_SHAPES_H
#define QOPS_LIB_REFERENCE_SHAPES_H

#include "Evaluator.h"

namespace mlir::qops::reference {

/// The shape that two operands broadcast to, where only a static 1 stretches.
/// The last `ignored` dimensions of each are left out.
FailureOr<Shape> broadcast(Evaluator &evaluator, Value lhs, Value rhs,
                           size_t ignored = 0);

/// The shape of `inputs` joined along `axis`.
FailureOr<Shape> getJoinedShape(Evaluator &evaluator, ValueRange inputs,
                                int64_t axis);

/// Gives `op` its first operand, under a `shape` that must hold its elements.
LogicalResult setReshaped(Evaluator &evaluator, Operation *op,
                          ArrayRef<int64_t> shape);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_SHAPES_H
