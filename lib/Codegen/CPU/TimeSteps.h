//===- TimeSteps.h - Calls that time each kernel ----------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TIMESTEPS_H
#define QOPS_LIB_CODEGEN_CPU_TIMESTEPS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qops {

/// Numbers the steps (the timed ops), if there are any, and lists them in
/// `kStepsAttrName`. Call this once kernels are outlined.
void listSteps(ModuleOp module);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TIMESTEPS_H
