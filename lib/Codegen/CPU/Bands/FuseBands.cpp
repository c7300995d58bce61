//===- FuseBands.cpp - Several layers, a few rows at a time ---------------===//
//
// An image that is too large for the L2 cache leaves it between two layers. So
// a chain of layers runs on one band of rows at a time, and the images between
// them shrink to buffers on the stack:
//
//   %t = alloc 112 rows             forall band {
//   depthwise %x into %t     =>       %t = alloca 4 rows
//   conv %t into %y                   depthwise view(%x, 6 rows) into %t
//                                     conv %t into view(%y, 4 rows)
//                                   }
//
// The rows that the windows of two bands share are computed by both.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/Families.h"
#include "Codegen/CPU/PassDialects.h"
#include "Codegen/CPU/Tasks.h"
#include "RowOp.h"

namespace mlir::qops {
#define GEN_PASS_DEF_FUSEBANDSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// An inverted residual block has up to 9 ops, if its inputs are widened.
constexpr size_t kLongestChain = 10;

/// Fewer would leave the threads of a large machine idle.
constexpr int64_t kLeastBands = 28;

/// What it costs to start a kernel, whose last tile is also short.
constexpr double kCyclesPerBand = 200;

static int64_t countImageRows(Value image) {
  return cast<MemRefType>(image.getType()).getDimSize(1);
}

namespace {
/// From a band of an op's result to one of its input.
struct BandStep {
  bool operator==(const BandStep &other) const {
    return window == other.window && lastStart == other.lastStart;
  }

  RowWindow window;
  int64_t lastStart;
};

/// The rows of an image that one task needs.
struct Band {
  bool operator==(const Band &other) const {
    return height == other.height && steps == other.steps;
  }

  /// The band of `use.image` that this band of a result needs.
  Band through(const RowUse &use) const {
    int64_t rows = countImageRows(use.image);
    if (use.window == RowWindow() && rows == imageRows)
      return *this;
    Band needed = {std::min(use.window.countRows(height), rows), rows, steps};
    needed.steps.push_back({use.window, rows - needed.height});
    return needed;
  }

  /// A band that would leave its image is moved into it, and keeps its height.
  Value emitFirstRow(ScalarBuilder &b, Value row) const {
    for (auto [window, last] : steps)
      row = b.min(
          b.max(b.add(b.mul(row, window.stride), -window.before), b.index(0)),
          b.index(last));
    return row;
  }

  int64_t height = 0, imageRows = 0;
  /// From the chain's result back.
  SmallVector<BandStep, 2> steps;
};

/// A way to run some ops together.
struct Chain {
  /// None if the ops cannot run on bands of `height` rows of their result.
  static std::optional<Chain> plan(ArrayRef<RowOp> ops, int64_t height,
                                   const CpuTarget &target);

  Band getResultBand(const RowOp &op) const {
    return &op == &ops.back() ? Band{height, getResultShape()[1], {}}
                              : inner.lookup(op.getOutput().image);
  }
  ArrayRef<int64_t> getResultShape() const {
    return cast<MemRefType>(ops.back().getOutput().image.getType()).getShape();
  }
  LogicalResult findBands();
  void emit() const;

