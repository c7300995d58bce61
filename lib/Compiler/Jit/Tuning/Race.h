//===- Race.h - Timing the schedules of one layer ---------------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_JIT_TUNING_RACE_H
#define QOPS_LIB_COMPILER_JIT_TUNING_RACE_H

#include "LoneLayer.h"
#include "qops/Compiler/CompileOptions.h"
#include "qops/Runtime/Cuda/Stopwatch.h"

namespace mlir::qops {

struct RaceResult {
  /// Of one call, at best.
  double microseconds = std::numeric_limits<double>::infinity();
  /// Why it was not timed; empty if it was.
  std::string refusal;
};

/// Runs layers on the device of `options`.
class Racetrack {
public:
  explicit Racetrack(const CompileOptions &options);

  /// Times `layer` with each of `schedules` that gives the bits of the first.
  /// It is an error if the first cannot run.
  llvm::Expected<SmallVector<RaceResult>>
  race(LoneLayer &layer, ArrayRef<qkernel::ScheduleAttr> schedules);

private:
  CompileOptions options;
  cuda::Failure failure;
  cuda::Stopwatch stopwatch;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_TUNING_RACE_H
