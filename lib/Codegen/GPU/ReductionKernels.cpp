//===- ReductionKernels.cpp - Many threads for each result ----------------===//
//
// A group of threads, from part of a warp to a block, strides through the
// elements of a result and combines what it has by shuffles. Where there are
// few results, such as the range of a whole tensor, many groups share each, and
// a second kernel combines theirs.
//
// A float sum has 32 interleaved partial sums, and then a fixed tree. That is a
// warp and its butterfly of shuffles, or 8 threads that each keep a vector
// of 4.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/LaneEmitter.h"
#include "Codegen/Common/LoopForms.h"
#include "Launches.h"
#include "LoopKernels.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Dialect/IR/FloatSums.h"

using namespace mlir;
using namespace mlir::qops;

/// The loads that each thread should do, if there are enough threads.
constexpr int64_t kStepsPerThread = 4;
/// Enough to fill the largest chip.
constexpr int64_t kMostBlocks = 512;

using Values = SmallVector<Value>;

namespace {
class ReductionEmitter {
public:
  ReductionEmitter(TensorBuilder &b, linalg::GenericOp op);

  void emitInAnyOrder();
  void emitInterleaved();
  void emitRow(const RowThread &thread, ValueRange partials);
  void emitPartials(ValueRange partials, Value count, int64_t group);

private:
  /// Takes the group's number, the thread's number in the group, and the
  /// initial values. Gives the group's first thread its totals.
  using Gather = function_ref<Values(Value, Value, Values)>;
  using Finish = function_ref<void(Value, Values)>;

  Values combine(ValueRange lhs, ValueRange rhs);
  Values combineGroup(Values values, Value thread, int64_t group);
  Values loadInitial();
  Values getStart();
  int64_t countPartialSums();
  void narrowInterleaved(bool isFew);
  Values sumInterleaved(Value member, const Values &start);
  void storeResults(const Values &totals);
  Values getLane(ValueRange vectors, int64_t lane);
  Values sweepVectors(Value first, int64_t stride, const Values &start);
  Values sweep(Value first, int64_t stride, const Values &start);
  void emitGroups(StringRef name, Value groupsPerResult, int64_t group,
                  Gather gather, Finish finish);

  TensorBuilder &b;
  linalg::GenericOp op;
  Sizes sizes;
  SmallVector<Lanes> position;
  SmallVector<Access> outputs;
  SmallVector<Operation *> combiners;
  SmallVector<unsigned> parallel, reductions;
  int64_t width = 1;
};
} // namespace

static std::string getKernelName(int64_t group, int64_t width) {
  return "reduce_" + std::to_string(group) + "x" + std::to_string(width);
}

ReductionEmitter::ReductionEmitter(TensorBuilder &b, linalg::GenericOp op)
    : b(b), op(op), sizes(getLoopSizes(b, op)), position(sizes.size()),
      outputs(llvm::drop_begin(getAccesses(op), op.getNumDpsInputs())) {
  op.getParallelDims(parallel);
  op.getReductionDims(reductions);
  for (unsigned index : llvm::seq<unsigned>(outputs.size()))
    combiners.push_back(findCombiner(op, index));
  if (findReducedLanes(op) && LaneEmitter::canEmit(op, reductions.back()))
    width = chooseWidth(op, reductions.back(), kAccessBytes);
}

Values ReductionEmitter::combine(ValueRange lhs, ValueRange rhs) {
  Values results;
  for (auto [combiner, left, right] : llvm::zip_equal(combiners, lhs, rhs)) {
    Operation *copy = b.clone(*combiner);
    copy->setOperands({left, right});
    results.push_back(copy->getResult(0));
  }
  return results;
}

