//===- FewRowsKernel.cpp - Attention for a step of decoding ---------------===//
//
// The time goes into reading the keys and the values, so each is read once for
// all heads of its group, and each task takes one block of them:
//
//   weights[row][key]     = exp(sum of query[row][d] * key[d] - largest[row])
//   partial[row][feature] = sum of weights[row][key] * value[key][feature]
//
// The first has the keys across the lanes, and transposes them in registers.
// Prefetching runs half a block ahead, through keys and values side by side.
// Every step takes a share, since any burst or pause would cost bandwidth:
//
//   the products with keys     this block's second half
//   the softmax                the next block's first quarter
//   the products with values   its second quarter
//
//===----------------------------------------------------------------------===//

#include "AttentionKernels.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/PassDialects.h"
#include "TileBuilder.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kKeysAhead = kKeyBlock / 2, kQuarterKeys = kKeyBlock / 4;

namespace {
/// The sums in registers: `rows` by `vectors` of features.
struct FewRowsTile {
  static FewRowsTile choose(const Attention &a, const CpuTarget &target);

  int64_t rows, vectors;
};

class FewRowsTask {
public:
  FewRowsTask(AttentionView &view, int64_t lanes, FewRowsTile tile,
              const AttentionGroup &group, Value block, Value partials)
      : view(view), b(view.b), tiles(b, lanes), tile(tile),
        depth(view.keys.getWidth()), group(group), block(block),
        start(b.mul(block, kKeyBlock)), partials(partials), zero(b.index(0)),
        queries(tiles.allocate(tile.rows, tiles.pad(depth))),
        weights(tiles.allocate(tile.rows, kKeyBlock)),
        largest(tiles.allocate(tile.rows, 1)) {}

  void emit();

private:
  /// Emits `body` in a loop over the rows of the tile, with their place in it.
  void forEachRow(function_ref<void(const AttentionRow &, Value)> body);
  void startPrefetching(const KeyRange &all);
  void prefetchShare(Value head, Value first, int64_t keys, Value step,
                     int64_t steps);

  SmallVector<Value> addKeyProducts(ValueRange dots, Value firstKey,
                                    Value feature, int64_t length);
  void multiplyKeys();
  Value loadPenalties(const AttentionRow &row);
  void weighScores(const AttentionRow &row, Value place);
  void storeStates();
  void multiplyValues(Value first, int64_t length);
  void multiplyValuesWithCare(Value first, int64_t length);
  void storePartial(const AttentionRow &row, Value feature, Value sums);

  AttentionView &view;
  TensorBuilder &b;
  TileBuilder tiles;
  FewRowsTile tile;
  int64_t depth;
  AttentionGroup group;
  Value block, start, partials, zero;
  /// Matrices on the stack.
  Value queries, weights, largest;
  /// The block to prefetch.
  Value nextHead, nextStart;
  /// The tile: its first row, and how many keys of the block any may see.
  Value firstRow, count;
};
} // namespace

/// A tile holds the rows of one query, or an equal share of them.
FewRowsTile FewRowsTile::choose(const Attention &a, const CpuTarget &target) {
  constexpr int64_t kMostVectors = 4;
  int64_t sums = getMostSums(target), group = a.getGroupSize();
  int64_t mostRows = std::min<int64_t>(sums / 2, 8);
  int64_t rows =
      llvm::divideCeilSigned(group, llvm::divideCeilSigned(group, mostRows));
  int64_t vectors = kMostVectors;
  while (!doesTileFit(rows, vectors, target))
    vectors /= 2;
  return {rows, vectors};
}

void FewRowsTask::forEachRow(
    function_ref<void(const AttentionRow &, Value)> body) {
  b.loop(zero, b.index(tile.rows), 1, [&](Value place) {
    body(view.getRow(group, b.add(firstRow, place)), place);
  });
}

