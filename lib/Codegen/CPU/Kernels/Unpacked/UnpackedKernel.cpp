//===- UnpackedKernel.cpp - Weights read where they lie -------------------===//

#include "UnpackedKernel.h"

#include "Codegen/CPU/Kernels/ResultWriter.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

std::string UnpackedSchedule::getName() const {
  return ("unpacked_" + Twine(rows) + "x" + Twine(kColumns) + "_" + dot->name)
      .str();
}

/// A vector of the totals of four vectors.
static Value addAcrossLanes(ScalarBuilder &b, ArrayRef<Value> four) {
  auto fold = [&](Value lhs, Value rhs, int64_t cellSize) {
    int64_t width = cast<VectorType>(lhs.getType()).getNumElements();
    // Interleaves the low or the high cells of each 128 bits.
    auto interleave = [&](int64_t first) -> Value {
      return vector::ShuffleOp::create(
          b, lhs, rhs, llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
            int64_t cell = i % 4 / cellSize;
            return cell % 2 * width + i / 4 * 4 + first + cell / 2 +
                   i % cellSize;
          }));
    };
    Value low = interleave(0);
    return b.add(low, interleave(2));
  };
  Value left = fold(four[0], four[1], 1);
  Value all = fold(left, fold(four[2], four[3], 1), 2);
  for (int64_t half = cast<VectorType>(all.getType()).getNumElements() / 2;
       half >= 4; half /= 2) {
    SmallVector<Value> halves = splitVector(b, all, half);
    all = b.add(halves[0], halves[1]);
  }
  return all;
}

namespace {
class UnpackedEmitter {
public:
  UnpackedEmitter(TensorBuilder &b, const MatrixProduct &c,
                  const UnpackedSchedule &schedule, ArrayRef<Value> sizes,
                  const PackedOperands &operands, Value output);

  void emit();

private:
  static constexpr int64_t kColumns = UnpackedSchedule::kColumns,
                           kPanelColumns = UnpackedSchedule::kPanelColumns;
  /// `[row][column]`.
  using Sums = SmallVector<Value>;

  Value loadWeights(Value position, int64_t overlap);
  Sums emitStep(ArrayRef<Value> rows, ArrayRef<Value> columns, Value inRow,
                Value inColumn, int64_t overlap, ValueRange initial);
  SmallVector<Value> emitTile(Value firstRow, int64_t height,
                              ArrayRef<Value> columns, bool sumsWeights);
  void emitColumns(Value begin, Value end, Value first, Value place);
  void emitTask(ArrayRef<Value> task);

  TensorBuilder &b;
  const MatrixProduct &c;
  const UnpackedSchedule &schedule;
  ArrayRef<Value> sizes;
  Value rowCount, input, weights, zeroPoint;
  int64_t columnCount, length, taps;
  /// The input's stride along each loop.
  SmallVector<Value> strides;
  ResultWriter writer;
  /// Of the current task: its position in the outer loops, and its sums.
  SmallVector<Value> outer;
  Value stored;
};
} // namespace

UnpackedEmitter::UnpackedEmitter(TensorBuilder &b, const MatrixProduct &c,
                                 const UnpackedSchedule &schedule,
                                 ArrayRef<Value> sizes,
                                 const PackedOperands &operands, Value output)
    : b(b), c(c), schedule(schedule), sizes(sizes),
      rowCount(b.product(pick(sizes, c.rowDims))),
      input(getFlatView(b, operands.input.value)),
      weights(getFlatView(b, operands.weights)),
      zeroPoint(operands.inputZeroPoint.value),
      columnCount(c.getSize(c.columnDim)), length(c.getSize(c.contiguousDims)),
      taps(c.getSize(c.tapDims)), writer(b, c, sizes, operands.terms, output) {
  for (unsigned dim : llvm::seq<unsigned>(sizes.size()))
    strides.push_back(getStride(b, operands.input, dim));
}

