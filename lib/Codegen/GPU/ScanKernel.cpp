//===- ScanKernel.cpp - Running sums in parallel --------------------------===//
//
// The bounds of embedding bags are a prefix sum of their lengths, written as a
// loop. Each thread of one block takes a range of iterations, and runs it
// twice: first from zero, to get the range's total, and then from the total of
// all earlier ranges.
//
// The kernel that sums the bags can do that itself. Each of its blocks then
// adds up all lengths before its own bags, and scans only those. So no block
// waits for another, and the lengths are read many times, from the cache.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/LoopForms.h"
#include "Footprint.h"
#include "Launches.h"
#include "LoopKernels.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kScanThreads = 512, kScanWarps = kScanThreads / kWarpThreads;
/// The shared memory for a number from each warp.
constexpr int64_t kSlotBytes = kScanWarps * kScalarBytes;
/// The most blocks that each add up the lengths for themselves. They fill the
/// largest chip, and read on average 256 lengths for each bag.
constexpr int64_t kMostScanningBlocks = 512;

using Values = SmallVector<Value>;

static bool isFlag(Value value) { return value.getType().isInteger(1); }

/// Whether an iteration only adds to each carried integer a value that depends
/// on no carried value, only ands into each carried flag, and writes only its
/// own element.
static bool isScan(scf::ForOp loop) {
  Block *body = loop.getBody();
  DenseSet<Value> chained(llvm::from_range, loop.getRegionIterArgs());
  DenseSet<Value> read, written;
  for (Operation &op : body->without_terminator()) {
    if (llvm::any_of(op.getOperands(),
                     [&](Value v) { return chained.contains(v); }))
      chained.insert_range(op.getResults());
    if (auto load = dyn_cast<memref::LoadOp>(op)) {
      if (llvm::any_of(load.getIndices(),
                       [&](Value v) { return chained.contains(v); }))
        return false;
      read.insert(load.getMemRef());
    } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
      if (!llvm::equal(store.getIndices(),
                       ValueRange(loop.getInductionVar())) ||
          !store.getMemRef().getDefiningOp<memref::AllocOp>())
        return false;
      written.insert(store.getMemRef());
    } else if (!isPure(&op) || op.getNumRegions() > 0) {
      return false;
    }
  }
  auto mayBeWritten = [&](Value buffer) {
    while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
      buffer = view.getViewSource();
    auto argument = dyn_cast<BlockArgument>(buffer);
    return written.contains(buffer) ||
           !(argument
                 ? isa<FunctionOpInterface>(argument.getOwner()->getParentOp())
                 : isa<memref::AllocOp, memref::GetGlobalOp>(
                       buffer.getDefiningOp()));
  };
  if (written.empty() || !llvm::all_of(loop.getResultTypes(), canShuffle) ||
      llvm::any_of(read, mayBeWritten) || !isOneInteger(loop.getStep()) ||
      !loop.getInductionVar().getType().isIndex() || loop.getUnsignedCmp())
    return false;

  return llvm::all_of(
      llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues()),
      [&](auto pair) {
        auto [carried, next] = pair;
        Operation *step = next.getDefiningOp();
        if (!step || !llvm::is_contained(step->getOperands(), carried))
          return false;
        if (isFlag(carried))
          return isa<arith::AndIOp>(step) && carried.hasOneUse() &&
                 next.hasOneUse();
        return isa<arith::AddIOp>(step) && !chained.contains(step->getOperand(
                                               step->getOperand(0) == carried));
      });
}

static Value combine(ScalarBuilder &b, Value lhs, Value rhs) {
  return isFlag(lhs) ? b.both(lhs, rhs) : b.add(lhs, rhs);
}

static Value getNeutral(ScalarBuilder &b, Value model) {
  return b.like(model, isFlag(model));
}

/// The combination of `value` over this thread and all before it. `slot` is the
/// number of scans before this one.
static Value scanBlock(ScalarBuilder &b, Value value, Value thread,
                       int64_t slot) {
  Value lane = b.rem(thread, b.index(kWarpThreads)),
        warp = b.div(thread, kWarpThreads);
  for (int64_t distance = 1; distance < kWarpThreads; distance *= 2) {
    Value earlier = shuffle(b, value, distance, gpu::ShuffleMode::UP);
    value = b.select(b.less(lane, b.index(distance)), value,
                     combine(b, value, earlier));
  }
  Value totals =
      getSharedBuffer(b, slot * kSlotBytes, kScanWarps, value.getType());
  b.when(b.equal(lane, b.index(kWarpThreads - 1)),
         [&] { memref::StoreOp::create(b, value, totals, warp); });
  gpu::BarrierOp::create(b);
  return b.loop(b.index(0), warp, 1, value, [&](Value earlier, ValueRange sum) {
    return Values{
        combine(b, sum[0], memref::LoadOp::create(b, totals, earlier))};
  })[0];
}

/// The sum of `value` over all `threads` of the block.
static Value sumBlock(ScalarBuilder &b, Value value, Value thread,
                      int64_t threads, int64_t slot) {
  scanBlock(b, value, thread, slot);
  Value totals =
      getSharedBuffer(b, slot * kSlotBytes, kScanWarps, value.getType());
  Value sum = b.like(value, 0);
  for (int64_t warp : llvm::seq(threads / kWarpThreads))
    sum = b.add(sum, memref::LoadOp::create(b, totals, b.index(warp)));
  return sum;
}

