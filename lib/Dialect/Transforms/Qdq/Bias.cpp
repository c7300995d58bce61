//===- Bias.cpp - The bias of a fused op ----------------------------------===//

#include "Bias.h"

#include "Dialect/Transforms/Rewriting.h"
#include "Matchers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "qops/Reference/StaticParams.h"

using namespace mlir;
using namespace mlir::qops;

static void replaceBias(WeightedOpInterface op, Value bias) {
  Value old = op.getBias();
  cast<LayerOpInterface>(*op).setBias(bias);
  if (old)
    eraseWithDeadProducers(old.getDefiningOp());
}

template <typename Element>
static void setConstantBias(WeightedOpInterface op, Type element,
                            const SmallVector<Element> &values) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto type = cast<RankedTensorType>(op.getBias().getType()).clone(element);
  replaceBias(op, arith::ConstantOp::create(
                      b, getConstantAttr(type, asBytes(values), "bias")));
}

bool qops::canTakeBias(WeightedOpInterface op) {
  RankedTensorType weights = op.getWeights().getType();
  auto matmul = dyn_cast<MatmulOp>(op.getOperation());
  return !op.getBias() && op.getActivation() == Activation::None &&
         (!matmul || (weights.getRank() == 2 && weights.hasStaticShape() &&
                      !matmul.getWideSums()));
}

LayerOpInterface qops::addBias(WeightedOpInterface op, Value bias) {
  if (auto layer = dyn_cast<LayerOpInterface>(*op)) {
    replaceBias(layer, bias);
    return layer;
  }
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto fc = FullyConnectedOp::create(b, op.getResultType(), op.getInput(),
                                     transpose(b, op.getWeights(), {1, 0}),
                                     bias, op.getScale(), op.getZeroPoint(),
                                     Activation::None, HalfFormatAttr());
  op->replaceAllUsesWith(fc);
  op->erase();
  return fc;
}

/// The largest bias that cannot make `op`'s accumulator wrap.
static double getRoomForBias(WeightedOpInterface op) {
  return INT32_MAX - getLargestSum(op.getInput().getType(),
                                   op.getWeights().getType(), op.getDepth());
}

/// Whether the integers of a bias are in units of `sx * sw`.
static bool isInAccumulatorUnits(WeightedOpInterface op,
                                 const Quantization &bias) {
  Quantization x = *Quantization::of(op.getInput().getType());
  Quantization w = *Quantization::of(op.getWeights().getType());
  if (bias.is8Bit() || bias.isDynamic || x.isDynamic || x.axis || w.isDynamic ||
      (bias.axis && w.axis && bias.scales.size() != w.scales.size()))
    return false;
  auto count =
      static_cast<int64_t>(std::max(bias.scales.size(), w.scales.size()));
  return llvm::all_of(llvm::seq(count), [&](int64_t i) {
    return bias.getZeroPoint(i) == 0 &&
           isAccumulatorScale(bias.getScale(i), x.getScale() * w.getScale(i));
  });
}

void qops::useIntegerBias(WeightedOpInterface op) {
  Value source = op.getBias() ? getDequantized(op.getBias()) : Value();
  std::optional<Quantization> q =
      source ? Quantization::of(source.getType()) : std::nullopt;
  if (!q || q->is8Bit() || q->isDynamic)
    return;
  std::optional<ConstantData> data = getConstantStorage(source);
  ArrayRef<int32_t> codes =
      data ? data->getElements<int32_t>() : ArrayRef<int32_t>();
  double room = getRoomForBias(op);
  if (isInAccumulatorUnits(op, *q) &&
      llvm::all_of(codes, [&](double code) { return std::abs(code) <= room; }))
    return replaceBias(op, source);
  if (!data)
    return;

  SmallVector<float> values;
  for (auto [i, code] : llvm::enumerate(codes))
    values.push_back(numerics::rescale(code, getAffineParams(*q, i), 1));
  setConstantBias(op, Float32Type::get(op.getContext()), values);
}

void qops::quantizeBias(WeightedOpInterface op, PassReport &report) {
  if (!op.getBias() || !isFloatTensor(op.getBias()))
    return;
  Quantization x = *Quantization::of(op.getInput().getType());
  Quantization w = *Quantization::of(op.getWeights().getType());
  Quantization y = *Quantization::of(op.getResultType());
  std::optional<ConstantData> data = getConstantStorage(op.getBias());
  if (!data || x.isDynamic || x.axis || w.isDynamic || y.isDynamic)
    return;

  double room = getRoomForBias(op);
  SmallVector<int32_t> codes;
  for (double value : data->getElements<float>()) {
    float unit = x.getScale() * w.getScale(static_cast<int64_t>(codes.size()));
    double code = std::nearbyint(value / unit);
    if (!(std::abs(code) <= room))
      return report.remark(op, "keeps its float bias, which does not fit i32");
    if (unit > y.getScale() && code * unit != value)
      return report.remark(op, "keeps its float bias: in i32 it would be "
                               "coarser than the result");
    codes.push_back(static_cast<int32_t>(code));
  }
  setConstantBias(op, IntegerType::get(op.getContext(), 32), codes);
  report.count("biases made i32");
}
