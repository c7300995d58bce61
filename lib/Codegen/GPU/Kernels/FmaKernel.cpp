//===- FmaKernel.cpp - A float GEMM through shared memory -----------------===//
//
// A block streams K through a ring of stages, as for `mma`. Each thread keeps
// up to 8 x 8 sums in registers, and reads four values of `k` at a time from
// each of its rows and columns: 16 loads for 256 `fma`s. Every sum is one chain
// in the order of `k`, so it has the bits that a CPU gives.
//
// Eight neighbouring threads read one line of the input, and eight neighbouring
// lines of the weights, so there are no bank conflicts. The weights' columns
// are permuted as they are copied, so that a thread's results are 128-bit
// stores.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Launches.h"
#include "SharedStages.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

using Values = SmallVector<Value>;

/// The neighbouring columns of a thread, and those of all threads of a row.
constexpr int64_t kFmaSpan = 4, kFmaGroup = kFmaSpan * kFmaLanes.columns;

namespace {
class FmaEmitter {
public:
  FmaEmitter(GemmView &view, const CudaChip &chip)
      : view(view), b(view.b), schedule(view.schedule), chip(chip),
        down(schedule.warpTile.rows / kFmaLanes.rows),
        across(schedule.warpTile.columns / kFmaLanes.columns),
        chunksPerStep(schedule.depthBytes / kAccessBytes),
        chunks(b.product(view.chunkCounts)),
        steps(b.ceilDiv(chunks, chunksPerStep)) {}

  void emit();

private:
  Values multiply(Value stage, Value chunk, ValueRange before);
  Values sumInRing(ValueRange initial);
  void emitBlock(ArrayRef<Value> block, Value thread);

  GemmView &view;
  TensorBuilder &b;
  const GemmSchedule &schedule;
  const CudaChip &chip;
  /// The rows and the columns of a thread.
  int64_t down, across, chunksPerStep;
  Value chunks, steps;

  std::optional<SharedStages> stages;
  int64_t sharedBytes = 0;
  /// The thread's first line of each operand.
  Value rowLine, columnLine;
};
} // namespace

/// The sums are in the order of the thread's rows, and then its columns.
Values FmaEmitter::multiply(Value stage, Value chunk, ValueRange before) {
  Values rows, columns, sums(before);
  for (int64_t i : llvm::seq(down))
    rows.push_back(stages->loadChunk(stage,
                                     b.add(rowLine, i % 2 * kFmaLanes.rows),
                                     chunk, i / 2 * 2 * kFmaLanes.rows));
  for (int64_t j : llvm::seq(across))
    columns.push_back(stages->loadChunk(
        stage, columnLine, chunk, schedule.tile.rows + j * kFmaLanes.columns));
  for (int64_t k : llvm::seq(schedule.getChunk())) {
    auto take = [&](Value line) -> Value {
      return vector::ExtractOp::create(b, line, k);
    };
    Values weights = llvm::map_to_vector(columns, take);
    Value *sum = sums.begin();
    for (Value x : llvm::map_to_vector(rows, take))
      for (Value w : weights) {
        *sum = math::FmaOp::create(b, x, w, *sum);
        ++sum;
      }
  }
  return sums;
}

/// A step refills the stage before its own, which every warp has left.
Values FmaEmitter::sumInRing(ValueRange initial) {
  int64_t ahead = schedule.stages - 1;
  Values start(initial);
  llvm::append_values(start, b.index(ahead), b.index(0));
  auto emitStep = [&](Value step, ValueRange carried) {
    Value previous = carried[initial.size()], stage = carried.back();
    stages->startCopy(b.add(step, ahead), previous);
    // The last step stops at the end of K: even a term of 0 could change a sum.
    Value count = b.min(b.sub(chunks, b.mul(step, chunksPerStep)),
                        b.index(chunksPerStep));
    Values next = b.loop(b.index(0), count, 1, carried.drop_back(2),
                         [&](Value chunk, ValueRange sums) {
                           return multiply(stage, chunk, sums);
                         });
    stages->finishCopies(ahead - 1);
    llvm::append_values(
        next, stage,
        b.select(b.equal(stage, b.index(ahead)), b.index(0), b.add(stage, 1)));
    return next;
  };
  Values sums = b.loop(b.index(0), steps, 1, start, emitStep);
  keepRolled(sums.front().getDefiningOp());
  sums.truncate(initial.size());
  stages->abandonCopies();
  return sums;
}

void FmaEmitter::emitBlock(ArrayRef<Value> block, Value thread) {
  const GemmTile &tile = schedule.tile, &warpTile = schedule.warpTile;
  view.enter(block[0], /*split=*/b.index(0));
  Value firstRow = b.mul(block[1], tile.rows),
        firstColumn = b.mul(block[2], tile.columns);
  Values place = b.delinearize(
      thread, {b.index(tile.rows / warpTile.rows),
               b.index(tile.columns / warpTile.columns),
               b.index(kFmaLanes.rows), b.index(kFmaLanes.columns)});
  Value warpColumn = b.mul(place[1], warpTile.columns);
  rowLine = b.add(b.mul(place[0], warpTile.rows), place[2]);
  columnLine = b.add(warpColumn, place[3]);

  // In each group, line `8 * j + t` is column `4 * t + j`.
  auto getColumn = [&](Value line) {
    Value inGroup = b.rem(line, b.index(kFmaGroup));
    Value owner = b.rem(line, b.index(kFmaLanes.columns));
    return b.add(
        b.add(firstColumn, b.sub(line, inGroup)),
        b.add(b.mul(owner, kFmaSpan), b.div(inGroup, kFmaLanes.columns)));
  };
  stages.emplace(
      view, chip,
      SharedStages::Block{block[0], firstRow, b.index(0), steps, getColumn},
      thread);
  for (int64_t step : llvm::seq(schedule.stages - 1))
    stages->startCopy(b.index(step), b.index(step));
  sharedBytes = view.cacheColumns(
      firstColumn, thread, schedule.getSharedBytes(), chip.blockSharedBytes);
  stages->finishCopies(schedule.stages - 2);

  Value row = b.add(firstRow, rowLine);
  Value column =
      b.add(b.add(firstColumn, warpColumn), b.mul(place[3], kFmaSpan));
  SmallVector<std::pair<Value, Value>> spans;
  for (int64_t i : llvm::seq(down))
    for (int64_t group : llvm::seq(across / kFmaSpan))
      spans.emplace_back(b.add(row, i * kFmaLanes.rows),
                         b.add(column, group * kFmaGroup));
  Values sums;
  for (auto [spanRow, spanColumn] : spans)
    llvm::append_range(sums,
                       view.getInitialSums(spanRow, spanColumn, kFmaSpan));
  sums = sumInRing(sums);
  for (auto [number, span] : llvm::enumerate(spans))
    view.finish(span.first, span.second,
                ArrayRef(sums).slice(number * kFmaSpan, kFmaSpan),
                /*rowSum=*/{}, chunks);
}

void FmaEmitter::emit() {
  Values counts = {view.batches, b.ceilDiv(view.rows, schedule.tile.rows),
                   b.ceilDiv(view.columns, schedule.tile.columns)};
  gpu::LaunchOp launch = emitLaunch(
      b, schedule.getName(), {b.product(counts), schedule.getThreads()},
      [&](Value block, Value thread) {
        emitBlock(b.delinearize(block, counts), thread);
      });
  setSharedBytes(launch, sharedBytes);
}

void qops::emitFmaKernel(GemmView &view, const CudaChip &chip) {
  FmaEmitter(view, chip).emit();
}
