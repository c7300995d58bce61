//===- RowKernels.cpp - Many ops in one launch, row by row ----------------===//
//
// A norm, a softmax or a quantization is a chain of ops in which no row needs
// another. So a team of threads takes each row through the whole chain, and a
// barrier stands where a launch would:
//
//   mean[r] = sum(x[r, :])              gpu.launch (a team for each r) {
//   y[r, c] = x[r, c] - mean[r]    =>     mean[r] = sum(x[r, :])
//                                         barrier
//                                         y[r, :] = x[r, :] - mean[r] }
//
// The first loops of each op number its rows. Ops may see a buffer in different
// shapes, if they agree on how many neighbouring elements make a row of it.
//
// A chain may end in a reduction of a whole tensor, such as its range. Each row
// then leaves a partial result, and a small kernel combines those.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/LoopForms.h"
#include "Codegen/Common/Regions.h"
#include "Footprint.h"
#include "Launches.h"
#include "LoopKernels.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qops/Dialect/IR/Checks.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::qops;

/// The most work in a row of one op, in elements. With more, a few rows would
/// keep their blocks busy for longer than further launches take.
constexpr int64_t kLongestRow = 16384;
/// Shorter rows leave too little for vector accesses.
constexpr int64_t kShortestRow = 32;
/// What a row with a `?` size is taken to hold.
constexpr int64_t kTypicalRow = 256;
constexpr int64_t kElementsPerThread = 8;
constexpr size_t kMostStages = 32;

namespace {
/// A number that is `factor` times some `?` sizes, if it has any.
struct Count {
  static Count of(ArrayRef<int64_t> sizes) {
    Count count;
    for (int64_t size : sizes)
      if (ShapedType::isDynamic(size))
        count.isDynamic = true;
      else
        count.factor = llvm::SaturatingMultiply<uint64_t>(count.factor, size);
    return count;
  }
  bool operator==(const Count &other) const {
    return factor == other.factor && isDynamic == other.isDynamic;
  }
  bool isOne() const { return factor == 1 && !isDynamic; }

  uint64_t factor = 1;
  bool isDynamic = false;
};

/// How an op cuts a root buffer into rows of neighbouring elements: by their
/// number, or where that is `?`, at a dimension of one view.
using Cut = std::pair<uint64_t, Value>;

/// An op of a chain.
struct Stage {
  linalg::GenericOp op;
  /// How many of its first loops number the rows.
  unsigned rowLoops;
  /// The work in a row, in elements.
  Count length;
  Footprint footprint{};
  /// None for a buffer in which a row touches more than its own part.
  llvm::SmallMapVector<RootBuffer, std::optional<Cut>, 8> cuts{};
  /// Whether it reduces across rows.
  bool joinsRows = false;
};

using Chain = SmallVector<Stage, 0>;
} // namespace

/// Whether `buffer` is dense, and starts where its root does.
static bool isDense(Value buffer) {
  while (cast<MemRefType>(buffer.getType()).getLayout().isIdentity()) {
    auto view = buffer.getDefiningOp<ViewLikeOpInterface>();
    if (!view)
      return true;
    buffer = view.getViewSource();
    if (isa<memref::ViewOp>(view) || !isa<MemRefType>(buffer.getType()))
      break;
  }
  return false;
}

static std::optional<Cut> findCut(const Access &access,
                                  ArrayRef<int64_t> rowSizes) {
  if (!isDense(access.value))
    return std::nullopt;
  ArrayRef<int64_t> shape = cast<MemRefType>(access.value.getType()).getShape();
  size_t dim = 0;
  for (auto [loop, size] : llvm::enumerate(rowSizes)) {
    if (size == 1)
      continue;
    while (dim < shape.size() && shape[dim] == 1)
      ++dim;
    if (dim == shape.size() ||
        access.indices[dim] !=
            getAffineDimExpr(loop, access.value.getContext()))
      return std::nullopt;
    ++dim;
  }
  Count length = Count::of(shape.drop_front(dim));
  return length.isDynamic ? Cut(dim, access.value) : Cut(length.factor, {});
}

/// Whether neighbouring elements of an operand belong to different rows, so
/// that a team could not access them together.
static bool isTransposed(const Access &access, ArrayRef<int64_t> sizes,
                         unsigned rowLoops) {
  auto isAlong = [&](unsigned loop) {
    return sizes[loop] != 1 && access.indices.back().isFunctionOfDim(loop);
  };
  auto inRow = llvm::seq<unsigned>(rowLoops, sizes.size());
  return !access.indices.empty() &&
         llvm::any_of(llvm::seq(rowLoops), isAlong) &&
         llvm::none_of(inRow, isAlong) &&
         llvm::any_of(inRow, [&](unsigned loop) {
           return sizes[loop] != 1 && moves(access, loop);
         });
}

