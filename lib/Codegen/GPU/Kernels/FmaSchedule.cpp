//===- FmaSchedule.cpp - The tiles of a float GEMM ------------------------===//

#include "GemmSchedule.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

/// Pairs of a block's tile and its warps' tile. A thread has 8 x 8, 8 x 4 or 4
/// x 4 results.
constexpr std::pair<GemmTile, GemmTile> kFmaTiles[] = {
    {{128, 128}, {32, 64}}, {{128, 64}, {32, 64}}, {{64, 128}, {32, 64}},
    {{128, 32}, {32, 32}},  {{64, 64}, {32, 32}},  {{32, 64}, {16, 32}},
    {{32, 32}, {16, 32}},   {{16, 64}, {16, 32}},  {{16, 32}, {16, 32}}};
constexpr int64_t kFmaDepthBytes = 64;
/// With fewer rows, columns or terms, most of the smallest tile would be spare.
constexpr int64_t kLeastFmaSize = 16;

static int64_t countStages(const CudaChip &chip) {
  return chip.hasAsyncCopies() ? 3 : 2;
}

/// The kernel takes the taps in turn, and in each the contiguous loop.
static bool keepsOrder(const Gemm &g) {
  return llvm::all_of(g.tapDims, [&](unsigned tap) {
    return tap < g.contiguousDim || g.loopSizes[tap] == 1;
  });
}

/// The inputs that fill a tap's last chunk have the halo's value. Only +0
/// leaves a sum as it is; see `kSpareWeight`.
static bool hasNeutralSpareInputs(const Gemm &g, int64_t chunk) {
  Value input = g.input.data.value;
  auto packed = dyn_cast<qkernel::PackedContractOp>(g.op);
  Value fill =
      packed ? packed.getHaloValue() : takeHalo(input, g.contiguousIndex).value;
  int64_t length = g.getSize(g.contiguousDim);
  return !fill || matchPattern(fill, m_PosZeroFloat()) ||
         (ShapedType::isStatic(length) && length % chunk == 0);
}

std::optional<GemmSchedule>
qops::getFmaSchedule(const Gemm &g, const CudaChip &chip, GemmTile tile,
                     int64_t depthBytes, int64_t stages) {
  const auto *tiles = llvm::find_if(kFmaTiles, [&](const auto &known) {
    return known.first.rows == tile.rows && known.first.columns == tile.columns;
  });
  if (!g.isFloat() || tiles == std::end(kFmaTiles) ||
      depthBytes != kFmaDepthBytes || stages != countStages(chip))
    return std::nullopt;
  GemmSchedule s{chip.getInstruction(GpuOperands::F32, /*isMma=*/false),
                 Float32Type::get(g.op->getContext()),
                 tile,
                 tiles->second,
                 depthBytes,
                 stages};
  if (!keepsOrder(g) || !hasNeutralSpareInputs(g, s.getChunk()))
    return std::nullopt;
  return s;
}

SmallVector<GemmSchedule> qops::listFmaSchedules(const Gemm &g,
                                                 const CudaChip &chip) {
  auto isShort = [&](ArrayRef<unsigned> dims) {
    int64_t size = g.getSize(dims);
    return ShapedType::isStatic(size) && size < kLeastFmaSize;
  };
  SmallVector<GemmSchedule> all;
  if (isShort(g.rowDims) || isShort(g.columnDims) ||
      isShort(g.getReductionDims()))
    return all;
  for (const GemmTile &tile : llvm::make_first_range(kFmaTiles))
    if (auto s =
            getFmaSchedule(g, chip, tile, kFmaDepthBytes, countStages(chip)))
      all.push_back(*s);
  return all;
}
