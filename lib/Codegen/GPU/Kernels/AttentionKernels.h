//===- AttentionKernels.h - Attention on a GPU ------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_ATTENTIONKERNELS_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_ATTENTIONKERNELS_H

#include "mlir/IR/Operation.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

/// Gives each `qkernel.attention` in `root` a schedule.
LogicalResult scheduleGpuAttentions(Operation *root, const CudaChip &chip);

/// Replaces each by launches.
LogicalResult emitGpuAttentions(Operation *root);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_ATTENTIONKERNELS_H
