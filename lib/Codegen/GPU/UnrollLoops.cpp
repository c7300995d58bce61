//===- UnrollLoops.cpp - Several loads in flight --------------------------===//
//
// A thread that waits for each load before it starts the next gets little of
// the memory's bandwidth. An embedding bag waits twice in each step, for an
// index and then for its row. So its loop becomes
//
//   load 8 indices; load their 8 rows; add the rows in their order
//
// The last few rows go four at a time, and not one by one.
//
//===----------------------------------------------------------------------===//

#include "UnrollLoops.h"

#include "Codegen/Common/Regions.h"
#include "Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kUnrolledSteps = 4, kRowsInFlight = 8;

namespace {
/// The ops of a loop's body, by when they can start.
struct GatherBody {
  /// None unless `loop` has a variable length, writes nothing, and loads from
  /// places that it has loaded.
  static std::optional<GatherBody> match(scf::ForOp loop);

  /// Emits `count` steps from `first`. If `end` is not null, those from there
  /// on repeat the loads of the last real step, and their results are dropped.
  SmallVector<Value> emit(ScalarBuilder &b, Value first, int64_t count,
                          Value end, ValueRange carried);

  scf::ForOp loop;
  /// The loads that need no other, and then the rest; each with the arithmetic
  /// of its address.
  std::array<SmallVector<Operation *>, 2> rounds;
  SmallVector<Operation *> arithmetic;
};
} // namespace

static bool isLoad(Operation *op) {
  return isa<memref::LoadOp, vector::LoadOp>(op);
}

/// `op`, and what it needs from its own block, with each op after its operands.
static void collectSlice(Operation *op, SetVector<Operation *> &slice) {
  if (slice.contains(op))
    return;
  for (Value operand : op->getOperands())
    if (Operation *source = operand.getDefiningOp();
        source && source->getBlock() == op->getBlock())
      collectSlice(source, slice);
  slice.insert(op);
}

std::optional<GatherBody> GatherBody::match(scf::ForOp loop) {
  if (loop.getStaticTripCount() || !isOneInteger(loop.getStep()) ||
      !loop.getInductionVar().getType().isIndex() || loop.getUnsignedCmp())
    return std::nullopt;
  auto isCarried = [&](Value value) {
    return llvm::is_contained(loop.getRegionIterArgs(), value);
  };
  SetVector<Operation *> direct, indirect;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!isLoad(&op)) {
      if (!isPure(&op) || op.getNumRegions() != 0)
        return std::nullopt;
      continue;
    }
    SetVector<Operation *> slice;
    collectSlice(&op, slice);
    for (Operation *needed : slice)
      if (llvm::any_of(needed->getOperands(), isCarried))
        return std::nullopt;
    (llvm::count_if(slice, isLoad) == 1 ? direct : indirect)
        .insert_range(slice);
  }
  indirect.set_subtract(direct);
  if (indirect.empty())
    return std::nullopt;
  SmallVector<Operation *> arithmetic;
  for (Operation &op : loop.getBody()->without_terminator())
    if (!direct.contains(&op) && !indirect.contains(&op))
      arithmetic.push_back(&op);
  return GatherBody{
      loop, {llvm::to_vector(direct), llvm::to_vector(indirect)}, arithmetic};
}

SmallVector<Value> GatherBody::emit(ScalarBuilder &b, Value first,
                                    int64_t count, Value end,
                                    ValueRange carried) {
  SmallVector<IRMapping, 0> steps(count);
  for (auto [number, step] : llvm::enumerate(steps)) {
    Value position = b.add(first, static_cast<int64_t>(number));
    step.map(loop.getInductionVar(),
             end && number > 0 ? b.min(position, b.add(end, -1)) : position);
  }
  for (ArrayRef<Operation *> round : rounds)
    for (IRMapping &step : steps)
      for (Operation *op : round)
        b.clone(*op, step);

  SmallVector<Value> values(carried);
  for (auto [number, step] : llvm::enumerate(steps)) {
    step.map(loop.getRegionIterArgs(), values);
    for (Operation *op : arithmetic)
      b.clone(*op, step);
    Value isReal = end && number > 0
                       ? b.less(b.add(first, static_cast<int64_t>(number)), end)
                       : b.boolean(true);
    for (auto [value, next] : llvm::zip(values, loop.getYieldedValues()))
      value = b.select(isReal, step.lookupOrDefault(next), value);
  }
  return values;
}

static void unrollGather(GatherBody body) {
  scf::ForOp loop = body.loop;
  ScalarBuilder b(loop.getLoc(), loop);
  Value begin = loop.getLowerBound(), end = loop.getUpperBound();
  Value length = b.max(b.sub(end, begin), b.index(0));
  Value rest = b.add(begin, b.mul(b.div(length, kRowsInFlight), kRowsInFlight));
  SmallVector<Value> sums =
      b.loop(begin, rest, kRowsInFlight, loop.getInits(),
             [&](Value first, ValueRange carried) {
               return body.emit(b, first, kRowsInFlight, /*end=*/{}, carried);
             });
  loop->replaceAllUsesWith(b.loop(
      rest, end, kUnrolledSteps, sums, [&](Value first, ValueRange carried) {
        return body.emit(b, first, kUnrolledSteps, end, carried);
      }));
  loop->getParentOfType<gpu::LaunchOp>()->setDiscardableAttr(kWaitsAttrName,
                                                             b.getUnitAttr());
  loop.erase();
}

void qops::unrollLoops(Operation *root) {
  root->walk([](scf::ForOp loop) {
    if (anyOpIn(loop, [&](Operation *op) {
          return op != loop && isa<scf::ForOp>(op);
        }))
      return;
    std::optional<APInt> steps = loop.getStaticTripCount();
    if (std::optional<GatherBody> body = GatherBody::match(loop))
      unrollGather(*body);
    else if (steps && steps->ule(kUnrolledSteps))
      (void)loopUnrollFull(loop);
    else if (loop.getInductionVar().getType().isIndex())
      (void)loopUnrollByFactor(loop, kUnrolledSteps);
  });
}
