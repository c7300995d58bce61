//===- RaiseQuantize.cpp - Spelled-out quantization as qops ops -----------===//
//
//   fptosi(clamp(roundeven(x / s) + z))   =>  scast(quantize x)
//   fptosi(clamp(roundeven(t) + z))       =>  the same of `t`, with scale 1
//   sitofp(extsi(q) - z) * s              =>  dequantize(scast q)
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/PassReport.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Elements.h"
#include "Matchers.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "qops/Dialect/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_RAISEQUANTIZEPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A quantize or a dequantize, as a formula spells it.
struct AffineFormula {
  /// The quantized type, if qops has it.
  RankedTensorType getType() const;

  Value input;
  Storage storage = Storage::I8;
  Parameter scale = {{1}, std::nullopt}, zeroPoint = {{0}, std::nullopt};
  /// The range of the codes, where it is not that of the storage.
  double low = -INFINITY, high = INFINITY;
};
} // namespace

RankedTensorType AffineFormula::getType() const {
  auto type = cast<RankedTensorType>(input.getType());
  Quantization q;
  q.storage = storage;
  q.min = storage == Storage::I32 ? INT32_MIN : q.isSigned() ? INT8_MIN : 0;
  q.max = storage == Storage::I32 ? INT32_MAX : q.min + UINT8_MAX;
  auto isCode = [&](double value) {
    return value == std::floor(value) && value >= static_cast<double>(q.min) &&
           value <= static_cast<double>(q.max);
  };
  if (std::isfinite(low)) {
    if (!isCode(low) || !isCode(high) || low >= high)
      return {};
    q.min = std::lround(low);
    q.max = std::lround(high);
  }
  q.axis = scale.axis ? scale.axis : zeroPoint.axis;
  size_t count = std::max(scale.values.size(), zeroPoint.values.size());
  if (type.getEncoding() || !llvm::all_of(zeroPoint.values, isCode) ||
      (scale.axis && zeroPoint.axis &&
       (scale.axis != zeroPoint.axis ||
        scale.values.size() != zeroPoint.values.size())))
    return {};
  for (size_t i : llvm::seq(count)) {
    q.scales.push_back(static_cast<float>(scale.values[scale.axis ? i : 0]));
    q.zeroPoints.push_back(
        std::lround(zeroPoint.values[zeroPoint.axis ? i : 0]));
  }
  if (failed(q.verify(type.getShape(),
                      [&] { return discardError(type.getContext()); })))
    return {};
  return type.clone(q.getElementType(type.getContext()));
}

/// Takes the parameter off `element` if an `Op` applies one.
template <typename Op>
static bool peelParameter(Value &element, Parameter &parameter) {
  auto step = WithParameter::of(getMaker<Op>(element));
  if (step)
    std::tie(element, parameter) = std::tie(step->element, step->parameter);
  return step.has_value();
}

/// Matches `roundeven(x / s) + z`, where the division and the sum may be
/// missing.
static bool matchRounding(Value element, AffineFormula &formula) {
  peelParameter<arith::AddFOp>(element, formula.zeroPoint);
  auto rounding = getMaker<math::RoundEvenOp>(element);
  if (!rounding)
    return false;
  element = rounding.getOperand();
  peelParameter<arith::DivFOp>(element, formula.scale);
  formula.input = getAligned(element);
  return formula.input && isFloatTensor(formula.input);
}

static std::optional<AffineFormula> matchQuantize(Value element) {
  Operation *conversion = getMaker(element);
  if (!isa_and_present<arith::FPToSIOp, arith::FPToUIOp>(conversion))
    return std::nullopt;
  Limited outer = Limited::of(conversion->getOperand(0));
  // TOSA's cast rounds and saturates again what is already a code.
  SmallVector<Limited> readings = {outer};
  if (auto rounding = getMaker<math::RoundEvenOp>(outer.element))
    readings.insert(readings.begin(), Limited::of(rounding.getOperand()));
  for (const Limited &inner : readings) {
    AffineFormula formula;
    formula.low = std::max(outer.low, inner.low);
    formula.high = std::min(outer.high, inner.high);
    if (isa<arith::FPToUIOp>(conversion) || formula.high > INT8_MAX)
      formula.storage = Storage::U8;
    if (outer.keepsNaN && inner.keepsNaN && std::isfinite(formula.low) &&
        matchRounding(inner.element, formula))
      return formula;
  }
  return std::nullopt;
}

