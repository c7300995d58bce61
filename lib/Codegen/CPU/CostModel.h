//===- CostModel.h - Cycle estimates for one core ---------------*- C++ -*-===//
//
// Every kernel family estimates its cycles with these, so that one ranking can
// compare them. A tile is the block of accumulators that a micro-kernel keeps
// in registers. A step is one dot-product instruction for each of its vectors.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_COSTMODEL_H
#define QOPS_LIB_CODEGEN_CPU_COSTMODEL_H

#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// The cycles to initialize, requantize and store one vector of accumulators.
constexpr int64_t kFinishCycles = 3;

/// The part of those cycles that other work does not hide, as measured on a
/// Xeon with AMX.
constexpr double kRequantizeCycles = 2.2;

/// What memory gives each of a few cores that all stream weights, and how much
/// of that a kernel may spend on those of a later layer.
constexpr int64_t kMemoryBytesPerCycle = 4, kPrefetchBytesPerCycle = 4;

/// Whether to tune for an Ice Lake Xeon, as for any 512-bit target but a known
/// Zen. With AMX, the choice between tiles and vectors was measured without it.
inline bool isLikeXeon(const CpuTarget &target) {
  return target.vectorBits > 256 && !target.hasSparePipes &&
         !target.has("amx-tile");
}

/// A core's throughput when multiplies, adds and loads compete for its ports.
struct PipeModel {
  static PipeModel get(const CpuTarget &target);

  double opsPerCycle;
  /// What a step spends beside its products, in ops: on the input of each row,
  /// the weights of each vector, the loop, and for each row if a table says
  /// where the input is.
  double rowOps, vectorOps, loopOps, lookupOps;
  /// The cycles in which a tile of integer sums starts and drains.
  double tileCycles;
};

/// The cycles of a loop body with so many instructions that multiply and
/// accumulate, and so many loads, of which `fills` come from the L2 cache.
double estimateDotCycles(const CpuTarget &target, double dots, double loads,
                         double fills = 0);

/// The cycles of one step of a tile. For a saturating instruction,
/// `groupsPerStep` is the fraction of steps after which the 16-bit partial sums
/// are widened, and `flipsPerStep` that of steps with a mask.
double estimateStepCycles(const CpuTarget &target, const DotInstruction &dot,
                          int64_t rows, int64_t vectors,
                          double groupsPerStep = 0, double flipsPerStep = 0);

/// The cycles of a kernel whose compute overlaps with loading its weights.
double estimateOverlap(double compute, double memory);

/// The cycles in which `bytes` of weights reach a core, from the nearest cache
/// that holds them all.
double estimateStreamCycles(const CpuTarget &target, double bytes);

/// The size of equal blocks that cover `total` rows, with at most `most` in
/// each. A single block is split in two if each half has `leastHalf` rows,
/// enough to pay for reading the weights again. With only one block, every
/// thread would read all that the others have just written, which is slow
/// between cores that share no cache.
int64_t chooseBlockSize(int64_t total, int64_t most, int64_t leastHalf);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_COSTMODEL_H
