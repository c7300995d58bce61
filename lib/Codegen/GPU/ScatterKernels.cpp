//===- ScatterKernels.cpp - Writes at computed rows, in parallel ----------===//
//
// A scatter is a loop whose steps each update one row, which the data chooses:
//
//   for i, for j:  result[rows[i], j] = f(result[rows[i], j], updates[i, j])
//
// Only steps with the same row depend on each other. Atomic minima and maxima
// find the first and the last step of each row, and the first one's thread then
// runs all the steps of that row in order. So the bits are those of the loop,
// whatever `f` is and however often a row occurs.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Regions.h"
#include "Launches.h"
#include "LoopKernels.h"
#include "mlir/Analysis/AliasAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
struct Scatter {
  /// The loop over the columns is null if there is only one.
  scf::ForOp steps, columns;
  memref::StoreOp store;
  /// Whether a step reads what the earlier ones of its row wrote.
  bool accumulates = false;

  Value getRow() { return store.getIndices().front(); }
};
} // namespace

static bool countsFromZero(scf::ForOp loop) {
  return loop.getNumResults() == 0 && isZeroInteger(loop.getLowerBound()) &&
         isOneInteger(loop.getStep()) && !loop.getUnsignedCmp() &&
         loop.getInductionVar().getType().isIndex();
}

static Value getViewedBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  return buffer;
}

/// Upstream's analysis does not know that no allocation overlaps a global.
static bool isApart(AliasAnalysis &aliases, Value read, Value written) {
  return aliases.alias(read, written).isNo() ||
         (getViewedBuffer(read).getDefiningOp<memref::GetGlobalOp>() &&
          getViewedBuffer(written).getDefiningOp<memref::AllocOp>());
}

static std::optional<Scatter> matchScatter(scf::ForOp loop) {
  Scatter scatter{loop, {}, {}};
  SmallVector<memref::LoadOp> loads;
  bool hasOtherOps = anyOpIn(loop, [&](Operation *op) {
    if (auto load = dyn_cast<memref::LoadOp>(op)) {
      loads.push_back(load);
      return false;
    }
    if (auto store = dyn_cast<memref::StoreOp>(op))
      return static_cast<bool>(std::exchange(scatter.store, store));
    if (auto inner = dyn_cast<scf::ForOp>(op))
      return !countsFromZero(inner) ||
             (inner != loop && std::exchange(scatter.columns, inner));
    return !isPure(op) || op->getNumRegions() > 0;
  });
  if (hasOtherOps || !scatter.store || scatter.store.getIndices().empty())
    return std::nullopt;

  auto isInvariant = [&](Value v) { return loop.isDefinedOutsideOfLoop(v); };
  Value result = scatter.store.getMemRef();
  ValueRange indices = scatter.store.getIndices();
  // The data must choose the row. Deallocation has loops over host buffers that
  // simply count.
  if (!isInvariant(result) || !scatter.getRow().getDefiningOp() ||
      scatter.getRow().getParentBlock() != loop.getBody())
    return std::nullopt;
  if (scf::ForOp columns = scatter.columns;
      columns && (!isInvariant(columns.getUpperBound()) ||
                  indices.back() != columns.getInductionVar()))
    return std::nullopt;
  if (!llvm::all_of(indices.drop_front().drop_back(scatter.columns ? 1 : 0),
                    isInvariant))
    return std::nullopt;

  AliasAnalysis aliases(loop);
  for (memref::LoadOp load : loads) {
    bool readsRow =
        load.getMemRef() == result && llvm::equal(load.getIndices(), indices);
    if (!readsRow && !isApart(aliases, load.getMemRef(), result))
      return std::nullopt;
    scatter.accumulates |= readsRow;
  }
  return scatter;
}

/// Clones what computes the row of `step`.
static Value emitRow(ScalarBuilder &b, Scatter scatter, Value step) {
  IRMapping mapping;
  mapping.map(scatter.steps.getInductionVar(), step);
  for (Operation &op : scatter.steps.getBody()->without_terminator())
    if (!mapping.contains(scatter.getRow()) && !isa<scf::ForOp>(op))
      b.clone(op, mapping);
  return mapping.lookup(scatter.getRow());
}

static void emitStep(ScalarBuilder &b, Scatter scatter, Value step,
                     Value column) {
  IRMapping mapping;
  mapping.map(scatter.steps.getInductionVar(), step);
  for (Operation &op : scatter.steps.getBody()->without_terminator()) {
    if (!isa<scf::ForOp>(op)) {
      b.clone(op, mapping);
      continue;
    }
    mapping.map(scatter.columns.getInductionVar(), column);
    for (Operation &inner : scatter.columns.getBody()->without_terminator())
      b.clone(inner, mapping);
  }
}

LogicalResult qops::replaceByScatterKernels(scf::ForOp loop) {
  std::optional<Scatter> scatter = matchScatter(loop);
  if (!scatter)
    return failure();
  ScalarBuilder b(loop.getLoc(), loop);
  Value steps = b.max(loop.getUpperBound(), b.index(0));
  Value columns = scatter->columns
                      ? b.max(scatter->columns.getUpperBound(), b.index(0))
                      : b.index(1);
  OpFoldResult rows =
      memref::getMixedSize(b, b.getLoc(), scatter->store.getMemRef(), 0);
  Value first = memref::AllocOp::create(b, {rows}, b.getI64Type());
  Value last = memref::AllocOp::create(b, {rows}, b.getI64Type());

  auto forEachStep = [&](StringRef name,
                         function_ref<void(Value, Value)> body) {
    emitThreads(b, name, {steps}, [&](ArrayRef<Value> thread) {
      body(b.convert(thread[0], b.getI64Type()),
           emitRow(b, *scatter, thread[0]));
    });
  };
  // Any step of a row will do as the start of its minimum and maximum.
  forEachStep("scatter_start", [&](Value step, Value row) {
    memref::StoreOp::create(b, step, first, row);
    memref::StoreOp::create(b, step, last, row);
  });
  forEachStep("scatter_span", [&](Value step, Value row) {
    memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::mins, step, first,
                                row);
    memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::maxs, step, last, row);
  });
  emitThreads(b, "scatter", {steps, columns}, [&](ArrayRef<Value> thread) {
    Value row = emitRow(b, *scatter, thread[0]);
    auto read = [&](Value ends) {
      return b.toIndex(memref::LoadOp::create(b, ends, row));
    };
    // Of steps that only overwrite, the last is enough.
    b.when(b.equal(thread[0], read(scatter->accumulates ? first : last)), [&] {
      b.loop(thread[0], b.add(read(last), 1), 1, [&](Value step) {
        b.when(b.equal(emitRow(b, *scatter, step), row),
               [&] { emitStep(b, *scatter, step, thread[1]); });
      });
    });
  });
  loop.erase();
  return success();
}
