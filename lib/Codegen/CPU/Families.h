//===- Families.h - The kinds of kernel for CPUs ----------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_FAMILIES_H
#define QOPS_LIB_CODEGEN_CPU_FAMILIES_H

#include "Codegen/Common/KernelFamily.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

std::unique_ptr<KernelFamily> createDirectFamily(const CpuTarget &target);
std::unique_ptr<KernelFamily> createLineFamily(const CpuTarget &target);
std::unique_ptr<KernelFamily> createUnpackedFamily(const CpuTarget &target);
std::unique_ptr<KernelFamily> createNarrowFamily(const CpuTarget &target);
std::unique_ptr<KernelFamily> createAmxFamily(const CpuTarget &target);
std::unique_ptr<KernelFamily> createWinogradFamily(const CpuTarget &target);
std::unique_ptr<KernelFamily> createDepthwiseFamily(const CpuTarget &target);

KernelFamilies createCpuFamilies(const CpuTarget &target);

bool isCpuSchedule(qkernel::ScheduleAttr schedule);

/// A `FamilyLookup`.
std::unique_ptr<KernelFamily> lookupCpuFamily(Operation *op,
                                              qkernel::ScheduleAttr schedule);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_FAMILIES_H
