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

#include "WideMath.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "qops/Builders/ScalarBuilder.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::numbers::ln2;
using llvm::numbers::log2e;
using llvm::numbers::pi;

constexpr int64_t kFractionBits = 52, kExponentBias = 1023;

/// Adding this to a number below 2^51 rounds it to an integer, which is then in
/// the low bits of the sum.
constexpr double kShift = 0x1.8p52;

namespace {
/// `1 / pi` as the sum of two numbers, for arguments of at least `from`. Those
/// are multiples of a large power of two, so the leading bits of `1 / pi` would
/// add only whole turns, and are left out.
struct InversePi {
  double from, high, low;
};

/// Each function takes and gives `f64`s, whose operands hold `f32` values.
class WideBuilder : public ScalarBuilder {
public:
  WideBuilder(Location loc, OpBuilder &builder, Type type)
      : ScalarBuilder(loc, builder), type(type) {}

  Value sin(Value x) { return mul(sign(x), sinOrCos(abs(x), false)); }
  Value cos(Value x) { return sinOrCos(abs(x), true); }
  Value tan(Value x) { return div(sin(x), cos(x)); }
  Value asin(Value x) { return atan2(x, otherLeg(x)); }
  Value acos(Value x) { return atan2(otherLeg(x), x); }
  Value atan(Value x) { return atan2(x, number(1)); }
  Value atan2(Value y, Value x);

  Value exp2(Value x);
  Value expm1(Value x);
  Value log2(Value x);
  Value log10(Value x) { return times(log2(x), ln2 / llvm::numbers::ln10); }
  Value pow(Value x, Value y);

  Value sinh(Value x);
  Value cosh(Value x);
  Value asinh(Value x);
  Value acosh(Value x);
  Value atanh(Value x);

  Value remainder(Value x, Value y);

private:
  Value number(double value) { return constant(type, value); }
  Value times(Value x, double factor) { return mul(x, number(factor)); }
  Value fma(Value x, Value y, Value z) {
    return math::FmaOp::create(*this, x, y, z);
  }
  Value negate(Value x) { return arith::NegFOp::create(*this, x); }
  Value abs(Value x) { return math::AbsFOp::create(*this, x); }
  Value sqrt(Value x) { return math::SqrtOp::create(*this, x); }
  Value withSignOf(Value size, Value model) {
    return math::CopySignOp::create(*this, size, model);
  }
  Value sign(Value x) { return withSignOf(number(1), x); }
  Value isInfinite(Value x) { return equal(abs(x), number(INFINITY)); }
  Value otherLeg(Value x) { return sqrt(fma(x, negate(x), number(1))); }

  Value toBits(Value x) {
    auto shaped = dyn_cast<ShapedType>(type);
    return arith::BitcastOp::create(
        *this, shaped ? shaped.clone(getI64Type()) : Type(getI64Type()), x);
  }
  Value fromBits(Value bits) {
    return arith::BitcastOp::create(*this, type, bits);
  }
  Value shiftLeft(Value bits, int64_t count) {
    return arith::ShLIOp::create(*this, bits, like(bits, count));
  }

  Value series(Value x, int terms, function_ref<double(int)> coefficient);
  Value sinOrCos(Value size, bool isCos);
  std::pair<Value, Value> splitExp2(Value x);
  Value log2OfPositive(Value x);
  Value log1p(Value x);

  Type type;
};
} // namespace

/// `x^n / n!`.
static double getExpTerm(double x, int n) {
  double term = 1;
  for (int factor : llvm::seq_inclusive(1, n))
    term *= x / factor;
  return term;
}

static double alternate(int n) { return n % 2 == 0 ? 1 : -1; }

/// The sum of `coefficient(n) * x^n`.
Value WideBuilder::series(Value x, int terms,
                          function_ref<double(int)> coefficient) {
  Value sum = number(coefficient(terms - 1));
  for (int n : llvm::reverse(llvm::seq(terms - 1)))
    sum = fma(sum, x, number(coefficient(n)));
  return sum;
}

//===----------------------------------------------------------------------===//
// Angles
//===----------------------------------------------------------------------===//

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
Value WideBuilder::sinOrCos(Value size, bool isCos) {
  Value high = number(kInversePi[0].high), low = number(kInversePi[0].low);
  for (const InversePi &row : llvm::drop_begin(kInversePi)) {
    Value isBelow = less(size, number(row.from));
    high = select(isBelow, high, number(row.high));
    low = select(isBelow, low, number(row.low));
  }
  Value lead = number(isCos ? 0.5 : 0);
  Value shifted = add(fma(size, high, lead), number(kShift));
  Value n = sub(shifted, number(kShift));
  Value r = fma(size, low, fma(size, high, sub(lead, n)));
  Value sine = mul(r, series(mul(r, r), 7, [](int k) {
                     return alternate(k) * getExpTerm(pi, 2 * k + 1);
                   }));
  return fromBits(arith::XOrIOp::create(*this, toBits(sine),
                                        shiftLeft(toBits(shifted), 63)));
}

