//===- MapKernel.cpp - A thread for each few results ----------------------===//
//
// A thread takes as many neighbouring results as fill one 128-bit access, and
// the next thread the next ones, so a warp's accesses are contiguous. A pool's
// window or an embedding bag is a loop in the body: a row of the table is then
// read by neighbouring threads together.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/LaneEmitter.h"
#include "Codegen/Common/Regions.h"
#include "Launches.h"
#include "LoopKernels.h"
#include "UnrollLoops.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

int64_t qops::chooseWidth(linalg::GenericOp op, unsigned dim, int64_t bytes) {
  SmallVector<Value> buffers;
  for (const Access &access : getAccesses(op))
    if (moves(access, dim))
      buffers.push_back(access.value);
  op.walk([&](memref::LoadOp load) { buffers.push_back(load.getMemRef()); });
  // Parameters for each channel have a lower rank, and come from the cache.
  auto getRank = [](Value value) {
    auto type = dyn_cast<MemRefType>(value.getType());
    return type ? type.getRank() : 0;
  };
  int64_t rank = getRank(op.getNumReductionLoops() > 0 ? op->getOperand(0)
                                                       : op.getOutputs()[0]),
          widest = 1;
  for (Value buffer : buffers)
    if (getRank(buffer) >= rank)
      widest = std::max(widest, getElementBytes(buffer));
  int64_t width = std::max<int64_t>(bytes / widest, 1),
          size = getStaticLoopSizes(op)[dim];
  if (ShapedType::isDynamic(size))
    return op.getNumLoops() == 1 ? width : 1;
  return op.getNumLoops() == 1 && size >= width ? width : std::gcd(size, width);
}

static bool isLoopOfVariableLength(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && !loop.getStaticTripCount();
}

namespace {
class MapEmitter {
public:
  MapEmitter(TensorBuilder &b, linalg::GenericOp op)
      : b(b), op(op), sizes(getLoopSizes(b, op)), position(sizes.size()),
        outputs(llvm::drop_begin(getAccesses(op), op.getNumDpsInputs())) {
    op.getParallelDims(order);
    op.getReductionDims(reductions);
  }

  void emit();
  void emitRow(const RowThread &thread);
  void emitInRanges(const RangePrologue &prologue);

private:
  bool hasLoops() {
    return !reductions.empty() || anyOpIn(op, llvm::IsaPred<scf::ForOp>);
  }
  std::string getName() {
    return (hasLoops() ? "gather_x" : "map_x") + std::to_string(width);
  }
  void chooseLanes();
  Sizes countThreads();
  SmallVector<Value> compute(int64_t lanes, ArrayRef<unsigned> dims,
                             ArrayRef<Lanes> held);
  SmallVector<Value> computeAt(Value first, int64_t lanes);
  void emitResults(Value first, int64_t lanes);
  void emitThread(ArrayRef<Value> thread);

  TensorBuilder &b;
  linalg::GenericOp op;
  Sizes sizes;
  SmallVector<Lanes> position;
  SmallVector<Access> outputs;
  /// The parallel loops, of which the last goes to neighbouring threads.
  SmallVector<unsigned> order, reductions;
  std::optional<unsigned> laneDim;
  int64_t width = 1;
};
} // namespace

void MapEmitter::chooseLanes() {
  if (order.empty())
    return;
  auto last = dyn_cast<AffineDimExpr>(outputs[0].indices.back());
  unsigned dim = last ? last.getPosition() : order.back();
  laneDim = dim;
  auto moveToEnd = [&](unsigned moved) {
    llvm::erase(order, moved);
    order.push_back(moved);
  };
  moveToEnd(dim);

  // Double the width for an embedding bag, so that each row's index, scale and
  // bias are read once for twice as many columns.
  bool sumsBags = anyOpIn(op, isLoopOfVariableLength);
  width = chooseWidth(op, dim, (sumsBags ? 2 : 1) * kAccessBytes);

  // A thread's loops take long, so a small op uses more threads with narrower
  // vectors.
  std::optional<int64_t> results =
      getConstantIntValue(b.product(pick(sizes, order)));
  while (hasLoops() && results && *results / width < kEnoughThreads &&
         width > 4)
    width /= 2;

  // In a transpose, consecutive threads read consecutive inputs, if each can
  // still write a whole memory sector.
  int64_t sectorWidth = chooseWidth(op, dim, 2 * kAccessBytes);
  for (const Access &input : getAccesses(op)) {
    if (input.indices.size() != sizes.size() || !reductions.empty() ||
        sectorWidth * getElementBytes(outputs[0].value) < kAccessBytes)
      continue;
    auto contiguous = dyn_cast<AffineDimExpr>(input.indices.back());
    if (contiguous && contiguous.getPosition() != dim) {
      width = sectorWidth;
      return moveToEnd(contiguous.getPosition());
    }
  }
}

/// Emits the reduction loops `dims`, starting from the outputs' values `held`.
SmallVector<Value> MapEmitter::compute(int64_t lanes, ArrayRef<unsigned> dims,
                                       ArrayRef<Lanes> held) {
  LaneEmitter emitter(b, lanes);
  if (dims.empty())
    return emitter.emitIteration(op, held, position);
  return b.loop(b.index(0), sizes[dims.front()], 1,
                emitter.materializeAll(held),
                [&](Value step, ValueRange carried) {
                  position[dims.front()] = step;
                  return compute(lanes, dims.drop_front(),
                                 llvm::to_vector_of<Lanes>(carried));
                });
}

