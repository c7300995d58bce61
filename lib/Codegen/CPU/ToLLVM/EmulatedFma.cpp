//===- EmulatedFma.cpp - Fused multiply-adds on SSE2 ----------------------===//
//
// The product of two `f32` is exact in `f64`, but the sum is not, and rounding
// it twice can be wrong. So an inexact sum is first rounded to odd: of its two
// neighbours, to the one whose last bit is set. That is never a tie in `f32`.
//
//===----------------------------------------------------------------------===//

#include "EmulatedFma.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "qops/Builders/ScalarBuilder.h"

using namespace mlir;
using namespace mlir::qops;

static Value addRoundingToOdd(ScalarBuilder &b, Value lhs, Value rhs) {
  auto type = cast<VectorType>(lhs.getType());
  Value sum = b.add(lhs, rhs), added = b.sub(sum, lhs);
  Value leftLost = b.sub(lhs, b.sub(sum, added));
  Value lost = b.add(leftLost, b.sub(rhs, added));
  // Negative if the sum was rounded away from zero, and NaN if it is infinite.
  Value direction = b.mul(lost, sum), zero = b.like(sum, 0);
  Value isAway = b.less(direction, zero);
  Value isInexact = b.either(isAway, b.less(zero, direction));
  Value bits = arith::BitcastOp::create(b, type.clone(b.getI64Type()), sum);
  Value truncated = b.add(bits, b.convert(isAway, b.getI64Type()));
  Value odd = b.either(
      truncated, b.convert(isInexact, b.getI64Type(), /*isSigned=*/false));
  return arith::BitcastOp::create(b, type, odd);
}

void qops::emulateFmas(Operation *root) {
  root->walk([](math::FmaOp op) {
    auto type = dyn_cast<VectorType>(op.getType());
    if (!type || !type.getElementType().isF32())
      return;
    ScalarBuilder b(op.getLoc(), op);
    auto wide = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return b.convert(operand, b.getF64Type());
    });
    op.replaceAllUsesWith(
        b.toF32(addRoundingToOdd(b, b.mul(wide[0], wide[1]), wide[2])));
    op.erase();
  });
}
