//===- AmxSchedule.h - How a contraction is cut into AMX tiles --*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXSCHEDULE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXSCHEDULE_H

#include "Codegen/CPU/MatrixProduct.h"
#include "Codegen/CPU/Pack/Panels.h"

namespace mlir::qops {

/// A block is up to two by two AMX tiles: `rows` rows by `vectors` vectors of
/// accumulators. See AmxKernel.h.
struct AmxSchedule : Panels {
  /// None if `target` or `c` cannot use tiles. All else follows from `gathers`.
  static std::optional<AmxSchedule> get(const MatrixProduct &c,
                                        const CpuTarget &target, bool gathers);

  int64_t countTiles() const { return rows / height; }

  /// Such as "contract_28x32_tdpbusd"; the kernel's symbol.
  std::string getName() const;

  /// The rows of a block, and of a tile.
  int64_t rows = 0, height = 0;
  /// Whether the input is first copied im2col-style, so that all rows form one
  /// line.
  bool gathers = false;
  /// Whether weight loads are non-temporal, which leaves the L1 cache to the
  /// input.
  bool streamsWeights = false;
  /// Whether each task prefetches the weights of the next.
  bool prefetches = false;
  /// The panels that each block of rows is multiplied with, one after another.
  int64_t panelsPerGroup = 0;
  /// The rows of a band: all are multiplied with one group of panels before the
  /// next group.
  int64_t rowsPerTask = 0;
  /// The blocks of rows in a part, the share of a task that one thread takes.
  int64_t blocksPerPart = 0;
  /// For one block and one panel, and for one element of the result.
  int64_t cyclesPerBlock = 0;
  double cyclesPerElement = 0;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXSCHEDULE_H