static Values runStretch(ScalarBuilder &b, scf::ForOp loop, Value begin,
                         Value end, Value step, ValueRange start, bool writes) {
  auto copy = cast<scf::ForOp>(b.clone(*loop));
  copy.setLowerBound(begin);
  copy.setUpperBound(end);
  copy.setStep(step);
  copy.getInitArgsMutable().assign(start);
  if (!writes)
    copy.walk([](memref::StoreOp store) { store.erase(); });
  return copy.getResults();
}

static Values getNeutrals(ScalarBuilder &b, scf::ForOp loop) {
  return llvm::map_to_vector(loop.getInitArgs(),
                             [&](Value value) { return getNeutral(b, value); });
}

/// Runs the iterations from `first` to `last` on a block of `threads`, whose
/// last thread gets the results. The sums start from the sum of all threads'
/// `before`, which may be empty, plus the loop's initial values.
static Values emitScan(ScalarBuilder &b, scf::ForOp loop, Value first,
                       Value last, ValueRange before, Value thread,
                       int64_t threads) {
  Value stretch = b.ceilDiv(b.max(b.sub(last, first), b.index(0)), threads);
  Value begin = b.add(first, b.mul(thread, stretch)),
        end = b.min(b.add(begin, stretch), last);

  Values start = loop.getInitArgs();
  Values own = runStretch(b, loop, begin, end, loop.getStep(),
                          getNeutrals(b, loop), /*writes=*/false);
  for (auto [slot, value] : llvm::enumerate(start))
    if (!isFlag(value))
      value =
          b.add(value, b.sub(scanBlock(b, own[slot], thread, slot), own[slot]));
  for (auto [slot, value] : llvm::enumerate(before))
    start[slot] = b.add(
        start[slot], sumBlock(b, value, thread, threads, start.size() + slot));
  Values results =
      runStretch(b, loop, begin, end, loop.getStep(), start, /*writes=*/true);
  for (auto [slot, value] : llvm::enumerate(results))
    if (isFlag(value))
      value = scanBlock(b, value, thread, slot);
  return results;
}

LogicalResult qops::replaceByScanKernel(scf::ForOp loop) {
  if (!isScan(loop))
    return failure();
  ScalarBuilder b(loop.getLoc(), loop);
  Values cells =
      llvm::map_to_vector(loop.getResultTypes(), [&](Type type) -> Value {
        return memref::AllocOp::create(b, MemRefType::get({}, type));
      });
  LaunchShape shape{b.index(1), kScanThreads,
                    loop.getNumResults() * kSlotBytes};
  emitLaunch(b, "scan", shape, [&](Value, Value thread) {
    Values results =
        emitScan(b, loop, loop.getLowerBound(), loop.getUpperBound(),
                 /*before=*/{}, thread, kScanThreads);
    b.when(b.equal(thread, b.index(kScanThreads - 1)), [&] {
      for (auto [value, cell] : llvm::zip(results, cells))
        memref::StoreOp::create(b, value, cell, ValueRange());
    });
  });
  for (auto [result, cell] : llvm::zip(loop.getResults(), cells))
    result.replaceAllUsesWith(memref::LoadOp::create(b, cell, ValueRange()));
  loop.erase();
  return success();
}

/// The map that alone reads what the scan `loop` writes, each row its own
/// element; or null.
static linalg::GenericOp findOnlyReader(scf::ForOp loop) {
  SetVector<Operation *> readers;
  for (auto store : loop.getBody()->getOps<memref::StoreOp>())
    for (Operation *user : store.getMemRef().getUsers()) {
      if (user == store)
        continue;
      auto load = dyn_cast<memref::LoadOp>(user);
      auto row = load ? load.getIndices()[0].getDefiningOp<linalg::IndexOp>()
                      : nullptr;
      if (!row || row.getDim() != 0)
        return nullptr;
      readers.insert(row->getParentOfType<linalg::LinalgOp>());
    }
  auto op =
      readers.size() == 1 ? dyn_cast<linalg::GenericOp>(readers[0]) : nullptr;
  return op && op->getBlock() == loop->getBlock() &&
                 loop->isBeforeInBlock(op) && op.getNumLoops() > 1 &&
                 op.getMatchingIndexingMap(op.getDpsInitOperand(0))
                     .isIdentity() &&
                 hasIndependentResults(op) &&
                 !llvm::is_contained(getStaticLoopSizes(op), 0)
             ? op
             : nullptr;
}

LogicalResult qops::replaceByScanningMap(scf::ForOp loop) {
  if (!loop->use_empty() || !isZeroInteger(loop.getLowerBound()) ||
      llvm::any_of(loop.getResults(), isFlag) || !isScan(loop))
    return failure();
  linalg::GenericOp op = findOnlyReader(loop);
  if (!op)
    return failure();
  // The scan moves down into the map, so nothing may change what it reads.
  Footprint scanned{Footprint::of(loop).reads, {}};
  for (Operation *next = loop; next != op;) {
    next = next->getNextNode();
    if (scanned.conflictsWith(Footprint::of(next)))
      return failure();
  }

  TensorBuilder b(op.getLoc(), op);
  auto scanRange = [&](Value first, Value last, Value thread) {
    Value end = loop.getUpperBound();
    Values before =
        runStretch(b, loop, thread, b.min(first, end), b.index(kBlockThreads),
                   getNeutrals(b, loop), /*writes=*/false);
    emitScan(b, loop, first, b.min(last, end), before, thread, kBlockThreads);
    gpu::BarrierOp::create(b);
  };
  emitMapInRanges(b, op,
                  {"scan", kMostScanningBlocks,
                   2 * kSlotBytes * loop.getNumResults(), scanRange});
  op.erase();
  loop.erase();
  return success();
}
