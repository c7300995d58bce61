//===- Rounding.cpp - torch-mlir's spelling of a rounding to even ---------===//
//
// TOSA has no such op, so with `f = floor(x)` torch-mlir writes
//
//   down = x - f < 0.5 or (x - f == 0.5 and f == floor(f * 0.5) * 2)
//   y = select(down, f, ceil(x))
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
struct FloatMatcher {
  bool match(Operation *op) const {
    APFloat number(0.0F);
    return matchPattern(op, m_ConstantFloat(&number)) &&
           number.isExactlyValue(expected);
  }

  double expected;
};
} // namespace

void qops::replaceRounding(tosa::SelectOp op) {
  auto floor = op.getOperand(1).getDefiningOp<tosa::FloorOp>();
  if (!floor || floor.getOperand().getType() != op.getType())
    return;
  using matchers::m_Any;
  auto x = matchers::m_Val(floor.getOperand()), f = matchers::m_Val(floor);
  FloatMatcher half{0.5}, two{2};
  auto fraction = m_Op<tosa::SubOp>(x, f);
  auto isEven = m_Op<tosa::EqualOp>(
      f, m_Op<tosa::MulOp>(
             m_Op<tosa::FloorOp>(m_Op<tosa::MulOp>(f, half, m_Any())), two,
             m_Any()));
  auto roundsDown = m_Op<tosa::LogicalOrOp>(
      m_Op<tosa::GreaterOp>(half, fraction),
      m_Op<tosa::LogicalAndOp>(m_Op<tosa::EqualOp>(fraction, half), isEven));
  if (!matchPattern(op.getOperation(),
                    m_Op<tosa::SelectOp>(roundsDown, f, m_Op<tosa::CeilOp>(x))))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  replaceTosaOp(op, math::RoundEvenOp::create(b, floor.getOperand()));
}
