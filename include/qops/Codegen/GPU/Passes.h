//===- Passes.h - The passes for GPUs ---------------------------*- C++ -*-===//

#ifndef QOPS_CODEGEN_GPU_PASSES_H
#define QOPS_CODEGEN_GPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::qops {

/// What the pipeline records on the module. The messages are those of the
/// device's status. The kernels' names are in the order of their numbers. Each
/// constant is an `[offset, value]` in the block that the runtime uploads.
constexpr StringLiteral kDeviceMessagesAttrName = "qops.device_messages";
constexpr StringLiteral kKernelsAttrName = "qops.kernels";
constexpr StringLiteral kConstantsAttrName = "qops.constants";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qops/Codegen/GPU/Passes.h.inc"

} // namespace mlir::qops

#endif // QOPS_CODEGEN_GPU_PASSES_H
