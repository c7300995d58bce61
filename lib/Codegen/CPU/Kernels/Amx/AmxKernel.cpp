//===- AmxKernel.cpp - The loop nest on AMX tiles -------------------------===//

#include "AmxKernel.h"

#include "Codegen/CPU/Kernels/PanelPrefetcher.h"
#include "Codegen/CPU/Kernels/ResultWriter.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/AmxInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/AMX/AMXDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// `[row][column]`.
using Tiles = SmallVector<Value>;

/// A block's accumulator tiles and their position in the result, as
/// loop-carried values.
struct SumsBlock {
  static SumsBlock fromValues(ValueRange values) {
    size_t count =
        llvm::count_if(values.getTypes(), llvm::IsaPred<amx::TileType>);
    return {values[0], values[1], values.drop_front(2).drop_back(count),
            values.take_back(count)};
  }
  SmallVector<Value> getValues() const {
    SmallVector<Value> values = {firstColumn, height};
    llvm::append_range(values, llvm::concat<const Value>(firstRows, sums));
    return values;
  }

  Value firstColumn;
  /// The number of valid rows in each tile.
  Value height;
  SmallVector<Value> firstRows;
  Tiles sums;
};

class AmxEmitter {
public:
  AmxEmitter(TensorBuilder &b, const MatrixProduct &c,
             const AmxSchedule &schedule, ArrayRef<Value> sizes,
             const PackedOperands &operands, Value output);

  void emit();

private:
  void copyShortLines(Value size);
  void emitTask(ArrayRef<Value> task);
  SmallVector<Value> getFirstRows(Value block);
  Tiles emitBlock(ArrayRef<Value> firstRows, Value firstStep,
                  const SumsBlock &previous);
  Tiles emitStep(ArrayRef<Value> origins, Value firstStep, Value step,
                 function_ref<Value(size_t)> getSums);
  Value loadWeights(Value step, int64_t vector);
  Value getZeros() {
    return amx::TileZeroOp::create(
        b, getTileType(schedule.height, schedule.lanes, 32));
  }
  void storeSums(const SumsBlock &block, int64_t tile);
  Columns getColumns(const SumsBlock &block);
  void finishRows(const SumsBlock &block, const Columns &columns, Value terms,
                  Value begin, Value end);

  amx::TileType getTileType(int64_t rows, int64_t columns, unsigned bits) {
    return amx::TileType::get({rows, columns}, b.getIntegerType(bits));
  }

  TensorBuilder &b;
  const MatrixProduct &c;
  const AmxSchedule &schedule;
  ArrayRef<Value> sizes;

  /// The input elements that one step reads from a row.
  int64_t depth;
  /// The steps in one tap, and in all taps.
  Value stepsPerTap, steps;
  Value panels;
  int64_t blocksPerBand;
  Value lineLength, tilesPerLine, tileCount, blockCount;
  Value input, weights;
  /// The input's stride along each loop.
  SmallVector<Value> strides;
  Value rowStride;
  /// A longer copy of the input, which is read in its place if `isShort`; null
  /// if the lines are known to be long enough.
  Value copy, isShort;
  ResultWriter writer;

  /// The position of the current task in the outer loops.
  SmallVector<Value> outer;
  /// The stack buffer in which a block's accumulators wait for their epilogue.
  Value stored;
  std::optional<PanelPrefetcher> prefetcher;
};
} // namespace

