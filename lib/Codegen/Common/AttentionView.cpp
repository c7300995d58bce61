//===- AttentionView.cpp - What the kernels of attention share ------------===//

#include "AttentionView.h"

#include "Codegen/PassDialects.h"
#include "ExpandMath.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

AttentionView::AttentionView(TensorBuilder &b, qkernel::AttentionOp op)
    : Attention(Attention::of(op, op.getOutput())), b(b),
      batch(b.size(queries.value, 0)), keyHeads(b.index(keys.getCount())),
      queryCount(b.size(queries.value, queries.getPositionAxis())),
      keyCount(b.size(keys.value, keys.getPositionAxis())),
      rowCount(b.mul(queryCount, getGroupSize())),
      blockCount(b.ceilDiv(keyCount, kKeyBlock)) {}

//===----------------------------------------------------------------------===//
// Rows, and the keys that they see
//===----------------------------------------------------------------------===//

void AttentionView::chooseByRows(int64_t most, int64_t width,
                                 function_ref<void(Value)> few,
                                 function_ref<void()> many) {
  Value areFew = b.lessEqual(rowCount, b.index(most));
  if (matchPattern(areFew, m_Zero()))
    return many();
  // Outside the branch, the allocation can be planned with all others.
  Sizes sizes = {batch, keyHeads, b.select(areFew, rowCount, b.index(0)),
                 blockCount, b.index(width)};
  Value partials =
      memref::AllocOp::create(b, getAsOpFoldResult(sizes), b.getF32Type());
  if (matchPattern(areFew, m_One()))
    return few(partials);
  auto branch = scf::IfOp::create(b, areFew,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  few(partials);
  b.setInsertionPointToStart(branch.elseBlock());
  many();
}

AttentionGroup AttentionView::readGroup(Value sample, Value head) {
  auto read = [&](Value numbers) {
    return b.toIndex(memref::LoadOp::create(b, numbers, sample));
  };
  Value length = lengths ? read(lengths) : keyCount;
  Value offset = offsets ? b.min(b.max(read(offsets), b.index(-kLargestOffset)),
                                 b.index(kLargestOffset))
                         : b.sub(length, queryCount);
  return {sample, head, length, offset};
}

AttentionRow AttentionView::getRow(const AttentionGroup &group, Value number) {
  Value size = b.index(getGroupSize());
  number = b.min(number, b.add(rowCount, -1));
  return {number, b.add(b.mul(group.head, size), b.rem(number, size)),
          b.div(number, size)};
}

KeyRange AttentionView::getRange(const AttentionGroup &group,
                                 const AttentionRow &row) {
  Value zero = b.index(0);
  if (!isCausal)
    return {zero, group.length};
  auto clamp = [&](Value key) { return b.min(b.max(key, zero), group.length); };
  Value next = b.add(b.add(group.offset, row.query), 1);
  return {window ? clamp(b.add(next, -*window)) : zero, clamp(next)};
}

KeyRange AttentionView::getRange(const AttentionGroup &group, Value firstRow,
                                 int64_t count) {
  return {getRange(group, getRow(group, firstRow)).first,
          getRange(group, getRow(group, b.add(firstRow, count - 1))).end};
}

Value AttentionView::clampKey(const AttentionGroup &group, Value key) {
  return b.min(key, b.add(group.length, -1));
}

Value AttentionView::meetsBlock(const KeyRange &range, Value start) {
  return b.less(b.max(range.first, start),
                b.min(range.end, b.add(start, kKeyBlock)));
}

Value AttentionView::getFirstBlock(const KeyRange &range) {
  if (!window)
    return b.index(0);
  return b.select(b.less(range.first, range.end),
                  b.mul(b.div(range.first, kKeyBlock), kKeyBlock), range.end);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value AttentionView::spread(Value value, Value model) {
  auto type = dyn_cast<VectorType>(model.getType());
  if (!type || isa<VectorType>(value.getType()))
    return value;
  return vector::BroadcastOp::create(b, type.clone(value.getType()), value);
}

/// Gives a scalar if the last dimension stretches.
Value AttentionView::loadBroadcast(Value buffer, Sizes index, int64_t lanes) {
  auto type = cast<MemRefType>(buffer.getType());
  for (auto [size, position] : llvm::zip_equal(type.getShape(), index))
    if (size == 1)
      position = b.index(0);
  if (lanes == 0 || type.getShape().back() == 1)
    return memref::LoadOp::create(b, buffer, index);
  return vector::LoadOp::create(
      b, VectorType::get(lanes, type.getElementType()), buffer, index);
}

Value AttentionView::loadReal(const Heads &heads, const Sizes &index,
                              int64_t lanes) {
  Value stored;
  if (lanes == 0)
    stored = memref::LoadOp::create(b, heads.value, index);
  else
    stored = vector::LoadOp::create(
        b, VectorType::get(lanes, heads.getType().getElementType()),
        heads.value, index);
  Value real = b.toF32(stored);
  if (!heads.scales)
    return real;
  return b.mul(real, spread(loadBroadcast(heads.scales, index, lanes), real));
}

Value AttentionView::loadQuery(const AttentionGroup &group,
                               const AttentionRow &row, Value feature,
                               int64_t lanes) {
  return loadReal(queries,
                  queries.arrange(group.sample, row.head, row.query, feature),
                  lanes);
}

Value AttentionView::loadKeyed(const Heads &keysOrValues,
                               const AttentionGroup &group, Value key,
                               Value feature, int64_t lanes) {
  return loadReal(keysOrValues,
                  keysOrValues.arrange(group.sample, group.head, key, feature),
                  lanes);
}

Value AttentionView::loadMask(const AttentionGroup &group,
                              const AttentionRow &row, Value key,
                              int64_t lanes) {
  Value penalty =
      loadBroadcast(mask, {group.sample, row.head, row.query, key}, lanes);
  if (lanes == 0)
    return penalty;
  return b.createOrFold<vector::BroadcastOp>(
      VectorType::get(lanes, b.getF32Type()), penalty);
}

void AttentionView::storeResult(const AttentionGroup &group,
                                const AttentionRow &row, Value feature,
                                Value reals) {
  Value stored = b.convert(reals, result.getType().getElementType());
  Sizes index = result.arrange(group.sample, row.head, row.query, feature);
  if (isa<VectorType>(stored.getType()))
    vector::StoreOp::create(b, stored, result.value, index);
  else
    memref::StoreOp::create(b, stored, result.value, index);
}

//===----------------------------------------------------------------------===//
// The steps of the formula
//===----------------------------------------------------------------------===//

Value AttentionView::getScore(Value dot, Value penalty) {
  Type type = dot.getType();
  Value score = b.mul(dot, b.constant(type, scale));
  if (softcap) {
    Value cap = b.constant(type, *softcap);
    score = b.mul(cap, emitFunction(b, "math.tanh", b.div(score, cap)));
  }
  if (!penalty)
    return score;
  Value hidden = b.constant(type, -INFINITY);
  return b.select(b.equal(penalty, hidden), hidden, b.add(score, penalty));
}

Value AttentionView::hideUnless(Value isSeen, Value score) {
  return b.select(isSeen, score, b.constant(score.getType(), -INFINITY));
}

Value AttentionView::getLarger(Value largest, Value score) {
  return b.select(b.less(largest, score), score, largest);
}

Value AttentionView::getWeight(Value score, Value largest) {
  return emitFunction(b, "math.exp", b.sub(score, largest));
}

Value AttentionView::addWeighted(Value weight, Value x, Value sum) {
  Value isIgnored = b.equal(weight, b.like(weight, 0));
  return math::FmaOp::create(b, spread(weight, x),
                             b.select(isIgnored, b.like(x, 0), x), sum);
}

SoftmaxState AttentionView::startSoftmax(const AttentionRow &row) {
  Value lowest = b.f32(-FLT_MAX);
  if (!sinks)
    return {lowest, b.f32(0)};
  Value sink = memref::LoadOp::create(b, sinks, row.head);
  Value largest = getLarger(lowest, sink);
  return {largest, getWeight(sink, largest)};
}

/// One of the formula's two factors is `exp(0)`, so one `exp` gives both. If
/// the larger side is infinite its total is NaN, and so is the result.
SoftmaxMerge AttentionView::merge(const SoftmaxState &state,
                                  const SoftmaxState &block) {
  Value rises = b.less(state.largest, block.largest);
  Value largest = b.select(rises, block.largest, state.largest);
  Value smaller = b.select(rises, state.largest, block.largest);
  Value ratio = getWeight(smaller, largest), one = b.like(ratio, 1);
  Value kept = b.select(rises, ratio, one), added = b.select(rises, one, ratio);
  Value total =
      math::FmaOp::create(b, added, block.total, b.mul(kept, state.total));
  return {{largest, total}, kept, added};
}

/// Adding 0 makes every zero positive, however many hidden keys were skipped.
Value AttentionView::normalize(Value weighted, Value total) {
  Value zero = b.like(weighted, 0);
  return b.select(b.equal(total, b.like(total, 0)), zero,
                  b.div(b.add(weighted, zero), spread(total, weighted)));
}

//===----------------------------------------------------------------------===//
// Partials
//===----------------------------------------------------------------------===//

Sizes AttentionView::getPartialIndex(const AttentionGroup &group,
                                     const AttentionRow &row, Value block,
                                     Value feature) {
  return {group.sample, group.head, row.number, block, feature};
}

static int64_t getStatePlace(Value partials) {
  return cast<MemRefType>(partials.getType()).getShape().back() - 2;
}

void AttentionView::storePartialState(Value partials,
                                      const AttentionGroup &group,
                                      const AttentionRow &row, Value block,
                                      const SoftmaxState &state) {
  int64_t place = getStatePlace(partials);
  for (Value part : {state.largest, state.total})
    memref::StoreOp::create(
        b, part, partials,
        getPartialIndex(group, row, block, b.index(place++)));
}

void AttentionView::mergePartials(Value partials, const AttentionGroup &group,
                                  const AttentionRow &row, Value feature,
                                  int64_t lanes) {
  Type type = b.getF32Type();
  if (lanes != 0)
    type = VectorType::get(lanes, type);
  KeyRange range = getRange(group, row);
  SoftmaxState start = startSoftmax(row);
  SmallVector<Value> merged = b.loop(
      getFirstBlock(range), range.end, kKeyBlock,
      {start.largest, start.total, b.constant(type, 0)},
      [&](Value first, ValueRange carried) -> SmallVector<Value> {
        auto load = [&](Value place, int64_t count) {
          return loadBroadcast(
              partials,
              getPartialIndex(group, row, b.div(first, kKeyBlock), place),
              count);
        };
        int64_t place = getStatePlace(partials);
        SoftmaxMerge next =
            merge({carried[0], carried[1]},
                  {load(b.index(place), 0), load(b.index(place + 1), 0)});
        Value kept = b.mul(spread(next.kept, carried[2]), carried[2]);
        return {next.state.largest, next.state.total,
                addWeighted(next.added, load(feature, lanes), kept)};
      });
  storeResult(group, row, feature, normalize(merged[2], merged[1]));
}

//===----------------------------------------------------------------------===//
// Stages
//===----------------------------------------------------------------------===//

LogicalResult qops::scheduleAttentions(
    Operation *root, StringRef target,
    function_ref<qkernel::AttentionTileAttr(const Attention &)> choose) {
  WalkResult walk = root->walk([&](qkernel::AttentionOp op) -> WalkResult {
    Value output = op.getOutput() ? Value(op.getOutput()) : op.getResult();
    if (!op.getScheduleAttr())
      op.setScheduleAttr(choose(Attention::of(op, output)));
    StringRef scheduled = op.getScheduleAttr().getTarget();
    if (scheduled == target)
      return WalkResult::advance();
    return op.emitOpError() << "has a schedule for " << scheduled
                            << ", but is being compiled for " << target;
  });
  return failure(walk.wasInterrupted());
}

LogicalResult qops::replaceAttentions(
    Operation *root,
    function_ref<LogicalResult(TensorBuilder &, qkernel::AttentionOp)> emit) {
  constexpr int64_t kMostFewRows = 1 << 16;
  WalkResult walk = root->walk([&](qkernel::AttentionOp op) -> WalkResult {
    qkernel::AttentionTileAttr schedule = op.getScheduleAttr();
    if (!op.getOutput() || !schedule)
      return op.emitOpError(
          "must be scheduled and bufferized before this pass");
    if (schedule.getFew() < 0 || schedule.getFew() > kMostFewRows)
      return op.emitOpError()
             << "cannot take its schedule: few is " << schedule.getFew()
             << ", expected 0 to " << kMostFewRows;
    TensorBuilder b(op.getLoc(), op);
    if (failed(emit(b, op)))
      return WalkResult::interrupt();
    op.erase();
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}
