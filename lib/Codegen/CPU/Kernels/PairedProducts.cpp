//===- PairedProducts.cpp - Additions in place of products ----------------===//

#include "PairedProducts.h"

#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

/// The 16-bit values of one step, and of a pair of steps.
constexpr int64_t kStepValues = 2, kPairValues = 2 * kStepValues;

Value qops::emitPairedDot(ScalarBuilder &b, const DotInstruction &dot,
                          ArrayRef<Value> x, ArrayRef<Value> w, Value sums) {
  auto add = [&](Value input, Value weights) {
    Value repeated = broadcastWord(b, input, cast<VectorType>(sums.getType()));
    return b.add(vector::BitCastOp::create(b, weights.getType(), repeated),
                 weights);
  };
  Value first = add(x[0], w[1]), second = add(x[1], w[0]);
  return emitLanewiseDot(b, dot, first, second, sums);
}

Value qops::sumWeightPairs(TensorBuilder &b, Value packed, int64_t inputs,
                           int64_t width) {
  int64_t pairs = inputs / kPairValues, stepSize = width * kStepValues;
  int64_t points =
      cast<ShapedType>(packed.getType()).getNumElements() / (inputs * width);
  Type i32 = b.getI32Type();
  if (std::optional<ConstantData> data = ConstantData::of(packed)) {
    ArrayRef<int16_t> weights = data->getElements<int16_t>();
    std::vector<uint32_t> sums(points * width);
    for (int64_t pair : llvm::seq(points * pairs)) {
      const int16_t *w = &weights[2 * pair * stepSize];
      uint32_t *sum = &sums[pair / pairs * width];
      for (int64_t i = 0; i < stepSize; i += kStepValues)
        *sum++ -= w[i] * w[stepSize + i] + w[i + 1] * w[stepSize + i + 1];
    }
    return b.constantTensor(points * width, i32, asBytes(sums), "pairs");
  }

  // Each of a step's two values is summed apart, so that the lanes are
  // neighbours.
  Value weights = b.reshape(packed, {points, pairs, 2, stepSize});
  Indices d = b.loops(3);
  auto at = [&](int64_t index) { return b.getAffineConstantExpr(index); };
  Value zeros = b.fill({b.index(points), b.index(stepSize)}, b.i32(0));
  Value halves = b.reduce(
      {{weights, {d[0], d[2], at(0), d[1]}},
       {weights, {d[0], d[2], at(1), d[1]}}},
      b.each(zeros), [&](ValueRange v) {
        return b.sub(v[2], b.mul(b.convert(v[0], i32), b.convert(v[1], i32)));
      });
  halves = b.reshape(halves, {points * width, kStepValues});
  return b.map(b.index(points * width), i32,
               {{halves, {d[0], at(0)}}, {halves, {d[0], at(1)}}},
               [&](ValueRange v) { return b.add(v[0], v[1]); });
}

Value qops::addInputPairs(ScalarBuilder &b, const DotInstruction &dot,
                          Value even, Value odd, Value sums) {
  int64_t count = cast<VectorType>(even.getType()).getNumElements();
  // Step `step` of each pair of `even`, and then that of `odd`.
  auto take = [&](int64_t step) -> Value {
    auto picks = llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
      return i % kPairValues / kStepValues * count +
             i / kPairValues * kPairValues + step * kStepValues +
             i % kStepValues;
    });
    return vector::ShuffleOp::create(b, even, odd, picks);
  };
  Value first = take(0), second = take(1);
  return emitLanewiseDot(b, dot, first, second, sums);
}

Value qops::totalInputPairs(ScalarBuilder &b, Value sums) {
  for (int64_t half = cast<VectorType>(sums.getType()).getNumElements() / 2;
       half >= 2; half /= 2) {
    SmallVector<Value> halves = splitVector(b, sums, half);
    sums = b.add(halves[0], halves[1]);
  }
  return sums;
}