/// The first thread of each group gets the combination of all its `values`.
Values ReductionEmitter::combineGroup(Values values, Value thread,
                                      int64_t group) {
  for (int64_t distance = std::min(group, kWarpThreads) / 2; distance > 0;
       distance /= 2)
    values =
        combine(values, llvm::map_to_vector(values, [&](Value value) {
                  return shuffle(b, value, distance, gpu::ShuffleMode::XOR);
                }));
  if (group <= kWarpThreads)
    return values;

  int64_t warps = group / kWarpThreads;
  Values slots;
  for (Value value : values)
    slots.push_back(getSharedBuffer(b, slots.size() * warps * kScalarBytes,
                                    warps, value.getType()));
  b.when(b.equal(b.rem(thread, b.index(kWarpThreads)), b.index(0)), [&] {
    for (auto [value, slot] : llvm::zip(values, slots))
      memref::StoreOp::create(b, value, slot, b.div(thread, kWarpThreads));
  });
  gpu::BarrierOp::create(b);
  for (int64_t warp : llvm::seq<int64_t>(1, warps))
    values =
        combine(values, llvm::map_to_vector(slots, [&](Value slot) -> Value {
                  return memref::LoadOp::create(b, slot, b.index(warp));
                }));
  return values;
}

Values ReductionEmitter::loadInitial() {
  return llvm::map_to_vector(outputs, [&](const Access &output) {
    return LaneEmitter(b, 1).load(output, position).value;
  });
}

/// Where it can, this does not read the results, so that the kernel need not
/// come after the one that initializes them.
Values ReductionEmitter::getStart() {
  Values start = loadInitial();
  for (auto [value, combiner] : llvm::zip(start, combiners)) {
    Value partial = getPartialStart(b, combiner, value);
    std::optional<TypedAttr> neutral;
    if (partial == value && !value.getType().isIndex())
      neutral = arith::getNeutralElement(combiner);
    value = neutral ? arith::ConstantOp::create(b, *neutral) : partial;
  }
  return start;
}

void ReductionEmitter::storeResults(const Values &totals) {
  for (auto [result, output] :
       llvm::zip(combine(loadInitial(), totals), outputs))
    LaneEmitter(b, 1).store(result, output, position);
}

Values ReductionEmitter::getLane(ValueRange vectors, int64_t lane) {
  return llvm::map_to_vector(vectors, [&](Value vector) {
    return width == 1 ? vector
                      : b.createOrFold<vector::ExtractOp>(vector, lane);
  });
}

/// Reduces, lane by lane, every `stride`th whole vector of a result's elements,
/// from `first`.
Values ReductionEmitter::sweepVectors(Value first, int64_t stride,
                                      const Values &start) {
  unsigned last = reductions.back();
  Sizes counts = pick(sizes, reductions);
  counts.back() = b.div(counts.back(), width);
  LaneEmitter wide(b, width);
  return b.loop(first, b.product(counts), stride,
                wide.materializeAll(llvm::to_vector_of<Lanes>(start)),
                [&](Value step, ValueRange carried) {
                  for (auto [dim, index] :
                       llvm::zip(reductions, b.delinearize(step, counts)))
                    position[dim] = index;
                  position[last] = wide.getConsecutive(
                      b.mul(position[last].value, width), width);
                  return wide.emitIteration(
                      op, llvm::to_vector_of<Lanes>(carried), position);
                });
}

/// The same to scalars, and with the elements after the last whole vector.
Values ReductionEmitter::sweep(Value first, int64_t stride,
                               const Values &start) {
  Values vectors = sweepVectors(first, stride, start);
  Values scalars = getLane(vectors, 0);
  for (int64_t lane : llvm::seq<int64_t>(1, width))
    scalars = combine(scalars, getLane(vectors, lane));
  unsigned last = reductions.back();
  Value whole = b.mul(b.div(sizes[last], width), width);
  if (width == 1 || getAsOpFoldResult(whole) == getAsOpFoldResult(sizes[last]))
    return scalars;
  return b.loop(b.add(whole, first), sizes[last], stride, scalars,
                [&](Value step, ValueRange carried) {
                  position[last] = step;
                  return LaneEmitter(b, 1).emitIteration(
                      op, llvm::to_vector_of<Lanes>(carried), position);
                });
}

