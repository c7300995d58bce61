//===- Families.cpp - The kinds of kernel for CPUs ------------------------===//

#include "Families.h"

#include "Codegen/Common/FamilyTable.h"

using namespace mlir;
using namespace mlir::qops;

constexpr FamilyRow<CpuTarget> kCpuFamilies[] = {
    {isScheduleOf<qkernel::DepthwiseAttr>, createDepthwiseFamily},
    {isScheduleOf<qkernel::DirectAttr>, createDirectFamily},
    {isScheduleOf<qkernel::NarrowAttr>, createNarrowFamily},
    {isScheduleOf<qkernel::WinogradAttr>, createWinogradFamily},
    {isScheduleOf<qkernel::AmxAttr>, createAmxFamily}};

KernelFamilies qops::createCpuFamilies(const CpuTarget &target) {
  return createFamilies<CpuTarget>(kCpuFamilies, target);
}

bool qops::isCpuSchedule(qkernel::ScheduleAttr schedule) {
  return findFamilyRow<CpuTarget>(kCpuFamilies, schedule) != nullptr;
}

std::unique_ptr<KernelFamily>
qops::lookupCpuFamily(Operation *op, qkernel::ScheduleAttr schedule) {
  return lookupFamily<CpuTarget>(kCpuFamilies, "a CPU", op, schedule);
}
