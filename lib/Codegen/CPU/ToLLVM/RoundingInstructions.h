//===- RoundingInstructions.h - Requantization by saturation ----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_ROUNDINGINSTRUCTIONS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_ROUNDINGINSTRUCTIONS_H

#include "mlir/IR/Operation.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Replaces each vector `sat(rne(t) + z)` under `root` by one conversion and a
/// few saturating packs, which LLVM does not find from the portable form.
void selectRoundings(Operation *root, const CpuTarget &target);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_ROUNDINGINSTRUCTIONS_H
