//===- DirectKernel.cpp - The register-blocked loop nest ------------------===//

#include "DirectKernel.h"

#include "Codegen/CPU/Kernels/PairedProducts.h"
#include "Codegen/CPU/Kernels/PanelPrefetcher.h"
#include "Codegen/CPU/Kernels/ResultWriter.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "GroupedSteps.h"
#include "IndexedSteps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

/// The loop over K is unrolled up to this many dot products, to hide its
/// overhead.
constexpr int64_t kUnrolledDots = 48;

/// A layer can have fewer panels than there are threads, so a long task is cut
/// into parts of about this many cycles. One thread still runs them in order.
constexpr int64_t kPartCycles = 20000;

/// With a `?` count of rows that may be below this, leftover rows can be most
/// of the work.
constexpr int64_t kFewRows = 32;

/// The lanes of AVX-512, which masks a load or a store at no cost.
constexpr int64_t kMaskedLanes = 16;

/// The most steps between two runs of an overlapped epilogue. They leave enough
/// idle slots for one with a residual add.
constexpr int64_t kStepsPerEpilogue = 4;

namespace {
/// The columns that a task computes.
struct Panel : Columns {
  /// The panel's index, counted through all batches.
  Value number;
};

class KernelEmitter {
public:
  KernelEmitter(TensorBuilder &b, const MatrixProduct &c,
                const DirectSchedule &schedule, ArrayRef<Value> sizes,
                const PackedOperands &operands, Value output);

  void emit();

private:
  /// `[row][vector]`.
  using Sums = SmallVector<Value>;

  int64_t countTilesPerTask() const;
  Value getTileNumber(Value firstRow) {
    return b.div(b.rem(firstRow, b.index(schedule.rowsPerTask)), schedule.rows);
  }
  int64_t getRowsPerPart() const;
  void emitTask(ArrayRef<Value> task);
  void emitRows(const Panel &panel, Value begin, Value end);
  void emitTile(const Panel &panel, Value firstRow, int64_t height);
  void emitOverlappedTiles(const Panel &panel, Value begin, Value end);
  void finishWaitingRows(const Panel &panel, Value waiting, Value firstRow,
                         Value run);
  Value startPanel(const Panel &panel, Value firstRow);
  void prefetchLaterLayer(const Panel &panel, Value firstRow, Value firstStep);
  SmallVector<InputRow> getRows(Value firstRow, int64_t height);
  Sums getInitialSums(const Panel &panel, ArrayRef<Value> rows);
  Sums emitTaps(ArrayRef<unsigned> dims, ArrayRef<InputRow> rows, Value offset,
                Value step, ValueRange sums);
  Sums emitUnrolled(ArrayRef<InputRow> rows, Value offset, Value step,
                    Value first, int64_t count, ValueRange sums);
  Sums emitSteps(ArrayRef<InputRow> rows, ArrayRef<Value> offsets,
                 Value firstStep, ValueRange sums, int64_t overlap = 0);
  void setWidth(Panel &panel, int64_t width);

  TensorBuilder &b;
  const MatrixProduct &c;
  const DirectSchedule &schedule;
  ArrayRef<Value> sizes;

  Value rowCount, stepsPerTap, inputSize;
  Value input, weights;
  /// Only for a saturating instruction.
  GroupedWeights grouped;
  /// The input's stride along each loop.
  SmallVector<Value> strides;
  /// The input's stride from one row to the next; dynamic if rows are not
  /// evenly spaced.
  int64_t rowStride = ShapedType::kDynamic;
  ResultWriter writer;
  /// The position of the current task in the outer loops.
  SmallVector<Value> outer;
  /// With flips, what each row of the current panel starts from. Such a kernel
  /// may have few steps, so this is added up once for all tiles.
  Value flippedStart;
  /// What the current tile prefetches.
  std::optional<PanelPrefetcher> prefetcher;
  std::optional<LayerPrefetcher> layerPrefetcher;
};
} // namespace

