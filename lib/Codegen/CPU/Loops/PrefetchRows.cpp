//===- PrefetchRows.cpp - Asking for table rows ahead of time -------------===//
//
// A loop that reads `table[ids[i]]` waits for memory at each step, and the core
// cannot guess the next row. So each step also prefetches the same columns of
// `table[ids[min(i + ahead, last)]]`. `i` counts through all bags, which takes
// that into the next bag. Invariant code is hoisted first, to show the columns.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/PassDialects.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "qops/Builders/ScalarBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {
#define GEN_PASS_DEF_PREFETCHROWSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
struct Lookahead {
  int64_t rows;
  /// Of `memref.prefetch`: 3 for the first cache, and 2 for the second.
  uint32_t locality;
};
} // namespace

/// Enough rows to cover the latency, and no more than a core can have on their
/// way. The second cache waits for more lines at once than the first, which on
/// Zen 4 doubles the rows that come from memory.
static Lookahead chooseLookahead(Value table) {
  constexpr int64_t kCachedBytes = 8 << 20;
  auto type = cast<MemRefType>(table.getType());
  bool staysInCache =
      type.hasStaticShape() &&
      type.getNumElements() <= kCachedBytes / getElementBytes(table);
  return staysInCache ? Lookahead{24, 3} : Lookahead{48, 2};
}

/// `ids` loads the row that `row` is, at each step of `loop`.
static void prefetch(scf::ForOp loop, memref::LoadOp ids,
                     arith::IndexCastOp row) {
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
  Lookahead lookahead = chooseLookahead(vectors.front().table);
  Value ahead = b.min(b.add(loop.getInductionVar(), lookahead.rows), last);
  Value later = b.toIndex(memref::LoadOp::create(b, ids.getMemRef(), ahead));
  auto ask = [&](Value table, Value column) {
    memref::PrefetchOp::create(b, table, ValueRange{later, column},
                               /*isWrite=*/false, lookahead.locality,
                               /*isDataCache=*/true);
  };
  for (auto [table, column, length] : vectors) {
    int64_t perLine = kCacheLineBytes / getElementBytes(table);
    for (int64_t offset = 0; offset < length; offset += perLine)
      ask(table, b.add(column, offset));
    // In a short row, the last scalar is on the line that the vector ends on.
    int64_t lastAsked = llvm::alignDown(length - 1, perLine);
    if (!lastScalars.contains(table) ||
        lastScalars[table] > lastAsked + perLine ||
        lastScalars[table] + 1 !=
            cast<MemRefType>(table.getType()).getDimSize(1))
      ask(table, b.add(column, length - 1));
  }
  for (auto [table, column] : lastScalars)
    ask(table, b.index(column));
}

namespace {
struct PrefetchRowsPass : qops::impl::PrefetchRowsPassBase<PrefetchRowsPass> {
  void runOnOperation() override {
    SmallVector<arith::IndexCastOp> rows;
    getOperation().walk([&](arith::IndexCastOp row) { rows.push_back(row); });
    for (arith::IndexCastOp row : rows) {
      auto ids = row.getIn().getDefiningOp<memref::LoadOp>();
      if (!ids || ids.getIndices().size() != 1)
        continue;
      scf::ForOp loop = scf::getForInductionVarOwner(ids.getIndices().front());
      if (loop && loop == ids->getParentOp())
        prefetch(loop, ids, row);
    }
  }
};
} // namespace