static std::optional<AffineFormula> matchDequantize(Value element) {
  AffineFormula formula;
  if (!peelParameter<arith::MulFOp>(element, formula.scale))
    return std::nullopt;
  bool isCentered = peelParameter<arith::SubFOp>(element, formula.zeroPoint);
  Operation *cast = getMaker(element);
  if (!isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(cast))
    return std::nullopt;
  element = cast->getOperand(0);
  // A difference of bytes wraps unless it has more bits, and a sign.
  if (!isCentered && isa<arith::SIToFPOp>(cast) &&
      getElementTypeOrSelf(element).getIntOrFloatBitWidth() > 8) {
    isCentered = peelParameter<arith::SubIOp>(element, formula.zeroPoint);
    if (Operation *extension = getMaker(element);
        isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension)) {
      cast = extension;
      element = extension->getOperand(0);
    }
  }
  formula.input = getAligned(element);
  bool isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(cast);
  Type codes = getElementTypeOrSelf(element);
  if (codes.isSignlessInteger(8))
    formula.storage = isUnsigned ? Storage::U8 : Storage::I8;
  else if (codes.isSignlessInteger(32) && !isUnsigned && !isCentered &&
           formula.input && ConstantData::of(formula.input))
    formula.storage = Storage::I32;
  else
    return std::nullopt;
  return formula.input ? std::optional(formula) : std::nullopt;
}

/// The quantized tensor that `codes` are the storage of, if it has the
/// parameters of `type`. Its range may be narrower.
static Value findQuantized(Value codes, RankedTensorType type) {
  auto cast = codes.getDefiningOp<quant::StorageCastOp>();
  auto q = cast ? Quantization::of(cast.getInput().getType()) : std::nullopt;
  if (!q)
    return {};
  Quantization wanted = *Quantization::of(type);
  wanted.min = q->min;
  wanted.max = q->max;
  MLIRContext *context = type.getContext();
  return q->getElementType(context) == wanted.getElementType(context)
             ? cast.getInput()
             : Value();
}

static void raiseFormula(Operation *op, PassReport &report) {
  Value element = getElement(op);
  if (!element)
    return;
  auto result = cast<RankedTensorType>(op->getResult(0).getType());
  bool quantizes = result.getElementType().isSignlessInteger(8);
  if (!quantizes && !result.getElementType().isF32())
    return;
  auto formula = quantizes ? matchQuantize(element) : matchDequantize(element);
  if (!formula || result.getEncoding() ||
      cast<ShapedType>(formula->input.getType()).getShape() !=
          result.getShape())
    return;
  RankedTensorType type = formula->getType();
  if (!type)
    return report.remark(op, "stays as it is: qops has no quantized type with "
                             "its scales, zero points and range");
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (quantizes) {
    Value quantized = QuantizeOp::create(
        b, type, formula->input, /*scale=*/Value(), /*zero_point=*/Value());
    replaceAndErase(op, splitIntoParts(b, quantized)[0]);
  } else {
    Value quantized = findQuantized(formula->input, type);
    replaceAndErase(
        op, DequantizeOp::create(
                b, result,
                quantized ? quantized : joinParts(b, type, formula->input)));
  }
  report.count(quantizes ? "quantizes raised" : "dequantizes raised");
}

/// torch-mlir indexes every dimension of size 1 with 0, as if it broadcast.
/// That hides that an input is read at the position of the result.
static void indexUnitDimsByLoops(linalg::GenericOp op) {
  if (!getElement(op))
    return;
  auto result = cast<ShapedType>(op->getResult(0).getType());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (auto [operand, map] : llvm::zip(op->getOperands(), maps)) {
    auto type = dyn_cast<ShapedType>(operand.getType());
    if (!type || type.getShape() != result.getShape())
      continue;
    if (llvm::all_of(llvm::enumerate(map.getResults()), [&](auto index) {
          return index.value() == maps.back().getResult(index.index()) ||
                 (index.value() == 0 && type.getDimSize(index.index()) == 1);
        }))
      map = maps.back();
  }
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
}

namespace {
struct RaiseQuantizePass final
    : qops::impl::RaiseQuantizePassBase<RaiseQuantizePass> {
  using Base::Base;

  void runOnOperation() override {
    PassReport report(*this, remarks);
    getOperation().walk(indexUnitDimsByLoops);
    for (Operation *op : getOpsInOrder(getOperation()))
      raiseFormula(op, report);
  }
};
} // namespace
