//===- MmaKernel.cpp - A GEMM on the tensor cores -------------------------===//
//
// A block streams K through a ring of stages in shared memory, and each warp
// keeps the accumulators of its own tile in registers. A step consumes one
// stage. Copies run some stages ahead, and fragment loads one `mma` ahead, so a
// step has one barrier, and no `mma` waits for a load that has just been
// issued.
//
// The weights' columns are permuted as they are copied to shared memory, so
// that a thread's results are one 128-bit store, straight from registers. See
// MmaSums.h.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Launches.h"
#include "GemmView.h"
#include "MmaInstructions.h"
#include "MmaSums.h"
#include "SharedStages.h"
#include "SplitSums.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

using Values = SmallVector<Value>;

namespace {
class MmaEmitter {
public:
  MmaEmitter(GemmView &view, const CudaChip &chip)
      : view(view), b(view.b), schedule(view.schedule), chip(chip),
        down(schedule.warpTile.rows / kMmaRows),
        across(schedule.warpTile.columns / kMmaColumns),
        slices(schedule.depthBytes / kMmaDepthBytes),
        span(std::clamp<int64_t>(kAccessBytes / getElementBytes(view.result), 2,
                                 2 * across)),
        steps(b.ceilDiv(b.product(view.chunkCounts),
                        schedule.splits * schedule.depthBytes / kAccessBytes)) {
  }

  void emit();

private:
  Value getColumnOfLine(Value line);
  Values loadFragments(Value stage, int64_t slice);
  void multiply(ArrayRef<Value> fragments, Values &sums);
  void sumWhole(Values &sums);
  void sumInRing(Values &sums);
  void emitBlock(Value tile, Value split, Value thread);

  GemmView &view;
  TensorBuilder &b;
  const GemmSchedule &schedule;
  const CudaChip &chip;
  /// The `mma`s of a warp along its rows, its columns, and a stage's `k`.
  int64_t down, across, slices;
  /// How many consecutive columns a thread holds.
  int64_t span;
  Value steps;

  Values tileCounts;
  std::optional<SplitSums> splitSums;
  std::optional<SharedStages> stages;
  MmaSums layout{};
  int64_t sharedBytes = 0;
  Value lane, firstRow, firstColumn, warpRow, warpColumn;
};
} // namespace

/// Line `8 * j + 2 * t + e` is column `2 * j + e` of thread `t`'s span.
Value MmaEmitter::getColumnOfLine(Value line) {
  Value inGroup = b.rem(line, b.index(kQuad * span));
  Value mma = b.div(inGroup, kMmaColumns),
        thread = b.div(b.rem(line, b.index(kMmaColumns)), 2);
  Value inSpan = b.add(b.mul(mma, 2), b.rem(line, b.index(2)));
  return b.add(b.add(firstColumn, b.sub(line, inGroup)),
               b.add(b.mul(thread, span), inSpan));
}

/// The input's fragment for each `mma` along the rows, then the weights'
/// fragment for each two along the columns.
Values MmaEmitter::loadFragments(Value stage, int64_t slice) {
  Value upper = b.div(lane, 16), odd = b.rem(b.div(lane, 8), b.index(2));
  Value row = b.add(warpRow, b.rem(lane, b.index(16)));
  Value column =
      b.add(warpColumn, b.add(b.mul(upper, 8), b.rem(lane, b.index(8))));
  Values fragments;
  for (int64_t i : llvm::seq(down))
    fragments.push_back(stages->loadMatrices(
        stage, row, b.add(upper, 2 * slice), i * kMmaRows));
  for (int64_t j = 0; j < across; j += 2)
    fragments.push_back(
        stages->loadMatrices(stage, column, b.add(odd, 2 * slice),
                             schedule.tile.rows + j * kMmaColumns));
  return fragments;
}

void MmaEmitter::multiply(ArrayRef<Value> fragments, Values &sums) {
  Values words;
  for (Value fragment : fragments)
    for (int64_t matrix : llvm::seq(4))
      words.push_back(vector::ExtractOp::create(b, fragment, matrix));
  if (view.sumsRows())
    words.append(2, b.like(words[0], 1));
  ArrayRef<Value> input = ArrayRef(words).take_front(4 * down),
                  weights = ArrayRef(words).drop_front(4 * down);
  for (int64_t j : llvm::seq<int64_t>(weights.size() / 2))
    for (int64_t i : llvm::seq(down))
      emitMma(
          b, *schedule.instruction,
          {view.gemm.input.isSigned(), view.gemm.weights.isSigned()},
          input.slice(4 * i, 4), weights.slice(2 * j, 2),
          MutableArrayRef(sums).slice(layout.getFragment(i, j), kSumsPerMma));
}

/// The main loop, unrolled, for a K that fits in the stages at once.
void MmaEmitter::sumWhole(Values &sums) {
  for (int64_t step : llvm::seq(schedule.stages)) {
    if (step > 0 && chip.hasAsyncCopies())
      stages->finishCopies(schedule.stages - 1 - step);
    for (int64_t slice : llvm::seq(slices))
      multiply(loadFragments(b.index(step), slice), sums);
  }
}