/// Reflects the point into the first eighth of a turn, and if it is then above
/// half of that, measures from the diagonal.
Value WideBuilder::atan2(Value y, Value x) {
  Value isSteep = less(abs(x), abs(y));
  Value rise = abs(select(isSteep, x, y)), run = abs(select(isSteep, y, x));
  Value isHigh = less(times(run, llvm::numbers::sqrt2 - 1), rise);
  Value t = div(select(isHigh, sub(rise, run), rise),
                select(isHigh, add(rise, run), run));
  Value angle = fma(
      t,
      series(mul(t, t), 11, [](int k) { return alternate(k) / (2 * k + 1); }),
      select(isHigh, number(pi / 4), number(0)));
  // Two zeros, or two infinities, have no quotient.
  angle =
      select(equal(rise, run),
             select(equal(run, number(0)), number(0), number(pi / 4)), angle);
  angle = select(isSteep, sub(number(pi / 2), angle), angle);
  angle = select(less(sign(x), number(0)), sub(number(pi), angle), angle);
  return withSignOf(angle, y);
}

//===----------------------------------------------------------------------===//
// Powers and logarithms
//===----------------------------------------------------------------------===//

/// `2^n` and `2^(x - n) - 1`, for the integer `n` nearest to `x`.
std::pair<Value, Value> WideBuilder::splitExp2(Value x) {
  // Beyond this, an `f32` result is 0 or infinite. NaN passes.
  Value limit = number(200);
  x = select(less(limit, abs(x)), withSignOf(limit, x), x);
  Value shift = number(kShift + kExponentBias), shifted = add(x, shift);
  Value r = sub(x, sub(shifted, shift));
  return {fromBits(shiftLeft(toBits(shifted), kFractionBits)),
          mul(r, series(r, 8, [](int k) { return getExpTerm(ln2, k + 1); }))};
}

Value WideBuilder::exp2(Value x) {
  auto [power, excess] = splitExp2(x);
  return fma(power, excess, power);
}

Value WideBuilder::expm1(Value x) {
  auto [power, excess] = splitExp2(times(x, log2e));
  return withSignOf(fma(power, excess, add(power, -1)), x);
}

/// `log2(2^n * m) = n + 2 * log2(e) * atanh((m - 1) / (m + 1))`, with `m`
/// within a factor of `sqrt(2)` of 1. The series is longer, since `pow`
/// multiplies it.
Value WideBuilder::log2OfPositive(Value x) {
  constexpr int64_t kRootHalfBits = 0x3FE6A09E667F3BCD;
  constexpr int64_t kOneBits = kExponentBias << kFractionBits;
  Value bits = toBits(x);
  Value biased = arith::ShRUIOp::create(
      *this, add(bits, kOneBits - kRootHalfBits), like(bits, kFractionBits));
  Value m =
      fromBits(sub(add(bits, kOneBits), shiftLeft(biased, kFractionBits)));
  // Before AVX-512, x86 cannot convert a vector of `i64`.
  Value n = sub(fromBits(either(biased, toBits(number(kShift)))),
                number(kShift + kExponentBias));
  Value s = div(add(m, -1), add(m, 1));
  Value y = fma(
      s, series(mul(s, s), 7, [](int k) { return 2 * log2e / (2 * k + 1); }),
      n);
  y = select(less(x, number(INFINITY)), y, x);
  return select(equal(x, number(0)), number(-INFINITY), y);
}

Value WideBuilder::log2(Value x) {
  return select(less(x, number(0)), number(NAN), log2OfPositive(x));
}

/// Of an `x` that is not negative. `1 + x` would lose the digits of a tiny one.
Value WideBuilder::log1p(Value x) {
  return select(less(x, number(0x1p-18)), fma(times(x, -0.5), x, x),
                times(log2OfPositive(add(x, 1)), ln2));
}

/// With C's special cases.
Value WideBuilder::pow(Value x, Value y) {
  auto isWhole = [&](Value real) {
    return equal(math::FloorOp::create(*this, real), real);
  };
  Value size = exp2(mul(y, log2OfPositive(abs(x))));
  // Here the product above is of 0 and an infinity or a NaN.
  Value isOne = either(either(equal(y, number(0)), equal(x, number(1))),
                       both(equal(x, number(-1)), isInfinite(y)));
  size = select(isOne, number(1), size);
  Value isRealRoot = either(lessEqual(number(0), x), isInfinite(x));
  return select(isWhole(y),
                select(isWhole(times(y, 0.5)), size, withSignOf(size, x)),
                select(isRealRoot, size, number(NAN)));
}

