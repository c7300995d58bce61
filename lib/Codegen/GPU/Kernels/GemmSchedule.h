//===- GemmSchedule.h - The instruction and tiles of a GEMM -----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H

#include "Gemm.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

/// With fewer bytes in the contiguous part of K, most of each 128-bit copy, and
/// of each `mma`, would be padding.
constexpr int64_t kLeastMmaChannels = 16;

/// A conv with fewer channels still uses the tensor cores, if it has this many
/// filters and taps.
constexpr int64_t kLeastPatchColumns = 16, kLeastPatchTaps = 4;

/// Hopper's instruction, which four warps, a warpgroup, run together.
constexpr StringLiteral kWgmmaName = "wgmma.m64k32.i8";
constexpr int64_t kWgmmaRows = 64;

/// What `dp4a` and `fma` take of each operand, and a thread of an `mma` too.
constexpr int64_t kWordBytes = 4;

struct GemmTile {
  int64_t rows = 1, columns = 1;
};

/// How the threads of a warp divide its tile, for `fma` on stages.
constexpr GemmTile kFmaLanes = {4, 8};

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

  /// Whether a thread reads its weights from global memory, a word of K at a
  /// time. Otherwise a block copies them to its stages.
  bool readsWords() const { return depthBytes <= kWordBytes; }
  /// Whether a block keeps a patch of the image; see PatchKernel.cpp.
  bool isPatch() const { return depthBytes == kWordBytes; }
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
  /// The results that a block computes; a thread, if there are no stages.
  GemmTile tile;

  // The rest is for kernels with stages. For `wgmma`, a warp is a warpgroup.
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

/// The same two for `fma` on stages, which needs a sum whose order ends with
/// the contiguous loop.
std::optional<GemmSchedule> getFmaSchedule(const Gemm &g, const CudaChip &chip,
                                           GemmTile tile, int64_t depthBytes,
                                           int64_t stages);
SmallVector<GemmSchedule> listFmaSchedules(const Gemm &g, const CudaChip &chip);

/// And for `mma` on a patch, which is for a conv of few channels.
std::optional<GemmSchedule> getPatchSchedule(const Gemm &g,
                                             const GpuInstruction &instruction,
                                             GemmTile tile);
SmallVector<GemmSchedule> listPatchSchedules(const Gemm &g,
                                             const CudaChip &chip);

SmallVector<GemmSchedule> listSimtSchedules(const Gemm &g,
                                            const GpuInstruction &instruction);

/// The cycles for one element of the result.
double estimateCycles(const Gemm &g, const GemmSchedule &schedule,
                      const CudaChip &chip);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMSCHEDULE_H
