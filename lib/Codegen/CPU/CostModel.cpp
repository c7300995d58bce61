//===- CostModel.cpp - The cycles that a core takes -----------------------===//

#include "CostModel.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

using namespace mlir;
using namespace mlir::qops;

PipeModel PipeModel::get(const CpuTarget &target) {
  // Measured on Zen 3, where it fits tiles from 8x1 to 2x4 within 10%.
  constexpr PipeModel kFourPipes = {3.85, 0.6, 0.6, 1.5, 0.22, 12};
  // Measured on Skylake-SP. Many cores have only two 512-bit pipes.
  constexpr PipeModel kTwoPipes = {2, 0.6, 0.3, 0.6, 0, 0};
  return target.vectorBits > 256 ? kTwoPipes : kFourPipes;
}

double qops::estimateDotCycles(const CpuTarget &target, double dots,
                               double loads, double fills) {
  // Ice Lake loads only 1.1 registers of 512 bits in a cycle.
  double loadsPerCycle = isLikeXeon(target) ? 1.1 : 2;
  // Two instructions a cycle, and a latency of four.
  return std::max({dots / 2, (loads + fills) / loadsPerCycle, 4.0}) +
         loads / 10;
}

double qops::estimateStepCycles(const CpuTarget &target,
                                const DotInstruction &dot, int64_t rows,
                                int64_t vectors, double groupsPerStep,
                                double flipsPerStep) {
  // Pairing two rows takes a shuffle.
  int64_t groups = llvm::divideCeilSigned(rows, dot.rows);
  auto dots = static_cast<double>(groups * (dot.rows * vectors + dot.rows - 1));
  double loads = static_cast<double>(rows) / dot.stepsPerLoad +
                 static_cast<double>(vectors * dot.getStepBytes()) / 4;
  if (dot.accumulates || dot.stepsPerLoad > 1)
    return estimateDotCycles(target, dots, loads);
  // A multiply and an add, a widening for each group, and an `xor` for a flip.
  double ops = (2 + groupsPerStep + flipsPerStep) * dots;
  PipeModel pipes = PipeModel::get(target);
  ops += static_cast<double>(rows) * pipes.rowOps +
         static_cast<double>(vectors) * pipes.vectorOps + pipes.loopOps +
         (dot.saturates ? static_cast<double>(rows) * pipes.lookupOps : 0);
  double cycles = ops / pipes.opsPerCycle;
  // One pipe runs every product and every widening.
  return target.isEarlyZen ? estimateOverlap((1 + groupsPerStep) * dots, cycles)
                           : cycles;
}

double qops::estimateOverlap(double compute, double memory) {
  return std::max(compute, memory) + std::min(compute, memory) / 4;
}

double qops::estimateStreamCycles(const CpuTarget &target, double bytes) {
  // L2 is twice as fast as L3, and that is twice as fast as memory.
  constexpr double kL3BytesPerCycle = 16;
  auto l2Bytes = static_cast<double>(target.l2Bytes);
  double slowness = bytes < l2Bytes ? 0.5 : bytes < 16 * l2Bytes ? 1 : 2;
  return bytes / kL3BytesPerCycle * slowness;
}

int64_t qops::chooseBlockSize(int64_t total, int64_t most, int64_t leastHalf) {
  int64_t blocks = llvm::divideCeilSigned(total, most);
  if (blocks == 1 && total / 2 >= leastHalf)
    blocks = 2;
  return llvm::divideCeilSigned(total, blocks);
}
