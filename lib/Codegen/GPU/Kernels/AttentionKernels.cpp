//===- AttentionKernels.cpp - Attention on a GPU --------------------------===//
//
// A block of threads takes a tile of rows, and is 8 teams of 16 threads. A team
// owns a few rows. Each of its threads sums their products with 4 keys, and
// later 4 of their features:
//
//   queries[row][d], keys[key][d]             =>  scores, and their largest
//   weights[row][key], values[key][feature]   =>  sums, which stay in registers
//
// All four are in shared memory, where the values replace the keys. A head of
// more than 64 features passes through in slices.
//
//===----------------------------------------------------------------------===//

#include "AttentionKernels.h"

#include "Codegen/Common/AttentionView.h"
#include "Codegen/Common/TargetOption.h"
#include "Codegen/GPU/Launches.h"
#include "Codegen/PassDialects.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

/// The floats that a thread reads at once, and its keys or features.
constexpr int64_t kQuadFloats = kAccessBytes / sizeof(float);
constexpr int64_t kTeamThreads = kKeyBlock / kQuadFloats, kTeams = 8;
constexpr int64_t kTileThreads = kTeams * kTeamThreads;
constexpr int64_t kSliceFeatures = kKeyBlock;
/// A line of shared memory has a spare quad, which spreads the same quad of
/// eight lines over all banks.
constexpr int64_t kLineFloats = kSliceFeatures + kQuadFloats;

namespace {
/// What a thread knows of the softmax of one of its rows.
struct RowSums {
  SoftmaxState state;
  /// A quad for each slice of the features.
  SmallVector<Value> weighted;
};

/// What each thread does for a tile of rows.
class TileThread {
public:
  TileThread(AttentionView &view, int64_t tileRows, const AttentionGroup &group,
             Value firstRow, Value thread);

  static int64_t getSharedBytes(int64_t tileRows) {
    return (2 * tileRows + kKeyBlock) * kLineFloats * int64_t(sizeof(float));
  }

  void attendToAll();
  void storePartials(Value partials, Value block);

private:
  using SliceReader = function_ref<Value(Value, Value, int64_t)>;

  Value getOffset(Value line, Value place) {
    return b.add(b.mul(line, kLineFloats), place);
  }
  Value loadQuad(Value buffer, Value line, Value place);
  Value getOwnLine(int64_t row) { return b.add(b.mul(team, teamRows), row); }
  Value getOwnKey(int64_t i) { return b.add(member, i * kTeamThreads); }
  /// Emits `body` for each slice that has the thread's quad, with its number
  /// and the first feature of that quad.
  void forEachOwnQuad(function_ref<void(size_t, Value)> body);

  void copySlice(Value buffer, int64_t lines, const Heads &heads, int64_t first,
                 SliceReader read);
  void copyQueries(int64_t first);
  void copyKeyed(const Heads &heads, int64_t first, Value start);

  SmallVector<Value> multiplyKeys(Value start);
  Value weighScores(int64_t row, ArrayRef<Value> dots, Value start);
  SmallVector<Value> multiplyValues(Value count, Value place, bool isCareful);
  SmallVector<RowSums> sumBlock(Value start);

  AttentionView &view;
  TensorBuilder &b;
  int64_t tileRows, teamRows;
  AttentionGroup group;
  Value firstRow, thread, team, member;
  VectorType quad;
  Value queries, weights, keyed;
  KeyRange range;
  SmallVector<AttentionRow> rows;
};
} // namespace

TileThread::TileThread(AttentionView &view, int64_t tileRows,
                       const AttentionGroup &group, Value firstRow,
                       Value thread)
    : view(view), b(view.b), tileRows(tileRows), teamRows(tileRows / kTeams),
      group(group), firstRow(firstRow), thread(thread),
      team(b.div(thread, kTeamThreads)),
      member(b.rem(thread, b.index(kTeamThreads))),
      quad(VectorType::get(kQuadFloats, b.getF32Type())),
      range(view.getRange(group, firstRow, tileRows)) {
  int64_t used = 0;
  auto reserve = [&](int64_t lines) {
    int64_t floats = lines * kLineFloats;
    return getSharedBuffer(b,
                           std::exchange(used, used + floats) * sizeof(float),
                           floats, b.getF32Type());
  };
  queries = reserve(tileRows);
  weights = reserve(tileRows);
  keyed = reserve(kKeyBlock);
  for (int64_t row : llvm::seq(teamRows))
    rows.push_back(view.getRow(group, b.add(firstRow, getOwnLine(row))));
}

