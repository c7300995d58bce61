//===- LookupInstructions.h - Byte tables in registers ----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_LOOKUPINSTRUCTIONS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_LOOKUPINSTRUCTIONS_H

#include "mlir/IR/Operation.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Replaces each `vector.gather` from a table of 256 bytes by permutes, if the
/// target has any that take their indices from a register.
void selectLookups(Operation *root, const CpuTarget &target);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_LOOKUPINSTRUCTIONS_H
