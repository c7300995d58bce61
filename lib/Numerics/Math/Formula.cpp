//===- Formula.cpp - Finding and evaluating formulas ----------------------===//

#include "Terms.h"
#include "qops/Runtime/FloatEnvironment.h"

#include <cassert>
#include <cmath>
#include <cstring>

using namespace mlir::qops;
using namespace mlir::qops::numerics;

constexpr size_t kMostSteps = 1024;

template <typename To, typename From>
static To reinterpret(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <typename Float, typename Bits>
static Bits run(const Formula &formula, uint64_t first, uint64_t second) {
  using Op = Formula::Op;
  using Signed = std::make_signed_t<Bits>;
  assert(formula.steps.size() <= kMostSteps);
  std::array<Bits, kMostSteps> values;
  values[0] = 0;
  auto compute = [&](const Formula::Step &step) -> Bits {
    Bits i = values[step.operands[0]], j = values[step.operands[1]],
         k = values[step.operands[2]];
    auto x = reinterpret<Float>(i), y = reinterpret<Float>(j);
    auto bits = reinterpret<Bits, Float>;
    bool isFloat = formula.steps[step.operands[0]].kind == Formula::Kind::Float;
    switch (step.op) {
    case Op::Argument:
      return step.payload == 0 ? first : second;
    case Op::Constant:
      return step.payload;
    case Op::Add:
      return isFloat ? bits(x + y) : i + j;
    case Op::Sub:
      return isFloat ? bits(x - y) : i - j;
    case Op::Mul:
      return isFloat ? bits(x * y) : i * j;
    case Op::Div:
      return bits(x / y);
    case Op::Fma:
      return bits(std::fma(x, y, reinterpret<Float>(k)));
    case Op::Negate:
      return bits(-x);
    case Op::Abs:
      return bits(std::abs(x));
    case Op::Sqrt:
      return bits(std::sqrt(x));
    case Op::Floor:
      return bits(std::floor(x));
    case Op::CopySign:
      return bits(std::copysign(x, y));
    case Op::Less:
      return isFloat ? x < y : static_cast<Signed>(i) < static_cast<Signed>(j);
    case Op::Equal:
      return isFloat ? x == y : i == j;
    case Op::And:
      return i & j;
    case Op::Or:
      return i | j;
    case Op::Xor:
      return i ^ j;
    case Op::ShiftLeft:
      return i << j;
    case Op::ShiftRight:
      return static_cast<Signed>(i) >> j;
    case Op::ShiftRightUnsigned:
      return i >> j;
    case Op::Select:
      return i ? j : k;
    case Op::Bitcast:
      return i;
    case Op::ToFloat:
      return bits(static_cast<Float>(static_cast<Signed>(i)));
    }
    __builtin_unreachable();
  };
  size_t count = 0;
  for (const Formula::Step &step : formula.steps)
    values[count++] = compute(step);
  return values[formula.result];
}

uint64_t Formula::evaluate(uint64_t first, uint64_t second) const {
  return width == 32 ? run<float, uint32_t>(*this, first, second)
                     : run<double, uint64_t>(*this, first, second);
}

const Formula *numerics::findFormula(std::string_view name, bool isF64) {
  // From the fastest to the most precise. Constants are computed here, which
  // the caller's rounding mode must not change.
  static const auto tables = [] {
    runtime::DefaultFloatEnvironment environment;
    return std::array{terms::defineSingleMath(), terms::defineWideMath(),
                      terms::defineDoubleMath()};
  }();
  if (isF64)
    return tables.back().find(name);
  for (const terms::FormulaTable &table : tables)
    if (const Formula *formula = table.find(name))
      return formula;
  return nullptr;
}

float numerics::exp(float x) {
  static const Formula &formula = *findFormula("math.exp", /*isF64=*/false);
  return reinterpret<float, uint32_t>(
      formula.evaluate(reinterpret<uint32_t>(x)));
}

double numerics::exp(double x) {
  static const Formula &formula = *findFormula("math.exp", /*isF64=*/true);
  return reinterpret<double>(formula.evaluate(reinterpret<uint64_t>(x)));
}
