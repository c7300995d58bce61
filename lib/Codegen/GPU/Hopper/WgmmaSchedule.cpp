//===- WgmmaSchedule.cpp - The tiles of a GEMM on Hopper ------------------===//
//
// ## Hopper
//
// With `--chip sm_90a`, integer convs, FCs and matmuls run on `wgmma`, fed by
// TMA. Such a kernel shares a launch only with others of its kind, and repacks
// weights that are neither constant nor prepared on each call. There are no
// clusters, and a layer with 2^31 rows or more gets an error. These stay on
// `mma.sync`:
//
// - Grouped convs, 16-bit floats, blocked weights and attention.
// - Convs whose height or width is `?`, whose stride is over 8, or whose
//   padding or window is beyond about 128 pixels.
// - A layer with few results and a long `k`, where the cost model prefers to
//   split `k`.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Kernels/GemmSchedule.h"
#include "Codegen/GPU/Launches.h"
#include "TensorInput.h"

using namespace mlir;
using namespace mlir::qops;

/// Pairs of a block's tile and a warpgroup's, which has at most 128
/// accumulators in each thread.
constexpr std::pair<GemmTile, GemmTile> kWgmmaTiles[] = {
    {{128, 256}, {64, 256}}, {{256, 128}, {128, 128}}, {{128, 128}, {128, 128}},
    {{64, 256}, {64, 256}},  {{128, 64}, {128, 64}},   {{64, 128}, {64, 128}},
    {{64, 64}, {64, 64}}};
/// The lengths that TMA can swizzle.
constexpr int64_t kWgmmaDepths[] = {128, 64, 32};
constexpr int64_t kMostWgmmaStages = 8;
/// What the driver reserves, the columns of ones and the barriers.
constexpr int64_t kWgmmaSharedExtra = 4096;

static ShapedType getResultType(const Gemm &g) {
  if (auto packed = dyn_cast<qkernel::PackedContractOp>(g.op))
    return packed.getOutputType();
  return cast<ShapedType>(g.op->getResult(0).getType());
}

std::optional<GemmSchedule>
qops::getWgmmaSchedule(const Gemm &g, const CudaChip &chip, GemmTile tile,
                       int64_t depthBytes, int64_t stages) {
  const GpuInstruction *instruction = chip.findInstruction(kWgmmaName);
  const auto *tiles = llvm::find_if(kWgmmaTiles, [&](const auto &known) {
    return known.first.rows == tile.rows && known.first.columns == tile.columns;
  });
  if (!instruction || g.isFloat() || tiles == std::end(kWgmmaTiles) ||
      !llvm::is_contained(kWgmmaDepths, depthBytes) || stages < 2 ||
      stages > kMostWgmmaStages || !TensorInput::match(g))
    return std::nullopt;
  GemmSchedule s{
      instruction, getElementType(g.op->getContext(), instruction->operands),
      tile,        tiles->second,
      depthBytes,  stages};
  s.span = std::max<int64_t>(
      kAccessBytes / getStorageBytes(getResultType(g).getElementType()), 2);
  if (s.getSharedBytes() + kWgmmaSharedExtra > chip.sharedBytes)
    return std::nullopt;
  return s;
}

SmallVector<GemmSchedule> qops::listWgmmaSchedules(const Gemm &g,
                                                   const CudaChip &chip) {
  SmallVector<GemmSchedule> all;
  // A block is alone on its multiprocessor, so it takes all the stages that
  // fit.
  for (const GemmTile &tile : llvm::make_first_range(kWgmmaTiles))
    for (int64_t depthBytes : kWgmmaDepths) {
      int64_t stages = (chip.sharedBytes - kWgmmaSharedExtra) /
                       ((tile.rows + tile.columns) * depthBytes);
      if (auto s = getWgmmaSchedule(g, chip, tile, depthBytes,
                                    std::min(stages, kMostWgmmaStages)))
        all.push_back(*s);
    }
  return all;
}