  ArrayRef<RowOp> ops;
  int64_t height = 0;
  /// The images between the ops.
  llvm::MapVector<Value, Band> inner = {};
  double cyclesPerBand = 0, savedCycles = 0;
};
} // namespace

/// Whether `image` is an allocation that only `ops` use, and only by rows.
static bool staysWithin(Value image, ArrayRef<RowOp> ops) {
  DenseSet<OpOperand *> byRows;
  for (const RowOp &op : ops)
    for (const RowUse &use : op.getUses())
      if (use.image == image)
        byRows.insert(use.operand);
  auto isByRows = [&](OpOperand &use) { return byRows.contains(&use); };
  return image.getDefiningOp<memref::AllocOp>() &&
         llvm::all_of(image.getUses(), [&](OpOperand &use) {
           return isa<memref::SubViewOp>(use.getOwner())
                      ? llvm::all_of(use.getOwner()->getUses(), isByRows)
                      : isByRows(use);
         });
}

/// The uses in `ops` of `buffer` and of its views.
static int64_t countUsesIn(Value buffer, ArrayRef<RowOp> ops) {
  int64_t count = 0;
  for (Operation *user : buffer.getUsers())
    if (auto view = dyn_cast<ViewLikeOpInterface>(user))
      count += countUsesIn(view.getViewDest(), ops);
    else
      count += llvm::any_of(
          ops, [&](const RowOp &op) { return op.getOp()->isAncestor(user); });
  return count;
}

/// Whether nothing but the last op's result leaves `ops`. A task must not write
/// that result while another may still read what its buffer held.
static bool isClosed(ArrayRef<RowOp> ops) {
  Value result = ops.back().getOutput().image;
  while (auto view = result.getDefiningOp<ViewLikeOpInterface>())
    result = view.getViewSource();
  if (!result.getDefiningOp<memref::AllocOp>() || countUsesIn(result, ops) != 1)
    return false;
  return llvm::all_of(ops.drop_back(), [&](const RowOp &op) {
    return staysWithin(op.getOutput().image, ops);
  });
}

LogicalResult Chain::findBands() {
  DenseSet<Value> written;
  for (const RowOp &op : ops.drop_back())
    written.insert(op.getOutput().image);
  for (const RowOp &op : llvm::reverse(ops)) {
    Band result = getResultBand(op);
    if (result.height == 0)
      return failure();
    for (const RowUse &use : op.getUses()) {
      Band needed = result.through(use);
      if (written.contains(use.image)
              ? !(inner.try_emplace(use.image, needed).first->second == needed)
              : !op.canView(use))
        return failure();
    }
  }
  return success();
}

static double countBytesOf(MemRefType type) {
  return static_cast<double>(type.getNumElements() *
                             getStorageBytes(type.getElementType()));
}

/// What it costs to write an image and read it back, beyond what it would if it
/// stayed in the L2 cache. As measured on Ice Lake.
static double estimateSpillCycles(double bytes, const CpuTarget &target) {
  // The cores with a smaller L2 cache have a quicker L3.
  double caches =
      bytes / static_cast<double>(std::max<int64_t>(target.l2Bytes, 1 << 20));
  // It shares the cache with its layers' other images, and with their weights.
  return bytes * (caches > 2 ? 0.2 : caches > 0.3 ? 0.06 : 0);
}

static MemRefType getBandType(Value image, int64_t height) {
  auto type = cast<MemRefType>(image.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[0] = 1;
  shape[1] = height;
  return MemRefType::get(shape, type.getElementType());
}

std::optional<Chain> Chain::plan(ArrayRef<RowOp> ops, int64_t height,
                                 const CpuTarget &target) {
  Chain chain = {ops, height};
  ArrayRef<int64_t> shape = chain.getResultShape();
  int64_t count = shape[0] * (shape[1] / height);
  if (count < kLeastBands || failed(chain.findBands()))
    return std::nullopt;
  double bandBytes = 0;
  for (const auto &[image, band] : chain.inner) {
    auto type = cast<MemRefType>(image.getType());
    if (type.getDimSize(0) != shape[0])
      return std::nullopt;
    bandBytes += countBytesOf(getBandType(image, band.height));
    chain.savedCycles += estimateSpillCycles(countBytesOf(type), target);
  }
  if (bandBytes > kMostScratchBytes)
    return std::nullopt;
  for (const RowOp &op : ops) {
    int64_t rows = countImageRows(op.getOutput().image);
    double cycles = op.estimateCycles(target);
    chain.savedCycles += cycles;
    chain.cyclesPerBand +=
        kCyclesPerBand +
        cycles * static_cast<double>(chain.getResultBand(op).height) /
            static_cast<double>(shape[0] * rows);
  }
  chain.savedCycles -= chain.cyclesPerBand * static_cast<double>(count);
  return chain;
}

/// Such as "depthwise_9x1_vpdpbusd_then_contract_8x32_vpdpbusd".
static std::string nameChain(ArrayRef<RowOp> ops) {
  SmallVector<std::string> names;
  for (const RowOp &op : ops)
    if (auto packed = dyn_cast<qkernel::PackedContractOp>(op.getOp()))
      names.push_back(lookupCpuFamily(packed, packed.getSchedule())
                          ->getName(Contraction(packed), packed.getSchedule()));
    else if (names.empty() || names.back() != "map")
      names.emplace_back("map");
  return llvm::join(names, "_then_");
}

void Chain::emit() const {
  SmallVector<Location> places = llvm::map_to_vector(
      ops, [](const RowOp &op) { return op.getOp()->getLoc(); });
  Operation *last = ops.back().getOp();
  TensorBuilder b(FusedLoc::get(last->getContext(), places), last);
  ArrayRef<int64_t> shape = getResultShape();
  auto emitTask = [&](ArrayRef<Value> task) {
    DenseMap<Value, Value> buffers;
    for (const auto &[image, band] : inner)
      buffers[image] = allocateScratch(b, getBandType(image, band.height));
    Value sample = task[0], firstResult = b.mul(task[1], height);
    for (const RowOp &op : ops) {
      SmallVector<BandBuffer> bands;
      for (const RowUse &use : op.getUses()) {
        Band band = getResultBand(op).through(use);
        Value first = band.emitFirstRow(b, firstResult);
        Value buffer = buffers.lookup(use.image);
        if (!buffer && use.operand->getOwner() == op.getOp())
          buffer = op.view(b, use, sample, first, band.height);
        bands.push_back({buffer, first});
      }
      op.emitBand(b, sample, bands);
    }
  };
  emitTasks(b, {b.index(shape[0]), b.index(shape[1] / height)}, nameChain(ops),
            std::llround(cyclesPerBand), emitTask);
  for (const RowOp &op : ops)
    op.getOp()->erase();
  for (Value image : llvm::make_first_range(inner)) {
    for (Operation *view : llvm::to_vector(image.getUsers()))
      view->erase();
    image.getDefiningOp()->erase();
  }
}

/// The best way to run all of `ops` together; none unless it saves time.
static std::optional<Chain> findBestChain(ArrayRef<RowOp> ops) {
  const auto *kernel =
      llvm::find_if(ops, [](const RowOp &op) { return op.isContraction(); });
  if (kernel == ops.end() || !isClosed(ops))
    return std::nullopt;
  std::optional<CpuTarget> target = llvm::expectedToOptional(
      CpuTarget::lookup(cast<qkernel::PackedContractOp>(kernel->getOp())
                            .getSchedule()
                            .getTarget()));
  // Higher bands would not fit the stack.
  constexpr int64_t kHighestBand = 32;
  std::optional<Chain> best;
  int64_t rows = Chain{ops}.getResultShape()[1];
  for (int64_t height : llvm::seq_inclusive<int64_t>(1, kHighestBand)) {
    std::optional<Chain> chain = target && rows % height == 0
                                     ? Chain::plan(ops, height, *target)
                                     : std::nullopt;
    if (chain && chain->savedCycles > (best ? best->savedCycles : 0))
      best = std::move(chain);
  }
  return best;
}

/// Cuts neighbouring `ops` into the chains that save the most in all.
static void fuseNeighbours(ArrayRef<RowOp> ops) {
  // For the first `n` ops: what they can save, and the chain that ends them.
  std::vector<double> saved(ops.size() + 1);
  std::vector<std::optional<Chain>> ending(ops.size() + 1);
  for (size_t end = 1; end <= ops.size(); ++end) {
    saved[end] = saved[end - 1];
    for (size_t length = 2; length <= std::min(end, kLongestChain); ++length) {
      std::optional<Chain> chain =
          findBestChain(ops.slice(end - length, length));
      if (chain && saved[end - length] + chain->savedCycles > saved[end]) {
        saved[end] = saved[end - length] + chain->savedCycles;
        ending[end] = std::move(chain);
      }
    }
  }
  for (size_t end = ops.size(); end > 0;
       end -= ending[end] ? ending[end]->ops.size() : 1)
    if (ending[end])
      ending[end]->emit();
}

namespace {
struct FuseBandsPass : qops::impl::FuseBandsPassBase<FuseBandsPass> {
  void runOnOperation() override {
    for (Block &block : getOperation().getBody()) {
      SmallVector<SmallVector<RowOp>> runs(1);
      for (Operation &op : block) {
        if (auto packed = dyn_cast<qkernel::PackedContractOp>(op);
            packed &&
            failed(verifySchedule(&op, packed.getSchedule(), lookupCpuFamily)))
          return signalPassFailure();
        if (std::optional<RowOp> rowOp = RowOp::match(&op))
          runs.back().push_back(*rowOp);
        else if (!isa<memref::AllocOp>(op) && !isMemoryEffectFree(&op))
          runs.emplace_back();
      }
      llvm::for_each(runs, fuseNeighbours);
    }
  }
};
} // namespace
