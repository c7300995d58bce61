//===- ManyRowsKernel.cpp - Attention for a prompt ------------------------===//
//
// A task's rows lie across the lanes, so its queries are transposed once and
// its results once. Keys and values are broadcast from where they lie, and
// every step of the softmax is one between vectors:
//
//   for each block of keys
//     scores[key][row]        = sum of key[d] * queries[d][row]
//     scores[key][row]        = exp(scores[key][row] - largest[row])
//     weighted[feature][row] += sum of value[key][feature] * scores[key][row]
//
// A weight of 0 must ignore its value, and a plain product does unless that is
// not finite. So a task whose sums come out as NaN runs again, with care.
//
//===----------------------------------------------------------------------===//

#include "AttentionKernels.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/PassDialects.h"
#include "TileBuilder.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The numbers that a task keeps for each of its rows.
enum class RowState : int64_t {
  Largest,
  Total,
  BlockLargest,
  BlockTotal,
  Kept,
  Added,
  Count
};

class ManyRowsTask {
public:
  ManyRowsTask(AttentionView &view, int64_t lanes, int64_t rows,
               int64_t columns, const AttentionGroup &group, Value firstRow);

  void emit();

private:
  /// Emits `body` in a loop over the vectors of rows, with the first of one.
  void forEachVector(function_ref<void(Value)> body);
  /// Emits `body` in a loop over the rows of such a vector, with the lane.
  void forEachRow(Value first,
                  function_ref<void(const AttentionRow &, Value)> body);
  Value getLane(int64_t vector) { return b.index(vector * tiles.lanes); }
  Value loadState(RowState which, Value lane);
  void storeState(RowState which, Value lane, Value value);
  void transposeStaged(int64_t width, Value matrix, Value first);
  bool doesMaskVary() const;

  void loadQueries();
  void startSums();
  void addBlock(Value isCareful);
  Value loadMask();
  void widen(const Heads &heads);
  Value loadElement(const Heads &heads, Value key, Value feature);
  void multiplyKeys();
  SmallVector<Value> finishScores();
  void weighScores(ArrayRef<Value> largest);
  Value mergeStates();
  void multiplyValues(bool isCareful);
  Value hasNaN();
  void storeResults();

  AttentionView &view;
  TensorBuilder &b;
  TileBuilder tiles;
  int64_t rows, vectors, columns, depth, width;
  AttentionGroup group;
  Value firstRow, zero;
  /// Matrices with a column for each row.
  Value queries, scores, weighted, states, penalties;
  /// A vector's worth of rows, on their way to or from such a matrix.
  Value staged;
  /// The block's keys or values, unless they are `f32` as they lie.
  Value widened;
  /// The block: its first key, and how many any row may see.
  Value start, count;
};
} // namespace

static bool needsWidening(const Heads &heads) {
  return !heads.getType().getElementType().isF32();
}

ManyRowsTask::ManyRowsTask(AttentionView &view, int64_t lanes, int64_t rows,
                           int64_t columns, const AttentionGroup &group,
                           Value firstRow)
    : view(view), b(view.b), tiles(b, lanes), rows(rows), vectors(rows / lanes),
      columns(columns), depth(view.keys.getWidth()),
      width(view.values.getWidth()), group(group), firstRow(firstRow),
      zero(b.index(0)), queries(tiles.allocate(tiles.pad(depth), rows)),
      scores(tiles.allocate(kKeyBlock + columns, rows)),
      weighted(tiles.allocate(tiles.pad(width), rows)),
      states(tiles.allocate(llvm::to_underlying(RowState::Count), rows)),
      staged(tiles.allocate(lanes,
                            tiles.pad(std::max({depth, width, kKeyBlock})))) {
  if (doesMaskVary())
    penalties = tiles.allocate(kKeyBlock, rows);
  if (needsWidening(view.keys) || needsWidening(view.values))
    widened = tiles.allocate(kKeyBlock, tiles.pad(std::max(depth, width)));
}

