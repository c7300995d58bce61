//===- AmxSchedule.h - How a contraction is cut into AMX tiles --*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXSCHEDULE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXSCHEDULE_H

#include "Codegen/CPU/MatrixProduct.h"
#include "Codegen/CPU/Pack/Panels.h"

namespace mlir::qops {

/// A block is up to two tiles by two: `rows` by `vectors` vectors of sums.
struct AmxSchedule : Panels {
  /// None if `target` or `c` cannot use tiles. All else follows from `gathers`.
  static std::optional<AmxSchedule> get(const MatrixProduct &c,
                                        const CpuTarget &target, bool gathers);

  int64_t countTiles() const { return rows / height; }

  /// Such as "contract_28x32_tdpbusd"; the kernel's symbol.
  std::string getName() const;

  /// The rows of a block, and of a tile.
  int64_t rows = 0, height = 0;
  /// Whether the windows are first copied side by side, into one long line.
  bool gathers = false;
  /// Whether weights bypass L1, and leave it to the rows.
  bool streamsWeights = false;
  /// Whether each task prefetches the weights of the next.
  bool prefetches = false;
  /// The panels that a block of rows meets in turn.
  int64_t panelsPerGroup = 0;
  /// The rows that meet one group of panels before the next.
  int64_t rowsPerTask = 0;
  /// The blocks of rows in a thread's share of a task.
  int64_t blocksPerPart = 0;
  /// For one block and one panel, and for one element of the result.
  int64_t cyclesPerBlock = 0;
  double cyclesPerElement = 0;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXSCHEDULE_H
