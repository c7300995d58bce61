//===- RowRanges.h - Several kernels for a GEMM with `?` rows ---*- C++ -*-===//
//
// No tile suits both 8 rows and 8,000. So beside its schedule, which is for the
// most rows, a contraction can list others for fewer:
//
//   schedule #qkernel.mma<rows = 128, ...>
//   attributes {qkernel.few_rows = [{up_to = 64, schedule =
//   #qkernel.mma<...>}]}
//
// They all read the same packed operands, and the host launches one of them.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_ROWRANGES_H
#define QOPS_LIB_CODEGEN_GPU_ROWRANGES_H

#include "Codegen/Common/KernelFamily.h"

namespace mlir::qops {

struct FewRowsSchedule {
  /// It takes more rows than the one before it, and up to this many.
  int64_t upTo;
  qkernel::ScheduleAttr schedule;
};

/// `schedules` ascend. Without any, `op` loses its attribute.
void setFewRowsSchedules(Operation *op, ArrayRef<FewRowsSchedule> schedules);

/// Whether two kernels can take the same packed operands.
bool canShareOperands(const PackedForm &lhs, const PackedForm &rhs);

/// All that `qkernel::ScheduleVerifier` checks on a GPU.
LogicalResult verifyGpuSchedules(Operation *op, qkernel::ScheduleAttr schedule);

/// Replaces each contraction on buffers that has several schedules by one for
/// each, behind a test of its rows.
LogicalResult branchOnRows(Operation *root);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_ROWRANGES_H
