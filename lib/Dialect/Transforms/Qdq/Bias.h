//===- Bias.h - The bias of a fused op --------------------------*- C++ -*-===//
//
// These take an op whose input and weights are already integers.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_BIAS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_BIAS_H

#include "Dialect/Transforms/PassReport.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// Whether `op` has no bias or activation yet, and could be given a bias.
bool canTakeBias(WeightedOpInterface op);

/// Gives `op` a bias. A matmul is replaced by an FC for that, so the result is
/// the op that has it.
LayerOpInterface addBias(WeightedOpInterface op, Value bias);

/// Looks through a dequantize of the bias where its integers are in units of
/// `sx * sw` and leave room for the sum.
void useIntegerBias(WeightedOpInterface op);

/// Rounds a constant float bias to units of `sx * sw`, where it then fits `i32`
/// with the sum and moves the result by at most half a step.
void quantizeBias(WeightedOpInterface op, PassReport &report);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_BIAS_H
