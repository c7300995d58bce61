//===- MergeLaunches.cpp - Fewer launches for the same kernels ------------===//
//
// Launches that do not depend on each other go side by side in one grid, whose
// blocks choose their work by their number. A small launch that does depend on
// them, such as a check or the end of a reduction, becomes their tail: the
// block that finishes last runs it.
//
//   launch a (m blocks)          launch (m + n blocks) {
//   launch b (n blocks)    =>      if (block < m) a else b
//   launch c (1 block)             if (all other blocks are done) c }
//
// No block ever waits for another, so the grid need not fit the chip.
//
// Persistent launches join only each other. Each keeps a grid's worth of
// blocks, which start as those of the one before it end.
//
// ## Few launches
//
// Launches are joined in three ways, which show in a kernel's name. None
// changes a bit.
//
// - `rows_64` is a chain of ops in which no row needs another, such as a
//   residual add, a norm and its quantization. 64 threads take each row through
//   it. The ops pass their results through global memory, and a row may have up
//   to 16,384 elements.
// - `a_and_b` is two launches that do not depend on each other, in one grid.
// - `a_then_b` is a launch, and a small one that its last block runs.
//
// A function that has checks, such a last block or a split `k` also clears
// about a kilobyte of device memory in each call.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Regions.h"
#include "Footprint.h"
#include "Launches.h"
#include "PassDialects.h"
#include "qops/Dialect/IR/Checks.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUMERGELAUNCHESPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// How many launches one may pass. Buffers live longer by as much.
constexpr size_t kWindow = 8;
constexpr size_t kMostParts = 16, kMostNamedParts = 3;
/// What a tail without loops may do in each thread, one after the other.
constexpr int64_t kTailSteps = 4;
/// With more shared memory a kernel is a GEMM or the like, and is no tail.
constexpr int64_t kTailSharedBytes = 1024;
/// Leaves room for a tail, in the shared memory that every chip has.
constexpr int64_t kMostSharedBeforeTail = 46 << 10;

namespace {
/// The branch that a launch was in: its condition, and whether that holds.
using Branch = std::pair<Value, bool>;

struct Part {
  Part(gpu::LaunchOp op, Branch branch);

  /// All its threads, if their number is static.
  std::optional<int64_t> countThreads() const {
    return blocks ? std::optional(*blocks * threads) : std::nullopt;
  }
  bool isSmall() const {
    return blocks && *blocks <= kTailSteps * kBlockThreads / threads &&
           sharedBytes <= kTailSharedBytes;
  }

  gpu::LaunchOp op;
  Branch branch;
  Footprint footprint;
  std::optional<int64_t> blocks;
  int64_t threads, sharedBytes = 0, parameters;
  /// Whether the threads of a block work together, so that its size must stay.
  bool isRigid;
  bool hasLoops, checks, isPersistent;
  /// Whether it is launched in a way of its own, and so is left as it is.
  bool isSpecial;
};

/// The parts of one launch.
struct Group {
  auto getParts() const { return llvm::concat<const Part>(sides, tail); }

  /// The size of a block, if a part fixes it.
  std::optional<int64_t> findThreads() const;
  int64_t getSharedBytes() const;
  bool hasRoomFor(const Part &part) const;
  bool takesAsSide(const Part &part) const;
  bool takesAsTail(const Part &part) const;

  SmallVector<Part, 0> sides, tail;
  Footprint footprint;
  /// Its last launch, in the block's order.
  Operation *last = nullptr;
};
} // namespace

