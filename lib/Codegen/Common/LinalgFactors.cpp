//===- LinalgFactors.cpp - The factors in a linalg body -------------------===//

#include "LinalgFactors.h"

#include "qops/Dialect/IR/Constants.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

/// Where `value` of the body of `op` comes from: an input, or outside.
static std::optional<Access> getSource(linalg::GenericOp op, Value value) {
  if (value.getParentBlock() != op.getBody())
    return Access{value, {}};
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getArgNumber() >= op.getNumDpsInputs())
    return std::nullopt;
  Access access = getAccesses(op)[argument.getArgNumber()];
  return isLinear(access) ? std::optional(access) : std::nullopt;
}

static bool isByteSized(linalg::GenericOp op, Value zeroPoint) {
  auto fits = [](int64_t z) { return z >= INT8_MIN && z <= UINT8_MAX; };
  if (op->hasAttr(kByteZeroPointsAttrName))
    return true;
  if (std::optional<int64_t> scalar = getConstantIntValue(zeroPoint))
    return fits(*scalar);
  std::optional<ConstantData> data = ConstantData::of(zeroPoint);
  return data && getElementTypeOrSelf(zeroPoint).isInteger(32) &&
         llvm::all_of(data->getElements<int32_t>(), fits);
}

std::optional<Factor> qops::matchFactor(linalg::GenericOp op, Value value) {
  Factor factor;
  if (auto centered = value.getDefiningOp<arith::SubIOp>()) {
    std::optional<Access> zeroPoint = getSource(op, centered.getRhs());
    if (!zeroPoint || !isByteSized(op, zeroPoint->value) ||
        (zeroPoint->indices.empty() &&
         isa<TensorType>(zeroPoint->value.getType())))
      return std::nullopt;
    factor.zeroPoint = *zeroPoint;
    value = centered.getLhs();
  }
  bool isSigned = true;
  if (!value.getType().isF32()) {
    Operation *extension = value.getDefiningOp();
    if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension) ||
        !value.getType().isInteger(32) ||
        !extension->getOperand(0).getType().isInteger(8))
      return std::nullopt;
    isSigned = isa<arith::ExtSIOp>(extension);
    value = extension->getOperand(0);
  }
  std::optional<Access> data = getSource(op, value);
  if (!data || data->indices.empty())
    return std::nullopt;
  factor.data = *data;
  factor.format = qkernel::FormatAttr::get(value.getType(), isSigned);
  return factor;
}