void ManyRowsTask::forEachVector(function_ref<void(Value)> body) {
  b.loop(zero, b.index(rows), tiles.lanes, body);
}

void ManyRowsTask::forEachRow(
    Value first, function_ref<void(const AttentionRow &, Value)> body) {
  b.loop(zero, b.index(tiles.lanes), 1, [&](Value lane) {
    body(view.getRow(group, b.add(b.add(firstRow, first), lane)), lane);
  });
}

Value ManyRowsTask::loadState(RowState which, Value lane) {
  return tiles.load(states, b.index(llvm::to_underlying(which)), lane);
}

void ManyRowsTask::storeState(RowState which, Value lane, Value value) {
  tiles.store(value, states, b.index(llvm::to_underlying(which)), lane);
}

void ManyRowsTask::transposeStaged(int64_t width, Value matrix, Value first) {
  b.loop(zero, b.index(width), tiles.lanes, [&](Value column) {
    tiles.transpose(
        [&](int64_t row) { return tiles.load(staged, b.index(row), column); },
        [&](int64_t i, Value value) {
          tiles.store(value, matrix, b.add(column, i), first);
        });
  });
}

bool ManyRowsTask::doesMaskVary() const {
  if (!view.mask)
    return false;
  ArrayRef<int64_t> shape = cast<ShapedType>(view.mask.getType()).getShape();
  return shape[2] != 1 || (shape[1] != 1 && view.getGroupSize() != 1);
}

void ManyRowsTask::loadQueries() {
  forEachVector([&](Value first) {
    forEachRow(first, [&](const AttentionRow &row, Value lane) {
      tiles.forEachRun(depth, tiles.lanes, [&](Value feature, int64_t length) {
        tiles.store(tiles.fill(view.loadQuery(group, row, feature, length)),
                    staged, lane, feature);
      });
    });
    transposeStaged(depth, queries, first);
  });
}

void ManyRowsTask::startSums() {
  forEachVector([&](Value first) {
    forEachRow(first, [&](const AttentionRow &row, Value lane) {
      SoftmaxState state = view.startSoftmax(row);
      storeState(RowState::Largest, b.add(first, lane), state.largest);
      storeState(RowState::Total, b.add(first, lane), state.total);
    });
    b.loop(zero, b.size(weighted, 0), 1, [&](Value feature) {
      tiles.store(tiles.constant(0), weighted, feature, first);
    });
  });
}

/// Reads the block's part of the mask, and returns whether it leaves any key.
/// One that is the same for all rows stays in the first row of `staged`.
Value ManyRowsTask::loadMask() {
  Value whole = b.mul(b.div(count, tiles.lanes), tiles.lanes);
  auto copyRow = [&](const AttentionRow &row, Value lane, Value isAnySeen) {
    auto copy = [&](Value begin, Value end, int64_t length) {
      isAnySeen = b.loop(
          begin, end, std::max<int64_t>(length, 1), isAnySeen,
          [&](Value key, ValueRange seen) -> SmallVector<Value> {
            Value penalty =
                view.loadMask(group, row, b.add(start, key), length);
            tiles.store(penalty, staged, lane, key);
            Value isSeen =
                arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, penalty,
                                      b.constant(penalty.getType(), -INFINITY));
            return {b.either(seen[0], length ? tiles.any(isSeen) : isSeen)};
          })[0];
    };
    copy(zero, whole, tiles.lanes);
    copy(whole, count, 0);
    return isAnySeen;
  };
  if (!doesMaskVary())
    return copyRow(view.getRow(group, firstRow), zero, b.boolean(false));
  return b.loop(zero, b.index(rows), tiles.lanes, b.boolean(false),
                [&](Value first, ValueRange before) {
                  SmallVector<Value> after = b.loop(
                      zero, b.index(tiles.lanes), 1, before,
                      [&](Value lane, ValueRange seen) -> SmallVector<Value> {
                        Value number = b.add(b.add(firstRow, first), lane);
                        return {
                            copyRow(view.getRow(group, number), lane, seen[0])};
                      });
                  transposeStaged(kKeyBlock, penalties, first);
                  return after;
                })[0];
}

