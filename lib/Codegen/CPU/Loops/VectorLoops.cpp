//===- VectorLoops.cpp - A linalg.generic as a nest of vector loops -------===//
//
// The parallel loops keep their order, and the reductions go inside them. One
// loop is vectorized. Its remainder is one narrower vector if its size is
// static, and otherwise short vectors and then scalars, so no access is masked.
//
//===----------------------------------------------------------------------===//

#include "VectorLoops.h"

#include "Codegen/CPU/Tasks.h"
#include "Codegen/Common/LaneEmitter.h"
#include "Codegen/Common/LoopForms.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Target/CpuTarget.h"

using namespace mlir;
using namespace mlir::qops;

/// A task is about this many cycles: long enough to hide its own set-up.
constexpr int64_t kCyclesPerTask = 2000;

/// The vector width of the remainder loop, for a dynamic size.
constexpr int64_t kShortWidth = 8;

namespace {
class LoopNest {
public:
  LoopNest(TensorBuilder &b, linalg::GenericOp op, LaneChoice lanes)
      : b(b), op(op), lanes(lanes), accesses(getAccesses(op)),
        sizes(getLoopSizes(b, op)), position(sizes.size()) {
    op.getParallelDims(parallel);
    op.getReductionDims(reductions);
    // Results that a reduction loop indexes cannot be kept in registers.
    if (llvm::any_of(reductions,
                     [&](unsigned dim) { return indexesOutput(dim); }))
      sequential = std::exchange(reductions, {});
  }

  void emit();

private:
  using Step = function_ref<SmallVector<Value>(int64_t width, ValueRange)>;

  ArrayRef<Access> getOutputs() {
    return ArrayRef(accesses).drop_front(op.getNumDpsInputs());
  }
  bool indexesOutput(unsigned dim) {
    return llvm::any_of(
        getOutputs(), [&](const Access &output) { return moves(output, dim); });
  }
  int64_t getWidth(unsigned dim) const {
    return dim == lanes.dim ? lanes.width : 1;
  }

  int64_t estimateIterationCycles();
  SmallVector<Value> sweep(unsigned dim, Value begin, Value end, int64_t width,
                           ValueRange carried, Step step);
  void emitParallelLoop(ArrayRef<unsigned> dims, Value begin, Value end,
                        int64_t width);
  void emitParallel(ArrayRef<unsigned> dims, int64_t width);
  void emitResults(int64_t width);
  void prefetchResult();
  bool interleaves();
  Value emitInterleaved(Value initial);
  SmallVector<Value> emitReductions(ArrayRef<unsigned> dims,
                                    ValueRange carried);

  TensorBuilder &b;
  linalg::GenericOp op;
  LaneChoice lanes;
  SmallVector<Access> accesses;
  Sizes sizes;
  SmallVector<unsigned> parallel, reductions, sequential;
  SmallVector<Lanes> position;
};
} // namespace

/// Emits loop `dim` with a step of `width`, which must divide the range.
SmallVector<Value> LoopNest::sweep(unsigned dim, Value begin, Value end,
                                   int64_t width, ValueRange carried,
                                   Step step) {
  std::optional<int64_t> first = getConstantIntValue(begin);
  if (first && first == getConstantIntValue(end))
    return carried;
  return b.loop(begin, end, width, carried, [&](Value index, ValueRange inner) {
    position[dim] = LaneEmitter(b, width).getConsecutive(index, width);
    return step(width, inner);
  });
}

/// `carried` has a scalar for each result, followed by a vector for each if the
/// last reduction loop is vectorized.
SmallVector<Value> LoopNest::emitReductions(ArrayRef<unsigned> dims,
                                            ValueRange carried) {
  unsigned dim = dims.front();
  if (dims.size() > 1)
    return sweep(dim, b.index(0), sizes[dim], 1, carried,
                 [&](int64_t, ValueRange inner) {
                   return emitReductions(dims.drop_front(), inner);
                 });

  auto step = [&](int64_t width, ValueRange inner) {
    return LaneEmitter(b, width).emitIteration(
        op, llvm::to_vector_of<Lanes>(inner), position);
  };
  size_t count = getOutputs().size();
  Value split = b.index(0);
  SmallVector<Value> vectors;
  if (lanes.width > 1) {
    split = b.mul(b.div(sizes[dim], lanes.width), lanes.width);
    vectors = sweep(dim, b.index(0), split, lanes.width,
                    carried.drop_front(count), step);
  }
  SmallVector<Value> result =
      sweep(dim, split, sizes[dim], 1, carried.take_front(count), step);
  llvm::append_range(result, vectors);
  return result;
}

/// Whether `emitInterleaved` takes the op. Any other reduction of floats along
/// a dynamic length gains from its short steps too.
bool LoopNest::interleaves() {
  return isInterleaved(op) ||
         (reductions.size() == 1 && op.getNumDpsInits() == 1 &&
          lanes.width > 1 && !getConstantIntValue(sizes[lanes.dim]) &&
          isa<FloatType>(getElementTypeOrSelf(getOutputs().front().value)));
}