KernelEmitter::KernelEmitter(TensorBuilder &b, const MatrixProduct &c,
                             const DirectSchedule &schedule,
                             ArrayRef<Value> sizes,
                             const PackedOperands &operands, Value output)
    : b(b), c(c), schedule(schedule), sizes(sizes),
      rowCount(b.product(pick(sizes, c.rowDims))),
      stepsPerTap(countStepsPerTap(b, c, schedule, sizes)),
      inputSize(b.product(b.sizes(operands.input.value))),
      input(operands.input.value), weights(getFlatView(b, operands.weights)),
      writer(b, c, sizes, operands.terms, output) {
  if (schedule.dot->saturates)
    grouped = {weights, operands.tables[0], operands.tables[1]};
  for (unsigned dim : llvm::seq<unsigned>(sizes.size()))
    strides.push_back(getStride(b, operands.input, dim));
  if (findAdjacent(operands.input, c.rowDims))
    rowStride = getStaticStride(operands.input, c.rowDims.back());
}

/// Evenly spaced rows share one address register.
SmallVector<InputRow> KernelEmitter::getRows(Value firstRow, int64_t height) {
  Value origin = b.add(b.dot(outer, pick(strides, c.outerDims)), c.inputOffset);
  auto getView = [&](Value offset) {
    offset = b.add(origin, offset);
    return getFlatView(b, input, offset, b.sub(inputSize, offset));
  };
  Value shared = ShapedType::isStatic(rowStride)
                     ? getView(b.mul(firstRow, rowStride))
                     : Value();
  return llvm::map_to_vector(llvm::seq(height), [&](int64_t row) -> InputRow {
    if (shared)
      return {shared, row * rowStride};
    SmallVector<Value> position =
        b.delinearize(b.add(firstRow, row), pick(sizes, c.rowDims));
    return {getView(b.dot(position, pick(strides, c.rowDims))), 0};
  });
}

KernelEmitter::Sums KernelEmitter::getInitialSums(const Panel &panel,
                                                  ArrayRef<Value> rows) {
  Value shared = flippedStart ? flippedStart : writer.sumColumnTerms(panel);
  Sums sums;
  for (Value row : rows)
    llvm::append_range(
        sums,
        splitVector(b, writer.addRowTerms(shared, panel, row), schedule.lanes));
  return sums;
}

/// Moves the weights of each lane up by `count` bytes, with zeros below them.
static Value shiftWithinLanes(ScalarBuilder &b, Value weights, int64_t lanes,
                              int64_t count) {
  Value words = vector::BitCastOp::create(
      b, VectorType::get(lanes, b.getI32Type()), weights);
  words = arith::ShLIOp::create(b, words, b.like(words, 8 * count));
  return vector::BitCastOp::create(b, weights.getType(), words);
}

/// One step for each of `offsets`, on consecutive weights, except that paired
/// ones lie half of K apart. A step skips its first `overlap` inputs.
KernelEmitter::Sums
KernelEmitter::emitSteps(ArrayRef<InputRow> rows, ArrayRef<Value> offsets,
                         Value firstStep, ValueRange initial, int64_t overlap) {
  Sums sums(initial);
  int64_t depth = schedule.dot->depth, vectors = sums.size() / rows.size();
  Type element = getElementTypeOrSelf(input);
  auto stored =
      VectorType::get(schedule.lanes * depth, getElementTypeOrSelf(weights));
  Value start = b.mul(firstStep, schedule.getColumns() * depth);
  int64_t group = schedule.getStepsAtOnce();
  int64_t apart = schedule.isPaired ? *getConstantIntValue(stepsPerTap) / 2 : 1;
  for (int64_t first = 0; first < static_cast<int64_t>(offsets.size());
       first += group) {
    SmallVector<SmallVector<Value>> w(vectors);
    for (int64_t step : llvm::seq(first, first + group))
      for (int64_t v : llvm::seq(vectors))
        w[v].push_back(
            b.convert(vector::LoadOp::create(
                          b, stored, weights,
                          b.add(start, (step * apart * schedule.vectors + v) *
                                           schedule.lanes * depth)),
                      element));
    for (int64_t v : llvm::seq(overlap > 0 ? vectors : 0))
      w[v][0] = shiftWithinLanes(b, w[v][0], schedule.lanes, overlap);
    for (auto [r, row] : llvm::enumerate(rows)) {
      SmallVector<Value> x;
      for (Value offset : offsets.slice(first, group))
        x.push_back(vector::LoadOp::create(b, VectorType::get(depth, element),
                                           row.buffer,
                                           b.add(offset, row.offset)));
      for (int64_t v : llvm::seq(vectors))
        sums[r * vectors + v] = (schedule.isPaired ? emitPairedDot : emitDot)(
            b, *schedule.dot, x, w[v], sums[r * vectors + v]);
    }
  }
  return sums;
}

