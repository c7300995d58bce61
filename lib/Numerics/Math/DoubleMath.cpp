//===- DoubleMath.cpp - Functions of f64 ----------------------------------===//
//
// There is no wider type to compute in, so a value whose error a later step
// would magnify is kept as the sum of two numbers. Models use these rarely, so
// they are written to be short, not fast.
//
//===----------------------------------------------------------------------===//

#include "Terms.h"

#include <cmath>

namespace mlir::qops::numerics::terms {

namespace {
/// `high + low`, where `low` is about a rounding error of `high`.
struct Pair {
  Term high, low;
};
} // namespace

/// Adding this to a number below 2^51 rounds it to an integer, which is then in
/// the low bits of the sum.
constexpr double kShift = 0x1.8p52;

static Pair addExactly(Term x, Term y) {
  Term sum = x + y, added = sum - x;
  return {sum, (x - (sum - added)) + (y - added)};
}

static Pair multiplyExactly(Term x, Term y) {
  Term product = x * y;
  return {product, fma(x, y, -product)};
}

/// The low part is NaN unless the high one is finite.
static Pair operator*(const Pair &x, const Pair &y) {
  Pair product = multiplyExactly(x.high, y.high);
  return {product.high, fma(x.low, y.high, fma(x.high, y.low, product.low))};
}

static Term round(const Pair &x) {
  return select(abs(x.high) < kInfinity, x.high + x.low, x.high);
}

static Term nearest(Term x) { return (x + kShift) - kShift; }

/// Of an integer whose power is normal.
static Term powerOfTwo(Term n) {
  return bitcast(bitcast(n + (kShift + 1023)) << 52);
}

//===----------------------------------------------------------------------===//
// Powers and logarithms
//===----------------------------------------------------------------------===//

static Pair timesLog2e(const Pair &x) {
  return x * Pair{kLog2e, 0x1.777d0ffda0d24p-56};
}

/// The integer `n` nearest to `x`, and `2^(x - n) - 1`.
static std::pair<Term, Term> splitExp2(const Pair &x) {
  // Beyond this, a result is 0 or infinite.
  constexpr double kLimit = 1100;
  Term high = clamp(x.high, -kLimit, kLimit), n = nearest(high);
  Term r = (high - n) + select(abs(high) < kLimit, x.low, 0);
  return {n, r * series(r, 13, [](int k) { return getExpTerm(kLn2, k + 1); })};
}

/// `2^n` itself may be out of range, so it is applied in halves.
static Term exp2(const Pair &x) {
  auto [n, excess] = splitExp2(x);
  Term half = nearest(n * 0.5), power = powerOfTwo(half);
  return fma(power, excess, power) * powerOfTwo(n - half);
}

static Term exp(Term x) { return exp2(timesLog2e({x, 0})); }

/// From here on, `exp(-x)` and 1 are lost beside `exp(x)`.
constexpr double kLargeExponent = 40;

/// For an `x` up to `kLargeExponent`.
static Term expm1OfSmall(Term x) {
  auto [n, excess] =
      splitExp2(timesLog2e({clamp(x, -kLargeExponent, kLargeExponent), 0}));
  Term power = powerOfTwo(n);
  return select(abs(x) < 0x1p-54, x, fma(power, excess, power - 1));
}

static Term expm1(Term x) {
  return select(x < kLargeExponent, expm1OfSmall(x), exp(x));
}

/// `log2(2^n * m) = n + 2 * log2(e) * atanh((m - 1) / (m + 1))`, with `m`
/// within a factor of `sqrt(2)` of 1. Good to 58 bits.
static Pair log2(Term x) {
  constexpr int64_t kRootHalfBits = 0x3FE6A09E667F3BCD;
  Term isSubnormal = x < 0x1p-1022;
  Term bits = bitcast(select(isSubnormal, x * 0x1p52, x));
  Term exponent = (bits - integer(kRootHalfBits)) >> 52;
  Term m = bitcast(bits - (exponent << 52));
  Term n = toFloat(exponent) - select(isSubnormal, 52, 0);

  Pair divisor = addExactly(m, 1);
  Term s = (m - 1) / divisor.high, square = s * s;
  Term lost = (fma(-s, divisor.high, m - 1) - s * divisor.low) / divisor.high;
  Term rest = fma(s * square,
                  series(square, 11, [](int k) { return 1.0 / (2 * k + 3); }),
                  fma(lost, square, lost));
  Pair fraction = timesLog2e(addExactly(s * 2, rest * 2));
  Pair sum = addExactly(n, fraction.high);

  Term y = select(x < kInfinity, sum.high, x);
  y = select(x < 0, kNaN, y);
  return {select(x == 0, -kInfinity, y), sum.low + fraction.low};
}

static Term log(Term x) {
  return round(log2(x) * Pair{kLn2, 0x1.abc9e3b39803fp-56});
}

static Term log10(Term x) {
  return round(log2(x) * Pair{0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59});
}

static Term pow(Term x, Term y) {
  return completePow(x, y, exp2(log2(abs(x)) * Pair{y, 0}));
}

/// By squaring. With a constant `n`, all but the needed products fold away.
static Term integerPow(Term x, Term n) {
  Term isNegative = n < integer(0), product = 1;
  Term count = select(isNegative, integer(0) - n, n);
  for (int bit = 0; bit < 64; ++bit) {
    Term isClear = (shiftRightUnsigned(count, bit) & integer(1)) == integer(0);
    product = select(isClear, product, product * x);
    x = x * x;
  }
  return select(isNegative, 1 / product, product);
}

/// One step of Newton's method makes the root of a cube exact.
static Term cbrt(Term x) {
  Term y = exp2(log2(abs(x)) * Pair{1.0 / 3, 0x1.5555555555555p-56});
  Pair square = multiplyExactly(y, y);
  Term excess = fma(square.low, y, fma(square.high, y, -abs(x)));
  Term root = withSignOf(y - excess / (square.high * 3), x);
  return select((0 < y) & (y < kInfinity), root, x);
}

//===----------------------------------------------------------------------===//
// Hyperbolic functions
//===----------------------------------------------------------------------===//

/// `exp(x) / 2` of a large `x`, which is finite a little longer than `exp(x)`.
static Term halfExp(Term x) {
  Pair power = timesLog2e({x, 0});
  return exp2({power.high - 1, power.low});
}

static Term sinh(Term x) {
  Term size = abs(x), e = expm1OfSmall(size);
  return withSignOf(
      select(size < kLargeExponent, (e + e / (e + 1)) * 0.5, halfExp(size)), x);
}

static Term cosh(Term x) {
  Term size = abs(x), e = exp(size);
  return select(size < kLargeExponent, fma(e, 0.5, 0.5 / e), halfExp(size));
}

static Term tanh(Term x) {
  Term e = expm1OfSmall(abs(x) * 2);
  return withSignOf(e / (e + 2), x);
}

/// From here on, 1 is lost beside `x^2`.
constexpr double kLargeRoot = 0x1p30;

static Term asinh(Term x) {
  Term size = abs(x), excess = x * x / (sqrt(fma(x, x, 1)) + 1);
  return withSignOf(
      select(size < kLargeRoot, log1p(size + excess, log), log(size) + kLn2),
      x);
}

static Term acosh(Term x) {
  Term y = log1p((x - 1) + sqrt(fma(x, x, -1)), log);
  return select(x < 1, kNaN, select(x < kLargeRoot, y, log(x) + kLn2));
}

static Term atanh(Term x) {
  Term size = abs(x), y = log1p(size * 2 / (1 - size), log) * 0.5;
  return select(1 < size, kNaN, withSignOf(y, x));
}

//===----------------------------------------------------------------------===//
// Angles
//===----------------------------------------------------------------------===//

/// The bits of `1 / pi` after the point, 53 at a time.
constexpr int64_t kInversePiDigits[] = {
    0x0A2F9836E4E441, 0x0A53F84EAFA3EA, 0x0D377036D8A566, 0x09E21C820FF28B,
    0x03ABDEBBC561B7, 0x048DC74849BA5C, 0x001924BBA82746, 0x090E7F0EF58E58,
    0x129A73EE88235F, 0x0A5D768909D338, 0x1C09AD17DF904E, 0x0C8EB1CC1A99CF,
    0x149C845F8BBDF9, 0x050763FF12FFFB, 0x1816603FBCBC46, 0x05AD05368FB69B,
    0x07ECF27CB09B74, 0x1E8C7ECD3CBFD4, 0x0B5D49EEB1FAF9, 0x0F8BD9E839CFBC,
    0x0A5292EA6BFB5F, 0x1623F1ABA10AC0};

/// `size / pi`, less some even integer. The digits whose products are even
/// integers are skipped, and the next four are multiplied exactly.
static Pair countHalfTurns(Term size) {
  constexpr int kDigitBits = 53, kUsed = 4,
                kDigits = std::size(kInversePiDigits);
  auto getDigit = [](int first, int place) {
    return std::ldexp(static_cast<double>(kInversePiDigits[first + place]),
                      -kDigitBits * (place + 1));
  };
  std::vector<Term> digits;
  digits.reserve(kUsed);
  for (int place = 0; place < kUsed; ++place)
    digits.emplace_back(getDigit(0, place));
  Term scale = 1;
  for (int first = 1; first + kUsed <= kDigits; ++first) {
    Term isBelow = size < std::ldexp(1, kDigitBits * (first + 1));
    scale = select(isBelow, scale, std::ldexp(1, -kDigitBits * first));
    for (int place = 0; place < kUsed; ++place)
      digits[place] = select(isBelow, digits[place], getDigit(first, place));
  }
  Term scaled = size * scale;
  Pair sum = {0, 0};
  for (Term digit : digits) {
    Pair product = multiplyExactly(scaled, digit);
    for (Term part : {product.high, product.low}) {
      Pair next =
          addExactly(sum.high, fma(floor(fma(part, 0.5, 0.5)), -2, part));
      sum = {next.high, next.low + sum.low};
    }
  }
  return sum;
}

/// From `x = pi * (n / 2 + r)`, with an integer `n` and `|r| <= 1 / 4`.
static std::pair<Term, Term> sinAndCos(Term x) {
  Pair halfTurns = countHalfTurns(abs(x));
  Term shifted = fma(halfTurns.high, 2, kShift), n = bitcast(shifted);
  Pair r =
      addExactly(fma(shifted - kShift, -0.5, halfTurns.high), halfTurns.low);
  Term angle = round(r * Pair{kPi, 0x1.1a62633145c07p-53});
  Term square = angle * angle;
  Term sine = angle * series(square, 9, [](int k) {
                return alternate(k) * getExpTerm(1, 2 * k + 1);
              });
  Term cosine = series(
      square, 9, [](int k) { return alternate(k) * getExpTerm(1, 2 * k); });
  auto turn = [&](Term quarters) {
    Term y = select((quarters & integer(1)) == integer(0), sine, cosine);
    return select((quarters & integer(2)) == integer(0), y, -y);
  };
  return {select(abs(x) < 0x1p-27, x, withSignOf(1, x) * turn(n)),
          turn(n + integer(1))};
}

static Term tan(Term x) {
  auto [sine, cosine] = sinAndCos(x);
  return sine / cosine;
}

static Term angle(Term y, Term x) {
  // The sum of the two must not overflow.
  Term scale = select((0x1p1000 < abs(x)) & (0x1p1000 < abs(y)), 0.25, 1);
  return atan2(y * scale, x * scale, 21);
}

static Term otherLeg(Term x) { return sqrt(fma(x, -x, 1)); }

//===----------------------------------------------------------------------===//
// Error functions
//===----------------------------------------------------------------------===//

/// `erfc(x) * exp(x^2) * (1 + 2 * x)` is nearly constant. This is its Chebyshev
/// fit in `(x - 4) / (x + 4)`, up to where the result is 0.
static Term erfcOfPositive(Term x) {
  x = select(28 < x, 28, x);
  Term fit = polynomial((x - 4) / (x + 4),
                        {1.2329951186255526,      -0.1396211168405629,
                         0.01537965210262074,     0.06809705425473732,
                         -0.10103906603635213,    0.09373283499679412,
                         -0.06633036581152939,    0.03716751556249286,
                         -0.016197734059115006,   0.005031969755895426,
                         -0.00075777334141333,    -0.00019925550755614952,
                         0.000150622243948303,    -2.4403169244974074e-05,
                         -1.1224789135154701e-05, 5.7178872846321855e-06,
                         3.0135049944875397e-07,  -8.351619688696847e-07,
                         6.270727157198311e-08,   1.1534943745754157e-07,
                         -7.71541861441783e-09,   -1.3670989863347383e-08,
                         -1.8206098680308682e-09});
  return fit / fma(x, 2, 1) * exp2(timesLog2e(multiplyExactly(x, -x)));
}

/// The Taylor series, for an `|x|` below 1.
static Term erfOfSmall(Term x) {
  constexpr double kSlope = 0x1.20dd750429b6dp0;
  return x * series(x * x, 18, [](int k) {
           return kSlope * alternate(k) * getExpTerm(1, k) / (2 * k + 1);
         });
}

static Term erf(Term x) {
  return select(abs(x) < 1, erfOfSmall(x),
                withSignOf(1 - erfcOfPositive(abs(x)), x));
}

static Term erfc(Term x) {
  Term y = erfcOfPositive(abs(x));
  return select(abs(x) < 0.5, 1 - erfOfSmall(x), select(x < 0, 2 - y, y));
}

FormulaTable defineDoubleMath() {
  FormulaTable table(64);
  table.add("math.acos", [](Term x) { return angle(otherLeg(x), x); });
  table.add("math.acosh", acosh);
  table.add("math.asin", [](Term x) { return angle(x, otherLeg(x)); });
  table.add("math.asinh", asinh);
  table.add("math.atan", [](Term x) { return angle(x, bind(*x.formula, 1)); });
  table.add("math.atan2", angle);
  table.add("math.atanh", atanh);
  table.add("math.cbrt", cbrt);
  table.add("math.cos", [](Term x) { return sinAndCos(x).second; });
  table.add("math.cosh", cosh);
  table.add("math.erf", erf);
  table.add("math.erfc", erfc);
  table.add("math.exp", exp);
  table.add("math.exp2", [](Term x) { return exp2({x, 0}); });
  table.add("math.expm1", expm1);
  table.add("math.fpowi", integerPow, Formula::Kind::Integer);
  table.add("math.log", log);
  table.add("math.log10", log10);
  table.add("math.log1p", [](Term x) { return log1p(x, log); });
  table.add("math.log2", [](Term x) { return round(log2(x)); });
  table.add("math.powf", pow);
  table.add("math.rsqrt", rsqrt);
  table.add("math.sin", [](Term x) { return sinAndCos(x).first; });
  table.add("math.sinh", sinh);
  table.add("math.tan", tan);
  table.add("math.tanh", tanh);
  return table;
}

} // namespace mlir::qops::numerics::terms
