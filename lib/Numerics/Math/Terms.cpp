//===- Terms.cpp - Writing a formula as C++ expressions -------------------===//

#include "Terms.h"

#include <algorithm>
#include <cstring>

namespace mlir::qops::numerics::terms {

using Kind = Formula::Kind;
using Op = Formula::Op;

Term::Term(Formula &formula, Formula::Step step)
    : kind(step.kind), formula(&formula), position(formula.steps.size()) {
  formula.steps.push_back(step);
}

Term integer(int64_t value) {
  Term term = 0;
  term.kind = Kind::Integer;
  term.bits = value;
  return term;
}

static uint64_t encode(Term constant, unsigned width) {
  if (constant.kind == Kind::Integer)
    return width == 64 ? constant.bits : constant.bits & UINT32_MAX;
  if (width == 64) {
    uint64_t bits = 0;
    std::memcpy(&bits, &constant.number, sizeof bits);
    return bits;
  }
  auto single = static_cast<float>(constant.number);
  uint32_t bits = 0;
  std::memcpy(&bits, &single, sizeof bits);
  return bits;
}

Term bind(Formula &formula, Term constant) {
  return {formula,
          {Op::Constant, constant.kind, {}, encode(constant, formula.width)}};
}

/// Some operand must not be a constant.
static Term append(Op op, Kind kind, std::initializer_list<Term> operands) {
  Formula &formula =
      *std::find_if(operands.begin(), operands.end(), [](const Term &term) {
         return term.formula;
       })->formula;
  Formula::Step step{op, kind};
  size_t count = 0;
  for (const Term &term : operands)
    step.operands[count++] =
        (term.formula ? term : bind(formula, term)).position;
  return {formula, step};
}

Term operator+(Term x, Term y) { return append(Op::Add, x.kind, {x, y}); }
Term operator-(Term x, Term y) { return append(Op::Sub, x.kind, {x, y}); }
Term operator*(Term x, Term y) { return append(Op::Mul, x.kind, {x, y}); }
Term operator/(Term x, Term y) { return append(Op::Div, x.kind, {x, y}); }
Term operator-(Term x) { return append(Op::Negate, x.kind, {x}); }
Term operator<(Term x, Term y) { return append(Op::Less, Kind::Flag, {x, y}); }
Term operator==(Term x, Term y) {
  return append(Op::Equal, Kind::Flag, {x, y});
}
Term operator&(Term x, Term y) { return append(Op::And, x.kind, {x, y}); }
Term operator|(Term x, Term y) { return append(Op::Or, x.kind, {x, y}); }
Term operator^(Term x, Term y) { return append(Op::Xor, x.kind, {x, y}); }
Term operator<<(Term x, int count) {
  return append(Op::ShiftLeft, x.kind, {x, integer(count)});
}
Term operator>>(Term x, int count) {
  return append(Op::ShiftRight, x.kind, {x, integer(count)});
}
Term shiftRightUnsigned(Term x, int count) {
  return append(Op::ShiftRightUnsigned, x.kind, {x, integer(count)});
}

Term fma(Term x, Term y, Term z) { return append(Op::Fma, x.kind, {x, y, z}); }
Term abs(Term x) { return append(Op::Abs, x.kind, {x}); }
Term sqrt(Term x) { return append(Op::Sqrt, x.kind, {x}); }
Term floor(Term x) { return append(Op::Floor, x.kind, {x}); }
Term withSignOf(Term size, Term model) {
  return append(Op::CopySign, size.kind, {size, model});
}
Term select(Term condition, Term ifTrue, Term ifFalse) {
  return append(Op::Select, ifTrue.kind, {condition, ifTrue, ifFalse});
}
Term bitcast(Term x) {
  return append(Op::Bitcast,
                x.kind == Kind::Float ? Kind::Integer : Kind::Float, {x});
}
Term toFloat(Term x) { return append(Op::ToFloat, Kind::Float, {x}); }

Term clamp(Term x, double lowest, double highest) {
  x = select(x < lowest, lowest, x);
  return select(highest < x, highest, x);
}

Term polynomial(Term x, const std::vector<double> &coefficients) {
  return series(x, static_cast<int>(coefficients.size()),
                [&](int n) { return coefficients[n]; });
}

Term series(Term x, int count, const std::function<double(int)> &coefficient) {
  Term sum = coefficient(count - 1);
  for (int n = count - 2; n >= 0; --n)
    sum = fma(sum, x, coefficient(n));
  return sum;
}

double getExpTerm(double x, int n) {
  double term = 1;
  for (int factor = 1; factor <= n; ++factor)
    term *= x / factor;
  return term;
}

void FormulaTable::add(std::string_view name, Term (*function)(Term)) {
  Formula &formula = formulas[name] = {width};
  formula.result = function({formula, {Op::Argument, Kind::Float}}).position;
}

void FormulaTable::add(std::string_view name, Term (*function)(Term, Term),
                       Kind second) {
  Formula &formula = formulas[name] = {width};
  Term x(formula, {Op::Argument, Kind::Float});
  formula.result =
      function(x, {formula, {Op::Argument, second, {}, 1}}).position;
}

const Formula *FormulaTable::find(std::string_view name) const {
  auto found = formulas.find(name);
  return found == formulas.end() ? nullptr : &found->second;
}

} // namespace mlir::qops::numerics::terms