Part::Part(gpu::LaunchOp op, Branch branch)
    : op(op), branch(branch), footprint(Footprint::of(op)),
      blocks(getConstantIntValue(op.getGridSizeX())),
      threads(getConstantIntValue(op.getBlockSizeX()).value_or(1)),
      parameters(estimateParameters(op)),
      hasLoops(anyOpIn(op, llvm::IsaPred<LoopLikeOpInterface>)),
      checks(footprint.writes.contains(
          getGlobalRoot(op.getContext(), kStatusName))),
      isPersistent(op->hasAttr(kPersistentAttrName)) {
  if (Value bytes = op.getDynamicSharedMemorySize())
    sharedBytes = getConstantIntValue(bytes).value_or(0);
  isRigid = sharedBytes != 0 || anyOpIn(op, llvm::IsaPred<gpu::BarrierOp>);
  isSpecial = !op->hasAttr(kKernelAttrName) ||
              op->getAttrOfType<IntegerAttr>(kPersistentAttrName) ||
              (isRigid && threads % kWarpThreads != 0) ||
              llvm::any_of(op->getDialectAttrs(),
                           [](NamedAttribute attribute) {
                             return attribute.getName() != kKernelAttrName;
                           }) ||
              llvm::any_of(getValuesUsedBy(op), [](Value value) {
                return !value.getType().isIntOrIndexOrFloat() &&
                       !isa<MemRefType, VectorType>(value.getType()) &&
                       !matchPattern(value, m_Constant());
              });
  if (isSpecial)
    footprint.writes.insert(getUnknownRoot());
}

std::optional<int64_t> Group::findThreads() const {
  for (const Part &part : getParts())
    if (part.isRigid)
      return part.threads;
  return std::nullopt;
}

int64_t Group::getSharedBytes() const {
  int64_t bytes = 0;
  for (const Part &part : sides)
    bytes = std::max(bytes, part.sharedBytes);
  return bytes;
}

bool Group::hasRoomFor(const Part &part) const {
  int64_t parameters = part.parameters;
  for (const Part &other : getParts())
    parameters += other.parameters;
  return !part.isSpecial && !sides.front().isSpecial &&
         part.branch == sides.front().branch &&
         part.isPersistent == sides.front().isPersistent &&
         sides.size() + tail.size() < kMostParts &&
         parameters <= kMostMergedParameters &&
         (!part.isRigid ||
          findThreads().value_or(part.threads) == part.threads);
}

bool Group::takesAsSide(const Part &part) const {
  // Every block gets the registers and the shared memory of the greediest part,
  // which would slow a large, light one down.
  auto isHeavy = [](const Part &side) {
    return side.sharedBytes > kTailSharedBytes;
  };
  // The threads of a block must agree on whether a check has failed, so none
  // runs beside other work.
  return hasRoomFor(part) && !part.checks && (tail.empty() || !isHeavy(part)) &&
         llvm::all_of(sides, [&](const Part &side) {
           return !side.checks && (isHeavy(side) == isHeavy(part) ||
                                   side.isSmall() || part.isSmall());
         });
}

bool Group::takesAsTail(const Part &part) const {
  if (!part.isSmall() || part.branch.first || part.isPersistent ||
      !hasRoomFor(part) || getSharedBytes() > kMostSharedBeforeTail)
    return false;
  if (part.isRigid)
    return part.blocks == 1;
  return part.countThreads() <= findThreads().value_or(kBlockThreads) *
                                    (part.hasLoops ? 1 : kTailSteps);
}

//===----------------------------------------------------------------------===//
// Emitting a group
//===----------------------------------------------------------------------===//

/// Moves the body of `part` to `b`, for the thread `thread` of block `block`.
/// Its shared memory then starts at `sharedOffset`.
static void moveBody(ScalarBuilder &b, const Part &part, Value block,
                     Value thread, int64_t sharedOffset = 0) {
  gpu::LaunchOp op = part.op;
  Block &body = op.getBody().front();
  Value zero = b.index(0);
  SmallVector<Value> numbers = {block, zero, zero, thread, zero, zero};
  for (gpu::KernelDim3 sizes :
       {op.getGridSizeOperandValues(), op.getBlockSizeOperandValues()})
    llvm::append_values(numbers, sizes.x, sizes.y, sizes.z);
  for (auto [argument, number] : llvm::zip_equal(body.getArguments(), numbers))
    argument.replaceAllUsesWith(number);
  body.walk([&](memref::ViewOp view) {
    ScalarBuilder before(view.getLoc(), view);
    if (view.getSource().getDefiningOp<gpu::DynamicSharedMemoryOp>())
      view.getByteShiftMutable().assign(
          before.add(view.getByteShift(), sharedOffset));
  });
  b.getInsertionBlock()->getOperations().splice(
      b.getInsertionPoint(), body.getOperations(), body.begin(),
      body.getTerminator()->getIterator());
}