/// A vector as the instruction takes it, of which the first `overlap` are zero.
Value UnpackedEmitter::loadWeights(Value position, int64_t overlap) {
  auto type = VectorType::get(schedule.getDepth(), b.getI8Type());
  Value w = vector::LoadOp::create(b, type, weights, position);
  if (schedule.dot->takesBytes() && !c.weights.isSigned())
    w = arith::XOrIOp::create(b, w, b.like(w, INT8_MIN));
  if (overlap > 0) {
    SmallVector<int8_t> kept(schedule.getDepth(), -1);
    std::fill_n(kept.begin(), overlap, 0);
    w = b.both(w, arith::ConstantOp::create(
                      b, DenseElementsAttr::get(type, ArrayRef(kept))));
  }
  return b.convert(w, getElementTypeOrSelf(input), c.weights.isSigned());
}

/// `rows` and `columns` are where each starts. A null row is all ones.
UnpackedEmitter::Sums UnpackedEmitter::emitStep(ArrayRef<Value> rows,
                                                ArrayRef<Value> columns,
                                                Value inRow, Value inColumn,
                                                int64_t overlap,
                                                ValueRange initial) {
  auto type = VectorType::get(schedule.getDepth(), getElementTypeOrSelf(input));
  auto inputs = llvm::map_to_vector(rows, [&](Value row) -> Value {
    if (!row)
      return b.constant(type, 1);
    return vector::LoadOp::create(b, type, input, b.add(row, inRow));
  });
  Sums sums(initial);
  for (auto [column, start] : llvm::enumerate(columns)) {
    Value w = loadWeights(b.add(start, inColumn), overlap);
    for (auto [row, x] : llvm::enumerate(inputs)) {
      Value &sum = sums[row * kColumns + column];
      sum = emitLanewiseDot(b, *schedule.dot, x, w, sum);
    }
  }
  return sums;
}

/// The sums of each row, and then those of the weights. Rows past the end
/// repeat the last.
SmallVector<Value> UnpackedEmitter::emitTile(Value firstRow, int64_t height,
                                             ArrayRef<Value> columns,
                                             bool sumsWeights) {
  Value origin = b.dot(outer, pick(strides, c.outerDims));
  auto rows = llvm::map_to_vector(llvm::seq(height), [&](int64_t index) {
    Value row = b.min(b.add(firstRow, index), b.add(rowCount, -1));
    if (findAdjacent(c.input.data, c.rowDims))
      return b.add(origin, b.mul(row, strides[c.rowDims.back()]));
    return b.add(origin, b.dot(b.delinearize(row, pick(sizes, c.rowDims)),
                               pick(strides, c.rowDims)));
  });
  if (sumsWeights)
    rows.emplace_back();

  int64_t depth = schedule.getDepth(), rest = length % depth;
  Sums sums(rows.size() * kColumns,
            b.constant(VectorType::get(schedule.lanes, b.getI32Type()), 0));
  sums = b.loop(
      b.index(0), b.index(taps), 1, sums, [&](Value tap, ValueRange before) {
        Value inRow = b.dot(b.delinearize(tap, pick(sizes, c.tapDims)),
                            pick(strides, c.tapDims));
        Value inColumn = b.mul(tap, length);
        auto step = [&](Value k, int64_t overlap, ValueRange from) {
          return emitStep(rows, columns, b.add(inRow, k), b.add(inColumn, k),
                          overlap, from);
        };
        Sums whole =
            b.loop(b.index(0), b.index(length - rest), depth, before,
                   [&](Value k, ValueRange from) { return step(k, 0, from); });
        return rest ? step(b.index(length - depth), depth - rest, whole)
                    : whole;
      });
  return llvm::map_to_vector(llvm::seq(rows.size()), [&](size_t row) {
    return addAcrossLanes(b, ArrayRef(sums).slice(row * kColumns, kColumns));
  });
}