/// `count` steps from number `first` of a tap, which starts at `offset` in each
/// row and at `step` in the weights.
KernelEmitter::Sums KernelEmitter::emitUnrolled(ArrayRef<InputRow> rows,
                                                Value offset, Value step,
                                                Value first, int64_t count,
                                                ValueRange sums) {
  int64_t depth = schedule.dot->depth;
  Value start = b.add(offset, b.mul(first, depth));
  auto offsets = llvm::map_to_vector(
      llvm::seq(count), [&](int64_t i) { return b.add(start, i * depth); });
  if (prefetcher)
    prefetcher->prefetch(b, b.add(step, first), count);
  if (prefetcher && schedule.waitsForWeights)
    prefetcher->openLaterPage(b, b.add(step, first));
  if (layerPrefetcher)
    layerPrefetcher->prefetch(b, b.add(step, first), count);
  return emitSteps(rows, offsets, b.add(step, first), sums);
}

/// Emits the loops over the taps `dims`, and inside them the loop over the
/// contiguous part of K. They start at `offset` in each row and at `step` in
/// the weights.
KernelEmitter::Sums KernelEmitter::emitTaps(ArrayRef<unsigned> dims,
                                            ArrayRef<InputRow> rows,
                                            Value offset, Value step,
                                            ValueRange sums) {
  if (!dims.empty()) {
    Value innerSteps = b.mul(stepsPerTap, c.getSize(dims.drop_front()));
    return b.loop(
        b.index(0), sizes[dims[0]], 1, sums, [&](Value tap, ValueRange inner) {
          Value tapOffset = b.add(offset, b.mul(tap, strides[dims[0]]));
          return emitTaps(dims.drop_front(), rows, tapOffset,
                          b.add(step, b.mul(tap, innerSteps)), inner);
        });
  }
  if (schedule.dot->stepsPerLoad > 1)
    return emitIndexedSteps(b, schedule, rows, offset, weights, step,
                            stepsPerTap, sums);
  if (schedule.isPaired)
    return b.loop(
        b.index(0), b.div(stepsPerTap, 2), 1, sums,
        [&](Value first, ValueRange inner) {
          Value low = b.add(offset, b.mul(first, schedule.dot->depth));
          return emitSteps(rows,
                           {low, b.add(low, c.getSize(c.contiguousDims) / 2)},
                           b.add(step, first), inner);
        });
  int64_t overlap = getLastStepOverlap(c, schedule);
  Value wholeSteps = b.add(stepsPerTap, overlap > 0 ? -1 : 0);
  // LLVM would reassociate separate adds across unrolled steps, and spill.
  int64_t count = schedule.dot->accumulates
                      ? getConstantIntValue(wholeSteps).value_or(1)
                      : 1;
  int64_t unroll = std::clamp<int64_t>(kUnrolledDots / sums.size(), 1, 4);
  // LLVM also spills the accumulators of a loop of two iterations.
  while (unroll > 1 && (count % unroll != 0 || count == 2 * unroll))
    --unroll;
  Sums whole = b.loop(
      b.index(0), wholeSteps, unroll, sums, [&](Value first, ValueRange inner) {
        return emitUnrolled(rows, offset, step, first, unroll, inner);
      });
  if (overlap == 0)
    return whole;
  Value last = b.add(offset, c.getSize(c.contiguousDims) - schedule.dot->depth);
  return emitSteps(rows, last, b.add(step, wholeSteps), whole, overlap);
}