AmxEmitter::AmxEmitter(TensorBuilder &b, const MatrixProduct &c,
                       const AmxSchedule &schedule, ArrayRef<Value> sizes,
                       const PackedOperands &operands, Value output)
    : b(b), c(c), schedule(schedule), sizes(sizes),
      depth(schedule.stepsPerTile * schedule.dot->depth),
      stepsPerTap(b.div(countStepsPerTap(b, c, schedule, sizes),
                        schedule.stepsPerTile)),
      steps(b.mul(stepsPerTap, c.getSize(c.tapDims))),
      panels(b.ceilDiv(sizes[c.columnDim], schedule.getColumns())),
      blocksPerBand(schedule.rowsPerTask / schedule.rows),
      lineLength(b.product(pick(sizes, c.getLineDims()))),
      tilesPerLine(b.ceilDiv(lineLength, schedule.height)),
      input(getFlatView(b, operands.input.value)),
      weights(getFlatView(b, operands.weights)),
      writer(b, c, sizes, operands.terms, output) {
  Value lines = b.product(
      pick(sizes, ArrayRef(c.rowDims).drop_back(c.getLineDims().size())));
  tileCount = b.mul(lines, tilesPerLine);
  blockCount = b.ceilDiv(tileCount, schedule.countTiles());
  for (unsigned dim : llvm::seq<unsigned>(sizes.size()))
    strides.push_back(getStride(b, operands.input, dim));
  // A line of a single row gets a stride of 0, so that it repeats in its tile.
  rowStride = c.rowDims.empty()
                  ? b.index(0)
                  : b.select(b.less(b.index(1), lineLength),
                             strides[c.rowDims.back()], b.index(0));
  auto known = llvm::filter_to_vector(c.getLineDims(), [&](unsigned dim) {
    return ShapedType::isStatic(c.loopSizes[dim]);
  });
  if (c.getSize(known) < schedule.height)
    copyShortLines(b.product(b.sizes(operands.input.value)));
}

/// A tile load reads past the end of a line of dynamic length that is shorter
/// than the tile. The input, of `size` bytes, is then copied to a longer
/// buffer. The buffer is allocated for long lines too, so that a library's
/// workspace for one batch size serves all smaller ones.
void AmxEmitter::copyShortLines(Value size) {
  Value height = b.index(schedule.height);
  isShort = b.both(b.less(b.index(1), lineLength), b.less(lineLength, height));
  isShort = b.both(isShort, b.less(b.index(0), size));
  Value room = b.mul(b.sub(height, lineLength), rowStride);
  Value capacity =
      b.select(isShort, b.add(size, room),
               b.div(b.mul(size, height), b.max(lineLength, height)));
  Value buffer = memref::AllocOp::create(b, ArrayRef<OpFoldResult>(capacity),
                                         getElementTypeOrSelf(input));
  copy = getFlatView(b, buffer, b.index(0), size);
  b.when(isShort, [&] { memref::CopyOp::create(b, input, copy); });
}

SmallVector<Value> AmxEmitter::getFirstRows(Value block) {
  Value lastStart = b.max(b.add(lineLength, -schedule.height), b.index(0));
  return llvm::map_to_vector(llvm::seq(schedule.countTiles()), [&](int64_t i) {
    Value tile = b.add(b.mul(block, schedule.countTiles()), i);
    tile = b.min(tile, b.add(tileCount, -1));
    Value start =
        b.min(b.mul(b.rem(tile, tilesPerLine), schedule.height), lastStart);
    return b.add(b.mul(b.div(tile, tilesPerLine), lineLength), start);
  });
}

Columns AmxEmitter::getColumns(const SumsBlock &block) {
  int64_t count = getConstantIntValue(sizes[c.columnDim]).value_or(INT64_MAX);
  Columns columns = {
      outer, block.firstColumn, std::min(count, schedule.getColumns()), {}};
  if (count == INT64_MAX || count % columns.width != 0)
    columns.mask = vector::CreateMaskOp::create(
        b, VectorType::get(columns.width, b.getI1Type()),
        b.sub(sizes[c.columnDim], block.firstColumn));
  return columns;
}

/// Runs the epilogue on rows `begin` to `end` of each tile. `terms` is the sum
/// of the terms that depend only on the column.
void AmxEmitter::finishRows(const SumsBlock &block, const Columns &columns,
                            Value terms, Value begin, Value end) {
  auto type = VectorType::get(schedule.lanes, b.getI32Type());
  b.loop(begin, end, 1, [&](Value row) {
    SmallVector<Value> rows, sums;
    for (auto [tile, firstRow] : llvm::enumerate(block.firstRows)) {
      rows.push_back(b.add(firstRow, row));
      Value start =
          b.mul(b.add(row, tile * schedule.height), schedule.getColumns());
      Value all = writer.addRowTerms(terms, columns, rows.back());
      for (auto [v, term] :
           llvm::enumerate(splitVector(b, all, schedule.lanes)))
        sums.push_back(b.add(
            term, vector::LoadOp::create(b, type, stored,
                                         b.add(start, v * schedule.lanes))));
    }
    writer.finishRows(columns, rows, sums);
  });
}

