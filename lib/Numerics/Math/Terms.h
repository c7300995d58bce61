//===- Terms.h - Writing a formula as C++ expressions -----------*- C++ -*-===//

#ifndef QOPS_LIB_NUMERICS_MATH_TERMS_H
#define QOPS_LIB_NUMERICS_MATH_TERMS_H

#include "qops/Numerics/Math.h"

#include <functional>
#include <limits>
#include <map>

namespace mlir::qops::numerics::terms {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kPi = 0x1.921fb54442d18p1, kLn2 = 0x1.62e42fefa39efp-1;
constexpr double kLog2e = 0x1.71547652b82fep0;

/// A step of a formula, or a constant, which joins the formula of the first
/// term that it meets. Each operation on terms appends a step.
struct Term {
  Term(double number) : number(number) {}
  Term(Formula &formula, Formula::Step step);

  Formula::Kind kind = Formula::Kind::Float;
  /// Null for a constant.
  Formula *formula = nullptr;
  uint16_t position = 0;
  double number = 0;
  int64_t bits = 0;
};

Term integer(int64_t value);

/// `constant` as a step of `formula`.
Term bind(Formula &formula, Term constant);

Term operator+(Term x, Term y);
Term operator-(Term x, Term y);
Term operator*(Term x, Term y);
Term operator/(Term x, Term y);
Term operator-(Term x);
Term operator<(Term x, Term y);
Term operator==(Term x, Term y);
Term operator&(Term x, Term y);
Term operator|(Term x, Term y);
Term operator^(Term x, Term y);
Term operator<<(Term x, int count);
Term operator>>(Term x, int count);
Term shiftRightUnsigned(Term x, int count);

Term fma(Term x, Term y, Term z);
Term abs(Term x);
Term sqrt(Term x);
Term floor(Term x);
Term withSignOf(Term size, Term model);
Term select(Term condition, Term ifTrue, Term ifFalse);
/// From a float to an integer, or back.
Term bitcast(Term x);
Term toFloat(Term x);

/// NaN passes through unchanged.
Term clamp(Term x, double lowest, double highest);

/// The lowest power comes first.
Term polynomial(Term x, const std::vector<double> &coefficients);

/// The sum of `coefficient(n) * x^n` for `n < count`.
Term series(Term x, int count, const std::function<double(int)> &coefficient);

/// `x^n / n!`.
double getExpTerm(double x, int n);

inline double alternate(int n) { return n % 2 == 0 ? 1 : -1; }

/// Formulas of one width, by the name of their op.
class FormulaTable {
public:
  explicit FormulaTable(unsigned width) : width(width) {}

  void add(std::string_view name, Term (*function)(Term));
  void add(std::string_view name, Term (*function)(Term, Term),
           Formula::Kind second = Formula::Kind::Float);
  const Formula *find(std::string_view name) const;

private:
  unsigned width;
  std::map<std::string_view, Formula> formulas;
};

/// For `f32` in `f32`, for `f32` in `f64`, and for `f64`.
FormulaTable defineSingleMath();
FormulaTable defineWideMath();
FormulaTable defineDoubleMath();

// What those have in common.

Term rsqrt(Term x);

/// `1 + x` loses digits of a small `x`, which a quotient puts back.
Term log1p(Term x, Term (*log)(Term));

/// Each of the series' `count` terms gives 2.5 bits.
Term atan2(Term y, Term x, int count);

/// C's `pow` with its special cases, given `size = |x|^y`.
Term completePow(Term x, Term y, Term size);

} // namespace mlir::qops::numerics::terms

#endif // QOPS_LIB_NUMERICS_MATH_TERMS_H
