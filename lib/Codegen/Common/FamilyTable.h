//===- FamilyTable.h - The families of a back end, as a table ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_FAMILYTABLE_H
#define QOPS_LIB_CODEGEN_COMMON_FAMILYTABLE_H

#include "KernelFamily.h"
#include "TargetOption.h"

namespace mlir::qops {

/// `Target` is `CpuTarget` or `CudaChip`.
template <typename Target>
struct FamilyRow {
  bool (*owns)(qkernel::ScheduleAttr);
  std::unique_ptr<KernelFamily> (*create)(const Target &);
};

template <typename Attr>
bool isScheduleOf(qkernel::ScheduleAttr schedule) {
  return isa<Attr>(schedule);
}

template <typename Target>
KernelFamilies createFamilies(ArrayRef<FamilyRow<Target>> table,
                              const Target &target) {
  KernelFamilies families;
  for (const FamilyRow<Target> &row : table)
    families.push_back(row.create(target));
  return families;
}

/// Null if no family of `table` owns `schedule`.
template <typename Target>
const FamilyRow<Target> *findFamilyRow(ArrayRef<FamilyRow<Target>> table,
                                       qkernel::ScheduleAttr schedule) {
  const auto *row =
      llvm::find_if(table, [&](const auto &row) { return row.owns(schedule); });
  return row == table.end() ? nullptr : row;
}

/// Implements a `FamilyLookup`. `device` names the back end's hardware in
/// errors.
template <typename Target>
std::unique_ptr<KernelFamily> lookupFamily(ArrayRef<FamilyRow<Target>> table,
                                           StringRef device, Operation *op,
                                           qkernel::ScheduleAttr schedule) {
  const FamilyRow<Target> *row = findFamilyRow(table, schedule);
  if (!row) {
    op->emitOpError() << "has the schedule " << schedule
                      << ", expected one for " << device;
    return nullptr;
  }
  FailureOr<Target> target = lookupTarget<Target>(schedule.getTarget(), op);
  if (failed(target))
    return nullptr;
  // "host" would mean another kernel on each machine.
  if (target->name != schedule.getTarget()) {
    op->emitOpError() << "has a schedule for " << schedule.getTarget()
                      << ", expected the target's own name: " << target->name;
    return nullptr;
  }
  return row->create(*target);
}

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_FAMILYTABLE_H