/// Sums rows `begin` to `end` for four columns from `first`, and stores that
/// at `place` in each row of `stored`.
void UnpackedEmitter::emitColumns(Value begin, Value end, Value first,
                                  Value place) {
  Panels oneColumn = {schedule.dot, /*lanes=*/1, /*vectors=*/1};
  Value batch = getFirstPanel(b, c, oneColumn, sizes, outer);
  auto columns = llvm::map_to_vector(llvm::seq(kColumns), [&](int64_t index) {
    Value column = b.add(first, index);
    if (columnCount < kPanelColumns)
      column = b.min(column, b.index(columnCount - 1));
    return b.mul(b.add(batch, column), taps * length);
  });
  // The first tile takes the leftover rows, if they are known.
  int64_t count = getConstantIntValue(rowCount).value_or(INT64_MAX);
  int64_t height =
      count <= schedule.rowsPerTask ? (count - 1) % schedule.rows + 1 : 1;
  SmallVector<Value> totals =
      emitTile(begin, height, columns, static_cast<bool>(zeroPoint));
  Value correction = b.like(totals.front(), 0);
  if (zeroPoint)
    correction = b.mul(totals.pop_back_val(),
                       splitVector(b, zeroPoint, kColumns).front());
  auto store = [&](Value firstRow, ArrayRef<Value> rows) {
    for (auto [row, sums] : llvm::enumerate(rows))
      vector::StoreOp::create(
          b, b.sub(sums, correction), stored,
          ValueRange{b.add(b.sub(firstRow, begin), row), place});
  };
  store(begin, totals);
  if (count > height)
    b.loop(b.add(begin, height), end, schedule.rows, [&](Value row) {
      store(row, emitTile(row, schedule.rows, columns, /*sumsWeights=*/false));
    });
}

void UnpackedEmitter::emitTask(ArrayRef<Value> task) {
  outer.assign(task.begin(), task.end() - 2);
  Value begin = b.mul(task[outer.size()], schedule.rowsPerTask);
  Value end = b.min(b.add(begin, schedule.rowsPerTask), rowCount);
  int64_t width = std::min(columnCount, kPanelColumns);
  Value first =
      b.min(b.mul(task.back(), kPanelColumns), b.index(columnCount - width));
  stored = memref::AllocaOp::create(
      b,
      MemRefType::get({schedule.rowsPerTask + schedule.rows, kPanelColumns},
                      b.getI32Type()),
      b.getI64IntegerAttr(kCacheLineBytes));
  b.loop(b.index(0), b.index(width), kColumns, [&](Value place) {
    emitColumns(begin, end, b.add(first, place), place);
  });

  Columns columns = {outer, first, width, {}};
  Value shared = writer.sumColumnTerms(columns);
  b.loop(begin, end, 1, [&](Value row) {
    Value sums = vector::LoadOp::create(
        b, VectorType::get(width, b.getI32Type()), stored,
        ValueRange{b.sub(row, begin), b.index(0)});
    Value terms = writer.addRowTerms(shared, columns, row);
    sums = b.add(sums, splitVector(b, terms, width).front());
    writer.finishRows(columns, row, sums);
  });
}

void UnpackedEmitter::emit() {
  Sizes counts = pick(sizes, c.outerDims);
  counts.push_back(b.ceilDiv(rowCount, schedule.rowsPerTask));
  counts.push_back(b.ceilDiv(sizes[c.columnDim], kPanelColumns));
  int64_t rows = std::min(getConstantIntValue(rowCount).value_or(schedule.rows),
                          schedule.rowsPerTask);
  int64_t tiles =
      llvm::divideCeilSigned(rows, schedule.rows) * kPanelColumns / kColumns;
  emitTasks(b, counts, schedule.getName(), tiles * schedule.cyclesPerTile,
            [&](ArrayRef<Value> task) { emitTask(task); });
}

void qops::emitUnpackedKernel(TensorBuilder &b, const MatrixProduct &c,
                              const UnpackedSchedule &schedule,
                              const PackedOperands &operands, Value output) {
  Sizes sizes = c.getSizes(b);
  UnpackedEmitter(b, c, schedule, sizes, operands, output).emit();
}
