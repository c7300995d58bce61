//===- GemmSchedule.cpp - The instruction and tiles of a GEMM -------------===//
//
// Candidates are ranked by a count of cycles. Its constants come from the
// chips' published rates and latencies; none has been fitted to a measurement.
//
//===----------------------------------------------------------------------===//

#include "GemmSchedule.h"

#include "Codegen/GPU/Launches.h"
#include "PatchWindow.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;

using llvm::divideCeilSigned;

constexpr int64_t kRegisters = 65536, kSchedulers = 4;
/// The shared memory that the driver reserves in each block, plus a typical
/// size for `GemmView::cacheColumns`.
constexpr int64_t kSharedExtra = 2048;
constexpr double kSharedBytesPerCycle = 128, kFmasPerCycle = 64;
/// The cycles that a load waits for memory.
constexpr double kMemoryLatency = 600;
/// The instructions that requantize a result.
constexpr double kEpilogueOps = 7;
constexpr int64_t kMostSplits = 16, kMostStages = 5;
/// The bytes of `k` in a stage.
constexpr int64_t kMmaDepths[] = {64, 128};

/// Pairs of a block's tile and its warps' tile. A 64 x 64 warp tile takes 128
/// accumulators in each thread, which is the most that fits beside two sets of
/// fragments.
constexpr std::pair<GemmTile, GemmTile> kMmaTiles[] = {
    {{256, 128}, {64, 64}}, {{128, 256}, {64, 64}}, {{128, 128}, {64, 64}},
    {{256, 64}, {64, 64}},  {{128, 64}, {32, 64}},  {{64, 128}, {32, 64}},
    {{64, 64}, {32, 32}},   {{128, 32}, {32, 32}},  {{32, 64}, {16, 32}},
    {{16, 64}, {16, 32}},   {{32, 32}, {16, 32}},   {{16, 32}, {16, 32}}};

std::string GemmSchedule::getName() const {
  if (readsWords())
    return llvm::formatv("{0}_{1}x{2}",
                         isPatch() ? "mma_patch" : instruction->name, tile.rows,
                         tile.columns);
  std::string name = llvm::formatv("{0}_{1}x{2}x{3}_{4}stages",
                                   instruction->name.split('.').first,
                                   tile.rows, tile.columns, depthBytes, stages);
  return splits == 1 ? name
                     : llvm::formatv("{0}_{1}splits", name, splits).str();
}

int64_t GemmSchedule::getChunk() const {
  return (readsWords() ? kWordBytes : kAccessBytes) * 8 /
         element.getIntOrFloatBitWidth();
}

Sizes GemmSchedule::getChunkCounts(ScalarBuilder &b, const Gemm &g,
                                   ArrayRef<Value> sizes) const {
  Sizes counts = pick(sizes, g.tapDims);
  counts.push_back(b.ceilDiv(sizes[g.contiguousDim], getChunk()));
  return counts;
}

int64_t GemmSchedule::getThreads() const {
  // Two warpgroups multiply, and a third feeds them.
  if (isWgmma())
    return kWarpThreads * 4 * 3;
  return tile.rows / warpTile.rows * (tile.columns / warpTile.columns) *
         kWarpThreads;
}

namespace {
/// A GEMM's sizes, with a guess for each `?`.
struct Problem {
  explicit Problem(const Gemm &g)
      : batches(estimate(g, g.batchDims)), rows(estimate(g, g.rowDims)),
        columns(estimate(g, g.columnDims)), taps(estimate(g, g.tapDims)),
        contiguousLength(estimate(g, g.contiguousDim)),
        isDepthKnown(ShapedType::isStatic(g.getSize(g.contiguousDim))),
        isResultKnown(ShapedType::isStatic(
            g.getSize(llvm::to_vector(llvm::seq(g.columnDim + 1))))),
        sumsRows(g.weights.zeroPoint.value) {
    if (auto pad = g.input.data.value.getDefiningOp<tensor::PadOp>()) {
      llvm::SmallBitVector padded = pad.getPaddedDims();
      for (unsigned dim : padded.set_bits())
        coordinateRegisters += pad.getType().isDynamicDim(dim) ? 2 : 1;
    }
  }

