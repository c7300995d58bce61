//===- SelectSchedules.h - Choosing each contraction's kernels --*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_SELECTSCHEDULES_H
#define QOPS_LIB_CODEGEN_GPU_SELECTSCHEDULES_H

#include "TuningFile.h"
#include "qops/Codegen/GPU/Passes.h"

namespace mlir::qops {

/// The pass, with a tuning file that has been read already; null to read the
/// one that `options` names, if any.
std::unique_ptr<Pass>
createGpuSelectSchedulesPass(GpuSelectSchedulesPassOptions options,
                             std::shared_ptr<const TuningFile> tuning);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_SELECTSCHEDULES_H