/// Sets up what the tile at `firstRow` prefetches, and returns the panel's
/// first step.
Value KernelEmitter::startPanel(const Panel &panel, Value firstRow) {
  Value steps = b.mul(stepsPerTap, c.getSize(c.tapDims));
  Value firstStep = b.mul(panel.number, steps);
  int64_t stepSize = schedule.getColumns() * schedule.dot->depth;
  Value end = b.add(firstStep, steps);
  // A lone tile fetches its own weights, a little ahead.
  constexpr int64_t kElementsAhead = 4096;
  if (schedule.prefetches && schedule.streamsWeights && schedule.rows > 1)
    prefetcher.emplace(b, weights, stepSize, firstStep, end,
                       b.add(firstStep, kElementsAhead / stepSize), b.index(0),
                       1);
  else if (schedule.prefetches &&
           countTilesPerTask() >=
               (schedule.waitsForWeights ? 2 : kLeastTilesToPrefetch))
    prefetcher.emplace(b, weights, stepSize, firstStep, end,
                       getTileNumber(firstRow), countTilesPerTask());
  prefetchLaterLayer(panel, firstRow, firstStep);
  return firstStep;
}

/// Tiles are numbered in the order of the tasks, so each thread fetches the
/// part of the weights that it is likely to read.
void KernelEmitter::prefetchLaterLayer(const Panel &panel, Value firstRow,
                                       Value firstStep) {
  Value later = cast<qkernel::PackedContractOp>(c.op).getPrefetch();
  if (!later || !cast<MemRefType>(later.getType()).hasStaticShape() ||
      !c.outerDims.empty() || ShapedType::isDynamicShape(c.loopSizes) ||
      llvm::is_contained(c.loopSizes, 0))
    return;
  int64_t panels =
      llvm::divideCeilSigned(c.getSize(c.columnDim), schedule.getColumns());
  int64_t blocks =
      llvm::divideCeilSigned(c.getSize(c.rowDims), schedule.rowsPerTask);
  Value task =
      b.add(b.mul(b.div(firstRow, schedule.rowsPerTask), panels), panel.number);
  Value tile = getTileNumber(firstRow);
  layerPrefetcher.emplace(
      b, later, b.add(b.mul(task, countTilesPerTask()), tile),
      blocks * panels * countTilesPerTask(), firstStep,
      *getConstantIntValue(stepsPerTap) * c.getSize(c.tapDims),
      schedule.rows * schedule.vectors / 2);
}

void KernelEmitter::emitTile(const Panel &panel, Value firstRow,
                             int64_t height) {
  SmallVector<InputRow> rows = getRows(firstRow, height);
  auto numbers = llvm::map_to_vector(
      llvm::seq(height), [&](int64_t row) { return b.add(firstRow, row); });
  Sums sums = getInitialSums(panel, numbers);
  if (schedule.dot->saturates) {
    sums = emitGroupedSteps(
        b, schedule, grouped,
        {panel.number, getTileNumber(firstRow), countTilesPerTask()}, rows,
        sums);
  } else {
    Value firstStep = startPanel(panel, firstRow);
    sums = pairRows(b, *schedule.dot, sums, height);
    sums = emitTaps(c.tapDims, rows, b.index(0), firstStep, sums);
    sums = unpairRows(b, *schedule.dot, sums, height);
  }
  writer.finishRows(panel, numbers, sums);
}

