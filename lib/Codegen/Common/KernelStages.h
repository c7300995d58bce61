//===- KernelStages.h - Packing and emitting, on any back end ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_KERNELSTAGES_H
#define QOPS_LIB_CODEGEN_COMMON_KERNELSTAGES_H

#include "KernelFamily.h"
#include "ReplacedWeights.h"

namespace mlir::qops {

/// Replaces each `qkernel.contract` under `root`: by a packed one, or by linalg
/// if it has no schedule.
LogicalResult packContractions(Operation *root, FamilyLookup lookup,
                               ReplacedWeights &replaced);

/// Replaces each `qkernel.packed_contract` under `root` by its loops. They must
/// all be on buffers.
LogicalResult emitKernels(Operation *root, FamilyLookup lookup);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_KERNELSTAGES_H