/// Finds the block that the next task reads: the next of this head, or the
/// first of the next. Nothing comes before a sample's first, so that is
/// prefetched at once.
void FewRowsTask::startPrefetching(const KeyRange &all) {
  Value end = b.add(start, kKeyBlock);
  Value isFirst =
      b.both(b.equal(group.head, zero), b.lessEqual(start, all.first));
  b.loop(start,
         b.select(isFirst, b.min(all.end, b.add(start, kKeysAhead)), start), 1,
         [&](Value key) {
           for (const Heads &heads : {view.keys, view.values})
             prefetchFeatures(b, heads, group.sample, group.head, key, zero,
                              heads.getWidth());
         });
  Value following = b.add(group.head, 1);
  Value movesOn =
      b.both(b.lessEqual(all.end, end), b.less(following, view.keyHeads));
  nextHead = b.select(movesOn, following, group.head);
  // A short last block is moved back, so as not to fetch what nobody reads.
  nextStart = b.select(movesOn, view.getFirstBlock(all),
                       b.min(end, b.max(b.add(all.end, -kKeysAhead), zero)));
}

/// Prefetches the share of `keys` keys from `first`, and of their values, that
/// falls to one of `steps`.
void FewRowsTask::prefetchShare(Value head, Value first, int64_t keys,
                                Value step, int64_t steps) {
  for (const Heads &heads : {view.keys, view.values}) {
    int64_t width = heads.getWidth();
    auto strides =
        cast<MemRefType>(heads.getType()).getStridesAndOffset().first;
    if (strides[heads.getPositionAxis()] == width) {
      int64_t share = llvm::divideCeilSigned(keys * width, steps);
      prefetchFeatures(b, heads, group.sample, head, first, b.mul(step, share),
                       share);
      continue;
    }
    Value key = b.add(first, b.div(b.mul(step, keys), steps));
    for (int64_t i : llvm::seq(llvm::divideCeilSigned(keys, steps)))
      prefetchFeatures(b, heads, group.sample, head, b.add(key, i), zero,
                       width);
  }
}

/// Adds the products of `length` features of a vector of keys to each row's.
SmallVector<Value> FewRowsTask::addKeyProducts(ValueRange dots, Value firstKey,
                                               Value feature, int64_t length) {
  int64_t runs = tiles.pad(depth) / tiles.lanes;
  prefetchShare(group.head, b.add(start, kKeysAhead), kKeysAhead,
                b.div(b.add(b.mul(firstKey, runs), feature), tiles.lanes),
                kKeyBlock / tiles.lanes * runs);
  SmallVector<Value> columns(tiles.lanes), sums(dots);
  tiles.transpose(
      [&](int64_t i) {
        Value key = view.clampKey(group, b.add(b.add(start, firstKey), i));
        return tiles.fill(
            view.loadKeyed(view.keys, group, key, feature, length));
      },
      [&](int64_t i, Value column) { columns[i] = column; });
  for (int64_t i : llvm::seq(length))
    for (int64_t row : llvm::seq(tile.rows)) {
      Value x = tiles.loadScalar(queries, b.index(row), b.add(feature, i));
      sums[row] = math::FmaOp::create(b, tiles.fill(x), columns[i], sums[row]);
    }
  return sums;
}

void FewRowsTask::multiplyKeys() {
  forEachRow([&](const AttentionRow &row, Value place) {
    tiles.forEachRun(depth, tiles.lanes, [&](Value feature, int64_t length) {
      tiles.store(view.loadQuery(group, row, feature, length), queries, place,
                  feature);
    });
  });
  b.loop(zero, count, tiles.lanes, [&](Value first) {
    int64_t rest = depth % tiles.lanes;
    Value whole = b.index(depth - rest);
    SmallVector<Value> dots(tile.rows, tiles.constant(0));
    dots = b.loop(zero, whole, tiles.lanes, dots,
                  [&](Value feature, ValueRange sums) {
                    return addKeyProducts(sums, first, feature, tiles.lanes);
                  });
    if (rest != 0)
      dots = addKeyProducts(dots, first, whole, rest);
    for (int64_t row : llvm::seq(tile.rows))
      tiles.store(dots[row], weights, b.index(row), first);
  });
}

