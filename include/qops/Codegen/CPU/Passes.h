//===- Passes.h - The passes for CPUs ---------------------------*- C++ -*-===//

#ifndef QOPS_CODEGEN_CPU_PASSES_H
#define QOPS_CODEGEN_CPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::qops {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qops/Codegen/CPU/Passes.h.inc"

} // namespace mlir::qops

#endif // QOPS_CODEGEN_CPU_PASSES_H
