//===- OrderZeros.cpp - Minima and maxima that take -0 to be below +0 -----===//
//
// Upstream expands each of these ops to a comparison and a select, which gives
// the second operand if both are zeros. Equal operands differ only in their
// sign bit, so `and` gives the larger and `or` the smaller.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {
#define GEN_PASS_DEF_ORDERZEROSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static bool isMaximum(Operation *op) {
  return isa<arith::MaximumFOp, arith::MaxNumFOp>(op);
}

static bool mayGiveWrongZero(Operation *op) {
  // With a flag, these two are the bounds of a rounding.
  if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op) &&
      cast<arith::ArithFastMathInterface>(op)
              .getFastMathFlagsAttr()
              .getValue() != arith::FastMathFlags::none)
    return false;
  APFloat second(0.0F);
  return !matchPattern(op->getOperand(1), m_ConstantFloat(&second)) ||
         (second.isZero() && second.isNegative() == isMaximum(op));
}

static void orderZeros(Operation *op) {
  ScalarBuilder b(op->getLoc(), op);
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Type type = lhs.getType(),
       word =
           b.getIntegerType(getElementTypeOrSelf(type).getIntOrFloatBitWidth());
  if (auto shaped = dyn_cast<ShapedType>(type))
    word = shaped.clone(word);
  Value left = arith::BitcastOp::create(b, word, lhs),
        right = arith::BitcastOp::create(b, word, rhs);
  Value tie = arith::BitcastOp::create(
      b, type, isMaximum(op) ? b.both(left, right) : b.either(left, right));
  op->getResult(0).replaceAllUsesWith(
      b.select(b.equal(lhs, rhs), tie, b.clone(*op)->getResult(0)));
  op->erase();
}

namespace {
struct OrderZerosPass : qops::impl::OrderZerosPassBase<OrderZerosPass> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
              arith::MinNumFOp>(op) &&
          mayGiveWrongZero(op))
        orderZeros(op);
    });
  }
};
} // namespace
