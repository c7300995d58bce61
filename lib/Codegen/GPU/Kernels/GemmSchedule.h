//===- GemmSchedule.h - The instruction and tiles of a GEMM -----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H

#include "Gemm.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

/// A shorter run of bytes would leave most of each 128-bit copy, and of each
/// `mma`, empty.
constexpr int64_t kLeastMmaChannels = 16;

struct GemmTile {
  int64_t rows = 1, columns = 1;
};

struct GemmSchedule {
  /// Such as `mma_128x64x64_4stages`: the symbol of the kernel.
  std::string getName() const;

  /// The elements along `k` that are moved together. Runs are padded to this.
  int64_t getChunk() const;

  /// The sizes that `k / chunk` is flattened from: the taps, then the run.
  Sizes getChunkCounts(ScalarBuilder &b, const Gemm &g,
                       ArrayRef<Value> sizes) const;

  int64_t getThreads() const;
  int64_t getSharedBytes() const {
    return stages * (tile.rows + tile.columns) * depthBytes;
  }

  const GpuInstruction *instruction = nullptr;
  /// What the operands are converted to.
  Type element;
  /// Of a block for `mma`, and of a thread for the others.
  GemmTile tile;

  // The rest is for `mma`.
  GemmTile warpTile;
  /// How much of `k` a stage of shared memory holds.
  int64_t depthBytes = 0, stages = 0;
  /// The blocks that share out `k` for one tile of the result.
  int64_t splits = 1;
  /// Whether the stages hold all of that at once, or else are a ring.
  bool isWhole = false;
};

/// The instruction on the tensor cores that `g` is to run on; else null.
///
/// No model here has been fitted to a GPU. So this rule, and not their cycles,
/// decides between the tensor cores and `dp4a` or `fma`.
const GpuInstruction *chooseMma(const Gemm &g, const CudaChip &chip);

/// The schedule with these choices; none if there is no such kernel for `g`.
std::optional<GemmSchedule> getMmaSchedule(const Gemm &g, const CudaChip &chip,
                                           const GpuInstruction &instruction,
                                           GemmTile tile, int64_t depthBytes,
                                           int64_t stages, int64_t splits);

/// All that would not spill registers.
SmallVector<GemmSchedule> listMmaSchedules(const Gemm &g, const CudaChip &chip,
                                           const GpuInstruction &instruction);

SmallVector<GemmSchedule> listSimtSchedules(const Gemm &g,
                                            const GpuInstruction &instruction);

/// For one element of the result.
double estimateCycles(const Gemm &g, const GemmSchedule &schedule,
                      const CudaChip &chip);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H