/// How often the body of `op` repeats its innermost work, at most.
static uint64_t countSteps(linalg::GenericOp op) {
  uint64_t steps = 1;
  op.walk([&](LoopLikeOpInterface loop) {
    std::optional<APInt> trips = loop.getStaticTripCount();
    steps = llvm::SaturatingMultiply(steps, trips ? trips->getLimitedValue()
                                                  : UINT64_MAX);
  });
  return steps;
}

static std::optional<Stage> makeStage(linalg::GenericOp op, unsigned rowLoops) {
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  ArrayRef<int64_t> rowSizes = ArrayRef(sizes).take_front(rowLoops);
  Stage stage{op, rowLoops, Count::of(ArrayRef(sizes).drop_front(rowLoops))};
  stage.length.factor =
      llvm::SaturatingMultiply(stage.length.factor, countSteps(op));
  stage.joinsRows =
      llvm::any_of(ArrayRef(op.getIteratorTypesArray()).take_front(rowLoops),
                   linalg::isReductionIterator);
  if (stage.length.factor > kLongestRow ||
      (stage.joinsRows &&
       (op.getNumParallelLoops() != 0 || rowLoops == sizes.size() ||
        !sharesResults(op) || isInterleaved(op) || stage.length.isDynamic ||
        stage.length.factor < kShortestRow)))
    return std::nullopt;

  for (const Access &access : getAccesses(op)) {
    if (!isa<MemRefType>(access.value.getType()))
      continue;
    if (isTransposed(access, sizes, rowLoops))
      return std::nullopt;
    std::optional<Cut> cut = findCut(access, rowSizes);
    auto [entry, isNew] = stage.cuts.insert({findRoot(access.value), cut});
    if (entry->second != cut)
      entry->second.reset();
  }
  op.getBody()->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands())
      if (isa<BaseMemRefType>(operand.getType()))
        stage.cuts[findRoot(operand)].reset();
  });
  if (stage.cuts.count(getUnknownRoot()))
    return std::nullopt;
  stage.footprint = Footprint::of(op);
  return stage;
}

/// Whether each row of `later` needs only the same row of `earlier`.
static bool staysInRows(const Stage &earlier, const Stage &later) {
  return llvm::all_of(later.cuts, [&](const auto &entry) {
    auto [root, cut] = entry;
    bool isWritten = earlier.footprint.writes.contains(root) ||
                     later.footprint.writes.contains(root);
    return !isWritten || !earlier.cuts.count(root) ||
           (cut && cut == earlier.cuts.lookup(root));
  });
}

static bool canBeStage(linalg::GenericOp op) {
  return op && op.hasPureBufferSemantics() && op.getNumLoops() > 0 &&
         hasIndependentResults(op) &&
         !llvm::is_contained(getStaticLoopSizes(op), 0);
}

static Count countRows(linalg::GenericOp op, unsigned rowLoops) {
  return Count::of(ArrayRef(getStaticLoopSizes(op)).take_front(rowLoops));
}

/// `op` as the next stage of `chain`, with the shortest rows that suit it.
static std::optional<Stage> findNextStage(const Chain &chain,
                                          linalg::GenericOp op) {
  if (!canBeStage(op))
    return std::nullopt;
  Count rows = countRows(chain.front().op, chain.front().rowLoops);
  if (rows.isOne())
    return makeStage(op, 0);
  for (unsigned loops : llvm::reverse(llvm::seq(op.getNumLoops() + 1))) {
    if (!(countRows(op, loops) == rows))
      continue;
    std::optional<Stage> stage = makeStage(op, loops);
    if (stage && llvm::all_of(chain, [&](const Stage &earlier) {
          return staysInRows(earlier, *stage);
        }))
      return stage;
  }
  return std::nullopt;
}

/// Leaves out the stages that no dependence links to the first. They may have
/// quite another number of rows.
static void keepLinked(Chain &chain) {
  SetVector<Stage *> linked;
  linked.insert(&chain.front());
  for (size_t next = 0; next < linked.size(); ++next)
    for (Stage &stage : chain)
      if (linked[next]->footprint.conflictsWith(stage.footprint))
        linked.insert(&stage);
  Chain kept;
  for (Stage &stage : chain)
    if (linked.contains(&stage))
      kept.push_back(std::move(stage));
  chain = std::move(kept);
}

/// The chain that begins with `first`. Its launch will stand at its last op, so
/// the ops between must not depend on it.
static Chain growChain(Stage first) {
  Footprint footprint = first.footprint;
  Operation *op = first.op;
  int64_t parameters = estimateParameters(op);
  Chain chain;
  chain.push_back(std::move(first));
  while (chain.size() < kMostStages && !chain.back().joinsRows) {
    op = op->getNextNode();
    if (mayPrecedeEarlierLaunch(op))
      continue;
    if (!isa<linalg::LinalgOp, memref::LoadOp, memref::StoreOp, memref::CopyOp>(
            op))
      break;
    if (auto stage = findNextStage(chain, dyn_cast<linalg::GenericOp>(op))) {
      parameters += estimateParameters(op);
      if (parameters > kMostMergedParameters)
        break;
      footprint.add(stage->footprint);
      chain.push_back(std::move(*stage));
    } else if (footprint.conflictsWith(Footprint::of(op))) {
      break;
    }
  }
  keepLinked(chain);
  return chain;
}