void ManyRowsTask::widen(const Heads &heads) {
  if (!needsWidening(heads))
    return;
  b.loop(zero, count, 1, [&](Value key) {
    constexpr int64_t kVectorsInRun = 4;
    tiles.forEachRun(heads.getWidth(), kVectorsInRun * tiles.lanes,
                     [&](Value feature, int64_t length) {
                       tiles.store(view.loadKeyed(heads, group,
                                                  b.add(start, key), feature,
                                                  length),
                                   widened, key, feature);
                     });
  });
}

/// `key` counts from the start of the block.
Value ManyRowsTask::loadElement(const Heads &heads, Value key, Value feature) {
  if (needsWidening(heads))
    return tiles.loadScalar(widened, key, feature);
  return view.loadKeyed(heads, group, b.add(start, key), feature, 0);
}

void ManyRowsTask::multiplyKeys() {
  widen(view.keys);
  b.loop(zero, count, columns, [&](Value first) {
    Value last = b.add(count, -1);
    auto keys = llvm::map_to_vector(llvm::seq(columns), [&](int64_t column) {
      return b.min(b.add(first, column), last);
    });
    SmallVector<Value> dots = tiles.multiply(
        b.index(depth), {columns, vectors,
                         [&](Value feature, int64_t column) {
                           return loadElement(view.keys, keys[column], feature);
                         },
                         [&](Value feature, int64_t vector) {
                           return tiles.load(queries, feature, getLane(vector));
                         }});
    for (int64_t i : llvm::seq(columns * vectors))
      tiles.store(dots[i], scores, b.add(first, i / vectors),
                  getLane(i % vectors));
  });
}

/// Turns the products into scores, and returns the largest of each row.
SmallVector<Value> ManyRowsTask::finishScores() {
  // The place of the first row's query among the block's keys. The other rows
  // are so near that a place far outside the block can be clamped.
  Value size = b.index(view.getGroupSize());
  Value place = b.sub(b.add(group.offset, b.div(firstRow, size)), start);
  auto getPlaces = [&](Value first) {
    first = b.min(b.max(first, b.index(-rows)), b.index(kKeyBlock));
    return llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
      Value numbers =
          tiles.countFrom(b.add(b.rem(firstRow, size), getLane(vector)));
      return b.add(tiles.fill(b.convert(first, b.getI32Type())),
                   b.div(numbers, view.getGroupSize()));
    });
  };
  SmallVector<Value> lastSeen, lastPassed;
  if (view.isCausal)
    lastSeen = getPlaces(place);
  if (view.window)
    lastPassed = getPlaces(b.add(place, -*view.window));

  SmallVector<Value> lowest(vectors, tiles.constant(-FLT_MAX));
  return b.loop(zero, count, 1, lowest, [&](Value key, ValueRange largest) {
    Value keys = tiles.fill(b.convert(key, b.getI32Type())), penalty;
    if (view.mask && !doesMaskVary())
      penalty = tiles.fill(tiles.loadScalar(staged, zero, key));
    return llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
      Value lane = getLane(vector);
      if (doesMaskVary())
        penalty = tiles.load(penalties, key, lane);
      Value score = view.getScore(tiles.load(scores, key, lane), penalty);
      if (view.isCausal)
        score = view.hideUnless(b.lessEqual(keys, lastSeen[vector]), score);
      if (view.window)
        score = view.hideUnless(b.less(lastPassed[vector], keys), score);
      tiles.store(score, scores, key, lane);
      return view.getLarger(largest[vector], score);
    });
  });
}

