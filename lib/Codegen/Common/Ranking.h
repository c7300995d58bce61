//===- Ranking.h - All schedules of a contraction, in order -----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_RANKING_H
#define QOPS_LIB_CODEGEN_COMMON_RANKING_H

#include "KernelFamily.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

struct RankedSchedule {
  std::string getName(const Contraction &c) const {
    return family->getName(c, schedule);
  }

  KernelFamily *family;
  qkernel::ScheduleAttr schedule;
};

/// Every schedule of every family that matches `c`, fastest first.
///
/// Prepared weights serve every batch size, so their layout is chosen for a
/// typical one, and the schedules that read that layout come first.
SmallVector<RankedSchedule> rankSchedules(const KernelFamilies &families,
                                          const Contraction &c);

/// The kernels' names, separated by spaces.
std::string listNames(const Contraction &c, ArrayRef<RankedSchedule> ranked);

/// The contractions of `function` that have no schedule yet, sorted by number.
/// It is an error if another one has a schedule that is not for `target`.
/// It is also one if the function has the attribute `requestName` and any has a
/// schedule already.
FailureOr<SmallVector<qkernel::ContractOp>>
findUnscheduled(func::FuncOp function, StringRef target, StringRef requestName);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_RANKING_H
