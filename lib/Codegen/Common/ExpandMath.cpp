//===- ExpandMath.cpp - Functions as polynomials --------------------------===//
//
// A C library's `exp` is a call for each lane, and differs from one library to
// the next. Polynomials are plain IEEE arithmetic, so they vectorize, and give
// the same bits on every CPU and GPU. `tanh` and `log1p` are upstream's. Its
// `exp` and `erf`, which are most of a softmax and a GELU, take two and four
// times the instructions of these fits, and its `log` mistakes subnormals.
// The functions that need more than `f32` on the way are in `WideMath.cpp`.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "WideMath.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The lowest power comes first.
static Value evaluatePolynomial(ScalarBuilder &b, Value x,
                                ArrayRef<double> coefficients) {
  Value sum = b.constant(x.getType(), coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = math::FmaOp::create(b, sum, x, b.constant(x.getType(), coefficient));
  return sum;
}

static Value getBits(ScalarBuilder &b, Value x) {
  auto shaped = dyn_cast<ShapedType>(x.getType());
  return arith::BitcastOp::create(
      b, shaped ? shaped.clone(b.getI32Type()) : Type(b.getI32Type()), x);
}

/// NaN passes through unchanged.
static Value clamp(ScalarBuilder &b, Value x, double lowest, double highest) {
  Value low = b.constant(x.getType(), lowest),
        high = b.constant(x.getType(), highest);
  x = b.select(b.less(x, low), low, x);
  return b.select(b.less(high, x), high, x);
}

/// `exp(x) = 2^n * exp(r)`, with an integer `n` and `|r| <= ln(2) / 2`.
static LogicalResult expandExp(math::ExpOp op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op).isF32())
    return rewriter.notifyMatchFailure(op, "is not of f32");
  ScalarBuilder b(op.getLoc(), rewriter);
  Type type = op.getType();
  auto number = [&](double value) { return b.constant(type, value); };
  // A subnormal product would take a hundred cycles, so those results are 0.
  constexpr double kLowest = -86.9, kHighest = 89;
  Value x = clamp(b, op.getOperand(), kLowest, kHighest);
  // The low bits of `shifted` are the exponent field of `2^(n - 1)`, which is
  // finite even for the largest `n`, where `2^n` would overflow.
  Value shift = number(0x1.8p23 + 126);
  Value shifted =
      math::FmaOp::create(b, x, number(llvm::numbers::log2e), shift);
  Value n = b.sub(shifted, shift);
  constexpr double kLn2High = 0x1.62e4p-1;
  Value r = math::FmaOp::create(b, n, number(-kLn2High), x);
  r = math::FmaOp::create(b, n, number(kLn2High - llvm::numbers::ln2), r);
  Value twice = evaluatePolynomial(
      b, r, {2, 2, 1, 0.333331526, 0.0833337084, 0.0167264007, 0.00278026192});

  Value bits = getBits(b, shifted);
  Value power = arith::BitcastOp::create(
      b, type, arith::ShLIOp::create(b, bits, b.like(bits, 23)));
  rewriter.replaceOp(op, b.select(b.less(op.getOperand(), number(kLowest)),
                                  number(0), b.mul(twice, power)));
  return success();
}

/// `log(2^n * m) = n * ln(2) + 2 * atanh((m - 1) / (m + 1))`, with `m` within a
/// factor of `sqrt(2)` of 1.
static LogicalResult expandLog(math::LogOp op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op).isF32())
    return rewriter.notifyMatchFailure(op, "is not of f32");
  ScalarBuilder b(op.getLoc(), rewriter);
  Value x = op.getOperand();
  auto number = [&](double value) { return b.constant(x.getType(), value); };
  constexpr int64_t kRootHalfBits = 0x3F3504F3;
  Value isSubnormal = b.less(x, number(0x1p-126));
  Value bits = getBits(b, b.select(isSubnormal, b.mul(x, number(0x1p23)), x));
  Value fraction = b.like(bits, 23);
  Value exponent =
      arith::ShRSIOp::create(b, b.add(bits, -kRootHalfBits), fraction);
  Value m = arith::BitcastOp::create(
      b, x.getType(),
      b.sub(bits, arith::ShLIOp::create(b, exponent, fraction)));
  Value n = b.toF32(exponent), below = b.add(m, -1);
  n = b.select(isSubnormal, b.add(n, -23), n);
  Value s = b.div(below, b.add(m, 1));
  Value series =
      b.mul(s, evaluatePolynomial(b, b.mul(s, s),
                                  {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9}));
  Value y = math::FmaOp::create(b, n, number(llvm::numbers::ln2), series);
  y = b.select(b.less(x, number(INFINITY)), y, x);
  y = b.select(b.less(x, number(0)), number(NAN), y);
  rewriter.replaceOp(op, b.select(b.equal(x, number(0)), number(-INFINITY), y));
  return success();
}

/// `x * p(x^2) / q(x^2)`, up to where the function rounds to 1.
static LogicalResult expandErf(math::ErfOp op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op).isF32())
    return rewriter.notifyMatchFailure(op, "is not of f32");
  ScalarBuilder b(op.getLoc(), rewriter);
  Value x = clamp(b, op.getOperand(), -4, 4), square = b.mul(x, x);
  Value p = evaluatePolynomial(b, square,
                               {1.12837911, 0.190407678, 0.052748885,
                                0.00376566895, 0.000284883834, 2.05007746e-06});
  Value q = evaluatePolynomial(b, square,
                               {1, 0.502077162, 0.114109613, 0.0149693219,
                                0.00116254797, 3.80916717e-05});
  rewriter.replaceOp(op, clamp(b, b.div(b.mul(x, p), q), -1, 1));
  return success();
}

namespace {
struct ExpandMathPass : qops::impl::ExpandMathPassBase<ExpandMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(expandExp).add(expandLog).add(expandErf);
    populateWideMathPatterns(patterns);
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      return name == "math.log1p" || name == "math.tanh";
    });
    populateMathF32ExpansionPatterns(patterns, [](StringRef name) {
      return llvm::is_contained(
          {"math.erf", "math.exp", "math.log", "math.log1p", "math.tanh"},
          name);
    });
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
