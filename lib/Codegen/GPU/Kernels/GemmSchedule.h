//===- GemmSchedule.h - The instruction and tiles of a GEMM -----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H

#include "Gemm.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

/// With fewer bytes in the contiguous part of K, most of each 128-bit copy, and
/// of each `mma`, would be padding.
constexpr int64_t kLeastMmaChannels = 16;

/// Hopper's instruction, which four warps, a warpgroup, run together.
constexpr StringLiteral kWgmmaName = "wgmma.m64k32.i8";
constexpr int64_t kWgmmaRows = 64;

struct GemmTile {
  int64_t rows = 1, columns = 1;
};

struct GemmSchedule {
  /// Such as `mma_128x64x64_4stages`: the symbol of the kernel.
  std::string getName() const;

  /// The elements in a chunk: the piece of K that a thread loads in one access.
  /// Each tap's inputs are padded to whole chunks.
  int64_t getChunk() const;

  /// The sizes that `k / chunk` is flattened from: the tap loops, then the
  /// chunks in one tap.
  Sizes getChunkCounts(ScalarBuilder &b, const Gemm &g,
                       ArrayRef<Value> sizes) const;

  bool isWgmma() const { return instruction->name == kWgmmaName; }
  /// How many tiles a block of `wgmma` works on at once. It has two warpgroups
  /// for them.
  int64_t getTeams() const { return 2 * warpTile.rows / tile.rows; }
  /// The columns that the four threads of a row share: a `span` each.
  int64_t getColumnGroup() const { return span ? 4 * span : 1; }

  int64_t getThreads() const;
  int64_t getSharedBytes() const {
    return stages * (tile.rows + tile.columns) * depthBytes;
  }

  const GpuInstruction *instruction = nullptr;
  /// What the operands are converted to.
  Type element;
  /// The results that a block computes for `mma`, and a thread for the others.
  GemmTile tile;

  // The rest is for `mma`, and for `wgmma`, where a warp is a warpgroup.
  GemmTile warpTile;
  /// The bytes of K in a stage (one shared-memory buffer of the software
  /// pipeline), and the number of stages.
  int64_t depthBytes = 0, stages = 0;
  /// Split-K: the number of blocks that share K for one tile of the result.
  int64_t splits = 1;
  /// Whether the stages hold a block's whole share of K at once. Otherwise they
  /// are a ring buffer.
  bool isWhole = false;
  /// For `wgmma`: how many consecutive columns a thread holds.
  int64_t span = 0;
};

/// The instruction on the tensor cores that `g` is to run on; else null. Floats
/// run there only if their sums may be reordered.
///
/// No model here has been fitted to a GPU. So this rule, and not their cycles,
/// decides between the tensor cores and `dp4a` or `fma`.
const GpuInstruction *chooseMma(const Gemm &g, const CudaChip &chip);

/// The schedule with these choices; none if there is no such kernel for `g`.
std::optional<GemmSchedule> getMmaSchedule(const Gemm &g, const CudaChip &chip,
                                           const GpuInstruction &instruction,
                                           GemmTile tile, int64_t depthBytes,
                                           int64_t stages, int64_t splits);

/// Every `mma` schedule that would not spill registers.
SmallVector<GemmSchedule> listMmaSchedules(const Gemm &g, const CudaChip &chip,
                                           const GpuInstruction &instruction);

/// The same two for `wgmma`, which needs an input that TMA can read.
std::optional<GemmSchedule> getWgmmaSchedule(const Gemm &g,
                                             const CudaChip &chip,
                                             GemmTile tile, int64_t depthBytes,
                                             int64_t stages);
SmallVector<GemmSchedule> listWgmmaSchedules(const Gemm &g,
                                             const CudaChip &chip);

SmallVector<GemmSchedule> listSimtSchedules(const Gemm &g,
                                            const GpuInstruction &instruction);

/// The cycles for one element of the result.
double estimateCycles(const Gemm &g, const GemmSchedule &schedule,
                      const CudaChip &chip);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H
