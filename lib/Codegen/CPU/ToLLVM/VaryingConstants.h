//===- VaryingConstants.h - Kernels that differ in numbers only -*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_VARYINGCONSTANTS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_VARYINGCONSTANTS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qops {

/// Finds the loops that are equal but for some splat constants, and makes each
/// broadcast those from scalars. Returns the scalars: with them as arguments,
/// one function can serve all such loops.
DenseSet<Value> extractVaryingConstants(ArrayRef<scf::ForallOp> loops);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_VARYINGCONSTANTS_H
