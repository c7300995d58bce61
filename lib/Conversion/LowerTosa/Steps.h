//===- Steps.h - The TOSA lowerings that are our own ------------*- C++ -*-===//

#ifndef QOPS_LIB_CONVERSION_LOWERTOSA_STEPS_H
#define QOPS_LIB_CONVERSION_LOWERTOSA_STEPS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {

inline bool isTosa(Operation *op) {
  return isa_and_present<tosa::TosaDialect>(op->getDialect());
}

/// The elements of an integer constant, sign-extended.
std::optional<SmallVector<int64_t>> getConstantIntegers(Value value);

/// Leaves TOSA ops with signless elements only, and their constants as
/// `arith.constant`s.
LogicalResult usePlainTypes(ModuleOp module);

/// Replaces the twelve ops in which torch-mlir spells a rounding to even by
/// `math.roundeven`, if `op` is the last of them.
void replaceRounding(tosa::SelectOp op);

/// Also takes over a clamp that follows. Fails with an error.
LogicalResult lowerRescale(tosa::RescaleOp op);

/// Sign-extends 4-bit weights to the bytes that kernels take.
void widenWeights(Operation *conv);

/// Leaves an op whose channels or filter are not static to upstream.
void lowerDepthwise(tosa::DepthwiseConv2DOp op);

/// Leaves a resize of floats to upstream. Fails with an error.
LogicalResult lowerResize(tosa::ResizeOp op);

void lowerScatter(tosa::ScatterOp op);

/// Checks at run time what TOSA requires of `op`'s operands, where upstream's
/// lowering would otherwise trap or read out of bounds.
void addChecks(Operation *op);

/// Checks that the `?` sizes of a lowered op's operands fit its loops.
void checkLoopSizes(linalg::LinalgOp op);

/// Folds the scalar arithmetic that upstream's patterns leave, takes each size
/// from where it first appears, and drops broadcasts between equal sizes. A
/// tensor then has only the users that read its elements, and can be fused.
/// Each check of sizes moves ahead of the ops that it guards.
void simplifySizes(ModuleOp module);

/// Replaces the one result of `op`, whose type may be more or less static.
void replaceTosaOp(Operation *op, Value replacement);

} // namespace mlir::qops

#endif // QOPS_LIB_CONVERSION_LOWERTOSA_STEPS_H
