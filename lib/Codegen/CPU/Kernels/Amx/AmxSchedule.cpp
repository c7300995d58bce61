//===- AmxSchedule.cpp - How a contraction is cut into AMX tiles ----------===//

#include "AmxSchedule.h"

#include "Codegen/CPU/CostModel.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::divideCeilSigned;

/// The cycles to configure the tile registers and release them.
constexpr int64_t kConfigureCycles = 600;

/// The cycles to compute a block's row addresses, plus its last multiply's
/// latency.
constexpr int64_t kBlockCycles = 50;

/// The cycles to aim for in a part. The epilogue of a part's last block runs
/// with the AMX unit idle, so a part should hold many blocks.
constexpr int64_t kAmxPartCycles = 20000;

/// The fewest blocks of rows that amortize loading a group of panels.
constexpr int64_t kLeastBlocks = 4;

namespace {
/// A contraction as lines of evenly spaced rows, with `?` sizes estimated.
struct Lines {
  int64_t count, length;
  bool hasStaticLength;
};
} // namespace

/// The size of `dims` together, or a typical one.
static int64_t estimateLength(const MatrixProduct &c, ArrayRef<unsigned> dims) {
  int64_t product = 1;
  for (unsigned dim : dims)
    product *= ShapedType::isStatic(c.loopSizes[dim]) ? c.loopSizes[dim]
                                                      : kTypicalDynamicSize;
  return product;
}

static Lines getLines(const MatrixProduct &c, bool gathers) {
  if (c.isForAnyBatch)
    return {/*count=*/1, /*length=*/1024, /*hasStaticLength=*/true};
  ArrayRef<unsigned> all = c.rowDims, line = gathers ? all : c.getLineDims();
  return {estimateLength(c, all.drop_back(line.size())),
          estimateLength(c, line), ShapedType::isStatic(c.getSize(line))};
}

/// Prefers equal tiles that divide the contiguous part of K exactly, which
/// saves a padded copy of the input. Otherwise takes full tiles, which start on
/// cache lines in that copy.
static int64_t chooseStepsPerTile(int64_t contiguousLength, int64_t depth) {
  int64_t steps = divideCeilSigned(contiguousLength, depth);
  int64_t tiles = divideCeilSigned(steps, kTileRows);
  return tiles == 1 || contiguousLength % (tiles * depth) == 0 ? steps / tiles
                                                               : kTileRows;
}

static int64_t countBlocks(const Lines &lines, int64_t height) {
  return divideCeilSigned(lines.count * divideCeilSigned(lines.length, height),
                          2);
}

/// Picks the smallest tile height that needs no more blocks than full tiles do.
static void chooseHeight(const Lines &lines, AmxSchedule &s) {
  s.height =
      lines.hasStaticLength ? std::min(lines.length, kTileRows) : kTileRows;
  if (lines.count == 1 && lines.length <= kTileRows) {
    s.rows = s.height;
    return;
  }
  while (lines.hasStaticLength && s.height > 1 &&
         countBlocks(lines, s.height - 1) == countBlocks(lines, s.height))
    --s.height;
  s.rows = 2 * s.height;
}

static int64_t estimateBlockCycles(const MatrixProduct &c,
                                   const AmxSchedule &s) {
  int64_t steps = c.getSize(c.tapDims) *
                  divideCeilSigned(estimateLength(c, c.contiguousDims),
                                   s.stepsPerTile * s.dot->depth);
  int64_t products = steps * s.countTiles() * s.vectors * kTileRows;
  // Each vector of accumulators is stored, and its epilogue overlaps with the
  // next block.
  int64_t sums = s.rows * s.vectors;
  return sums + std::max(products, kFinishCycles * sums) + kBlockCycles;
}

/// Completes `s` from its instruction, and returns its cycles.
static int64_t complete(AmxSchedule &s, const MatrixProduct &c,
                        const Lines &lines, const CpuTarget &target) {
  chooseHeight(lines, s);
  s.cyclesPerBlock = estimateBlockCycles(c, s);
  int64_t blocks = countBlocks(lines, s.height);
  int64_t panels =
      divideCeilSigned(estimateLength(c, c.columnDim), s.getColumns());
  int64_t perPart = std::max<int64_t>(kAmxPartCycles / s.cyclesPerBlock, 1);
  int64_t depth = c.getSize(c.tapDims) * estimateLength(c, c.contiguousDims);
  int64_t panelBytes = depth * s.getColumns();
  int64_t perGroup =
      std::clamp<int64_t>(target.l2Bytes / 8 / panelBytes, 1, perPart);
  s.panelsPerGroup =
      divideCeilSigned(panels, divideCeilSigned(panels, perGroup));
  s.blocksPerPart = std::max<int64_t>(perPart / s.panelsPerGroup, 1);

  // A task's rows are reread for every group of panels, so they should fit L2.
  int64_t rowBytes = s.gathers ? depth : estimateLength(c, c.contiguousDims);
  int64_t most =
      std::max<int64_t>(target.l2Bytes / 2 / (rowBytes * s.rows), kLeastBlocks);
  bool isStatic = ShapedType::isStatic(c.getSize(c.rowDims));
  s.rowsPerTask =
      s.rows * (isStatic ? chooseBlockSize(blocks, most, kLeastBlocks) : most);
  s.streamsWeights =
      s.panelsPerGroup * panelBytes + s.rows * rowBytes > target.l1Bytes;
  // With fewer blocks, one step would have to prefetch too many cache lines.
  s.prefetches = panels * panelBytes > target.l2Bytes && blocks >= kLeastBlocks;

  int64_t cycles = kConfigureCycles + blocks * panels * s.cyclesPerBlock;
  if (!s.gathers)
    return cycles;
  constexpr int64_t kCopyCycles = 6;
  int64_t piece = estimateLength(c, c.contiguousDims.back());
  return cycles + lines.count * lines.length * (depth / piece) *
                      divideCeilSigned(piece, kCacheLineBytes) * kCopyCycles;
}

std::optional<AmxSchedule> AmxSchedule::get(const MatrixProduct &c,
                                            const CpuTarget &target,
                                            bool gathers) {
  AmxSchedule s;
  s.dot = target.getTileDot(c.input.isSigned() ? DotOperands::S8S8
                                               : DotOperands::U8S8);
  int64_t columns = estimateLength(c, c.columnDim),
          contiguousLength = estimateLength(c, c.contiguousDims);
  if (!s.dot || c.isFloat())
    return std::nullopt;
  s.lanes = target.getLanes();
  s.vectors = columns > s.lanes ? 2 : 1;
  s.stepsPerTile = chooseStepsPerTile(contiguousLength, s.dot->depth);
  s.gathers = gathers;
  Lines lines = getLines(c, gathers);
  auto compute = static_cast<double>(complete(s, c, lines, target));
  auto weightBytes =
      static_cast<double>(c.getSize(c.tapDims) * contiguousLength * columns);
  s.cyclesPerElement =
      estimateOverlap(compute, estimateStreamCycles(target, weightBytes)) /
          (static_cast<double>(lines.count * lines.length) *
           static_cast<double>(columns)) +
      c.estimateNarrowGroupCycles(s.lanes) + c.estimatePackingCycles(1);
  return s;
}

std::string AmxSchedule::getName() const {
  return ("contract_" + Twine(rows) + "x" + Twine(getColumns()) + "_" +
          dot->name + (gathers ? "_gathered" : ""))
      .str();
}