/// The block's part of the mask, as a matrix of one row.
Value FewRowsTask::loadPenalties(const AttentionRow &row) {
  Value penalties = tiles.allocate(1, kKeyBlock);
  Value whole = b.mul(b.div(count, tiles.lanes), tiles.lanes);
  b.loop(zero, whole, tiles.lanes, [&](Value key) {
    tiles.store(view.loadMask(group, row, b.add(start, key), tiles.lanes),
                penalties, zero, key);
  });
  b.loop(whole, b.mul(b.ceilDiv(count, tiles.lanes), tiles.lanes), 1,
         [&](Value key) {
           Value clamped = view.clampKey(group, b.add(start, key));
           tiles.store(view.loadMask(group, row, clamped, 0), penalties, zero,
                       key);
         });
  return penalties;
}

void FewRowsTask::weighScores(const AttentionRow &row, Value place) {
  auto getPlaceOf = [&](Value key) {
    Value clamped = b.min(b.max(b.sub(key, start), zero), b.index(kKeyBlock));
    return tiles.fill(b.convert(clamped, b.getI32Type()));
  };
  KeyRange range = view.getRange(group, row);
  Value first = getPlaceOf(range.first), end = getPlaceOf(range.end);
  Value penalties = view.mask ? loadPenalties(row) : Value();
  Value lanesLargest =
      b.loop(zero, count, tiles.lanes, tiles.constant(-FLT_MAX),
             [&](Value key, ValueRange carried) -> SmallVector<Value> {
               Value places = tiles.countFrom(key);
               Value score = view.getScore(
                   tiles.load(weights, place, key),
                   penalties ? tiles.load(penalties, zero, key) : Value());
               score = view.hideUnless(b.less(places, end), score);
               if (view.window)
                 score = view.hideUnless(b.lessEqual(first, places), score);
               tiles.store(score, weights, place, key);
               return {view.getLarger(carried[0], score)};
             })[0];
  Value top =
      vector::ReductionOp::create(b, vector::CombiningKind::MAXNUMF,
                                  lanesLargest, arith::FastMathFlags::nnan);
  tiles.store(top, largest, place, zero);
  b.loop(zero, count, tiles.lanes, [&](Value key) {
    int64_t vectors = kKeyBlock / tiles.lanes;
    prefetchShare(nextHead, nextStart, kQuarterKeys,
                  b.add(b.mul(place, vectors), b.div(key, tiles.lanes)),
                  tile.rows * vectors);
    tiles.store(
        view.getWeight(tiles.load(weights, place, key), tiles.fill(top)),
        weights, place, key);
  });
}

void FewRowsTask::storeStates() {
  SmallVector<Value> zeros(tile.rows, b.f32(0));
  SmallVector<Value> totals =
      b.loop(zero, count, 1, zeros, [&](Value key, ValueRange sums) {
        return llvm::map_to_vector(llvm::seq(tile.rows), [&](int64_t row) {
          return b.add(sums[row], tiles.loadScalar(weights, b.index(row), key));
        });
      });
  for (int64_t row : llvm::seq(tile.rows))
    view.storePartialState(
        partials, group, view.getRow(group, b.add(firstRow, row)), block,
        {tiles.loadScalar(largest, b.index(row), zero), totals[row]});
}

void FewRowsTask::storePartial(const AttentionRow &row, Value feature,
                               Value sums) {
  vector::StoreOp::create(b, sums, partials,
                          view.getPartialIndex(group, row, block, feature));
}

