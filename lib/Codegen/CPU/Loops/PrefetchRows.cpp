//===- PrefetchRows.cpp - Prefetching the rows of embedding tables --------===//
//
// A loop that reads `table[ids[i]]` stalls on memory in each iteration, and the
// hardware prefetcher cannot guess the next row. So each iteration also
// prefetches the same columns of `table[ids[min(i + ahead, last)]]`. `i` counts
// through all embedding bags, so the prefetches continue into the next bag.
// Loop-invariant code is hoisted first, to expose the columns.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/PassDialects.h"
#include "Codegen/Common/TargetOption.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "qops/Builders/ScalarBuilder.h"
#include "qops/Target/CpuTarget.h"

#include <numeric>

namespace mlir::qops {
#define GEN_PASS_DEF_PREFETCHROWSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
struct Lookahead {
  int64_t rows;
  /// The hint of `memref.prefetch`: 3 for the L1 cache, 2 for L2, and 0 for L1
  /// alone.
  uint32_t locality;
};
} // namespace

/// Enough rows to cover the latency, and no more than a core can have in
/// flight. L2 allows more outstanding misses than L1, which on Zen 4 doubles
/// the rate of rows that come from memory. Zen 1 is a third faster if those
/// stay out of L2.
static Lookahead chooseLookahead(Value table, const CpuTarget &target) {
  constexpr int64_t kCachedBytes = 8 << 20;
  auto type = cast<MemRefType>(table.getType());
  if (!type.hasStaticShape())
    return {48, 2};
  if (type.getNumElements() <= kCachedBytes / getElementBytes(table))
    return {24, 3};
  return target.isEarlyZen ? Lookahead{32, 0} : Lookahead{48, 2};
}

/// In each iteration of `loop`, `ids` loads a row number and `row` is its cast
/// to `index`.
static void prefetch(scf::ForOp loop, memref::LoadOp ids,
                     arith::IndexCastOp row, const CpuTarget &target) {
  moveLoopInvariantCode(loop);
  struct Stretch {
    Value table, column;
    int64_t length;
  };
  SmallVector<Stretch> vectors;
  llvm::MapVector<Value, int64_t> lastScalars;
  for (Operation *user : row->getUsers()) {
    if (!isa<vector::LoadOp, memref::LoadOp>(user) ||
        user->getNumOperands() != 3 || user->getOperand(1) != row)
      continue;
    Value table = user->getOperand(0), column = user->getOperand(2);
    if (!loop.isDefinedOutsideOfLoop(table) ||
        !loop.isDefinedOutsideOfLoop(column))
      continue;
    if (auto load = dyn_cast<vector::LoadOp>(user))
      vectors.push_back({table, column, load.getVectorType().getNumElements()});
    else if (std::optional<int64_t> known = getConstantIntValue(column))
      lastScalars[table] = std::max(lastScalars[table], *known);
  }
  if (vectors.empty())
    return;

  ScalarBuilder b(ids.getLoc(), ids);
  Value last = b.add(b.createOrFold<memref::DimOp>(ids.getMemRef(), 0), -1);
  Lookahead lookahead = chooseLookahead(vectors.front().table, target);
  Value ahead = b.min(b.add(loop.getInductionVar(), lookahead.rows), last);
  Value later = b.toIndex(memref::LoadOp::create(b, ids.getMemRef(), ahead));
  auto emitPrefetch = [&](Value table, Value column) {
    memref::PrefetchOp::create(b, table, ValueRange{later, column},
                               /*isWrite=*/false, lookahead.locality,
                               /*isDataCache=*/true);
  };
  for (auto [table, column, length] : vectors) {
    int64_t perLine = kCacheLineBytes / getElementBytes(table);
    for (int64_t offset = 0; offset < length; offset += perLine)
      emitPrefetch(table, b.add(column, offset));
    // In a short row, the last scalar is on the cache line that the vector ends
    // on.
    int64_t lastPrefetched = llvm::alignDown(length - 1, perLine);
    int64_t rowLength = cast<MemRefType>(table.getType()).getDimSize(1);
    if (!lastScalars.contains(table) || lastScalars[table] + 1 != rowLength ||
        rowLength > lastPrefetched + perLine + std::gcd(rowLength, perLine))
      emitPrefetch(table, b.add(column, length - 1));
  }
  for (auto [table, column] : lastScalars)
    emitPrefetch(table, b.index(column));
}

namespace {
struct PrefetchRowsPass : qops::impl::PrefetchRowsPassBase<PrefetchRowsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> cpu = lookupTarget<CpuTarget>(target, getOperation());
    if (failed(cpu))
      return signalPassFailure();
    SmallVector<arith::IndexCastOp> rows;
    getOperation().walk([&](arith::IndexCastOp row) { rows.push_back(row); });
    for (arith::IndexCastOp row : rows) {
      auto ids = row.getIn().getDefiningOp<memref::LoadOp>();
      if (!ids || ids.getIndices().size() != 1)
        continue;
      scf::ForOp loop = scf::getForInductionVarOwner(ids.getIndices().front());
      if (loop && loop == ids->getParentOp())
        prefetch(loop, ids, row, *cpu);
    }
  }
};
} // namespace