/// The features in the slice that begins at `first`, padded to whole quads.
static int64_t getSliceWidth(const Heads &heads, int64_t first) {
  return llvm::alignTo(std::min(heads.getWidth() - first, kSliceFeatures),
                       kQuadFloats);
}

Value TileThread::loadQuad(Value buffer, Value line, Value place) {
  return vector::LoadOp::create(b, quad, buffer, getOffset(line, place));
}

void TileThread::forEachOwnQuad(function_ref<void(size_t, Value)> body) {
  int64_t width = view.values.getWidth();
  for (int64_t first = 0; first < width; first += kSliceFeatures) {
    Value feature = b.add(b.mul(member, kQuadFloats), first);
    b.when(first + kSliceFeatures <= width ? b.boolean(true)
                                           : b.less(feature, b.index(width)),
           [&] { body(first / kSliceFeatures, feature); });
  }
}

/// Neighbouring threads copy neighbouring features, and all loads come before
/// the stores. `read` takes a line, a feature and the lanes. Padding is 0.
void TileThread::copySlice(Value buffer, int64_t lines, const Heads &heads,
                           int64_t first, SliceReader read) {
  bool hasQuads = heads.getWidth() % kQuadFloats == 0;
  int64_t step = hasQuads ? kQuadFloats : 1;
  int64_t perLine = getSliceWidth(heads, first) / step, total = lines * perLine;
  SmallVector<std::tuple<Value, Value, Value>> copies;
  for (int64_t done = 0; done < total; done += kTileThreads) {
    Value item = b.add(thread, done), isReal = b.boolean(true);
    if (done + kTileThreads > total) {
      isReal = b.less(item, b.index(total));
      item = b.min(item, b.index(total - 1));
    }
    Value line = b.div(item, perLine);
    Value place = b.mul(b.rem(item, b.index(perLine)), step);
    Value feature = b.add(place, first), last = b.index(heads.getWidth() - 1);
    Value value = hasQuads
                      ? read(line, feature, kQuadFloats)
                      : b.select(b.lessEqual(feature, last),
                                 read(line, b.min(feature, last), 0), b.f32(0));
    copies.emplace_back(isReal, value, getOffset(line, place));
  }
  for (auto [isReal, value, offset] : copies)
    b.when(isReal, [&, value = value, offset = offset] {
      if (hasQuads)
        vector::StoreOp::create(b, value, buffer, offset);
      else
        memref::StoreOp::create(b, value, buffer, offset);
    });
}

void TileThread::copyQueries(int64_t first) {
  copySlice(queries, tileRows, view.queries, first,
            [&](Value line, Value feature, int64_t lanes) {
              return view.loadQuery(group,
                                    view.getRow(group, b.add(firstRow, line)),
                                    feature, lanes);
            });
}

void TileThread::copyKeyed(const Heads &heads, int64_t first, Value start) {
  copySlice(keyed, kKeyBlock, heads, first,
            [&](Value line, Value feature, int64_t lanes) {
              Value key = view.clampKey(group, b.add(start, line));
              return view.loadKeyed(heads, group, key, feature, lanes);
            });
}