/// A row of `?` length could be all of a large tensor. One team may take that
/// only where a reduction would give it one warp anyway.
static bool keepsParallelism(const Chain &chain) {
  constexpr uint64_t kManyRows = 64;
  auto isOpen = [](const Stage &stage) { return stage.length.isDynamic; };
  Count rows = countRows(chain.front().op, chain.front().rowLoops);
  return llvm::none_of(chain, isOpen) ||
         ((rows.isDynamic || rows.factor >= kManyRows) &&
          llvm::any_of(chain, [&](const Stage &stage) {
            linalg::GenericOp op = stage.op;
            return isOpen(stage) && sharesResults(op) &&
                   op.getNumParallelLoops() == stage.rowLoops;
          }));
}

static int64_t estimateRowLength(const Chain &chain) {
  uint64_t longest = 1;
  for (const Stage &stage : chain)
    longest = std::max(longest, stage.length.factor *
                                    (stage.length.isDynamic ? kTypicalRow : 1));
  return static_cast<int64_t>(longest);
}

/// The longest chain from `op`. Among equals, shorter rows give more blocks.
static Chain findChain(linalg::GenericOp op) {
  Chain best;
  for (unsigned loops : llvm::seq(op.getNumLoops() + 1)) {
    std::optional<Stage> first = makeStage(op, loops);
    if (!first || first->joinsRows)
      continue;
    Chain chain = growChain(std::move(*first));
    if (keepsParallelism(chain) && (chain.size() > best.size() ||
                                    (chain.size() == best.size() &&
                                     estimateRowLength(chain) >= kShortestRow)))
      best = std::move(chain);
  }
  return best;
}

static int64_t chooseTeam(const Chain &chain) {
  int64_t team =
      llvm::divideCeilSigned(estimateRowLength(chain), kElementsPerThread);
  // A float sum needs a thread for each of its partial sums.
  for (const Stage &stage : chain)
    if (isInterleaved(stage.op))
      team = std::max<int64_t>(
          team, stage.length.isDynamic
                    ? kWarpThreads
                    : std::min<int64_t>(stage.length.factor, kWarpThreads));
  return std::min<int64_t>(llvm::PowerOf2Ceil(team), kBlockThreads);
}

static void emitChain(const Chain &chain) {
  const Stage &last = chain.back();
  TensorBuilder b(last.op->getLoc(), last.op);
  int64_t team = chooseTeam(chain), blockRows = kBlockThreads / team;
  Sizes rows = llvm::map_to_vector(chain, [&](const Stage &stage) {
    return b.product(
        ArrayRef(getLoopSizes(b, stage.op)).take_front(stage.rowLoops));
  });
  Value mostRows = rows.front();
  for (Value count : rows)
    mostRows = b.max(mostRows, count);
  SmallVector<Value> partials;
  if (last.joinsRows)
    partials = allocatePartials(b, last.op, rows.back());

  auto emitThread = [&](Value block, Value thread) {
    Value first = b.mul(block, blockRows);
    Value row = b.add(first, b.div(thread, team));
    Footprint sinceBarrier;
    for (auto [stage, count] : llvm::zip_equal(chain, rows)) {
      if (sinceBarrier.conflictsWith(stage.footprint)) {
        gpu::BarrierOp::create(b);
        sinceBarrier = {};
      }
      sinceBarrier.add(stage.footprint);
      RowThread share{stage.rowLoops, b.min(row, b.add(count, -1)),
                      b.less(row, count), b.rem(thread, b.index(team)), team};
      linalg::GenericOp op = stage.op;
      ValueRange own = stage.joinsRows ? ValueRange(partials) : ValueRange();
      b.setLoc(op.getLoc());
      if (sharesResults(op))
        b.when(b.less(first, count),
               [&] { emitReductionOfRow(b, op, share, own); });
      else
        b.when(share.isReal, [&] { emitMapOfRow(b, op, share); });
    }
  };
  emitLaunch(b, "rows_" + std::to_string(team),
             {b.ceilDiv(mostRows, blockRows)}, emitThread);
  if (last.joinsRows)
    emitPartialsKernel(b, last.op, partials, rows.back());
}

void qops::replaceByRowKernels(Operation *root) {
  SmallVector<linalg::GenericOp> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op); canBeStage(generic))
      ops.push_back(generic);
    return isa<gpu::LaunchOp, linalg::LinalgOp>(op) ? WalkResult::skip()
                                                    : WalkResult::advance();
  });
  DenseSet<Operation *> erased;
  for (linalg::GenericOp op : ops) {
    Chain chain = erased.contains(op) ? Chain() : findChain(op);
    if (chain.size() < 2)
      continue;
    emitChain(chain);
    for (Stage &stage : chain) {
      erased.insert(stage.op);
      stage.op.erase();
    }
  }
}
