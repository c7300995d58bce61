//===- ElementwiseOps.cpp - Lowering relu and add -------------------------===//

#include "Output.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::qops;

static Parts lowerRelu(OpLowering &b, ReluOp op) {
  Operand x = b.read(op.getInput());
  Value zero = b.getRealZero(x);
  Value y = b.map(b.sizes(x.data), zero.getType(), b.each(x.data),
                  [&](ValueRange v) -> Value {
                    if (!x.quantization)
                      return b.select(b.lessEqual(v[0], zero), zero, v[0]);
                    if (x.quantization->isSigned())
                      return b.max(v[0], zero);
                    return arith::MaxUIOp::create(b, v[0], zero);
                  });
  return withParametersOf(y, x);
}

static Parts lowerAdd(OpLowering &b, AddOp op) {
  Operand lhs = b.read(op.getLhs()), rhs = b.read(op.getRhs());
  Access left = {lhs.data, {}}, right = {rhs.data, {}};
  Output output(b, b.broadcast(left, right));
  if (!lhs.quantization)
    return output.compute({left, right}, /*mayBeNaN=*/true,
                          [&](ValueRange v) { return b.add(v[0], v[1]); });

  Value leftRatio = b.div(lhs.scale, output.getScale());
  Value rightRatio = b.div(rhs.scale, output.getScale());
  // With finite ratios only one term can overflow: the fma rounds once.
  bool mayBeNaN = !isFiniteConstant(leftRatio) || !isFiniteConstant(rightRatio);
  return output.compute({left, right}, mayBeNaN, [&](ValueRange v) -> Value {
    Value x = b.center(v[0], lhs.zeroPoint, *lhs.quantization);
    Value y = b.center(v[1], rhs.zeroPoint, *rhs.quantization);
    return math::FmaOp::create(b, x, leftRatio, b.mul(y, rightRatio));
  });
}

void qops::addElementwiseLowerings(LoweringPatterns &patterns) {
  patterns.add<ReluOp>(lowerRelu);
  patterns.add<AddOp>(lowerAdd);
}