/// For each row of the team, its products with the thread's keys.
SmallVector<Value> TileThread::multiplyKeys(Value start) {
  SmallVector<Value> dots(teamRows * kQuadFloats, b.f32(0));
  auto addQuad = [&](Value place, ValueRange sums) {
    auto keys = llvm::map_to_vector(llvm::seq(kQuadFloats), [&](int64_t i) {
      return loadQuad(keyed, getOwnKey(i), place);
    });
    SmallVector<Value> next(sums);
    for (int64_t row : llvm::seq(teamRows)) {
      Value query = loadQuad(queries, getOwnLine(row), place);
      for (int64_t lane : llvm::seq(kQuadFloats)) {
        Value x = vector::ExtractOp::create(b, query, lane);
        for (auto [key, sum] :
             llvm::zip(keys, llvm::drop_begin(next, row * kQuadFloats)))
          sum = math::FmaOp::create(
              b, x, vector::ExtractOp::create(b, key, lane), sum);
      }
    }
    return next;
  };
  int64_t depth = view.keys.getWidth();
  for (int64_t first = 0; first < depth; first += kSliceFeatures) {
    gpu::BarrierOp::create(b);
    if (depth > kSliceFeatures)
      copyQueries(first);
    copyKeyed(view.keys, first, start);
    gpu::BarrierOp::create(b);
    dots = b.loop(b.index(0), b.index(getSliceWidth(view.keys, first)),
                  kQuadFloats, dots, addQuad);
  }
  return dots;
}

/// Stores the weights of the thread's keys, and returns the largest score.
Value TileThread::weighScores(int64_t row, ArrayRef<Value> dots, Value start) {
  KeyRange own = view.getRange(group, rows[row]);
  SmallVector<Value> scores;
  Value largest = b.f32(-FLT_MAX);
  for (int64_t i : llvm::seq(kQuadFloats)) {
    Value key = b.add(start, getOwnKey(i)), penalty;
    if (view.mask)
      penalty = view.loadMask(group, rows[row], view.clampKey(group, key), 0);
    Value isSeen = b.isWithin(b.sub(key, own.first), b.sub(own.end, own.first));
    scores.push_back(view.hideUnless(isSeen, view.getScore(dots[i], penalty)));
    largest = view.getLarger(largest, scores.back());
  }
  for (int64_t distance = 1; distance < kTeamThreads; distance *= 2)
    largest = view.getLarger(
        largest, shuffle(b, largest, distance, gpu::ShuffleMode::XOR));
  Value all = vector::FromElementsOp::create(b, quad, scores);
  all = view.getWeight(all, view.spread(largest, all));
  for (int64_t i : llvm::seq(kQuadFloats))
    memref::StoreOp::create(b, vector::ExtractOp::create(b, all, i), weights,
                            getOffset(getOwnLine(row), getOwnKey(i)));
  return largest;
}

/// For each row of the team the sums of the quad at `place`, and then for each
/// the total of its weights.
SmallVector<Value> TileThread::multiplyValues(Value count, Value place,
                                              bool isCareful) {
  SmallVector<Value> zeros(teamRows, b.constant(quad, 0));
  zeros.append(teamRows, b.f32(0));
  int64_t step = isCareful ? 1 : kQuadFloats;
  return b.loop(
      b.index(0), count, step, zeros, [&](Value key, ValueRange sums) {
        auto values = llvm::map_to_vector(llvm::seq(step), [&](int64_t i) {
          return loadQuad(keyed, b.add(key, i), place);
        });
        SmallVector<Value> next(sums);
        for (int64_t row : llvm::seq(teamRows)) {
          Value &sum = next[row], &total = next[teamRows + row];
          Value some =
              vector::LoadOp::create(b, VectorType::get(step, b.getF32Type()),
                                     weights, getOffset(getOwnLine(row), key));
          for (auto [i, value] : llvm::enumerate(values)) {
            Value weight = vector::ExtractOp::create(b, some, int64_t(i));
            total = b.add(total, weight);
            sum = isCareful ? view.addWeighted(weight, value, sum)
                            : math::FmaOp::create(b, view.spread(weight, value),
                                                  value, sum);
          }
        }
        return next;
      });
}