void AmxEmitter::storeSums(const SumsBlock &block, int64_t tile) {
  int64_t row = tile / schedule.vectors * schedule.height;
  Value start = b.index(row * schedule.getColumns() +
                        tile % schedule.vectors * schedule.lanes);
  amx::TileStoreOp::create(b, stored, start, block.sums[tile],
                           b.index(schedule.getColumns()));
}

Value AmxEmitter::loadWeights(Value step, int64_t vector) {
  int64_t width = schedule.lanes * schedule.dot->depth;
  Value start =
      b.add(b.mul(step, depth * schedule.getColumns()), vector * width);
  Value tile = amx::TileLoadOp::create(
      b, getTileType(schedule.stepsPerTile, width, 8), weights, start,
      b.index(schedule.vectors * width));
  if (schedule.streamsWeights)
    markAsStreamed(tile);
  return tile;
}

/// `origins` are where the tiles' first rows start in the input. `getSums` is
/// called for each tile just before its product.
Tiles AmxEmitter::emitStep(ArrayRef<Value> origins, Value firstStep, Value step,
                           function_ref<Value(size_t)> getSums) {
  const DotInstruction &dot = *schedule.dot;
  Sizes counts = pick(sizes, c.tapDims), distances = pick(strides, c.tapDims);
  counts.push_back(stepsPerTap);
  distances.push_back(b.index(depth));
  Value offset = b.dot(b.delinearize(step, counts), distances);
  Value number = b.add(firstStep, step);

  Tiles w, sums;
  for (Value origin : origins) {
    Value x = amx::TileLoadOp::create(b, getTileType(schedule.height, depth, 8),
                                      input, b.add(origin, offset), rowStride);
    for (int64_t v : llvm::seq(schedule.vectors)) {
      if (static_cast<int64_t>(w.size()) == v)
        w.push_back(loadWeights(number, v));
      Value sum = getSums(sums.size());
      sums.push_back(amx::TileMulIOp::create(b, sum.getType(), x, w[v], sum,
                                             !dot.isInputSigned(),
                                             !dot.areWeightsSigned()));
    }
  }
  if (prefetcher)
    prefetcher->prefetch(b, number, 1);
  return sums;
}

/// Accumulates one block, while it stores the previous one and runs its
/// epilogue.
Tiles AmxEmitter::emitBlock(ArrayRef<Value> firstRows, Value firstStep,
                            const SumsBlock &previous) {
  Value origin = b.dot(outer, pick(strides, c.outerDims));
  auto origins = llvm::map_to_vector(firstRows, [&](Value row) {
    Sizes position = b.delinearize(row, pick(sizes, c.rowDims));
    return b.add(origin, b.dot(position, pick(strides, c.rowDims)));
  });
  Columns columns = getColumns(previous);
  Value terms = writer.sumColumnTerms(columns);
  Value rowsPerStep = b.div(b.add(steps, schedule.height - 1), steps);
  auto finishShare = [&](Value step) {
    Value begin = b.mul(step, rowsPerStep);
    finishRows(previous, columns, terms, begin,
               b.min(b.add(begin, rowsPerStep), previous.height));
  };

  Tiles sums = emitStep(origins, firstStep, b.index(0), [&](size_t tile) {
    storeSums(previous, tile);
    return getZeros();
  });
  finishShare(b.index(0));
  return b.loop(b.index(1), steps, 1, sums, [&](Value step, ValueRange before) {
    Tiles next = emitStep(origins, firstStep, step,
                          [&](size_t tile) { return before[tile]; });
    finishShare(step);
    return next;
  });
}

