//===- ScanKernel.cpp - Running sums in parallel --------------------------===//
//
// The bounds of embedding bags are a prefix sum of their lengths, written as a
// loop. Each thread of one block takes a range of iterations, and runs it
// twice: first from zero, to get the range's total, and then from the total of
// all earlier ranges.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "LoopKernels.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kScanThreads = 512, kScanWarps = kScanThreads / kWarpThreads;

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
  Value totals = getSharedBuffer(b, slot * kScanWarps * kScalarBytes,
                                 kScanWarps, value.getType());
  b.when(b.equal(lane, b.index(kWarpThreads - 1)),
         [&] { memref::StoreOp::create(b, value, totals, warp); });
  gpu::BarrierOp::create(b);
  return b.loop(b.index(0), warp, 1, value, [&](Value earlier, ValueRange sum) {
    return Values{
        combine(b, sum[0], memref::LoadOp::create(b, totals, earlier))};
  })[0];
}

static Values runStretch(ScalarBuilder &b, scf::ForOp loop, Value begin,
                         Value end, ValueRange start, bool writes) {
  auto copy = cast<scf::ForOp>(b.clone(*loop));
  copy.setLowerBound(begin);
  copy.setUpperBound(end);
  copy.getInitArgsMutable().assign(start);
  if (!writes)
    copy.walk([](memref::StoreOp store) { store.erase(); });
  return copy.getResults();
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
                    static_cast<int64_t>(cells.size()) * kScanWarps *
                        kScalarBytes};
  emitLaunch(b, "scan", shape, [&](Value, Value thread) {
    Value first = loop.getLowerBound(), last = loop.getUpperBound();
    Value stretch =
        b.ceilDiv(b.max(b.sub(last, first), b.index(0)), kScanThreads);
    Value begin = b.add(first, b.mul(thread, stretch)),
          end = b.min(b.add(begin, stretch), last);

    Values start = llvm::map_to_vector(
        loop.getInitArgs(), [&](Value v) { return getNeutral(b, v); });
    Values own = runStretch(b, loop, begin, end, start, /*writes=*/false);
    for (auto [slot, value, initial] :
         llvm::enumerate(start, loop.getInitArgs()))
      value = isFlag(value)
                  ? initial
                  : b.add(initial, b.sub(scanBlock(b, own[slot], thread, slot),
                                         own[slot]));
    Values results = runStretch(b, loop, begin, end, start, /*writes=*/true);
    for (auto [slot, value] : llvm::enumerate(results))
      if (isFlag(value))
        value = scanBlock(b, value, thread, slot);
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