SmallVector<RowSums> TileThread::sumBlock(Value start) {
  SmallVector<Value> dots = multiplyKeys(start);
  SmallVector<RowSums> block(teamRows);
  for (int64_t row : llvm::seq(teamRows))
    block[row].state.largest = weighScores(
        row, ArrayRef(dots).slice(row * kQuadFloats, kQuadFloats), start);

  Value count = b.min(b.sub(range.end, start), b.index(kKeyBlock));
  for (int64_t first = 0; first < view.values.getWidth();
       first += kSliceFeatures) {
    gpu::BarrierOp::create(b);
    copyKeyed(view.values, first, start);
    gpu::BarrierOp::create(b);
    Value place =
        b.min(b.mul(member, kQuadFloats),
              b.index(getSliceWidth(view.values, first) - kQuadFloats));
    SmallVector<Value> sums = multiplyValues(count, place, /*isCareful=*/false);
    // A value that is not finite spoils every row, even those that must ignore
    // it. So one row tells whether to sum them again.
    Value probe = b.f32(0);
    for (int64_t lane : llvm::seq(kQuadFloats))
      probe = b.add(probe, vector::ExtractOp::create(b, sums.front(), lane));
    auto again = scf::IfOp::create(
        b, b.isFinite(probe),
        [&](OpBuilder &, Location) { scf::YieldOp::create(b, sums); },
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(
              b, multiplyValues(count, place, /*isCareful=*/true));
        });
    for (int64_t row : llvm::seq(teamRows)) {
      block[row].weighted.push_back(again.getResult(row));
      if (first == 0)
        block[row].state.total = sums[teamRows + row];
    }
  }
  return block;
}

void TileThread::attendToAll() {
  if (view.keys.getWidth() <= kSliceFeatures)
    copyQueries(0);
  // Each row carries its state, and then its quads.
  size_t slices = llvm::divideCeil(view.values.getWidth(), kSliceFeatures);
  SmallVector<Value> initial;
  for (const AttentionRow &row : rows) {
    SoftmaxState state = view.startSoftmax(row);
    llvm::append_values(initial, state.largest, state.total);
    initial.append(slices, b.constant(quad, 0));
  }
  SmallVector<Value> merged = b.loop(
      view.getFirstBlock(range), range.end, kKeyBlock, initial,
      [&](Value start, ValueRange carried) {
        SmallVector<Value> next;
        for (const RowSums &block : sumBlock(start)) {
          ValueRange old = carried.drop_front(next.size());
          SoftmaxMerge merge = view.merge({old[0], old[1]}, block.state);
          llvm::append_values(next, merge.state.largest, merge.state.total);
          for (auto [added, sum] : llvm::zip(block.weighted, old.drop_front(2)))
            next.push_back(view.addWeighted(
                merge.added, added, b.mul(view.spread(merge.kept, sum), sum)));
        }
        return next;
      });

  int64_t width = view.values.getWidth();
  for (int64_t row : llvm::seq(teamRows)) {
    ArrayRef<Value> sums = ArrayRef(merged).drop_front(row * (2 + slices));
    b.when(b.less(b.add(firstRow, getOwnLine(row)), view.rowCount), [&] {
      forEachOwnQuad([&](size_t slice, Value first) {
        Value y = view.normalize(sums[2 + slice], sums[1]);
        if (width % kQuadFloats == 0)
          return view.storeResult(group, rows[row], first, y);
        for (int64_t lane : llvm::seq(kQuadFloats))
          b.when(b.less(first, b.index(width - lane)), [&] {
            view.storeResult(group, rows[row], b.add(first, lane),
                             vector::ExtractOp::create(b, y, lane));
          });
      });
    });
  }
}

void TileThread::storePartials(Value partials, Value block) {
  Value start = b.mul(block, kKeyBlock);
  b.when(view.meetsBlock(range, start), [&] {
    if (view.keys.getWidth() <= kSliceFeatures)
      copyQueries(0);
    SmallVector<RowSums> sums = sumBlock(start);
    for (int64_t row : llvm::seq(teamRows))
      b.when(b.less(b.add(firstRow, getOwnLine(row)), view.rowCount), [&] {
        forEachOwnQuad([&](size_t slice, Value feature) {
          vector::StoreOp::create(
              b, sums[row].weighted[slice], partials,
              view.getPartialIndex(group, rows[row], block, feature));
        });
        b.when(b.equal(member, b.index(0)), [&] {
          view.storePartialState(partials, group, rows[row], block,
                                 sums[row].state);
        });
      });
  });
}

/// A block of threads for each tile of rows.
static void launchForManyRows(AttentionView &view, int64_t rows) {
  TensorBuilder &b = view.b;
  Sizes counts = {view.batch, view.keyHeads, b.ceilDiv(view.rowCount, rows)};
  emitLaunch(
      b, ("attention_" + Twine(rows)).str(),
      {b.product(counts), kTileThreads, TileThread::getSharedBytes(rows)},
      [&](Value block, Value thread) {
        Sizes place = b.delinearize(block, counts);
        TileThread(view, rows, view.readGroup(place[0], place[1]),
                   b.mul(place[2], rows), thread)
            .attendToAll();
      });
}

