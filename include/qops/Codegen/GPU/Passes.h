//===- Passes.h - The passes for GPUs ---------------------------*- C++ -*-===//

#ifndef QOPS_CODEGEN_GPU_PASSES_H
#define QOPS_CODEGEN_GPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::qops {

/// Attributes that the pipeline records on the module: the error message for
/// each value of the device's status, the kernels' names in the order of their
/// numbers, and an `[offset, value]` for each constant in the block that the
/// runtime uploads.
constexpr StringLiteral kDeviceMessagesAttrName = "qops.device_messages";
constexpr StringLiteral kKernelsAttrName = "qops.kernels";
constexpr StringLiteral kConstantsAttrName = "qops.constants";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qops/Codegen/GPU/Passes.h.inc"

} // namespace mlir::qops

#endif // QOPS_CODEGEN_GPU_PASSES_H
