//===- LinalgIdioms.cpp - How front ends write small ops ------------------===//

#include "LinalgIdioms.h"

#include "Dialect/Transforms/Rewriting.h"
#include "Elements.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

/// Whether a relu or a relu6 has made `value`.
static bool isActivated(Value value) {
  Operation *op = value.getDefiningOp();
  while (isSelection(op) && !isa<ReluOp>(op))
    op = op->getOperand(0).getDefiningOp();
  auto activated = dyn_cast_if_present<FusedActivationOpInterface>(op);
  return activated ? activated.getActivation() != Activation::None
                   : isa_and_present<ReluOp>(op);
}

/// Of what comes from integers, only a float bias can bring in a NaN.
static bool mayHaveNaNBias(Value value) {
  while (isSelection(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto op = value.getDefiningOp<WeightedOpInterface>();
  Value bias = op ? op.getBias() : Value();
  if (!bias || !isFloatTensor(bias) || getDequantized(bias))
    return false;
  std::optional<ConstantData> data = getConstantStorage(bias);
  return !data || !llvm::all_of(data->getElements<float>(),
                                [](float term) { return std::isfinite(term); });
}

std::optional<Clamp> qops::matchUpstreamClamp(Operation *op) {
  Value element = getElement(op);
  if (!element || !isFloatTensor(op->getResult(0)))
    return std::nullopt;
  Limited limited = Limited::of(element);
  Value input = getAligned(limited.element);
  if (!input || input.getType() != op->getResult(0).getType() ||
      (!limited.keepsNaN && mayHaveNaNBias(input)))
    return std::nullopt;
  // torch-mlir writes a relu6 as two ops, of which the first is fused by now.
  bool startsAtZero =
      limited.low == 0 ||
      (limited.low < 0 && limited.high == 6 && isActivated(input));
  if (!startsAtZero || (limited.high != 6 && limited.high < FLT_MAX))
    return std::nullopt;
  return Clamp{input, limited.high == 6 ? Activation::Relu6 : Activation::Relu};
}

std::optional<VectorSum> VectorSum::of(Operation *op) {
  Value element = getElement(op);
  auto add = element ? element.getDefiningOp<arith::AddFOp>() : nullptr;
  if (!add || !isFloatTensor(op->getResult(0)))
    return std::nullopt;
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  for (unsigned side : {0, 1}) {
    Value tensor = getAligned(add->getOperand(side));
    if (!tensor || tensor.getType() != type)
      continue;
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (Value vector = getVector(add->getOperand(1 - side), axis))
        return VectorSum{tensor, vector, axis};
  }
  return std::nullopt;
}

PaddedImage PaddedImage::of(Value image, std::array<int64_t, 2> spatial,
                            function_ref<bool(Value)> isNeutral) {
  auto pad = image.getDefiningOp<tensor::PadOp>();
  Value value = pad ? pad.getConstantPaddingValue() : Value();
  if (!value || !isNeutral(value))
    return {image};
  PaddedImage result = {pad.getSource()};
  for (auto [dim, low, high] :
       llvm::enumerate(pad.getStaticLow(), pad.getStaticHigh())) {
    size_t side =
        llvm::find(spatial, static_cast<int64_t>(dim)) - spatial.begin();
    if (low == 0 && high == 0)
      continue;
    if (side == spatial.size() || std::min(low, high) < 0 ||
        std::max(low, high) > INT16_MAX)
      return {image};
    result.padding[side] = low;
    result.padding[side + 2] = high;
  }
  return result;
}