void ReductionEmitter::emitGroups(StringRef name, Value groupsPerResult,
                                  int64_t group, Gather gather, Finish finish) {
  Sizes counts = pick(sizes, parallel);
  Value groups = b.mul(b.product(counts), groupsPerResult);
  LaunchShape shape{b.ceilDiv(groups, kBlockThreads / group)};
  if (group > kWarpThreads)
    shape.sharedBytes = outputs.size() * group / kWarpThreads * kScalarBytes;
  emitLaunch(b, name, shape, [&](Value block, Value thread) {
    Value flat = b.add(b.mul(block, kBlockThreads), thread);
    Value wanted = b.div(flat, group), member = b.rem(thread, b.index(group));
    // Spare groups repeat the last one, since shuffles need the whole warp.
    Value number = b.min(wanted, b.add(groups, -1));
    for (auto [dim, index] : llvm::zip(
             parallel, b.delinearize(b.div(number, groupsPerResult), counts)))
      position[dim] = index;
    Values totals = gather(number, member, getStart());
    b.when(b.both(b.equal(member, b.index(0)), b.equal(wanted, number)),
           [&] { finish(number, totals); });
  });
}

/// A partial sum without terms would change nothing.
int64_t ReductionEmitter::countPartialSums() {
  std::optional<int64_t> length = getConstantIntValue(sizes[reductions.back()]);
  return static_cast<int64_t>(llvm::PowerOf2Ceil(
      std::min(length.value_or(kPartialSums), kPartialSums)));
}

/// Vectors take fewer threads, which few results cannot spare.
void ReductionEmitter::narrowInterleaved(bool isFew) {
  std::optional<int64_t> length = getConstantIntValue(sizes[reductions.back()]);
  width = length && !isFew ? std::gcd(*length, width) : 1;
}

Values ReductionEmitter::sumInterleaved(Value member, const Values &start) {
  int64_t group = countPartialSums() / width;
  Values vectors = sweepVectors(member, group, start), lanes;
  for (int64_t lane : llvm::seq(width))
    lanes.push_back(getLane(vectors, lane).front());
  for (Value &lane : lanes)
    lane = combineGroup({lane}, member, group).front();
  for (int64_t distance = width / 2; distance > 0; distance /= 2)
    for (int64_t lane : llvm::seq(distance))
      lanes[lane] = combine(lanes[lane], lanes[lane + distance]).front();
  return {lanes.front()};
}

void ReductionEmitter::emitInterleaved() {
  std::optional<int64_t> results =
      getConstantIntValue(b.product(pick(sizes, parallel)));
  narrowInterleaved(results &&
                    *results * countPartialSums() < kEnoughThreads * width);
  int64_t group = countPartialSums() / width;
  emitGroups(
      getKernelName(group, width), b.index(1), group,
      [&](Value, Value member, const Values &start) {
        return sumInterleaved(member, start);
      },
      [&](Value, const Values &totals) { storeResults(totals); });
}

void ReductionEmitter::emitRow(const RowThread &thread, ValueRange partials) {
  llvm::copy(
      b.delinearize(thread.row, ArrayRef(sizes).take_front(thread.loops)),
      position.begin());
  for (SmallVector<unsigned> *dims : {&parallel, &reductions})
    llvm::erase_if(*dims, [&](unsigned dim) { return dim < thread.loops; });
  Sizes counts = pick(sizes, parallel);
  Value results = b.product(counts);
  int64_t lanes = std::min(thread.team, kWarpThreads), group = lanes;
  std::optional<int64_t> known = getConstantIntValue(results);
  if (isInterleaved(op)) {
    narrowInterleaved(known && *known * countPartialSums() <= thread.team);
    group = countPartialSums() / width;
  } else if (auto length =
                 getConstantIntValue(b.product(pick(sizes, reductions)))) {
    group = std::min<int64_t>(
        group, llvm::PowerOf2Ceil(std::max<int64_t>(*length / width, 1)));
    while (group > 1 && known && *known * group > thread.team)
      group /= 2;
  }

  // The threads of a warp take each step together, for the shuffles.
  Value lane = b.rem(thread.member, b.index(lanes));
  Value member = b.rem(lane, b.index(group));
  auto emitStep = [&](Value first) {
    Value wanted = b.div(b.add(first, lane), group);
    Value number = b.min(wanted, b.add(results, -1));
    for (auto [dim, index] : llvm::zip(parallel, b.delinearize(number, counts)))
      position[dim] = index;
    Values totals =
        isInterleaved(op)
            ? sumInterleaved(member, getStart())
            : combineGroup(sweep(member, group, getStart()), member, group);
    Value isFirst = b.equal(member, b.index(0));
    b.when(b.both(thread.isReal, b.both(isFirst, b.equal(wanted, number))),
           [&] {
             if (partials.empty())
               storeResults(totals);
             for (auto [total, buffer] : llvm::zip(totals, partials))
               memref::StoreOp::create(b, total, buffer, thread.row);
           });
  };
  b.loop(b.mul(b.div(thread.member, lanes), lanes), b.mul(results, group),
         thread.team, emitStep);
}