/// A step refills the stage before its own, whose last fragments every warp has
/// loaded ahead of the previous barrier.
void MmaEmitter::sumInRing(Values &sums) {
  int64_t ahead = schedule.stages - 1;
  size_t count = sums.size();
  llvm::append_range(sums, loadFragments(b.index(0), 0));
  llvm::append_values(sums, b.index(ahead), b.index(0));
  sums =
      b.loop(b.index(0), steps, 1, sums, [&](Value step, ValueRange carried) {
        Values next = carried.take_front(count),
               fragments = carried.drop_front(count).drop_back(2);
        Value previous = carried[carried.size() - 2], stage = carried.back();
        Value following = b.select(b.equal(stage, b.index(ahead)), b.index(0),
                                   b.add(stage, 1));
        for (int64_t slice : llvm::seq(slices)) {
          bool isLast = slice + 1 == slices;
          if (isLast)
            stages->finishCopies(ahead - 1);
          Values current = std::exchange(
              fragments, isLast ? loadFragments(following, 0)
                                : loadFragments(stage, slice + 1));
          if (slice == 0)
            stages->startCopy(b.add(step, ahead), previous);
          multiply(current, next);
        }
        llvm::append_range(next, fragments);
        llvm::append_values(next, stage, following);
        return next;
      });
  // `ptxas` would unroll the loop fully, and the code would then run once from
  // a cold instruction cache.
  keepRolled(sums.front().getDefiningOp());
  sums.truncate(count);
  stages->abandonCopies();
}

void MmaEmitter::emitBlock(Value tile, Value split, Value thread) {
  Values place = b.delinearize(tile, tileCounts);
  Value batch = place[0];
  view.enter(batch, split);
  firstRow = b.mul(place[1], schedule.tile.rows);
  firstColumn = b.mul(place[2], schedule.tile.columns);
  lane = b.rem(thread, b.index(kWarpThreads));
  Values warp = b.delinearize(
      b.div(thread, kWarpThreads),
      {b.index(schedule.tile.rows / schedule.warpTile.rows),
       b.index(schedule.tile.columns / schedule.warpTile.columns)});
  warpRow = b.mul(warp[0], schedule.warpTile.rows);
  warpColumn = b.mul(warp[1], schedule.warpTile.columns);
  auto getColumn = [&](Value line) { return getColumnOfLine(line); };
  stages.emplace(view, chip,
                 SharedStages::Block{batch, firstRow, b.mul(split, steps),
                                     steps, getColumn},
                 thread);

  bool isWhole = schedule.isWhole;
  for (int64_t step :
       llvm::seq(isWhole ? schedule.stages : schedule.stages - 1))
    stages->startCopy(b.index(step), b.index(step));
  sharedBytes = view.cacheColumns(
      firstColumn, thread, schedule.getSharedBytes(), chip.blockSharedBytes);
  stages->finishCopies(schedule.stages - (isWhole ? 1 : 2));

  Value row = b.add(b.add(firstRow, warpRow), b.div(lane, kQuad));
  layout = {MmaSums::listRows(b, row, down, kMmaRows),
            b.add(b.add(firstColumn, warpColumn),
                  b.mul(b.rem(lane, b.index(kQuad)), span)),
            across, span, view.sumsRows()};
  Values sums = layout.getInitial(view);
  if (isWhole)
    sumWhole(sums);
  else
    sumInRing(sums);
  auto finish = [&](ArrayRef<Value> totals) {
    layout.finish(
        view, totals,
        b.mul(steps, schedule.splits * schedule.depthBytes / kAccessBytes));
  };
  if (splitSums)
    splitSums->gather(tile, split, thread, sums, finish);
  else
    finish(sums);
}

void MmaEmitter::emit() {
  // Blocks that run together share rows of the input, which is the larger side.
  tileCounts = {view.batches, b.ceilDiv(view.rows, schedule.tile.rows),
                b.ceilDiv(view.columns, schedule.tile.columns)};
  Value tiles = b.product(tileCounts);
  if (schedule.splits > 1)
    splitSums.emplace(b, schedule, tiles, view.gemm.input.format.getSumType(),
                      down * (across + view.sumsRows()) * kSumsPerMma);
  gpu::LaunchOp launch =
      emitLaunch(b, schedule.getName(),
                 {b.mul(tiles, schedule.splits), schedule.getThreads()},
                 [&](Value block, Value thread) {
                   Values place =
                       b.delinearize(block, {b.index(schedule.splits), tiles});
                   emitBlock(place[1], place[0], thread);
                 });
  setSharedBytes(launch, sharedBytes);
}

void qops::emitMmaKernel(GemmView &view, const CudaChip &chip) {
  MmaEmitter(view, chip).emit();
}