  static double estimate(const Gemm &g, ArrayRef<unsigned> dims) {
    double size = 1;
    for (unsigned dim : dims)
      size *= static_cast<double>(ShapedType::isDynamic(g.loopSizes[dim])
                                      ? kTypicalDynamicSize
                                      : g.loopSizes[dim]);
    return size;
  }

  double countTiles(const GemmTile &tile) const {
    return batches * std::ceil(rows / tile.rows) *
           std::ceil(columns / tile.columns);
  }
  double countChunks(const GemmSchedule &s) const {
    return taps * std::ceil(contiguousLength / s.getChunk());
  }
  /// The steps of each block. A step covers one stage's worth of K.
  double countSteps(const GemmSchedule &s) const {
    return std::ceil(countChunks(s) * kAccessBytes / (s.depthBytes * s.splits));
  }

  double batches, rows, columns, taps, contiguousLength;
  bool isDepthKnown, isResultKnown, sumsRows;
  /// The registers for a row's coordinates in an image with a halo.
  int64_t coordinateRegisters = 0;
};
} // namespace

/// The registers of a thread: accumulators, fragments, addresses, and without
/// `cp.async` the chunks on their way to shared memory. Checked against what
/// `ptxas` 13 uses.
static int64_t estimateRegisters(const GemmSchedule &s, const Problem &p,
                                 const CudaChip &chip) {
  const GemmTile &warp = s.warpTile;
  int64_t sums =
      warp.rows * (warp.columns + (p.sumsRows ? 8 : 0)) / kWarpThreads;
  int64_t fragments = 2 * (warp.rows + warp.columns) / kWordBytes;
  int64_t linesPerCopy = s.getThreads() * kAccessBytes / s.depthBytes;
  int64_t perChunk = chip.hasAsyncCopies() ? 2 : 6;
  int64_t copies = (s.tile.rows * (perChunk + p.coordinateRegisters) +
                    s.tile.columns * perChunk) /
                   linesPerCopy;
  // If stages or tiles do not divide the problem evenly, each thread computes
  // its own tap, and bounds-checks its own columns.
  bool isRagged =
      !p.isDepthKnown ||
      std::fmod(std::ceil(p.contiguousLength / s.getChunk()) * kAccessBytes,
                s.depthBytes) != 0 ||
      std::fmod(p.columns, s.tile.columns) != 0;
  return sums + fragments + copies + (isRagged ? 36 : 20);
}

static double estimateMmaCycles(const GemmSchedule &s, const Problem &p,
                                const CudaChip &chip) {
  const GemmTile &tile = s.tile, &warp = s.warpTile;
  double warps = static_cast<double>(s.getThreads()) / kWarpThreads,
         depth = s.depthBytes;
  double results = tile.rows * tile.columns,
         fetched = (tile.rows + tile.columns) * depth;
  double multiplying = results * depth / chip.productsPerCycle;
  double lines = warp.rows + warp.columns;
  if (!s.instruction->isMma()) {
    // Each thread loads its own lines, in between its products.
    lines = kFmaLanes.columns * warp.rows + kFmaLanes.rows * warp.columns;
    multiplying = results * depth / (kWordBytes * kFmasPerCycle) +
                  warps * lines * depth / (kAccessBytes * kWarpThreads);
  }
  double sharing = (fetched + warps * lines * depth) / kSharedBytesPerCycle;
  double step =
      std::max({multiplying, sharing, fetched / chip.cacheBytesPerCycle});
  double epilogue = results * kEpilogueOps / (kWarpThreads * kSchedulers);

  // Blocks that are resident together hide each other's waits.
  double steps = p.countSteps(s),
         blocks =
             std::ceil(p.countTiles(tile) * s.splits / chip.multiprocessors);
  double resident =
      std::min(chip.sharedBytes / (s.getSharedBytes() + kSharedExtra),
               kRegisters / (s.getThreads() * estimateRegisters(s, p, chip)));
  double idle = std::max(kSchedulers / warps, 1.0);
  double stepAlone =
      std::max({step, multiplying * idle,
                kMemoryLatency / std::max<int64_t>(s.stages - 1, 1)});
  double busy = blocks * (steps * step + epilogue);
  double waiting = std::ceil(blocks / resident) *
                   (2 * kMemoryLatency + steps * stepAlone + epilogue * idle);
  // Compute and latency do not overlap perfectly.
  double cycles = std::max(busy, waiting) + std::min(busy, waiting) / 8;
  if (s.splits == 1)
    return cycles;
  double partialBytes =
      2 * kWordBytes * s.splits * p.batches * p.rows * p.columns;
  // The last block waits for a store, a fence, its count and a load, and then
  // reads all of a tile's sums alone.
  return cycles + 4 * kMemoryLatency +
         results * kWordBytes * s.splits / chip.cacheBytesPerCycle +
         partialBytes / (chip.multiprocessors * chip.cacheBytesPerCycle);
}