void ManyRowsTask::weighScores(ArrayRef<Value> largest) {
  SmallVector<Value> zeros(vectors, tiles.constant(0));
  SmallVector<Value> totals =
      b.loop(zero, count, 1, zeros, [&](Value key, ValueRange sums) {
        // The next product walks down columns, which no hardware foresees.
        prefetchFeatures(b, view.values, group.sample, group.head,
                         b.add(start, key), zero, width);
        return llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
          Value lane = getLane(vector);
          Value weight =
              view.getWeight(tiles.load(scores, key, lane), largest[vector]);
          tiles.store(weight, scores, key, lane);
          return b.add(sums[vector], weight);
        });
      });
  for (int64_t vector : llvm::seq(vectors)) {
    storeState(RowState::BlockLargest, getLane(vector), largest[vector]);
    storeState(RowState::BlockTotal, getLane(vector), totals[vector]);
  }
}

/// Returns whether the block has any weight in any row.
Value ManyRowsTask::mergeStates() {
  return b.loop(
      zero, b.index(rows), tiles.lanes, b.boolean(false),
      [&](Value lane, ValueRange counts) -> SmallVector<Value> {
        SoftmaxMerge next = view.merge({loadState(RowState::Largest, lane),
                                        loadState(RowState::Total, lane)},
                                       {loadState(RowState::BlockLargest, lane),
                                        loadState(RowState::BlockTotal, lane)});
        storeState(RowState::Largest, lane, next.state.largest);
        storeState(RowState::Total, lane, next.state.total);
        storeState(RowState::Kept, lane, next.kept);
        storeState(RowState::Added, lane, next.added);
        return {b.either(counts[0],
                         tiles.any(b.less(tiles.constant(0), next.added)))};
      })[0];
}

void ManyRowsTask::multiplyValues(bool isCareful) {
  auto add = [&](Value x, Value weight, Value sum) -> Value {
    return isCareful ? view.addWeighted(weight, x, sum)
                     : math::FmaOp::create(b, weight, x, sum);
  };
  tiles.forEachRun(
      width, isCareful ? 1 : columns, [&](Value first, int64_t features) {
        SmallVector<Value> sums = tiles.multiply(
            count,
            {features, vectors,
             [&](Value key, int64_t column) {
               return loadElement(view.values, key, b.add(first, column));
             },
             [&](Value key, int64_t vector) {
               return tiles.load(scores, key, getLane(vector));
             }},
            add);
        for (int64_t vector : llvm::seq(vectors)) {
          Value lane = getLane(vector), kept = loadState(RowState::Kept, lane);
          Value added = loadState(RowState::Added, lane);
          for (int64_t column : llvm::seq(features)) {
            Value feature = b.add(first, column);
            Value old = b.mul(kept, tiles.load(weighted, feature, lane));
            tiles.store(add(sums[column * vectors + vector], added, old),
                        weighted, feature, lane);
          }
        }
      });
}

void ManyRowsTask::addBlock(Value isCareful) {
  b.when(view.mask ? loadMask() : b.boolean(true), [&] {
    multiplyKeys();
    weighScores(finishScores());
    b.when(mergeStates(), [&] {
      widen(view.values);
      auto branch = scf::IfOp::create(b, isCareful, /*withElseRegion=*/true);
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(branch.thenBlock());
      multiplyValues(/*isCareful=*/true);
      b.setInsertionPointToStart(branch.elseBlock());
      multiplyValues(/*isCareful=*/false);
    });
  });
}

Value ManyRowsTask::hasNaN() {
  // A sum of them all is NaN if one is. If it is for another reason, the second
  // run gives what the first did.
  SmallVector<Value> zeros(vectors, tiles.constant(0));
  SmallVector<Value> sums = b.loop(
      zero, b.index(width), 1, zeros, [&](Value feature, ValueRange partial) {
        return llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
          return b.add(partial[vector],
                       tiles.load(weighted, feature, getLane(vector)));
        });
      });
  Value all = sums.front();
  for (Value sum : llvm::drop_begin(sums))
    all = b.add(all, sum);
  return tiles.any(tiles.isNaN(all));
}

