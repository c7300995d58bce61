//===- ElementwiseOps.cpp - Relu and add ----------------------------------===//

#include "OpVerifier.h"

using namespace mlir;
using namespace mlir::qops;

LogicalResult ReluOp::verify() {
  OpVerifier check(*this);
  return success(
      check.hasElements({"input", getInput()}, kFloat | kQuantized) &&
      check.hasElementType(check.result(),
                           getInput().getType().getElementType()));
}

Type ReluOp::inferElementType(Type input) {
  return isQuantizedPerTensor(input) ? input : Type();
}

OpFoldResult ReluOp::fold(FoldAdaptor) {
  if (getInput().getType() != getType())
    return {};
  std::optional<Quantization> q = Quantization::of(getType());
  int64_t lowestCode =
      q && q->isSigned() ? (q->is8Bit() ? -128 : INT32_MIN) : 0;
  bool hasNoNegatives = q && q->isStatic() && q->getZeroPoint() == lowestCode;

  Operation *producer = getInput().getDefiningOp();
  auto quantizing = dyn_cast_if_present<QuantizingOpInterface>(producer);
  bool isClamped =
      isa_and_present<ReluOp>(producer) ||
      (quantizing && quantizing.getActivation() != Activation::None);
  return hasNoNegatives || isClamped ? getInput() : OpFoldResult();
}

LogicalResult AddOp::verify() {
  OpVerifier check(*this);
  return success(
      check.areFloatOrQuantized({{"lhs", getLhs()}, {"rhs", getRhs()}}) &&
      check.hasQuantizedResult(kFloat | kQuantized8));
}