/// One run of the epilogue on `waiting`, which is `[run][vector][lane]` and has
/// the sums of the tile at `firstRow`.
void KernelEmitter::finishWaitingRows(const Panel &panel, Value waiting,
                                      Value firstRow, Value run) {
  int64_t count = schedule.getRowsPerEpilogue();
  Value first = b.add(firstRow, b.mul(run, count));
  auto numbers = llvm::map_to_vector(
      llvm::seq(count), [&](int64_t row) { return b.add(first, row); });
  Sums sums;
  for (int64_t v : llvm::seq(cast<MemRefType>(waiting.getType()).getDimSize(1)))
    sums.push_back(vector::LoadOp::create(
        b, VectorType::get(schedule.lanes, b.getI32Type()), waiting,
        ValueRange{run, b.index(v), b.index(0)}));
  writer.finishRows(panel, numbers, sums);
}

void KernelEmitter::emitOverlappedTiles(const Panel &panel, Value begin,
                                        Value end) {
  int64_t height = schedule.rows, runs = height / schedule.getRowsPerEpilogue();
  int64_t vectors = schedule.getRowsPerEpilogue() *
                    llvm::divideCeilSigned(panel.width, schedule.lanes);
  Value waiting = memref::AllocaOp::create(
      b, MemRefType::get({runs, vectors, schedule.lanes}, b.getI32Type()),
      b.getI64IntegerAttr(4 * schedule.lanes));
  int64_t steps = *getConstantIntValue(stepsPerTap);
  int64_t stepsPerRun = std::min(steps / runs, kStepsPerEpilogue);
  int64_t unroll = std::gcd(std::gcd(steps, runs * stepsPerRun), int64_t{2});
  Value zero = b.index(0);

  b.loop(begin, end, height, [&](Value firstRow) {
    SmallVector<InputRow> rows = getRows(firstRow, height);
    Sums sums = getInitialSums(
        panel, llvm::map_to_vector(llvm::seq(height), [&](int64_t row) {
          return b.add(firstRow, row);
        }));
    Value firstStep = startPanel(panel, firstRow);
    Value due = b.select(b.equal(firstRow, begin), zero, b.index(runs));
    sums = b.loop(zero, due, 1, sums, [&](Value run, ValueRange inner) {
      Sums next = emitUnrolled(rows, zero, firstStep, b.mul(run, stepsPerRun),
                               stepsPerRun, inner);
      finishWaitingRows(panel, waiting, b.add(firstRow, -height), run);
      return next;
    });
    sums = b.loop(b.mul(due, stepsPerRun), stepsPerTap, unroll, sums,
                  [&](Value first, ValueRange inner) {
                    return emitUnrolled(rows, zero, firstStep, first, unroll,
                                        inner);
                  });
    for (auto [index, sum] : llvm::enumerate(sums))
      vector::StoreOp::create(
          b, sum, waiting,
          ValueRange{b.index(index / vectors), b.index(index % vectors), zero});
  });
  b.loop(zero, b.select(b.equal(begin, end), zero, b.index(runs)), 1,
         [&](Value run) {
           finishWaitingRows(panel, waiting, b.add(end, -height), run);
         });
}

void KernelEmitter::emitRows(const Panel &panel, Value begin, Value end) {
  auto emitTiles = [&](Value from, Value to, int64_t height) {
    b.loop(from, to, height, [&](Value row) { emitTile(panel, row, height); });
  };
  if (schedule.flips)
    flippedStart =
        b.add(writer.sumColumnTerms(panel),
              loadFlippedSums(b, schedule, grouped, panel.number, panel.width));
  // A part can lie beyond the last row.
  Value split = b.max(b.mul(b.div(end, schedule.rows), schedule.rows), begin);
  if (schedule.overlaps)
    emitOverlappedTiles(panel, begin, split);
  else
    emitTiles(begin, split, schedule.rows);
  std::optional<int64_t> count = getConstantIntValue(rowCount);
  // Each tile reads the whole panel. With many rows, more heights of tile are
  // not worth their code.
  int64_t leastRows = 1;
  for (unsigned dim : c.rowDims)
    leastRows *= std::max<int64_t>(c.loopSizes[dim], 1);
  for (int64_t height : {4, 2}) {
    if (count || leastRows >= kFewRows || height >= schedule.rows)
      continue;
    Value whole =
        b.mul(b.div(b.max(b.sub(end, split), b.index(0)), height), height);
    Value first = std::exchange(split, b.add(split, whole));
    emitTiles(first, split, height);
  }
  if (int64_t rest = count ? *count % schedule.rows : schedule.rows > 1)
    emitTiles(split, end, rest);
}

