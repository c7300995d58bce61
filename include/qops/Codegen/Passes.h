//===- Passes.h - The passes that CPUs and GPUs share -----------*- C++ -*-===//

#ifndef QOPS_CODEGEN_PASSES_H
#define QOPS_CODEGEN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::qops {

/// On a module that is profiled: `[kernel, layer, is a contraction]` for each
/// step, that is, each timed op.
constexpr llvm::StringLiteral kStepsAttrName = "qops.steps";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qops/Codegen/Passes.h.inc"

std::unique_ptr<Pass>
createAroundForeignOpsPass(function_ref<void(OpPassManager &)> addSteps);

} // namespace mlir::qops

#endif // QOPS_CODEGEN_PASSES_H
