//===- CostModel.h - The cycles that a core takes ---------------*- C++ -*-===//
//
// Every family of kernels is priced with these, so that one ranking can compare
// them. A step is one instruction for each vector of sums in a tile.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_COSTMODEL_H
#define QOPS_LIB_CODEGEN_CPU_COSTMODEL_H

#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// To start a vector of sums, and to requantize and store it.
constexpr int64_t kFinishCycles = 3;

/// The part of that which other work does not hide, as measured on a Xeon with
/// AMX.
constexpr double kRequantizeCycles = 2.2;

/// What a core sustains where multiplies, adds and loads compete for it.
struct PipeModel {
  static PipeModel get(const CpuTarget &target);

  double opsPerCycle;
  /// What a broadcast costs, in ops.
  double loadOps;
};

/// The cycles of one step of a tile. `groupsPerStep` is the share of steps
/// after which an instruction that saturates is widened.
double estimateStepCycles(const CpuTarget &target, const DotInstruction &dot,
                          int64_t rows, int64_t vectors,
                          double groupsPerStep = 0);

/// The cycles of a kernel that computes while its weights arrive.
double estimateOverlap(double compute, double memory);

/// The cycles in which `bytes` of weights reach a core, from the nearest cache
/// that holds them all.
double estimateStreamCycles(const CpuTarget &target, double bytes);

/// The size of equal blocks of `total` rows, at `most`. A single block is
/// halved if `leastHalf` rows then remain to pay for reading the weights again:
/// with one, every thread would read all that the others have just written,
/// which is slow between cores that share no cache.
int64_t chooseBlockSize(int64_t total, int64_t most, int64_t leastHalf);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_COSTMODEL_H