void ManyRowsTask::storeResults() {
  forEachVector([&](Value first) {
    Value total = loadState(RowState::Total, first);
    b.loop(zero, b.index(width), tiles.lanes, [&](Value feature) {
      tiles.transpose(
          [&](int64_t i) {
            return view.normalize(
                tiles.load(weighted, b.add(feature, i), first), total);
          },
          [&](int64_t lane, Value value) {
            tiles.store(value, staged, b.index(lane), feature);
          });
    });
    Value number = b.add(firstRow, first);
    Value left = b.min(b.sub(view.rowCount, number), b.index(tiles.lanes));
    b.loop(zero, left, 1, [&](Value lane) {
      AttentionRow row = view.getRow(group, b.add(number, lane));
      tiles.forEachRun(width, tiles.lanes, [&](Value feature, int64_t length) {
        view.storeResult(
            group, row, feature,
            joinVectors(b, tiles.load(staged, lane, feature), length));
      });
    });
  });
}

void ManyRowsTask::emit() {
  loadQueries();
  KeyRange range = view.getRange(group, firstRow, rows);
  b.loop(zero, b.index(2), 1, b.boolean(true),
         [&](Value attempt, ValueRange isNeeded) -> SmallVector<Value> {
           auto run = [&] {
             startSums();
             b.loop(view.getFirstBlock(range), range.end, kKeyBlock,
                    [&](Value first) {
                      start = first;
                      count =
                          b.min(b.sub(range.end, start), b.index(kKeyBlock));
                      addBlock(b.less(zero, attempt));
                    });
             return hasNaN();
           };
           return {b.valueIf(isNeeded[0], run, b.boolean(false))};
         });
  storeResults();
}

static int64_t estimateTileCycles(const Attention &a, int64_t vectors) {
  constexpr int64_t kUsualKeys = 256, kProductsInCycle = 2;
  int64_t keys = ShapedType::isDynamic(a.keys.getLength())
                     ? kUsualKeys
                     : std::min<int64_t>(a.keys.getLength(), INT32_MAX);
  return vectors * keys * (a.keys.getWidth() + a.values.getWidth()) /
         kProductsInCycle;
}

void qops::emitManyRowsKernel(AttentionView &view, const CpuTarget &target,
                              qkernel::AttentionTileAttr schedule) {
  TensorBuilder &b = view.b;
  int64_t rows = schedule.getRows(), lanes = target.getLanes();
  // A short sentence would leave most of a tall tile idle. So where the last
  // tile would have a whole vector to spare, tiles of one vector replace it.
  constexpr int64_t kTallestAlone = 32;
  Value tall = b.ceilDiv(view.rowCount, rows), low = b.index(0);
  if (rows > kTallestAlone) {
    Value vectors = b.ceilDiv(view.rowCount, lanes);
    tall = b.div(vectors, rows / lanes);
    low = b.rem(vectors, b.index(rows / lanes));
  }
  emitTasks(
      b, {view.batch, view.keyHeads, b.add(tall, low)},
      ("attention_" + Twine(rows) + "x" + Twine(schedule.getColumns())).str(),
      estimateTileCycles(view, rows / lanes), [&](ArrayRef<Value> task) {
        AttentionGroup group = view.readGroup(task[0], task[1]);
        auto emitTile = [&](int64_t height, Value firstRow) {
          ManyRowsTask(view, lanes, height, schedule.getColumns(), group,
                       firstRow)
              .emit();
        };
        bool hasLow = !isZeroInteger(low);
        if (!isZeroInteger(tall))
          b.when(hasLow ? b.less(task[2], tall) : b.boolean(true),
                 [&] { emitTile(rows, b.mul(task[2], rows)); });
        if (hasLow)
          b.when(b.lessEqual(tall, task[2]), [&] {
            emitTile(lanes, b.add(b.mul(tall, rows),
                                  b.mul(b.sub(task[2], tall), lanes)));
          });
      });
}
