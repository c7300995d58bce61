//===- EmulatedFma.cpp - Fused multiply-adds on SSE2 ----------------------===//
//
// The product of two `f32` is exact in `f64`, but the sum is not. Rounding it
// twice can be wrong only if the first rounding gives a tie in `f32`, which is
// rare. A vector with such a lane is added again, and rounded to odd: of two
// neighbours, to the one whose last bit is set. That is never a tie.
//
//===----------------------------------------------------------------------===//

#include "EmulatedFma.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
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

/// Whether a lane of `sum` may lie halfway between two `f32`, of which
/// `rounded` has one.
static Value mayHaveTie(ScalarBuilder &b, Value sum, Value rounded) {
  auto type = cast<VectorType>(sum.getType());
  Type words = type.clone(b.getI32Type());
  constexpr int64_t kDroppedBits = 29, kLeastNormal = 1 << 23;
  Value low =
      b.convert(arith::BitcastOp::create(b, type.clone(b.getI64Type()), sum),
                b.getI32Type());
  Value isHalf = b.equal(b.both(low, b.like(low, (1 << kDroppedBits) - 1)),
                         b.like(low, 1 << (kDroppedBits - 1)));
  // A subnormal drops more bits. A sum that rounds to 0 is exact or no tie.
  Value size = b.both(arith::BitcastOp::create(b, words, rounded),
                      b.like(low, INT32_MAX));
  Value isTiny =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ult, b.add(size, -1),
                            b.like(size, kLeastNormal));
  return vector::ReductionOp::create(b, vector::CombiningKind::OR,
                                     b.either(isHalf, isTiny));
}

void qops::emulateFmas(Operation *root) {
  root->walk([](math::FmaOp op) {
    auto type = dyn_cast<VectorType>(op.getType());
    if (!type || type.getRank() != 1 || !type.getElementType().isF32())
      return;
    ScalarBuilder b(op.getLoc(), op);
    auto wide = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return b.convert(operand, b.getF64Type());
    });
    Value product = b.mul(wide[0], wide[1]), sum = b.add(product, wide[2]);
    Value rounded = b.toF32(sum), isRare = mayHaveTie(b, sum, rounded);
    isRare = LLVM::ExpectOp::create(b, isRare, b.boolean(false));
    op.replaceAllUsesWith(b.valueIf(
        isRare, [&] { return b.toF32(addRoundingToOdd(b, product, wide[2])); },
        rounded));
    op.erase();
  });
}
