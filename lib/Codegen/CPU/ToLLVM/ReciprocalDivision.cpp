//===- ReciprocalDivision.cpp - Rounding x / s by multiplying -------------===//

#include "ReciprocalDivision.h"

#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

/// How far off the reciprocals are: more than their own roundings and that of
/// the quotient, even where they are subnormal.
constexpr float kMargin = 0x1p-20F;

/// Adding this rounds a float to an integer, which is then in its low bits. For
/// quotients too large for that, the two products differ by more than 1, so the
/// fallback runs.
constexpr float kRounder = 0x1.8p23F;

std::optional<Quotient> Quotient::match(ScalarBuilder &b, Value value) {
  auto choice = value.getDefiningOp<arith::SelectOp>();
  if (!choice || !matchPattern(choice.getFalseValue(), m_AnyZeroFloat()))
    return std::nullopt;
  auto division = choice.getTrueValue().getDefiningOp<arith::DivFOp>();
  auto test = choice.getCondition().getDefiningOp<arith::CmpFOp>();
  if (!division || !test || test.getPredicate() != arith::CmpFPredicate::ORD ||
      test.getLhs() != division || test.getRhs() != division)
    return std::nullopt;
  Value s = getRepeated(b, division.getRhs());
  return s ? std::optional(
                 Quotient{division.getLhs(), s, {division, test, choice}})
           : std::nullopt;
}

SmallVector<Value>
Quotient::round(ScalarBuilder &b, int64_t lanes, Value offset,
                function_ref<SmallVector<Value>()> divide) const {
  auto repeat = [&](Value scalar) {
    return splitVector(b, scalar, lanes).front();
  };
  // The reciprocal of a subnormal can overflow, and NaN is always uncertain.
  Value isNormal = b.lessEqual(b.f32(FLT_MIN), s);
  Value reciprocal = b.select(isNormal, b.div(b.f32(1), s), b.f32(NAN));
  Value below = repeat(b.mul(reciprocal, b.f32(1 - kMargin)));
  Value above = repeat(b.mul(reciprocal, b.f32(1 + kMargin)));
  Value rounder = repeat(b.f32(kRounder));
  Value origin =
      repeat(b.sub(b.i32(llvm::bit_cast<int32_t>(kRounder)), offset));

  SmallVector<Value> words;
  Value agree;
  for (Value piece : splitVector(b, x, lanes)) {
    Value low = math::FmaOp::create(b, piece, below, rounder);
    Value isSame = b.equal(low, math::FmaOp::create(b, piece, above, rounder));
    agree = agree ? b.both(agree, isSame) : isSame;
    words.push_back(
        b.sub(arith::BitcastOp::create(b, origin.getType(), low), origin));
  }
  Value isCertain =
      vector::ReductionOp::create(b, vector::CombiningKind::AND, agree);
  auto choice = scf::IfOp::create(b, ValueRange(words).getTypes(), isCertain,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(choice.thenBlock());
  scf::YieldOp::create(b, words);
  b.setInsertionPointToStart(choice.elseBlock());
  scf::YieldOp::create(b, divide());
  return choice.getResults();
}
