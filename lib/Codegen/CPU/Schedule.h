//===- Schedule.h - How a contraction is tiled ------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_SCHEDULE_H
#define QOPS_LIB_CODEGEN_CPU_SCHEDULE_H

#include "Contraction.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

struct Schedule {
  /// The columns of a tile, and of a panel of packed weights.
  int64_t getColumns() const { return vectors * lanes; }

  /// Such as "contract_6x64_vpdpbusd"; the kernel's symbol.
  std::string getName() const;

  const DotInstruction *dot = nullptr;
  int64_t lanes = 0;
  /// A tile is `rows` by `vectors` accumulator registers.
  int64_t rows = 0, vectors = 0;
  /// For an instruction that saturates, how many of its results are added in 16
  /// bits before they are widened; see SafeGroups.h.
  int64_t groupSize = 1;
  /// Whether a full group is one register short, and leaves a vector of weights
  /// in memory.
  bool rereadsWeights = false;
  /// A task is one panel by this many rows, a multiple of `rows`.
  int64_t rowsPerTask = 0;
  int64_t cyclesPerTask = 0;
};

/// The fastest schedule by a model of `target`.
Schedule chooseSchedule(const Contraction &contraction,
                        const CpuTarget &target);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_SCHEDULE_H