/// The same for thread number `flat` of all the threads of `part`.
static void moveBody(ScalarBuilder &b, const Part &part, Value flat) {
  moveBody(b, part, b.div(flat, part.threads),
           b.rem(flat, b.index(part.threads)));
}

static Value countThreads(ScalarBuilder &b, const Part &part) {
  return b.mul(gpu::LaunchOp(part.op).getGridSizeX(), part.threads);
}

static void emitSide(ScalarBuilder &b, const Part &part, int64_t threads,
                     Value block, Value thread) {
  if (part.threads == threads)
    return moveBody(b, part, block, thread);
  Value flat = b.add(b.mul(block, threads), thread);
  b.when(b.less(flat, countThreads(b, part)), [&] { moveBody(b, part, flat); });
}

static void emitTail(ScalarBuilder &b, const Group &group, int64_t threads,
                     Value thread, int64_t sharedOffset) {
  for (const Part &part : group.tail) {
    if (&part != &group.tail.front())
      gpu::BarrierOp::create(b);
    if (part.isRigid)
      moveBody(b, part, b.index(0), thread, sharedOffset);
    else
      b.loop(thread, countThreads(b, part), threads,
             [&](Value flat) { moveBody(b, part, flat); });
  }
}

/// Such as `rows_64_then_reduce_partials`.
static std::string getName(const Group &group) {
  SetVector<StringRef> named;
  std::string name;
  auto append = [&](ArrayRef<Part> parts, StringRef joint) {
    for (const Part &part : parts) {
      StringRef own = part.op->getAttrOfType<StringAttr>(kKernelAttrName);
      if (named.size() < kMostNamedParts && named.insert(own))
        name += ((name.empty() ? "" : joint) + own).str();
    }
  };
  append(group.sides, "_and_");
  append(group.tail, "_then_");
  return name;
}

static void emitPersistentGroup(ScalarBuilder &b, const Group &group) {
  auto count = static_cast<int64_t>(group.sides.size());
  Value most = b.index(0);
  for (const Part &part : group.sides)
    most = b.max(most, gpu::LaunchOp(part.op).getGridSizeX());
  auto emitThread = [&](Value block, Value thread) {
    Value blocks = b.div(gpu::GridDimOp::create(b, gpu::Dimension::x), count);
    OpBuilder::InsertionGuard guard(b);
    for (auto [side, part] : llvm::enumerate(group.sides)) {
      gpu::LaunchOp op = part.op;
      op.walk([&](gpu::GridDimOp size) { size.replaceAllUsesWith(blocks); });
      Value own = b.sub(block, b.mul(blocks, static_cast<int64_t>(side)));
      auto isOwn = scf::IfOp::create(
          b, b.isWithin(own, b.min(blocks, op.getGridSizeX())),
          /*withElseRegion=*/true);
      b.setInsertionPoint(isOwn.thenYield());
      moveBody(b, part, own, thread);
      // What later sides need then takes no register of this one.
      b.setInsertionPoint(isOwn.elseYield());
    }
  };
  LaunchShape shape{b.mul(most, count), group.sides.front().threads,
                    group.getSharedBytes()};
  emitLaunch(b, getName(group), shape, emitThread)
      ->setDiscardableAttr(kPersistentAttrName, b.getI64IntegerAttr(count));
}

