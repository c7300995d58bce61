//===- NarrowFloats.h - Ops on f16 and bf16 tensors -------------*- C++ -*-===//

#ifndef QOPS_LIB_REFERENCE_NARROWFLOATS_H
#define QOPS_LIB_REFERENCE_NARROWFLOATS_H

#include "Evaluator.h"

namespace mlir::qops::reference {

/// A tensor of `f32`, `f16` or `bf16`, as another of those.
FailureOr<Tensor> convertFloats(Evaluator &evaluator, const Tensor &tensor,
                                Type element);

/// Evaluates an op that `convertsFloats`, or an `arith.extf` of a tensor to
/// `f32`, by which weights are folded. Gives none for any other op.
Outcome evaluateNarrowFloatOp(Evaluator &evaluator, Operation *op);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_NARROWFLOATS_H
