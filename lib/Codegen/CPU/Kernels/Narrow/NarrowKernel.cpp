//===- NarrowKernel.cpp - Float products of a few columns -----------------===//

#include "NarrowKernel.h"

#include "Codegen/CPU/Kernels/ResultWriter.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

std::string NarrowSchedule::getName() const {
  return ("narrow_" + Twine(rows) + "x" + Twine(columns) + "_fma").str();
}

namespace {
class NarrowEmitter {
public:
  NarrowEmitter(TensorBuilder &b, const MatrixProduct &c,
                const NarrowSchedule &schedule, ArrayRef<Value> sizes,
                const PackedOperands &operands, Value output)
      : b(b), c(c), schedule(schedule), sizes(sizes), operand(operands.input),
        rowCount(b.product(pick(sizes, c.rowDims))),
        rowStride(getStride(b, operand, c.rowDims.back())),
        depth(b.product(pick(sizes, c.contiguousDims))),
        input(getFlatView(b, operands.input.value)),
        weights(getFlatView(b, operands.weights)),
        type(VectorType::get(schedule.lanes, b.getF32Type())),
        writer(b, c, sizes, operands.terms, output) {}

  void emit();

private:
  /// `[vector][column]`.
  using Sums = SmallVector<Value>;
  /// Gives the vectors of the next values of `k`, from where each row has them.
  using Reader = function_ref<SmallVector<Value>(ArrayRef<Value>)>;

  void emitTask(ArrayRef<Value> task);
  void emitTile(Value firstRow, bool isLeftover);
  Sums emitSteps(ArrayRef<Value> starts, Value begin, Value end, int64_t step,
                 ValueRange initial, Reader read);

  TensorBuilder &b;
  const MatrixProduct &c;
  const NarrowSchedule &schedule;
  ArrayRef<Value> sizes;
  const Access &operand;
  Value rowCount, rowStride, depth, input, weights;
  VectorType type;
  ResultWriter writer;
  /// Of the current task: its position in the outer loops, and where its input
  /// and weights begin.
  SmallVector<Value> outer;
  Value firstInput, firstWeight;
};
} // namespace

/// Adds the products of `k` from `begin` to `end`, of which `read` takes `step`
/// at a time. `starts` has the place in the input of the first vector's rows.
///
/// An iteration serves one vector of rows, and moves its sums to the end of the
/// list. Given several, LLVM would load them all at once, and spill.
NarrowEmitter::Sums NarrowEmitter::emitSteps(ArrayRef<Value> starts,
                                             Value begin, Value end,
                                             int64_t step, ValueRange initial,
                                             Reader read) {
  int64_t columns = schedule.columns;
  int64_t vectors = static_cast<int64_t>(initial.size()) / columns;
  Value count = b.mul(b.div(b.sub(end, begin), step), vectors);
  return b.loop(b.index(0), count, 1, initial, [&](Value i, ValueRange sums) {
    Value k = b.add(begin, b.mul(b.div(i, vectors), step));
    Value rows = b.mul(b.rem(i, b.index(vectors)), schedule.lanes);
    Value shift = b.add(b.mul(rows, rowStride), k);
    Value first = b.add(firstWeight, b.mul(k, columns));
    Sums own(sums.take_front(columns)), next(sums.drop_front(columns));
    int64_t weight = 0;
    for (Value x : read(llvm::map_to_vector(
             starts, [&](Value start) { return b.add(shift, start); })))
      for (Value &sum : own) {
        Value w = memref::LoadOp::create(b, weights, b.add(first, weight++));
        sum = math::FmaOp::create(b, x, vector::BroadcastOp::create(b, type, w),
                                  sum);
      }
    next.append(own);
    return next;
  });
}

void NarrowEmitter::emitTile(Value firstRow, bool isLeftover) {
  int64_t lanes = schedule.lanes;
  LaneEmitter emitter(b, lanes);
  Value lastRow = b.add(rowCount, -1);
  Value origin = b.add(firstInput, b.mul(firstRow, rowStride));
  auto starts = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
    Value row = b.index(lane);
    if (isLeftover)
      row = b.min(row, b.sub(lastRow, firstRow));
    return b.add(origin, b.mul(row, rowStride));
  });
  SmallVector<Lanes> rows;
  for (int64_t row = 0; row < (isLeftover ? lanes : schedule.rows);
       row += lanes)
    rows.push_back(emitter.getConsecutive(b.add(firstRow, row)));
  if (isLeftover)
    rows.front() =
        b.min(emitter.materialize(rows.front()), emitter.materialize(lastRow));

  Sums sums;
  for (const Lanes &own : rows)
    for (int64_t column : llvm::seq(schedule.columns))
      sums.push_back(writer.sumTerms({outer, own, lanes, column}));
  auto readSquare = [&](ArrayRef<Value> places) {
    return transposeSquare(
        b, llvm::map_to_vector(places, [&](Value place) -> Value {
          return vector::LoadOp::create(b, type, input, place);
        }));
  };
  auto readOne = [&](ArrayRef<Value> places) -> SmallVector<Value> {
    auto elements = llvm::map_to_vector(places, [&](Value place) -> Value {
      return memref::LoadOp::create(b, input, place);
    });
    return {vector::FromElementsOp::create(b, type, elements)};
  };
  Value whole = b.mul(b.div(depth, lanes), lanes);
  sums = emitSteps(starts, b.index(0), whole, lanes, sums, readSquare);
  sums = emitSteps(starts, whole, depth, 1, sums, readOne);
  for (auto [v, own] : llvm::enumerate(rows))
    for (int64_t column : llvm::seq(schedule.columns))
      writer.finishColumn({outer, own, lanes, column},
                          sums[v * schedule.columns + column]);
}

void NarrowEmitter::emitTask(ArrayRef<Value> task) {
  outer.assign(task.begin(), task.end() - 1);
  firstInput = b.dot(outer, llvm::map_to_vector(c.outerDims, [&](unsigned dim) {
                       return getStride(b, operand, dim);
                     }));
  firstInput = b.add(firstInput, c.inputOffset);
  Panels panels = {nullptr, schedule.columns, 1};
  firstWeight = b.mul(getFirstPanel(b, c, panels, sizes, outer),
                      b.mul(depth, schedule.columns));
  Value begin = b.mul(task.back(), schedule.rowsPerTask);
  Value end = b.min(b.add(begin, schedule.rowsPerTask), rowCount);
  Value split = b.mul(b.div(end, schedule.rows), schedule.rows);
  std::optional<int64_t> count = getConstantIntValue(rowCount);
  if (!count || *count >= schedule.rows)
    b.loop(begin, split, schedule.rows,
           [&](Value row) { emitTile(row, /*isLeftover=*/false); });
  if (!count || *count % schedule.rows != 0)
    b.loop(split, end, schedule.lanes,
           [&](Value row) { emitTile(row, /*isLeftover=*/true); });
}

void NarrowEmitter::emit() {
  Sizes counts = pick(sizes, c.outerDims);
  counts.push_back(b.ceilDiv(rowCount, schedule.rowsPerTask));
  emitTasks(b, counts, schedule.getName(),
            schedule.rowsPerTask / schedule.rows * schedule.cyclesPerTile,
            [&](ArrayRef<Value> task) { emitTask(task); });
}

void qops::emitNarrowKernel(TensorBuilder &b, const MatrixProduct &c,
                            const NarrowSchedule &schedule,
                            const PackedOperands &operands, Value output) {
  Sizes sizes = c.getSizes(b);
  NarrowEmitter(b, c, schedule, sizes, operands, output).emit();
}