static double estimateWgmmaCycles(const GemmSchedule &s, const Problem &p,
                                  const CudaChip &chip) {
  // The peak, which `mma.sync` does not reach, and a step's barriers.
  constexpr double kProductsPerCycle = 4096, kStepCycles = 32;
  double results = s.tile.rows * s.tile.columns, depth = s.depthBytes;
  double step = std::max(
      {results * depth / kProductsPerCycle,
       (s.tile.rows + s.tile.columns) * depth / chip.cacheBytesPerCycle,
       kMemoryLatency / (s.stages - 1)});
  double summing =
      p.taps * std::ceil(p.contiguousLength / depth) * (step + kStepCycles);
  double epilogue = results * kEpilogueOps / (kWarpThreads * kSchedulers);
  double tiles = std::ceil(p.countTiles(s.tile) / chip.multiprocessors);
  double next =
      s.getTeams() > 1 ? std::max(summing, epilogue) : summing + epilogue;
  return 2 * kMemoryLatency + summing + epilogue + (tiles - 1) * next;
}

static double estimatePatchCycles(const Gemm &g, const GemmSchedule &s,
                                  const Problem &p, const CudaChip &chip) {
  // The instructions that fetch, quantize and store a word of the patch.
  constexpr double kFillOps = 40, kRegistersPerThread = 128;
  PatchWindow window = *PatchWindow::match(g);
  double threads = s.getThreads(), words = window.countWords(s.tile),
         results = s.tile.rows * s.tile.columns;
  auto countAlong = [&](unsigned dim, int64_t tile) {
    return std::ceil(Problem::estimate(g, dim) / tile);
  };
  double blocks =
      std::ceil(countAlong(g.rowDims[0], 1) *
                countAlong(g.rowDims[1], s.tile.rows / kPatchColumns) *
                countAlong(g.rowDims[2], kPatchColumns) *
                std::ceil(p.columns / s.tile.columns) / chip.multiprocessors);
  double work = (words * kFillOps + results * kEpilogueOps) /
                    (kWarpThreads * kSchedulers) +
                results * p.countChunks(s) * kWordBytes / chip.productsPerCycle;
  double waiting =
      std::ceil(blocks * threads * kRegistersPerThread / kRegisters) *
      kMemoryLatency * (std::ceil(words / threads) + 2);
  return blocks * work + waiting;
}

static double estimateSimtCycles(const GemmSchedule &s, const Problem &p,
                                 const CudaChip &chip) {
  constexpr int64_t kResidentWarps = 16;
  // The address and bounds-check instructions for a load, and the latency of a
  // cache hit.
  constexpr double kLoadOps = 6, kCacheLatency = 60;
  auto [rows, columns] = s.tile;
  double step = 2.0 * rows * columns +
                kLoadOps * (rows + divideCeilSigned(columns, kWordBytes));
  double epilogue = kEpilogueOps * rows * columns;
  double warps =
      std::ceil(p.countTiles(s.tile) / (kWarpThreads * chip.multiprocessors));
  double busy =
      std::ceil(warps / kSchedulers) * (p.countChunks(s) * step + epilogue);
  double waiting = std::ceil(warps / kResidentWarps) *
                   (p.countChunks(s) * (step + kCacheLatency) + epilogue);
  return std::max(busy, waiting);
}