/// Each result has `count` neighbouring partial results.
void ReductionEmitter::emitPartials(ValueRange partials, Value count,
                                    int64_t group) {
  auto gather = [&](Value number, Value member, const Values &start) {
    Values own = b.loop(
        member, count, group, start, [&](Value part, ValueRange carried) {
          Value at = b.add(b.mul(number, count), part);
          return combine(
              carried,
              llvm::map_to_vector(partials, [&](Value buffer) -> Value {
                return memref::LoadOp::create(b, buffer, at);
              }));
        });
    return combineGroup(own, member, group);
  };
  emitGroups("reduce_partials", b.index(1), group, gather,
             [&](Value, const Values &totals) { storeResults(totals); });
}

void ReductionEmitter::emitInAnyOrder() {
  std::optional<int64_t> results =
      getConstantIntValue(b.product(pick(sizes, parallel)));
  std::optional<int64_t> length =
      getConstantIntValue(b.product(pick(sizes, reductions)));
  // A dynamic length is assumed to be long if there are few results, and
  // otherwise short enough for one warp.
  bool isFew = results && *results < kMostBlocks / 8;
  int64_t threads = isFew ? kMostBlocks * kBlockThreads : kWarpThreads;
  if (length)
    threads = llvm::PowerOf2Ceil(
        std::max<int64_t>(*length / (width * kStepsPerThread), 1));
  int64_t group =
      threads < kBlockThreads ? std::min(threads, kWarpThreads) : kBlockThreads;
  int64_t splits = isFew && threads > 4 * kBlockThreads
                       ? std::min(threads / group, kMostBlocks / *results)
                       : 1;
  // Of a `?` length, only the groups that have elements are launched.
  Value used = b.index(splits);
  if (!length && splits > 1)
    used = b.min(
        used,
        b.add(b.div(b.product(pick(sizes, reductions)), group * width), 1));

  auto gatherElements = [&](Value number, Value member, const Values &start) {
    Value split = b.rem(number, used);
    return combineGroup(
        sweep(b.add(b.mul(split, group), member), splits * group, start),
        member, group);
  };
  auto finish = [&](Value, const Values &totals) { storeResults(totals); };
  std::string name = getKernelName(group, width);
  if (splits == 1)
    return emitGroups(name, b.index(1), group, gatherElements, finish);

  Values partials = allocatePartials(b, op, b.index(*results * splits));
  emitGroups(name, used, group, gatherElements,
             [&](Value number, const Values &totals) {
               for (auto [total, buffer] : llvm::zip(totals, partials))
                 memref::StoreOp::create(b, total, buffer, number);
             });
  emitPartials(partials, used, group);
}

bool qops::sharesResults(linalg::GenericOp op) {
  return (isInterleaved(op) || canCombineInAnyOrder(op)) &&
         llvm::all_of(op.getRegionOutputArgs(), [](Value result) {
           return canShuffle(result.getType());
         });
}

Values qops::allocatePartials(TensorBuilder &b, linalg::GenericOp op,
                              Value count) {
  return llvm::map_to_vector(op.getOutputs(), [&](Value output) -> Value {
    return memref::AllocOp::create(b, getAsOpFoldResult(count),
                                   getElementTypeOrSelf(output));
  });
}

void qops::emitReductionOfRow(TensorBuilder &b, linalg::GenericOp op,
                              const RowThread &thread, ValueRange partials) {
  ReductionEmitter(b, op).emitRow(thread, partials);
}

void qops::emitPartialsKernel(TensorBuilder &b, linalg::GenericOp op,
                              ValueRange partials, Value count) {
  ReductionEmitter(b, op).emitPartials(partials, count, kBlockThreads);
}

void qops::emitReductionKernels(TensorBuilder &b, linalg::GenericOp op) {
  ReductionEmitter emitter(b, op);
  if (isInterleaved(op))
    emitter.emitInterleaved();
  else
    emitter.emitInAnyOrder();
}