/// The result of an interleaved sum. Each lane holds one partial sum.
Value LoopNest::emitInterleaved(Value initial) {
  unsigned dim = reductions.front();
  Operation *combiner = findCombiner(op, 0);
  auto combine = [&](Value lhs, Value rhs) -> Value {
    Operation *copy = b.clone(*combiner);
    copy->setOperands({lhs, rhs});
    copy->getResult(0).setType(lhs.getType());
    return copy->getResult(0);
  };
  Value identity = getPartialStart(b, combiner, initial);
  Value identities = LaneEmitter(b, lanes.width).materialize(identity);
  // A step of fewer terms than there are lanes updates only their own lanes.
  auto step = [&](int64_t width, ValueRange carried) -> SmallVector<Value> {
    LaneEmitter emitter(b, width);
    if (width == lanes.width)
      return emitter.emitIteration(op, Lanes(carried[0]), position);
    Value terms = b.createOrFold<vector::BroadcastOp>(
        VectorType::get(width, identity.getType()),
        emitter.emitIteration(op, Lanes(identity), position)[0]);
    SmallVector<int64_t> sources;
    SmallVector<int32_t> firstLanes;
    for (int64_t lane : llvm::seq(lanes.width)) {
      sources.push_back(lane % width);
      firstLanes.push_back(static_cast<int32_t>(lane - lane % width));
    }
    Value first = b.convert(b.rem(position[dim].value, b.index(lanes.width)),
                            b.getI32Type());
    Value isOwn =
        b.equal(LaneEmitter(b, lanes.width).materialize(first),
                arith::ConstantOp::create(b, b.getI32VectorAttr(firstLanes)));
    Value spread = vector::ShuffleOp::create(b, terms, terms, sources);
    return {combine(carried[0], b.select(isOwn, spread, identities))};
  };

  Value sums = identities, begin = b.index(0), length = sizes[dim];
  auto advance = [&](int64_t width) {
    Value end = b.mul(b.div(length, width), width);
    sums = sweep(dim, std::exchange(begin, end), end, width, sums, step)[0];
  };
  advance(lanes.width);
  if (std::optional<int64_t> size = getConstantIntValue(length)) {
    if (int64_t rest = *size % lanes.width) {
      position[dim] = LaneEmitter(b, rest).getConsecutive(begin);
      sums = step(rest, sums)[0];
    }
  } else {
    for (int64_t width : {kShortWidth, int64_t(1)})
      if (width < lanes.width)
        advance(width);
  }

  for (int64_t half = lanes.width / 2; half > 0; half /= 2) {
    auto take = [&](int64_t first) -> Value {
      return vector::ExtractStridedSliceOp::create(b, sums, first, half,
                                                   /*strides=*/1);
    };
    Value low = take(0);
    sums = combine(low, take(half));
  }
  return combine(
      initial, lanes.width == 1 ? sums : vector::ExtractOp::create(b, sums, 0));
}

void LoopNest::emitResults(int64_t width) {
  LaneEmitter emitter(b, width);
  SmallVector<Lanes> initial;
  for (auto [argument, output] :
       llvm::zip(op.getRegionOutputArgs(), getOutputs()))
    initial.push_back(argument.use_empty() && reductions.empty()
                          ? Lanes()
                          : emitter.load(output, position));

  SmallVector<Value> results;
  if (reductions.empty()) {
    results = emitter.emitIteration(op, initial, position);
  } else if (interleaves()) {
    results = {emitInterleaved(initial.front().value)};
  } else {
    auto carried =
        llvm::map_to_vector(initial, [](const Lanes &l) { return l.value; });
    SmallVector<Operation *> combiners;
    for (unsigned index :
         llvm::seq<unsigned>(lanes.width > 1 ? initial.size() : 0)) {
      combiners.push_back(findCombiner(op, index));
      Value start = getPartialStart(b, combiners.back(), carried[index]);
      carried.push_back(LaneEmitter(b, lanes.width).materialize(start));
    }
    results = emitReductions(reductions, carried);
    for (auto [index, combiner] : llvm::enumerate(combiners)) {
      auto fastMath = dyn_cast<arith::ArithFastMathInterface>(combiner);
      results[index] = vector::ReductionOp::create(
          b, *linalg::getCombinerOpKind(combiner),
          results[initial.size() + index], results[index],
          fastMath ? fastMath.getFastMathFlagsAttr().getValue()
                   : arith::FastMathFlags::none);
    }
  }
  for (auto [result, output] : llvm::zip(results, getOutputs()))
    emitter.store(result, output, position);
  if (lanes.prefetchesResult && width == lanes.width)
    prefetchResult();
}

/// For an op of one loop.
void LoopNest::prefetchResult() {
  constexpr int64_t kBytesAhead = 1024;
  Value result = getOutputs().front().value;
  int64_t size = getElementBytes(result);
  for (int64_t line = 0; line < lanes.width * size; line += kCacheLineBytes)
    memref::PrefetchOp::create(
        b, result, b.add(position.front().value, (kBytesAhead + line) / size),
        /*isWrite=*/true, /*localityHint=*/3, /*isDataCache=*/true);
}