/// For `length` features from `first`.
void FewRowsTask::multiplyValues(Value first, int64_t length) {
  int64_t vectors = tiles.pad(length) / tiles.lanes;
  int64_t span = tile.vectors * tiles.lanes;
  int64_t passes = llvm::divideCeilSigned(view.values.getWidth(), span);
  auto getFeature = [&](int64_t vector) {
    return b.add(first, vector * tiles.lanes);
  };
  SmallVector<Value> sums = tiles.multiply(
      count,
      {tile.rows, vectors,
       [&](Value key, int64_t row) {
         return tiles.loadScalar(weights, b.index(row), key);
       },
       [&](Value key, int64_t vector) {
         if (vector == 0)
           prefetchShare(nextHead, b.add(nextStart, kQuarterKeys), kQuarterKeys,
                         b.add(b.mul(b.div(first, span), kKeyBlock), key),
                         passes * kKeyBlock);
         return tiles.fill(view.loadKeyed(
             view.values, group, b.add(start, key), getFeature(vector),
             std::min(tiles.lanes, length - vector * tiles.lanes)));
       }});
  for (int64_t i : llvm::seq(tile.rows * vectors))
    storePartial(view.getRow(group, b.add(firstRow, i / vectors)),
                 getFeature(i % vectors), sums[i]);
  // A value that is not finite spoils every row, even those that must ignore
  // it.
  Value all = sums.front();
  for (Value sum : llvm::drop_begin(sums))
    all = b.add(all, sum);
  b.when(tiles.any(tiles.isNaN(all)),
         [&] { multiplyValuesWithCare(first, length); });
}

void FewRowsTask::multiplyValuesWithCare(Value first, int64_t length) {
  forEachRow([&](const AttentionRow &row, Value place) {
    tiles.forEachRun(length, tiles.lanes, [&](Value offset, int64_t lanes) {
      Value feature = b.add(first, offset);
      SmallVector<Value> sums = tiles.multiply(
          count,
          {1, 1,
           [&](Value key, int64_t) {
             return tiles.loadScalar(weights, place, key);
           },
           [&](Value key, int64_t) {
             return tiles.fill(view.loadKeyed(
                 view.values, group, b.add(start, key), feature, lanes));
           }},
          [&](Value weight, Value x, Value sum) {
            return view.addWeighted(weight, x, sum);
          });
      storePartial(row, feature, sums.front());
    });
  });
}

void FewRowsTask::emit() {
  KeyRange all{view.getRange(group, zero, 1).first,
               view.getRange(group, view.rowCount, 1).end};
  b.when(view.meetsBlock(all, start), [&] {
    startPrefetching(all);
    b.loop(zero, view.rowCount, tile.rows, [&](Value first) {
      firstRow = first;
      Value end = view.getRange(group, firstRow, tile.rows).end;
      count = b.min(b.max(b.sub(end, start), zero), b.index(kKeyBlock));
      multiplyKeys();
      forEachRow([&](const AttentionRow &row, Value place) {
        weighScores(row, place);
      });
      storeStates();
      tiles.forEachRun(view.values.getWidth(), tile.vectors * tiles.lanes,
                       [&](Value feature, int64_t length) {
                         multiplyValues(feature, length);
                       });
    });
  });
}

void qops::emitFewRowsKernels(AttentionView &view, const CpuTarget &target,
                              Value partials) {
  // About what one core reads from memory, and what a row's merge takes in a
  // long context.
  constexpr int64_t kBytesInCycle = 8, kMergeCycles = 1000;
  constexpr int64_t kMergedVectors = 4;
  TensorBuilder &b = view.b;
  TileBuilder tiles(b, target.getLanes());
  FewRowsTile tile = FewRowsTile::choose(view, target);
  int64_t width = view.values.getWidth();
  int64_t bytes = kKeyBlock * (view.keys.getWidth() + width) * sizeof(float);
  emitTasks(b, {view.batch, view.keyHeads, view.blockCount},
            ("attention_blocks_" + Twine(tile.rows) + "x" +
             Twine(tile.vectors * tiles.lanes))
                .str(),
            bytes / kBytesInCycle, [&](ArrayRef<Value> task) {
              FewRowsTask(view, tiles.lanes, tile,
                          view.readGroup(task[0], task[1]), task[2], partials)
                  .emit();
            });
  emitTasks(b, {view.batch, view.keyHeads, view.rowCount}, "attention_merge",
            kMergeCycles, [&](ArrayRef<Value> task) {
              AttentionGroup group = view.readGroup(task[0], task[1]);
              AttentionRow row = view.getRow(group, task[2]);
              tiles.forEachRun(width, kMergedVectors * tiles.lanes,
                               [&](Value feature, int64_t length) {
                                 view.mergePartials(partials, group, row,
                                                    feature, length);
                               });
            });
}
