//===- LiftWeights.h - Constant weights as arguments ------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_LIFTWEIGHTS_H
#define QOPS_LIB_CODEGEN_CPU_LIFTWEIGHTS_H

#include "mlir/IR/Value.h"

namespace mlir::qops {

/// Whether `weights` are constant, and larger than the code that packs them.
bool isWorthLifting(Value weights);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_LIFTWEIGHTS_H