/// A block of threads for each tile of rows and each block of keys. The last to
/// finish for a head merges its partial sums. If there are more heads than
/// counters, neighbours share one.
static void launchForFewRows(AttentionView &view, Value partials) {
  TensorBuilder &b = view.b;
  Value heads = b.mul(view.batch, view.keyHeads), one = b.index(1);
  Value headsPerCounter = b.ceilDiv(heads, kTailCounter);
  // Without keys, the results must still be written.
  Sizes counts = {heads, b.max(view.blockCount, one),
                  b.ceilDiv(view.rowCount, kTeams)};
  Value counters = getCounters(b);
  int64_t flagOffset = TileThread::getSharedBytes(kTeams);
  auto readGroup = [&](Value head) {
    Sizes place = b.delinearize(head, {view.batch, view.keyHeads});
    return view.readGroup(place[0], place[1]);
  };
  auto emitThread = [&](Value block, Value thread) {
    Sizes place = b.delinearize(block, counts);
    b.when(b.less(place[1], view.blockCount), [&] {
      TileThread(view, kTeams, readGroup(place[0]), b.mul(place[2], kTeams),
                 thread)
          .storePartials(partials, place[1]);
    });

    Value counter = b.div(place[0], headsPerCounter);
    Value first = b.mul(counter, headsPerCounter);
    Sizes results = {b.min(headsPerCounter, b.sub(heads, first)), view.rowCount,
                     b.index(view.values.getWidth())};
    Value blocks = b.product({results[0], counts[1], counts[2]});
    whenLastToArrive(b, {counters, counter, blocks, flagOffset}, thread, [&] {
      b.loop(thread, b.product(results), kTileThreads, [&](Value flat) {
        Sizes result = b.delinearize(flat, results);
        AttentionGroup group = readGroup(b.add(first, result[0]));
        view.mergePartials(partials, group, view.getRow(group, result[1]),
                           result[2], 0);
      });
    });
  };
  emitLaunch(b, "attention_blocks",
             {b.product(counts), kTileThreads, flagOffset + kAccessBytes},
             emitThread);
}

LogicalResult qops::scheduleGpuAttentions(Operation *root,
                                          const CudaChip &chip) {
  return scheduleAttentions(root, chip.name, [&](const Attention &a) {
    // Beyond this, the sums of four rows would not stay in registers.
    constexpr int64_t kWidestForFullTile = 256;
    int64_t teamRows = a.values.getWidth() <= kWidestForFullTile ? 4 : 1;
    return qkernel::AttentionTileAttr::get(
        root->getContext(), chip.name, teamRows * kTeams, /*columns=*/1,
        std::max(a.getGroupSize(), 2 * kTeams));
  });
}

static LogicalResult launchAttention(TensorBuilder &b,
                                     qkernel::AttentionOp op) {
  // More would need more than the 48 KiB of shared memory that every chip has.
  constexpr int64_t kMostRows = 56;
  qkernel::AttentionTileAttr schedule = op.getScheduleAttr();
  if (failed(lookupTarget<CudaChip>(schedule.getTarget(), op)))
    return failure();
  int64_t rows = schedule.getRows();
  if (rows < 1 || rows > kMostRows || rows % kTeams != 0 ||
      schedule.getColumns() != 1)
    return op.emitOpError()
           << "cannot take its schedule: expected rows to be a multiple of "
           << kTeams << " up to " << kMostRows << ", and no columns";
  AttentionView view(b, op);
  view.chooseByRows(
      schedule.getFew(),
      static_cast<int64_t>(llvm::alignTo(view.values.getWidth(), kQuadFloats)) +
          kQuadFloats,
      [&](Value partials) { launchForFewRows(view, partials); },
      [&] { launchForManyRows(view, rows); });
  return success();
}

LogicalResult qops::emitGpuAttentions(Operation *root) {
  return replaceAttentions(root, launchAttention);
}