double qops::estimateCycles(const Gemm &g, const GemmSchedule &s,
                            const CudaChip &chip) {
  Problem p(g);
  double cycles = s.isWgmma()      ? estimateWgmmaCycles(s, p, chip)
                  : s.isPatch()    ? estimatePatchCycles(g, s, p, chip)
                  : s.readsWords() ? estimateSimtCycles(s, p, chip)
                                   : estimateMmaCycles(s, p, chip);
  return cycles / (p.batches * p.rows * p.columns);
}

const GpuInstruction *qops::chooseMma(const Gemm &g, const CudaChip &chip) {
  if (!g.isFloat())
    return Problem(g).contiguousLength >= kLeastMmaChannels &&
                   !(g.prefersDp4a && !g.tapDims.empty())
               ? chip.getInstruction(GpuOperands::Bytes, /*isMma=*/true)
               : nullptr;
  for (GpuOperands half : {GpuOperands::F16, GpuOperands::BF16})
    if (g.holdsOnly(half))
      return chip.getInstruction(half, /*isMma=*/true);
  return nullptr;
}

std::optional<GemmSchedule>
qops::getMmaSchedule(const Gemm &g, const CudaChip &chip,
                     const GpuInstruction &instruction, GemmTile tile,
                     int64_t depthBytes, int64_t stages, int64_t splits) {
  Problem p(g);
  const auto *tiles = llvm::find_if(kMmaTiles, [&](const auto &known) {
    return known.first.rows == tile.rows && known.first.columns == tile.columns;
  });
  // Each tile needs a counter for its blocks.
  bool canSplit = p.isDepthKnown && p.isResultKnown &&
                  tiles != std::end(kMmaTiles) &&
                  p.countTiles(tile) <= kTailCounter;
  if (tiles == std::end(kMmaTiles) ||
      !llvm::is_contained(kMmaDepths, depthBytes) || stages < 1 ||
      stages > (chip.hasAsyncCopies() ? kMostStages : 2) || splits < 1 ||
      splits > (canSplit ? kMostSplits : 1))
    return std::nullopt;
  GemmSchedule s{
      &instruction, getElementType(g.op->getContext(), instruction.operands),
      tile,         tiles->second,
      depthBytes,   stages,
      splits};
  double steps = p.countSteps(s);
  s.isWhole = p.isDepthKnown && stages == steps;
  bool isRing = stages >= (chip.hasAsyncCopies() ? 3 : 2) &&
                (!p.isDepthKnown || stages < steps);
  bool hasEmptySplit = splits > 1 && (splits - 1) * steps * depthBytes >=
                                         p.countChunks(s) * kAccessBytes;
  int64_t linesPerCopy = s.getThreads() * kAccessBytes / depthBytes;
  if ((!s.isWhole && !isRing) || hasEmptySplit || linesPerCopy < 8 ||
      linesPerCopy > std::min(tile.rows, tile.columns) ||
      s.getSharedBytes() > chip.blockSharedBytes)
    return std::nullopt;
  return s;
}

SmallVector<GemmSchedule>
qops::listMmaSchedules(const Gemm &g, const CudaChip &chip,
                       const GpuInstruction &instruction) {
  // The register limit of a thread, minus a margin for what is not counted.
  constexpr int64_t kMostRegisters = 239;
  Problem p(g);
  SmallVector<GemmSchedule> all;
  for (const GemmTile &tile : llvm::make_first_range(kMmaTiles))
    for (int64_t depthBytes : kMmaDepths)
      for (int64_t splits = 1; splits <= kMostSplits; splits *= 2)
        for (int64_t stages = 1; stages <= kMostStages; ++stages)
          if (auto s = getMmaSchedule(g, chip, instruction, tile, depthBytes,
                                      stages, splits);
              s && estimateRegisters(*s, p, chip) <= kMostRegisters)
            all.push_back(*s);
  return all;
}

SmallVector<GemmSchedule>
qops::listSimtSchedules(const Gemm &g, const GpuInstruction &instruction) {
  constexpr int64_t kMostSums = 64;
  SmallVector<GemmSchedule> all;
  for (int64_t columns : {16, 8, 4, 2, 1})
    for (int64_t rows : {8, 4, 2, 1})
      if (rows * columns <= kMostSums)
        all.push_back({&instruction,
                       getElementType(g.op->getContext(), instruction.operands),
                       {rows, columns},
                       /*warpTile=*/{}});
  return all;
}
