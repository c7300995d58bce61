//===- LoopInvariants.h - Packing weights ahead of a loop -------*- C++ -*-===//
//
// A recurrent layer multiplies by the same weights at each time step. If they
// are not constant, packing them takes longer than the step does.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LOOPINVARIANTS_H
#define QOPS_LIB_CODEGEN_COMMON_LOOPINVARIANTS_H

#include "mlir/IR/Operation.h"

namespace mlir::qops {

/// Computes each operand of `op` ahead of the loops that do not change it,
/// where that is safe even if they do not run, or a check in them fails.
void hoistInvariantOperands(Operation *op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LOOPINVARIANTS_H