void AmxEmitter::emitTask(ArrayRef<Value> task) {
  // Outside the task, this select would keep every buffer alive until the
  // function returns.
  if (copy)
    input = b.select(isShort, copy, input);
  outer.assign(task.begin(), task.end() - 3);
  Value band = b.mul(task[outer.size()], blocksPerBand);
  Value begin = b.add(band, b.mul(task.back(), schedule.blocksPerPart));
  Value end = b.min(b.add(band, blocksPerBand), blockCount);
  end = b.min(b.add(begin, schedule.blocksPerPart), end);
  Value firstPanel = b.mul(task[outer.size() + 1], schedule.panelsPerGroup);
  Value endPanel = b.min(b.add(firstPanel, schedule.panelsPerGroup), panels);
  Value batchPanel = getFirstPanel(b, c, schedule, sizes, outer);
  auto getFirstStep = [&](Value panel) {
    return b.mul(b.add(batchPanel, panel), steps);
  };

  stored = memref::AllocaOp::create(
      b, MemRefType::get(schedule.rows * schedule.getColumns(), b.getI32Type()),
      b.getI64IntegerAttr(kCacheLineBytes));
  Value height = b.min(lineLength, b.index(schedule.height));
  Value zero = b.index(0);
  SumsBlock nothing = {zero, zero, Sizes(schedule.countTiles(), zero),
                       Tiles(schedule.countTiles() * schedule.vectors)};
  std::generate(nothing.sums.begin(), nothing.sums.end(),
                [&] { return getZeros(); });
  auto emitGroup = [&](Value block, ValueRange before) {
    SmallVector<Value> firstRows = getFirstRows(block);
    if (schedule.prefetches) {
      Value firstStep = getFirstStep(firstPanel),
            endStep = getFirstStep(endPanel);
      prefetcher.emplace(b, weights, depth * schedule.getColumns(), firstStep,
                         endStep, b.sub(block, band), blocksPerBand);
    }
    return b.loop(firstPanel, endPanel, 1, before,
                  [&](Value panel, ValueRange previous) {
                    Tiles sums = emitBlock(firstRows, getFirstStep(panel),
                                           SumsBlock::fromValues(previous));
                    return SumsBlock{b.mul(panel, schedule.getColumns()),
                                     height, firstRows, sums}
                        .getValues();
                  });
  };
  SumsBlock last = SumsBlock::fromValues(
      b.loop(begin, end, 1, nothing.getValues(), emitGroup));
  for (size_t tile : llvm::seq(last.sums.size()))
    storeSums(last, tile);
  Columns columns = getColumns(last);
  finishRows(last, columns, writer.sumColumnTerms(columns), zero, last.height);
}

void AmxEmitter::emit() {
  allowTiles(b);
  Sizes counts = pick(sizes, c.outerDims);
  counts.push_back(b.ceilDiv(blockCount, blocksPerBand));
  counts.push_back(b.ceilDiv(panels, schedule.panelsPerGroup));
  counts.push_back(b.ceilDiv(b.min(blockCount, b.index(blocksPerBand)),
                             schedule.blocksPerPart));
  int64_t cycles = std::min(schedule.blocksPerPart, blocksPerBand) *
                   schedule.panelsPerGroup * schedule.cyclesPerBlock;
  // LLVM gives each tile register one shape in a function, so each kernel needs
  // its own function. A loop of one task would be inlined, so it gets a second,
  // empty task.
  Value isSingle = b.equal(b.product(counts), b.index(1));
  counts.back() = b.select(isSingle, b.index(2), counts.back());
  if (matchPattern(isSingle, m_One()))
    cycles = 1;
  emitTasks(b, counts, schedule.getName(), cycles,
            [&](ArrayRef<Value> task) { emitTask(task); });
}

void qops::emitAmxKernel(TensorBuilder &b, const MatrixProduct &c,
                         const AmxSchedule &schedule,
                         const PackedOperands &operands, Value output) {
  Sizes sizes = c.getSizes(b);
  AmxEmitter(b, c, schedule, sizes, operands, output).emit();
}
