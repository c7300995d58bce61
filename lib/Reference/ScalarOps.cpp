//===- ScalarOps.cpp - The arith and math ops -----------------------------===//
//
// Floats are computed as doubles and rounded to their type. For the four
// operations and the square root, that is the correctly rounded result. Where
// upstream gives poison (a wide shift, a cast out of range), any value will do.
//
//===----------------------------------------------------------------------===//

#include "Scalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qops/Numerics/Affine.h"
#include "qops/Numerics/Math.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;
namespace ints = llvm::APIntOps;

using Int = const APInt &;
using IntFunction = APInt (*)(Int, Int);
using RealFunction = double (*)(double, double);

/// Functions of one operand ignore the second.
static IntFunction getIntFunction(StringRef name) {
  return llvm::StringSwitch<IntFunction>(name)
      .Cases({"arith.addi", "arith.addui_extended"},
             [](Int a, Int b) { return a + b; })
      .Case("arith.subi", [](Int a, Int b) { return a - b; })
      .Cases({"arith.muli", "arith.mulsi_extended", "arith.mului_extended"},
             [](Int a, Int b) { return a * b; })
      .Case("arith.andi", [](Int a, Int b) { return a & b; })
      .Case("arith.ori", [](Int a, Int b) { return a | b; })
      .Case("arith.xori", [](Int a, Int b) { return a ^ b; })
      .Case("arith.shli", [](Int a, Int b) { return a.shl(b); })
      .Case("arith.shrsi", [](Int a, Int b) { return a.ashr(b); })
      .Case("arith.shrui", [](Int a, Int b) { return a.lshr(b); })
      .Case("arith.maxsi", [](Int a, Int b) { return ints::smax(a, b); })
      .Case("arith.minsi", [](Int a, Int b) { return ints::smin(a, b); })
      .Case("arith.maxui", [](Int a, Int b) { return ints::umax(a, b); })
      .Case("arith.minui", [](Int a, Int b) { return ints::umin(a, b); })
      .Cases({"arith.extsi", "arith.index_cast"},
             [](Int a, Int) { return a.sext(64); })
      .Cases({"arith.extui", "arith.trunci", "arith.index_castui",
              "arith.bitcast", "quant.scast"},
             [](Int a, Int) { return a; })
      .Case("math.absi", [](Int a, Int) { return a.abs(); })
      .Case("math.ctlz", [](Int a, Int) { return APInt(64, a.countl_zero()); })
      .Case("math.cttz", [](Int a, Int) { return APInt(64, a.countr_zero()); })
      .Case("math.ctpop", [](Int a, Int) { return APInt(64, a.popcount()); })
      .Default(nullptr);
}

/// The second result of an op that has two.
static IntFunction getHighPart(StringRef name) {
  return llvm::StringSwitch<IntFunction>(name)
      .Case("arith.addui_extended",
            [](Int a, Int b) { return APInt(1, (a + b).ult(a)); })
      .Case("arith.mulsi_extended", ints::mulhs)
      .Case("arith.mului_extended", ints::mulhu)
      .Default(nullptr);
}

static IntFunction getDivision(StringRef name) {
  using Rounding = APInt::Rounding;
  return llvm::StringSwitch<IntFunction>(name)
      .Case("arith.divsi", [](Int a, Int b) { return a.sdiv(b); })
      .Case("arith.divui", [](Int a, Int b) { return a.udiv(b); })
      .Case("arith.remsi", [](Int a, Int b) { return a.srem(b); })
      .Case("arith.remui", [](Int a, Int b) { return a.urem(b); })
      .Case("arith.ceildivsi",
            [](Int a, Int b) { return ints::RoundingSDiv(a, b, Rounding::UP); })
      .Case("arith.ceildivui",
            [](Int a, Int b) { return ints::RoundingUDiv(a, b, Rounding::UP); })
      .Case(
          "arith.floordivsi",
          [](Int a, Int b) { return ints::RoundingSDiv(a, b, Rounding::DOWN); })
      .Default(nullptr);
}

template <RealFunction function>
static double skipNaN(double a, double b) {
  return std::isnan(a) ? b : std::isnan(b) ? a : function(a, b);
}