static void emitGroup(ScalarBuilder &b, const Group &group) {
  if (group.sides.front().isPersistent)
    return emitPersistentGroup(b, group);
  int64_t widest = 1, tailBytes = 0;
  for (const Part &part : group.sides)
    widest = std::max(widest, part.threads);
  for (const Part &part : group.tail) {
    widest = std::max(widest, std::min(*part.countThreads(), kBlockThreads));
    tailBytes = std::max(tailBytes, part.sharedBytes);
  }
  int64_t threads =
      group.findThreads().value_or(llvm::alignTo(widest, kWarpThreads));

  // Side `i` has the blocks from `starts[i]` to `starts[i + 1]`.
  SmallVector<Value> starts = {b.index(0)};
  for (const Part &part : group.sides)
    starts.push_back(
        b.add(starts.back(), part.threads == threads
                                 ? gpu::LaunchOp(part.op).getGridSizeX()
                                 : b.ceilDiv(countThreads(b, part), threads)));
  LaunchShape shape{starts.back(), threads, group.getSharedBytes()};
  if (!group.tail.empty())
    shape.blocks = b.max(shape.blocks, b.index(1));
  bool countsBlocks = !group.tail.empty() && !isOneInteger(shape.blocks);
  Value counters = countsBlocks ? getCounters(b) : Value();
  int64_t tailOffset = llvm::alignTo(shape.sharedBytes, kAccessBytes),
          flagOffset = llvm::alignTo(tailOffset + tailBytes, kAccessBytes);
  if (countsBlocks || tailBytes != 0)
    shape.sharedBytes = flagOffset + kAccessBytes;

  auto emitThread = [&](Value block, Value thread) {
    for (size_t side : llvm::seq(group.sides.size())) {
      Value own = b.sub(block, starts[side]);
      b.when(b.isWithin(own, b.sub(starts[side + 1], starts[side])),
             [&] { emitSide(b, group.sides[side], threads, own, thread); });
    }
    auto finish = [&] { emitTail(b, group, threads, thread, tailOffset); };
    if (countsBlocks) {
      whenLastToArrive(
          b, {counters, b.index(kTailCounter), shape.blocks, flagOffset},
          thread, finish);
    } else if (!group.tail.empty()) {
      gpu::BarrierOp::create(b);
      finish();
    }
  };
  gpu::LaunchOp launch = emitLaunch(b, getName(group), shape, emitThread);
  // A heavy side may need all the registers that it can have.
  if (group.getSharedBytes() <= kTailSharedBytes &&
      llvm::any_of(group.sides, [](const Part &part) {
        return part.op->hasAttr(kWaitsAttrName);
      }))
    launch->setDiscardableAttr(kWaitsAttrName, b.getUnitAttr());
}

//===----------------------------------------------------------------------===//
// Forming groups
//===----------------------------------------------------------------------===//

namespace {
class Merger {
public:
  void dissolve(scf::IfOp branch);
  void merge(Block &block);

private:
  void add(Part part);
  void flush(size_t count);
  void flushChecks();

  DenseMap<Operation *, Branch> branches;
  /// In the order in which they will run.
  SmallVector<Group, 0> groups;
};
} // namespace

/// Replaces a choice between launches by all of them. Those that are not chosen
/// get an empty grid, which the runtime skips.
void Merger::dissolve(scf::IfOp branch) {
  auto isMovable = [&](Operation &op) {
    return isa<gpu::LaunchOp>(op) ? !branches.contains(&op) : isPure(&op);
  };
  if (branch.getNumResults() != 0 ||
      !anyOpIn(branch, llvm::IsaPred<gpu::LaunchOp>) ||
      !llvm::all_of(branch->getRegions(), [&](Region &region) {
        return llvm::all_of(region.getOps(), isMovable);
      }))
    return;
  for (Region &region : branch->getRegions())
    while (!region.empty() && !isa<scf::YieldOp>(region.front().front())) {
      Operation &op = region.front().front();
      op.moveBefore(branch);
      auto launch = dyn_cast<gpu::LaunchOp>(op);
      if (!launch)
        continue;
      ScalarBuilder b(launch.getLoc(), launch);
      bool holds = region.getRegionNumber() == 0;
      Value blocks = launch.getGridSizeX(), none = b.index(0);
      launch.getGridSizeXMutable().assign(b.select(
          branch.getCondition(), holds ? blocks : none, holds ? none : blocks));
      branches[launch] = {branch.getCondition(), holds};
    }
  branch.erase();
}

