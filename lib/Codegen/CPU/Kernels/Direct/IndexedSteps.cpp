//===- IndexedSteps.cpp - Steps whose input is in registers ---------------===//

#include "IndexedSteps.h"

#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

/// The `part`th `length` elements of `first`, and then those of `second`.
static Value joinParts(ScalarBuilder &b, Value first, Value second,
                       int64_t part, int64_t length) {
  int64_t size = cast<VectorType>(first.getType()).getNumElements();
  return vector::ShuffleOp::create(
      b, first, second,
      llvm::map_to_vector(llvm::seq(2 * length), [&](int64_t i) {
        return i / length * size + part * length + i % length;
      }));
}

static void tradeHalves(ScalarBuilder &b, MutableArrayRef<Value> sums,
                        size_t vectors) {
  for (size_t first = 0; first < sums.size(); first += 2 * vectors)
    for (size_t index : llvm::seq(first, first + vectors)) {
      Value upper = sums[index], lower = sums[index + vectors];
      sums[index] = joinParts(b, upper, lower, 0, 2);
      sums[index + vectors] = joinParts(b, upper, lower, 1, 2);
    }
}

SmallVector<Value> qops::pairRows(ScalarBuilder &b, const DotInstruction &dot,
                                  SmallVector<Value> sums, int64_t height) {
  if (dot.rows == 1)
    return sums;
  size_t vectors = sums.size() / height;
  if (height % 2 != 0)
    sums.append(llvm::to_vector(ArrayRef(sums).take_back(vectors)));
  tradeHalves(b, sums, vectors);
  return sums;
}

SmallVector<Value> qops::unpairRows(ScalarBuilder &b, const DotInstruction &dot,
                                    SmallVector<Value> sums, int64_t height) {
  if (dot.rows == 1)
    return sums;
  size_t vectors = sums.size() / llvm::alignTo(height, 2);
  tradeHalves(b, sums, vectors);
  sums.truncate(height * vectors);
  return sums;
}

/// The input operand of each instruction of `step`, taken from the `held` rows.
static SmallVector<Value> pickInputs(ScalarBuilder &b,
                                     const DotInstruction &dot,
                                     ArrayRef<Value> held, int64_t step) {
  SmallVector<Value> inputs;
  for (size_t row = 0; row < held.size(); row += dot.rows) {
    if (dot.rows == 1)
      inputs.push_back(b.createOrFold<vector::ExtractStridedSliceOp>(
          held[row], step * dot.depth, dot.depth, /*strides=*/1));
    else
      inputs.push_back(joinParts(b, held[row],
                                 held[std::min(row + 1, held.size() - 1)], step,
                                 dot.depth));
  }
  return inputs;
}

/// Loads each row once, and emits the `steps` that this load serves.
static SmallVector<Value>
emitStepsOfOneLoad(ScalarBuilder &b, const DirectSchedule &schedule,
                   ArrayRef<InputRow> rows, Value offset, Value weights,
                   Value firstStep, int64_t steps, ValueRange initial) {
  const DotInstruction &dot = *schedule.dot;
  auto load = [&](Value buffer, Value start, int64_t length) -> Value {
    return vector::LoadOp::create(
        b, VectorType::get(length, getElementTypeOrSelf(buffer)), buffer,
        start);
  };
  auto held = llvm::map_to_vector(rows, [&](const InputRow &row) {
    return load(row.buffer, b.add(offset, row.offset), steps * dot.depth);
  });

  SmallVector<Value> sums(initial);
  int64_t vectors = sums.size() / llvm::alignTo(rows.size(), dot.rows);
  int64_t stride = schedule.getColumns() * dot.depth;
  int64_t operand = schedule.lanes * dot.depth / dot.rows;
  // The weights of an `smlal` are half a register, and are loaded in twos.
  int64_t perLoad = dot.getStepBytes() == 2 ? 2 : 1;
  Value start = b.mul(firstStep, stride);
  for (int64_t step : llvm::seq(steps)) {
    SmallVector<Value> inputs = pickInputs(b, dot, held, step);
    for (int64_t index = 0, end = vectors * dot.rows; index < end;) {
      Value loaded =
          load(weights, b.add(start, step * stride + index * operand),
               std::min(perLoad, end - index) * operand);
      for (Value w : splitVector(b, loaded, operand)) {
        for (auto [group, x] : llvm::enumerate(inputs)) {
          int64_t row = group * dot.rows + index % dot.rows;
          Value &sum = sums[row * vectors + index / dot.rows];
          sum = dot.rows == 1 ? emitDot(b, dot, x, w, sum)
                              : emitMatrixDot(b, dot, x, w, sum);
        }
        ++index;
      }
    }
  }
  return sums;
}

SmallVector<Value> qops::emitIndexedSteps(ScalarBuilder &b,
                                          const DirectSchedule &schedule,
                                          ArrayRef<InputRow> rows, Value offset,
                                          Value weights, Value firstStep,
                                          Value count, ValueRange sums) {
  auto emitLoop = [&](Value begin, Value end, int64_t steps, ValueRange from) {
    return b.loop(begin, end, steps, from, [&](Value step, ValueRange inner) {
      Value start = b.add(offset, b.mul(step, schedule.dot->depth));
      return emitStepsOfOneLoad(b, schedule, rows, start, weights,
                                b.add(firstStep, step), steps, inner);
    });
  };
  // Steps that do not fill a register are loaded one by one, so that no load
  // passes the end of the contiguous part of K.
  int64_t full = schedule.dot->stepsPerLoad;
  Value split = b.mul(b.div(count, full), full);
  return emitLoop(split, count, 1, emitLoop(b.index(0), split, full, sums));
}