static RealFunction getRealFunction(StringRef name) {
  return llvm::StringSwitch<RealFunction>(name)
      .Case("arith.addf", [](double a, double b) { return a + b; })
      .Case("arith.subf", [](double a, double b) { return a - b; })
      .Case("arith.mulf", [](double a, double b) { return a * b; })
      .Case("arith.divf", [](double a, double b) { return a / b; })
      .Case("arith.negf", [](double a, double) { return -a; })
      .Cases({"arith.extf", "arith.truncf"}, [](double a, double) { return a; })
      .Case("arith.maximumf", numerics::maximum<double>)
      .Case("arith.minimumf", numerics::minimum<double>)
      .Case("arith.maxnumf", skipNaN<numerics::maximum<double>>)
      .Case("arith.minnumf", skipNaN<numerics::minimum<double>>)
      .Case("arith.remf", ::fmod)
      .Case("math.copysign", ::copysign)
      .Default(nullptr);
}

/// Those that IEEE 754 defines exactly.
static double (*getLibraryFunction(StringRef name))(double) {
  return llvm::StringSwitch<double (*)(double)>(name)
      .Case("math.absf", ::fabs)
      .Case("math.ceil", ::ceil)
      .Case("math.floor", ::floor)
      .Case("math.round", ::round)
      .Case("math.roundeven", ::nearbyint)
      .Case("math.sqrt", ::sqrt)
      .Case("math.trunc", ::trunc)
      .Default(nullptr);
}

static APFloat toAPFloat(Bits bits, Type type) {
  return {cast<FloatType>(type).getFloatSemantics(),
          APInt(getBitWidth(type), bits)};
}

static Bits toBits(const APFloat &value) {
  return value.bitcastToAPInt().getZExtValue();
}

static llvm::RoundingMode getRounding(arith::RoundingMode mode) {
  switch (mode) {
  case arith::RoundingMode::to_nearest_even:
    return llvm::RoundingMode::NearestTiesToEven;
  case arith::RoundingMode::downward:
    return llvm::RoundingMode::TowardNegative;
  case arith::RoundingMode::upward:
    return llvm::RoundingMode::TowardPositive;
  case arith::RoundingMode::toward_zero:
    return llvm::RoundingMode::TowardZero;
  case arith::RoundingMode::to_nearest_away:
    return llvm::RoundingMode::NearestTiesToAway;
  }
  llvm_unreachable("unknown rounding mode");
}