SmallVector<Value> MapEmitter::computeAt(Value first, int64_t lanes) {
  if (lanes > 1 && !LaneEmitter::canEmit(op, *laneDim)) {
    // The body cannot be vectorized, so compute each lane alone. The results
    // can still be stored as one vector.
    SmallVector<SmallVector<Value>> elements(outputs.size());
    for (int64_t lane : llvm::seq(lanes))
      for (auto [all, one] :
           llvm::zip(elements, computeAt(b.add(first, lane), 1)))
        all.push_back(one);
    return llvm::map_to_vector(elements, [&](ArrayRef<Value> all) -> Value {
      return vector::FromElementsOp::create(
          b, VectorType::get(lanes, all[0].getType()), all);
    });
  }
  LaneEmitter emitter(b, lanes);
  if (laneDim)
    position[*laneDim] = emitter.getConsecutive(first, lanes);
  SmallVector<Lanes> held;
  for (auto [argument, output] : llvm::zip(op.getRegionOutputArgs(), outputs))
    held.push_back(argument.use_empty() && reductions.empty()
                       ? Lanes()
                       : emitter.load(output, position));
  return compute(lanes, reductions, held);
}

void MapEmitter::emitResults(Value first, int64_t lanes) {
  SmallVector<Value> results = computeAt(first, lanes);
  LaneEmitter emitter(b, lanes);
  if (laneDim)
    position[*laneDim] = emitter.getConsecutive(first, lanes);
  for (auto [result, output] : llvm::zip(results, outputs))
    emitter.store(result, output, position);
}

void MapEmitter::emitThread(ArrayRef<Value> thread) {
  for (auto [dim, index] : llvm::zip(order, thread))
    position[dim] = index;
  if (!laneDim)
    return emitResults({}, 1);
  Value first = b.mul(position[*laneDim].value, width), size = sizes[*laneDim];
  std::optional<int64_t> known = getConstantIntValue(size);
  if (width == 1 || (known && *known % width == 0))
    return emitResults(first, width);

  auto isWhole = scf::IfOp::create(b, b.lessEqual(b.add(first, width), size),
                                   /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(isWhole.thenBlock());
  emitResults(first, width);
  b.setInsertionPointToStart(isWhole.elseBlock());
  b.loop(first, size, 1, [&](Value index) { emitResults(index, 1); });
}

Sizes MapEmitter::countThreads() {
  return llvm::map_to_vector(order, [&](unsigned dim) {
    return dim == laneDim ? b.ceilDiv(sizes[dim], width) : sizes[dim];
  });
}

void MapEmitter::emitRow(const RowThread &thread) {
  llvm::copy(
      b.delinearize(thread.row, ArrayRef(sizes).take_front(thread.loops)),
      position.begin());
  order.erase(order.begin(), order.begin() + thread.loops);
  if (!order.empty() &&
      outputs[0].indices.back() == b.getAffineDimExpr(order.back())) {
    laneDim = order.back();
    width = chooseWidth(op, *laneDim, kAccessBytes);
  }
  Sizes counts = countThreads();
  b.loop(thread.member, b.product(counts), thread.team,
         [&](Value flat) { emitThread(b.delinearize(flat, counts)); });
}

void MapEmitter::emit() {
  chooseLanes();
  Sizes counts = countThreads();
  if (llvm::all_of(counts, isOneInteger) &&
      !llvm::all_of(pick(sizes, reductions), isOneInteger))
    warnOfSingleThread(op);

  emitThreads(b, getName(), counts,
              [&](ArrayRef<Value> thread) { emitThread(thread); });
  if (hasLoops())
    unrollLoops(op->getPrevNode());
}

void MapEmitter::emitInRanges(const RangePrologue &prologue) {
  chooseLanes();
  Sizes counts = countThreads();
  size_t rowDim = llvm::find(order, 0) - order.begin();
  Value one = b.index(1), rows = std::exchange(counts[rowDim], one);
  auto ceilDiv = [&](Value lhs, Value rhs) {
    return b.div(b.add(lhs, b.add(rhs, -1)), rhs);
  };
  // A range is a multiple of the rows that a block takes at once.
  Value atOnce =
      b.max(b.div(b.index(kBlockThreads), b.max(b.product(counts), one)), one);
  Value length = b.mul(
      b.max(ceilDiv(rows, b.mul(atOnce, prologue.mostBlocks)), one), atOnce);
  emitLaunch(b, (prologue.name + "_" + getName()).str(),
             {ceilDiv(rows, length), kBlockThreads, prologue.sharedBytes},
             [&](Value block, Value thread) {
               Value first = b.mul(block, length);
               counts[rowDim] = b.min(length, b.sub(rows, first));
               prologue.emit(first, b.add(first, counts[rowDim]), thread);
               b.loop(thread, b.product(counts), kBlockThreads,
                      [&](Value flat) {
                        Sizes own = b.delinearize(flat, counts);
                        own[rowDim] = b.add(first, own[rowDim]);
                        emitThread(own);
                      });
               if (hasLoops())
                 unrollLoops(&b.getInsertionBlock()->back());
             });
}

void qops::emitMapInRanges(TensorBuilder &b, linalg::GenericOp op,
                           const RangePrologue &prologue) {
  MapEmitter(b, op).emitInRanges(prologue);
}

void qops::emitMapKernel(TensorBuilder &b, linalg::GenericOp op) {
  MapEmitter(b, op).emit();
}

void qops::emitMapOfRow(TensorBuilder &b, linalg::GenericOp op,
                        const RowThread &thread) {
  MapEmitter(b, op).emitRow(thread);
}
