//===- WideMath.cpp - Functions of f32, computed in f64 -------------------===//
//
// In `f32`, `sin` of a large number or `x^y` near overflow loses most of its
// digits, and libraries branch to slower code for them. Vector lanes cannot
// branch. In `f64`, one formula is good to 30 bits for every argument, nothing
// overflows on the way, and no `f32` is subnormal. The result is rounded once.
//
// Each polynomial is a Taylor series, cut where the rest is below 2^-30.
//
//===----------------------------------------------------------------------===//

#include "Terms.h"

#include <cmath>

namespace mlir::qops::numerics::terms {

constexpr int kFractionBits = 52;
constexpr int64_t kExponentBias = 1023;

/// Adding this to a number below 2^51 rounds it to an integer, which is then in
/// the low bits of the sum.
constexpr double kShift = 0x1.8p52;
constexpr int64_t kShiftBits = 0x4338000000000000;

//===----------------------------------------------------------------------===//
// Angles
//===----------------------------------------------------------------------===//

namespace {
/// `1 / pi` as the sum of two numbers, for arguments of at least `from`. Those
/// are multiples of a large power of two, so the leading bits of `1 / pi` would
/// add only whole turns, and are left out.
struct InversePi {
  double from, high, low;
};
} // namespace

/// Each row serves 21 exponents, so that a product stays below 2^46 and has 60
/// good bits after the point. No `f32` comes within 2^-32 of a quarter turn.
constexpr InversePi kInversePi[] = {
    {0, 0x1.45f306dc9c883p-2, -0x1.6b01ec5417056p-56},
    {0x1p47, 0x1.b727220a94fe1p-24, 0x1.d5f47d4d37703p-79},
    {0x1p68, 0x1.054a7f09d5f48p-47, -0x1.596447e493ad5p-102},
    {0x1p89, 0x1.f84eafa3ea69cp-66, -0x1.1f924eb53361ep-120},
    {0x1p110, 0x1.f47d4d377036ep-87, -0x1.d6a66c3bc6fbep-141}};

/// `sin(pi * (n + r)) = (-1)^n * sin(pi * r)`, with an integer `n` and `|r|` up
/// to about 1/2. A cosine is half a step of `n` ahead.
static Term sinOrCos(Term size, bool isCos) {
  Term high = kInversePi[0].high, low = kInversePi[0].low;
  for (size_t row = 1; row < std::size(kInversePi); ++row) {
    Term isBelow = size < kInversePi[row].from;
    high = select(isBelow, high, kInversePi[row].high);
    low = select(isBelow, low, kInversePi[row].low);
  }
  double lead = isCos ? 0.5 : 0;
  Term shifted = fma(size, high, lead) + kShift, n = shifted - kShift;
  Term r = fma(size, low, fma(size, high, lead - n));
  Term sine = r * series(r * r, 7, [](int k) {
                return alternate(k) * getExpTerm(kPi, 2 * k + 1);
              });
  return bitcast(bitcast(sine) ^ (bitcast(shifted) << 63));
}

static Term sin(Term x) { return withSignOf(1, x) * sinOrCos(abs(x), false); }
static Term cos(Term x) { return sinOrCos(abs(x), true); }
static Term angle(Term y, Term x) { return atan2(y, x, 11); }
static Term otherLeg(Term x) { return sqrt(fma(x, -x, 1)); }

//===----------------------------------------------------------------------===//
// Powers and logarithms
//===----------------------------------------------------------------------===//

/// `2^n` and `2^(x - n) - 1`, for the integer `n` nearest to `x`.
static std::pair<Term, Term> splitExp2(Term x) {
  // Beyond this, an `f32` result is 0 or infinite. NaN passes.
  constexpr double kLimit = 200, kBiased = kShift + kExponentBias;
  x = select(kLimit < abs(x), withSignOf(kLimit, x), x);
  Term shifted = x + kBiased, r = x - (shifted - kBiased);
  return {bitcast(bitcast(shifted) << kFractionBits),
          r * series(r, 8, [](int k) { return getExpTerm(kLn2, k + 1); })};
}

static Term exp2(Term x) {
  auto [power, excess] = splitExp2(x);
  return fma(power, excess, power);
}

static Term expm1(Term x) {
  auto [power, excess] = splitExp2(x * kLog2e);
  return withSignOf(fma(power, excess, power - 1), x);
}

/// `log2(2^n * m) = n + 2 * log2(e) * atanh((m - 1) / (m + 1))`, with `m`
/// within a factor of `sqrt(2)` of 1. The series is longer, since `pow`
/// multiplies it.
static Term log2OfPositive(Term x) {
  constexpr int64_t kRootHalfBits = 0x3FE6A09E667F3BCD;
  constexpr int64_t kOneBits = kExponentBias << kFractionBits;
  Term bits = bitcast(x);
  Term biased = shiftRightUnsigned(bits + integer(kOneBits - kRootHalfBits),
                                   kFractionBits);
  Term m = bitcast(bits + integer(kOneBits) - (biased << kFractionBits));
  // Before AVX-512, x86 cannot convert a vector of `i64`.
  Term n = bitcast(biased | integer(kShiftBits)) - (kShift + kExponentBias);
  Term s = (m - 1) / (m + 1);
  Term y = fma(
      s, series(s * s, 7, [](int k) { return 2 * kLog2e / (2 * k + 1); }), n);
  y = select(x < kInfinity, y, x);
  return select(x == 0, -kInfinity, y);
}

static Term log2(Term x) { return select(x < 0, kNaN, log2OfPositive(x)); }

/// `1 + x` would lose the digits of a tiny `x`.
static Term log1pOfPositive(Term x) {
  return select(x < 0x1p-18, fma(x * -0.5, x, x), log2OfPositive(x + 1) * kLn2);
}

static Term pow(Term x, Term y) {
  return completePow(x, y, exp2(y * log2OfPositive(abs(x))));
}

//===----------------------------------------------------------------------===//
// Hyperbolic functions
//===----------------------------------------------------------------------===//

static Term sinh(Term x) {
  Term e = expm1(abs(x));
  return withSignOf((e + e / (e + 1)) * 0.5, x);
}

static Term cosh(Term x) {
  Term e = exp2(x * kLog2e);
  return fma(e, 0.5, 0.5 / e);
}

static Term asinh(Term x) {
  // For a tiny `x`, the square root would lose `x^2 / 2`.
  Term excess = select(abs(x) < 0x1p-12, x * 0.5 * x, sqrt(fma(x, x, 1)) - 1);
  return withSignOf(log1pOfPositive(abs(x) + excess), x);
}

static Term acosh(Term x) {
  return select(x < 1, kNaN, log2OfPositive(x + sqrt(fma(x, x, -1))) * kLn2);
}

static Term atanh(Term x) {
  Term size = abs(x), y = log1pOfPositive(size * 2 / (1 - size)) * 0.5;
  return select(1 < size, kNaN, withSignOf(y, x));
}

//===----------------------------------------------------------------------===//
// Remainders
//===----------------------------------------------------------------------===//

/// Exact. The quotient can have 277 bits, so it is taken off 48 at a time. Each
/// step leaves a rest of either sign, which is smaller than its divisor.
static Term remainder(Term x, Term y) {
  Term rest = abs(x), divisor = abs(y), inverse = 1 / divisor;
  for (int bits = 240; bits >= 0; bits -= 48) {
    Term shifted = fma(rest, inverse * std::ldexp(1, -bits), kShift);
    rest = fma(kShift - shifted, divisor * std::ldexp(1, bits), rest);
  }
  rest = select(rest < 0, rest + divisor, rest);
  return select(abs(x) < divisor, x, withSignOf(rest, x));
}

FormulaTable defineWideMath() {
  constexpr double kLog10Of2 = 0x1.34413509f79ffp-2;
  FormulaTable table(64);
  table.add("arith.remf", remainder);
  table.add("math.acos", [](Term x) { return angle(otherLeg(x), x); });
  table.add("math.acosh", acosh);
  table.add("math.asin", [](Term x) { return angle(x, otherLeg(x)); });
  table.add("math.asinh", asinh);
  table.add("math.atan", [](Term x) { return angle(x, bind(*x.formula, 1)); });
  table.add("math.atan2", angle);
  table.add("math.atanh", atanh);
  table.add("math.cos", cos);
  table.add("math.cosh", cosh);
  table.add("math.exp2", exp2);
  table.add("math.expm1", expm1);
  table.add("math.log10", [](Term x) { return log2(x) * kLog10Of2; });
  table.add("math.log2", log2);
  table.add("math.powf", pow);
  table.add("math.sin", sin);
  table.add("math.sinh", sinh);
  table.add("math.tan", [](Term x) { return sin(x) / cos(x); });
  return table;
}

} // namespace mlir::qops::numerics::terms