/// The ops that do not map numbers of one kind to a number of that kind. `from`
/// is the type of the last operand.
static ScalarKernel getIrregularKernel(Operation *op, Type from, Type to) {
  using Args = ArrayRef<Bits>;
  constexpr auto kEven = llvm::RoundingMode::NearestTiesToEven;
  unsigned width = getBitWidth(from);
  auto real = [=](Bits bits) { return toAPFloat(bits, from); };
  auto isA = [=](llvm::FPClassTest classes) -> ScalarKernel {
    return [=](Args x) { return (real(x[0]).classify() & classes) != 0; };
  };
  return TypeSwitch<Operation *, ScalarKernel>(op)
      .Case([](arith::SelectOp) {
        return [](Args x) { return x[0] ? x[1] : x[2]; };
      })
      .Case([=](arith::CmpIOp compare) {
        return [=, predicate = compare.getPredicate()](Args x) {
          return arith::applyCmpPredicate(predicate, APInt(width, x[0]),
                                          APInt(width, x[1]));
        };
      })
      .Case([=](arith::CmpFOp compare) {
        return [=, predicate = compare.getPredicate()](Args x) {
          return arith::applyCmpPredicate(predicate, real(x[0]), real(x[1]));
        };
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([=](auto) {
        return [=, isSigned = isa<arith::SIToFPOp>(op)](Args x) {
          APFloat result = toAPFloat(0, to);
          result.convertFromAPInt(APInt(width, x[0]), isSigned, kEven);
          return toBits(result);
        };
      })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([=](auto) {
        return [=, isUnsigned = isa<arith::FPToUIOp>(op)](Args x) {
          llvm::APSInt result(getBitWidth(to), isUnsigned);
          bool isExact = false;
          real(x[0]).convertToInteger(result, APFloat::rmTowardZero, &isExact);
          return result.getZExtValue();
        };
      })
      .Case([=](arith::TruncFOp truncate) -> ScalarKernel {
        if (!truncate.getRoundingmode())
          return nullptr;
        return [=, mode = getRounding(*truncate.getRoundingmode())](Args x) {
          APFloat result = real(x[0]);
          bool losesInfo = false;
          result.convert(cast<FloatType>(to).getFloatSemantics(), mode,
                         &losesInfo);
          return toBits(result);
        };
      })
      .Case([=](math::FmaOp) {
        return [=](Args x) {
          APFloat result = real(x[0]);
          result.fusedMultiplyAdd(real(x[1]), real(x[2]), kEven);
          return toBits(result);
        };
      })
      .Case([=](math::ClampFOp) {
        return [=](Args x) {
          return toBits(maximum(minimum(real(x[0]), real(x[2])), real(x[1])));
        };
      })
      .Case([=](math::IsNaNOp) { return isA(llvm::fcNan); })
      .Case([=](math::IsInfOp) { return isA(llvm::fcInf); })
      .Case([=](math::IsFiniteOp) { return isA(llvm::fcFinite); })
      .Case([=](math::IsNormalOp) { return isA(llvm::fcNormal); })
      .Default(nullptr);
}

/// For `exp` and the other functions that have a formula; else null.
static ScalarKernel getFormulaKernel(OpResult result, Type from, Type to) {
  StringRef name = result.getOwner()->getName().getStringRef();
  if (isa<math::SincosOp>(result.getOwner()))
    name = result.getResultNumber() == 0 ? "math.sin" : "math.cos";
  const numerics::Formula *formula = numerics::findFormula(name, to.isF64());
  if (!formula)
    return nullptr;
  Builder b(to.getContext());
  Type single = b.getF32Type();
  Type inner = formula->width == 32 ? single : b.getF64Type();
  return [=](ArrayRef<Bits> x) {
    auto widen = [&](Bits bits, Type type) -> Bits {
      return isa<FloatType>(type) ? encodeFloat(decodeFloat(bits, type), inner)
                                  : llvm::SignExtend64(bits, getBitWidth(type));
    };
    double y = decodeFloat(
        formula->evaluate(widen(x.front(), to), widen(x.back(), from)), inner);
    return encodeFloat(to.isF64() ? y : static_cast<float>(y), to);
  };
}

static ScalarKernel getKernel(OpResult result) {
  Operation *op = result.getOwner();
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return [bits = getBits(constant.getValue())](auto) { return bits; };
  if (op->getNumOperands() == 0)
    return nullptr;
  Type from = getStoredType(op->getOperands().back());
  Type to = getStoredType(result);
  if (ScalarKernel kernel = getIrregularKernel(op, from, to))
    return kernel;
  if (ScalarKernel kernel = getFormulaKernel(result, from, to))
    return kernel;

  StringRef name = op->getName().getStringRef();
  if (auto *function = getLibraryFunction(name))
    return [=](ArrayRef<Bits> x) {
      return encodeFloat(function(decodeFloat(x[0], from)), to);
    };
  if (RealFunction function = getRealFunction(name))
    return [=](ArrayRef<Bits> x) {
      return encodeFloat(
          function(decodeFloat(x.front(), from), decodeFloat(x.back(), from)),
          to);
    };

  IntFunction division = getDivision(name);
  IntFunction function = division                       ? division
                         : result.getResultNumber() > 0 ? getHighPart(name)
                                                        : getIntFunction(name);
  if (!function)
    return nullptr;
  return [=, width = getBitWidth(from), resultWidth = getBitWidth(to)](
             ArrayRef<Bits> x) -> std::optional<Bits> {
    if (division && x.back() == 0)
      return std::nullopt;
    return function(APInt(width, x.front()), APInt(width, x.back()))
        .zextOrTrunc(resultWidth)
        .getZExtValue();
  };
}

SmallVector<ScalarKernel, 1> reference::getScalarKernels(Operation *op) {
  SmallVector<ScalarKernel, 1> kernels;
  for (OpResult result : op->getResults())
    if (!kernels.emplace_back(getKernel(result)))
      return {};
  return kernels;
}
