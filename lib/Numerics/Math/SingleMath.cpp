//===- SingleMath.cpp - Functions of f32, computed in f32 -----------------===//
//
// These are most of a softmax or a GELU, so they trade a few units in the last
// place for few instructions. Coefficients that are not fractions are fits with
// the least largest relative error.
//
//===----------------------------------------------------------------------===//

#include "Terms.h"

namespace mlir::qops::numerics::terms {

/// `exp(x) = 2^n * exp(r)`, with an integer `n` and `|r| <= ln(2) / 2`.
static Term exp(Term given) {
  // A subnormal product would take a hundred cycles, so those results are 0.
  constexpr double kLowest = -86.9, kHighest = 89;
  Term x = clamp(given, kLowest, kHighest);
  // The low bits of `shifted` are the exponent field of `2^(n - 1)`, which is
  // finite even for the largest `n`, where `2^n` would overflow.
  constexpr double kShift = 0x1.8p23 + 126, kLn2High = 0x1.62e4p-1;
  Term shifted = fma(x, kLog2e, kShift), n = shifted - kShift;
  Term r = fma(n, kLn2High - kLn2, fma(n, -kLn2High, x));
  Term twice = polynomial(
      r, {2, 2, 1, 0.333331526, 0.0833337084, 0.0167264007, 0.00278026192});
  Term y = twice * bitcast(bitcast(shifted) << 23);
  return select(given < kLowest, 0, y);
}

/// `log(2^n * m) = n * ln(2) + 2 * atanh((m - 1) / (m + 1))`, with `m` within a
/// factor of `sqrt(2)` of 1.
static Term log(Term x) {
  constexpr int64_t kRootHalfBits = 0x3F3504F3;
  Term isSubnormal = x < 0x1p-126;
  Term bits = bitcast(select(isSubnormal, x * 0x1p23, x));
  Term exponent = (bits - integer(kRootHalfBits)) >> 23;
  Term m = bitcast(bits - (exponent << 23)), n = toFloat(exponent);
  n = select(isSubnormal, n - 23, n);
  Term s = (m - 1) / (m + 1);
  Term y = fma(n, kLn2,
               s * series(s * s, 5, [](int k) { return 2.0 / (2 * k + 1); }));
  y = select(x < kInfinity, y, x);
  y = select(x < 0, kNaN, y);
  return select(x == 0, -kInfinity, y);
}

/// `x * p(x^2) / q(x^2)` up to `limit`, where the function rounds to 1.
static Term saturate(Term x, double limit, const std::vector<double> &p,
                     const std::vector<double> &q) {
  x = clamp(x, -limit, limit);
  Term square = x * x, numerator = x * polynomial(square, p);
  return clamp(numerator / polynomial(square, q), -1, 1);
}

static Term erf(Term x) {
  return saturate(x, 4,
                  {1.12837911, 0.190407678, 0.052748885, 0.00376566895,
                   0.000284883834, 2.05007746e-06},
                  {1, 0.502077162, 0.114109613, 0.0149693219, 0.00116254797,
                   3.80916717e-05});
}

static Term tanh(Term x) {
  return saturate(
      x, 9, {1, 0.134158596, 0.00353707862, 2.12993873e-05, 1.43330272e-08},
      {1, 0.467491865, 0.0260344911, 0.000335377263, 8.17188948e-07});
}

FormulaTable defineSingleMath() {
  FormulaTable table(32);
  table.add("math.erf", erf);
  table.add("math.exp", exp);
  table.add("math.log", log);
  table.add("math.log1p", [](Term x) { return log1p(x, log); });
  table.add("math.rsqrt", rsqrt);
  table.add("math.tanh", tanh);
  return table;
}

} // namespace mlir::qops::numerics::terms
