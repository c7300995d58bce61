//===- CommonMath.cpp - Formulas that hold at any precision ---------------===//

#include "Terms.h"

namespace mlir::qops::numerics::terms {

Term rsqrt(Term x) { return 1 / sqrt(x); }

Term log1p(Term x, Term (*log)(Term)) {
  Term sum = x + 1, y = log(sum);
  y = y * (x / (sum - 1));
  y = select(sum == 1, x, y);
  return select(x == kInfinity, x, y);
}

/// Reflects the point into the first eighth of a turn, and if it is then above
/// half of that, measures from the diagonal.
Term atan2(Term y, Term x, int count) {
  constexpr double kTanOfSixteenthTurn = 0.41421356237309515;
  Term isSteep = abs(x) < abs(y);
  Term rise = abs(select(isSteep, x, y)), run = abs(select(isSteep, y, x));
  Term isHigh = run * kTanOfSixteenthTurn < rise;
  Term t = select(isHigh, rise - run, rise) / select(isHigh, rise + run, run);
  Term angle = fma(
      t, series(t * t, count, [](int k) { return alternate(k) / (2 * k + 1); }),
      select(isHigh, kPi / 4, 0));
  // Two zeros, or two infinities, have no quotient.
  angle = select(rise == run, select(run == 0, 0, kPi / 4), angle);
  angle = select(isSteep, kPi / 2 - angle, angle);
  angle = select(withSignOf(1, x) < 0, kPi - angle, angle);
  return withSignOf(angle, y);
}

Term completePow(Term x, Term y, Term size) {
  auto isWhole = [](Term real) { return floor(real) == real; };
  // Here `y * log(|x|)` is of 0 and an infinity or a NaN.
  Term isOne = (y == 0) | (x == 1) | ((x == -1) & (abs(y) == kInfinity));
  size = select(isOne, 1, size);
  Term hasNoRealRoot = (x < 0) & (-kInfinity < x);
  return select(isWhole(y), select(isWhole(y * 0.5), size, withSignOf(size, x)),
                select(hasNoRealRoot, kNaN, size));
}

} // namespace mlir::qops::numerics::terms
