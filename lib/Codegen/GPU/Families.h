//===- Families.h - The kinds of kernel for GPUs ----------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_FAMILIES_H
#define QOPS_LIB_CODEGEN_GPU_FAMILIES_H

#include "Codegen/Common/KernelFamily.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

KernelFamilies createGpuFamilies(const CudaChip &chip);

bool usesTensorCores(qkernel::ScheduleAttr schedule);

/// A `FamilyLookup`.
std::unique_ptr<KernelFamily> lookupGpuFamily(Operation *op,
                                              qkernel::ScheduleAttr schedule);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_FAMILIES_H
