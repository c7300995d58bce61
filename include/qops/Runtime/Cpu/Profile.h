//===- Profile.h - The time of each step of a call --------------*- C++ -*-===//

#ifndef QOPS_RUNTIME_CPU_PROFILE_H
#define QOPS_RUNTIME_CPU_PROFILE_H

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace mlir::qops::runtime {

/// A kernel, or an op that is too small for one and runs inline.
struct Step {
  std::string kernel, layer;
  /// Whether its work is arithmetic operations rather than bytes.
  bool isContraction = false;
};

/// One execution of a step.
struct Lap {
  int64_t step;
  std::chrono::nanoseconds time;
  /// Negative if it depends on the data.
  int64_t work;
};

/// Appends the laps of this thread's calls to `laps`; null stops that.
void recordLaps(std::vector<Lap> *laps);

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_CPU_PROFILE_H