//===----------------------------------------------------------------------===//
// Hyperbolic functions
//===----------------------------------------------------------------------===//

Value WideBuilder::sinh(Value x) {
  Value e = expm1(abs(x));
  return withSignOf(times(add(e, div(e, add(e, 1))), 0.5), x);
}

Value WideBuilder::cosh(Value x) {
  Value e = exp2(times(x, log2e));
  return fma(e, number(0.5), div(number(0.5), e));
}

Value WideBuilder::asinh(Value x) {
  // For a tiny `x`, the square root would lose `x^2 / 2`.
  Value excess = select(less(abs(x), number(0x1p-12)), mul(times(x, 0.5), x),
                        add(sqrt(fma(x, x, number(1))), -1));
  return withSignOf(log1p(add(abs(x), excess)), x);
}

Value WideBuilder::acosh(Value x) {
  Value y = log2OfPositive(add(x, sqrt(fma(x, x, number(-1)))));
  return select(less(x, number(1)), number(NAN), times(y, ln2));
}

Value WideBuilder::atanh(Value x) {
  Value size = abs(x);
  Value y = times(log1p(div(times(size, 2), sub(number(1), size))), 0.5);
  return select(less(number(1), size), number(NAN), withSignOf(y, x));
}

//===----------------------------------------------------------------------===//
// Remainders
//===----------------------------------------------------------------------===//

/// Exact. The quotient can have 277 bits, so it is taken off 48 at a time. Each
/// step leaves a rest of either sign, which is smaller than its divisor.
Value WideBuilder::remainder(Value x, Value y) {
  Value rest = abs(x), divisor = abs(y), inverse = div(number(1), divisor);
  for (int bits = 240; bits >= 0; bits -= 48) {
    Value shifted =
        fma(rest, times(inverse, std::ldexp(1, -bits)), number(kShift));
    rest = fma(sub(number(kShift), shifted),
               times(divisor, std::ldexp(1, bits)), rest);
  }
  rest = select(less(rest, number(0)), add(rest, divisor), rest);
  return select(less(abs(x), divisor), x, withSignOf(rest, x));
}

template <typename Op, auto function>
static LogicalResult expand(Op op, PatternRewriter &rewriter) {
  Type element = getElementTypeOrSelf(op.getType());
  if (element.getIntOrFloatBitWidth() > 32)
    return rewriter.notifyMatchFailure(op, "is wider than f32");
  ScalarBuilder scalars(op.getLoc(), rewriter);
  auto widen = [&](unsigned operand) {
    return scalars.convert(op->getOperand(operand), scalars.getF64Type());
  };
  Value first = widen(0), result;
  WideBuilder b(op.getLoc(), rewriter, first.getType());
  if constexpr (Op::template hasTrait<OpTrait::OneOperand>())
    result = (b.*function)(first);
  else
    result = (b.*function)(first, widen(1));
  // Not every target can round an `f64` straight to 16 bits.
  rewriter.replaceOp(op, b.convert(b.toF32(result), element));
  return success();
}

void qops::populateWideMathPatterns(RewritePatternSet &patterns) {
  patterns.add(expand<arith::RemFOp, &WideBuilder::remainder>)
      .add(expand<math::AcosOp, &WideBuilder::acos>)
      .add(expand<math::AcoshOp, &WideBuilder::acosh>)
      .add(expand<math::AsinOp, &WideBuilder::asin>)
      .add(expand<math::AsinhOp, &WideBuilder::asinh>)
      .add(expand<math::AtanOp, &WideBuilder::atan>)
      .add(expand<math::Atan2Op, &WideBuilder::atan2>)
      .add(expand<math::AtanhOp, &WideBuilder::atanh>)
      .add(expand<math::CosOp, &WideBuilder::cos>)
      .add(expand<math::CoshOp, &WideBuilder::cosh>)
      .add(expand<math::Exp2Op, &WideBuilder::exp2>)
      .add(expand<math::ExpM1Op, &WideBuilder::expm1>)
      .add(expand<math::Log10Op, &WideBuilder::log10>)
      .add(expand<math::Log2Op, &WideBuilder::log2>)
      .add(expand<math::PowFOp, &WideBuilder::pow>)
      .add(expand<math::SinOp, &WideBuilder::sin>)
      .add(expand<math::SinhOp, &WideBuilder::sinh>)
      .add(expand<math::TanOp, &WideBuilder::tan>);
}