/// Emits the first loop of `dims` from `begin` to `end`, and the others inside
/// it. `begin` is a multiple of the loop's vector width, and so is `end` unless
/// it is the loop's size.
void LoopNest::emitParallelLoop(ArrayRef<unsigned> dims, Value begin, Value end,
                                int64_t outerWidth) {
  unsigned dim = dims.front();
  auto step = [&](int64_t width, ValueRange) {
    emitParallel(dims.drop_front(), std::max(width, outerWidth));
    return SmallVector<Value>();
  };
  std::optional<int64_t> size = getConstantIntValue(sizes[dim]);
  SmallVector<int64_t> widths = {getWidth(dim)};
  if (!size && widths[0] > kShortWidth)
    widths.push_back(kShortWidth);
  if (!size && widths[0] > 1)
    widths.push_back(1);
  for (int64_t width : widths) {
    bool isWhole = size && *size % width == 0;
    Value stop = isWhole ? end : b.mul(b.div(end, width), width);
    sweep(dim, begin, stop, width, {}, step);
    begin = stop;
  }

  int64_t rest = size ? *size % widths[0] : 0;
  if (rest == 0)
    return;
  auto isLast = scf::IfOp::create(b, b.equal(end, sizes[dim]));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(isLast.thenBlock());
  position[dim] = LaneEmitter(b, rest).getConsecutive(b.index(*size - rest));
  step(rest, {});
}

void LoopNest::emitParallel(ArrayRef<unsigned> dims, int64_t width) {
  if (dims.empty())
    return emitResults(width);
  emitParallelLoop(dims, b.index(0), sizes[dims.front()], width);
}

/// A rough count for one iteration of the parallel loops, at full width.
int64_t LoopNest::estimateIterationCycles() {
  std::function<int64_t(Block &)> countOps = [&](Block &block) {
    int64_t count = 0;
    for (Operation &nested : block) {
      auto loop = dyn_cast<scf::ForOp>(nested);
      count += loop ? llvm::divideCeilSigned(
                          estimateSize(loop.getUpperBound()),
                          std::max<int64_t>(estimateSize(loop.getStep()), 1)) *
                          countOps(*loop.getBody())
                    : 1;
    }
    return count;
  };
  // One cycle for each op: a full-width vector is a few registers, and a core
  // runs a few instructions in a cycle.
  int64_t cycles = countOps(*op.getBody()) + accesses.size();
  for (unsigned dim : reductions)
    cycles *= llvm::divideCeilSigned(estimateSize(sizes[dim]), getWidth(dim));
  return std::max<int64_t>(cycles, 1);
}

void LoopNest::emit() {
  if (llvm::any_of(parallel,
                   [&](unsigned dim) { return isZeroInteger(sizes[dim]); }))
    return;
  bool isIndependent = hasIndependentResults(op);

  // Tasks are chunks of the innermost loop that holds enough work.
  int64_t cycles = estimateIterationCycles();
  for (size_t depth :
       llvm::reverse(llvm::seq(isIndependent ? parallel.size() : 0))) {
    unsigned dim = parallel[depth];
    int64_t steps =
        llvm::divideCeilSigned(estimateSize(sizes[dim]), getWidth(dim));
    bool isStatic = getConstantIntValue(sizes[dim]).has_value();
    if (cycles * steps < 2 * kCyclesPerTask && (isStatic || depth > 0)) {
      cycles *= steps;
      continue;
    }
    int64_t stepsPerTask = llvm::divideCeilSigned(kCyclesPerTask, cycles);
    int64_t chunk = stepsPerTask * getWidth(dim);
    ArrayRef<unsigned> outer = ArrayRef(parallel).take_front(depth);
    auto counts =
        llvm::map_to_vector(outer, [&](unsigned d) { return sizes[d]; });
    if (llvm::is_contained(outer, lanes.dim) && lanes.width > 1) {
      cycles *= steps;
      continue;
    }
    // Run no task for an empty tensor, whose other sizes may be huge.
    Value chunks = b.ceilDiv(sizes[dim], chunk);
    for (unsigned inner : ArrayRef(parallel).drop_front(depth + 1))
      chunks = b.select(b.equal(sizes[inner], b.index(0)), b.index(0), chunks);
    counts.push_back(chunks);
    StringRef name = reductions.empty() ? "map" : "reduce";
    return emitTasks(
        b, counts, name, stepsPerTask * cycles, [&](ArrayRef<Value> task) {
          for (auto [d, index] : llvm::zip(outer, task))
            position[d] = index;
          Value begin = b.mul(task.back(), chunk);
          emitParallelLoop(ArrayRef(parallel).drop_front(depth), begin,
                           b.min(b.add(begin, chunk), sizes[dim]), 1);
        });
  }
  emitParallel(llvm::to_vector(llvm::concat<unsigned>(parallel, sequential)),
               1);
}

void qops::emitVectorLoops(TensorBuilder &b, linalg::GenericOp op,
                           LaneChoice lanes) {
  LoopNest(b, op, lanes).emit();
}