/// Without a mask, an odd width takes a shuffle and a store for each power of
/// two in it.
void KernelEmitter::setWidth(Panel &panel, int64_t width) {
  panel.width = width;
  if (schedule.lanes != kMaskedLanes || width % kMaskedLanes == 0 || width == 1)
    return;
  panel.width = llvm::divideCeilSigned(width, kMaskedLanes) * kMaskedLanes;
  panel.mask = vector::ConstantMaskOp::create(
      b, VectorType::get(panel.width, b.getI1Type()), ArrayRef(width));
}

void KernelEmitter::emitTask(ArrayRef<Value> task) {
  outer.assign(task.begin(), task.end() - 3);
  Value blockBegin = b.mul(task[outer.size()], schedule.rowsPerTask);
  Value blockEnd = b.min(b.add(blockBegin, schedule.rowsPerTask), rowCount);
  Value column = task[outer.size() + 1];
  Value begin = b.add(blockBegin, b.mul(task.back(), getRowsPerPart()));
  Value end = b.min(b.add(begin, getRowsPerPart()), blockEnd);

  int64_t width = schedule.getColumns();
  Value columns = sizes[c.columnDim];
  Panel full = {{outer, b.mul(column, width), width, {}},
                b.add(getFirstPanel(b, c, schedule, sizes, outer), column)};
  Panel last = full;
  std::optional<int64_t> count = getConstantIntValue(columns);
  if (count && (*count % width == 0 || *count < width)) {
    setWidth(last, std::min(*count, width));
    return emitRows(last, begin, end);
  }

  Value left = b.sub(columns, full.first);
  auto isFull = scf::IfOp::create(b, b.lessEqual(b.index(width), left),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(isFull.thenBlock());
  emitRows(full, begin, end);
  b.setInsertionPointToStart(isFull.elseBlock());
  if (count)
    setWidth(last, *count % width);
  else
    last.mask = vector::CreateMaskOp::create(
        b, VectorType::get(width, b.getI1Type()), left);
  emitRows(last, begin, end);
}

int64_t KernelEmitter::countTilesPerTask() const {
  int64_t rows = std::min(schedule.rowsPerTask,
                          getConstantIntValue(rowCount).value_or(INT64_MAX));
  return llvm::divideCeilSigned(rows, schedule.rows);
}

int64_t KernelEmitter::getRowsPerPart() const {
  int64_t tiles = countTilesPerTask();
  int64_t parts = std::clamp<int64_t>(
      tiles * schedule.cyclesPerTile / kPartCycles, 1, tiles);
  return llvm::divideCeilSigned(tiles, parts) * schedule.rows;
}

void KernelEmitter::emit() {
  Sizes counts = pick(sizes, c.outerDims);
  counts.push_back(b.ceilDiv(rowCount, schedule.rowsPerTask));
  counts.push_back(b.ceilDiv(sizes[c.columnDim], schedule.getColumns()));
  counts.push_back(b.ceilDiv(b.min(rowCount, b.index(schedule.rowsPerTask)),
                             getRowsPerPart()));
  int64_t cycles = getRowsPerPart() / schedule.rows * schedule.cyclesPerTile;
  emitTasks(b, counts, schedule.getName(), cycles,
            [&](ArrayRef<Value> task) { emitTask(task); });
}

void qops::emitDirectKernel(TensorBuilder &b, const MatrixProduct &c,
                            const DirectSchedule &schedule,
                            const PackedOperands &operands, Value output) {
  Sizes sizes = c.getSizes(b);
  KernelEmitter(b, c, schedule, sizes, operands, output).emit();
}