void Merger::add(Part part) {
  // A check may overtake a kernel that only asks whether one has failed.
  RootBuffer status = getGlobalRoot(part.op.getContext(), kStatusName);
  size_t oldest = groups.size() - std::min(groups.size(), kWindow);
  size_t free = groups.size();
  while (free > oldest &&
         !groups[free - 1].footprint.conflictsWith(part.footprint, status))
    --free;

  // It can follow the last group that it depends on, or join any later one.
  MutableArrayRef<Group> later = MutableArrayRef(groups).drop_front(free);
  MutableArrayRef<Group> followable =
      MutableArrayRef(groups).drop_front(free > oldest ? free - 1 : free);
  auto join = [&](Group &group, SmallVectorImpl<Part> &parts) {
    group.footprint.add(part.footprint);
    group.last = part.op;
    parts.push_back(std::move(part));
  };
  // A first tail has its cost: every block must report that it is done.
  for (Group &group : followable)
    if (!group.tail.empty() && group.takesAsTail(part))
      return join(group, group.tail);
  for (Group &group : later)
    if (group.takesAsSide(part))
      return join(group, group.sides);
  for (Group &group : followable)
    if (group.takesAsTail(part))
      return join(group, group.tail);
  Group &own = groups.emplace_back();
  join(own, own.sides);
}

/// Emits the first `count` groups. Launches only move down, where all that they
/// use is defined and checked.
void Merger::flush(size_t count) {
  if (count == 0)
    return;
  Operation *place = groups.front().last;
  SmallVector<Operation *> merged;
  for (Group &group : MutableArrayRef(groups).take_front(count)) {
    if (place->isBeforeInBlock(group.last))
      place = group.last;
    gpu::LaunchOp first = group.sides.front().op;
    if (group.sides.size() + group.tail.size() == 1) {
      if (first != place)
        first->moveAfter(place);
      place = first;
      continue;
    }
    ScalarBuilder b(first.getLoc(), place->getNextNode());
    emitGroup(b, group);
    place = &*std::prev(b.getInsertionPoint());
    for (const Part &part : group.getParts())
      merged.push_back(part.op);
  }
  for (Operation *op : merged) {
    branches.erase(op);
    op->erase();
  }
  groups.erase(groups.begin(), groups.begin() + count);
  if (!groups.empty() && groups.front().last->isBeforeInBlock(place))
    groups.front().last = place;
}

/// A check on the device stays ahead of a later one on the host, so that the
/// first failure is the one reported.
void Merger::flushChecks() {
  size_t count = groups.size();
  while (count > 0 && llvm::none_of(groups[count - 1].getParts(),
                                    std::mem_fn(&Part::checks)))
    --count;
  flush(count);
}

void Merger::merge(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto launch = dyn_cast<gpu::LaunchOp>(op)) {
      add(Part(launch, branches.lookup(launch)));
    } else if (isCheck(&op)) {
      flushChecks();
    } else if (!mayPrecedeEarlierLaunch(&op)) {
      flush(groups.size());
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          merge(nested);
    }
  }
  flush(groups.size());
}

namespace {
struct GpuMergeLaunchesPass
    : qops::impl::GpuMergeLaunchesPassBase<GpuMergeLaunchesPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      Merger merger;
      function.walk([&](scf::IfOp branch) { merger.dissolve(branch); });
      for (Block &block : function.getBody())
        merger.merge(block);
    }
  }
};
} // namespace
