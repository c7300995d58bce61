//===- Rewriting.cpp - Graph edits that run no folder ---------------------===//

#include "Rewriting.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qops/Dialect/IR/SubChannel.h"

using namespace mlir;
using namespace mlir::qops;

static void appendOpsInOrder(Operation *root, SmallVector<Operation *> &ops) {
  for (Region &region : root->getRegions())
    for (Block *block : getBlocksSortedByDominance(region))
      for (Operation &op : *block) {
        appendOpsInOrder(&op, ops);
        ops.push_back(&op);
      }
}

SmallVector<Operation *> qops::getOpsInOrder(Operation *root) {
  SmallVector<Operation *> ops;
  appendOpsInOrder(root, ops);
  return ops;
}

/// `kept` stays, even if nothing uses it.
static void eraseDead(ArrayRef<Operation *> ops, Operation *kept) {
  SetVector<Operation *> worklist(ops.begin(), ops.end());
  while (!worklist.empty()) {
    Operation *op = worklist.pop_back_val();
    if (!op || op == kept || !isOpTriviallyDead(op))
      continue;
    op->walk([&](Operation *nested) {
      if (nested != op)
        worklist.remove(nested);
      for (Value operand : nested->getOperands())
        if (!op->isAncestor(operand.getParentRegion()->getParentOp()))
          worklist.insert(operand.getDefiningOp());
    });
    op->erase();
  }
}

void qops::eraseWithDeadProducers(ArrayRef<Operation *> ops) {
  eraseDead(ops, nullptr);
}

void qops::replaceAndErase(Operation *op, Value replacement) {
  op->getResult(0).replaceAllUsesWith(replacement);
  eraseDead(op, replacement.getDefiningOp());
}

Type qops::getUnscaledType(MLIRContext *context, int64_t zeroPoint,
                           Storage storage) {
  Quantization q = *Quantization::of(DynamicType::get(context, storage, {}));
  q.isDynamic = false;
  q.scales = {1};
  q.zeroPoints = {zeroPoint};
  return q.getElementType(context);
}

/// The operands of the cast that made a quantized value, if they have exactly
/// the types of its parts; otherwise nothing.
static ValueRange getJoinedParts(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<WrapOp, quant::StorageCastOp>(op) &&
      llvm::equal(op->getOperandTypes(), getPartTypes(value.getType())))
    return op->getOperands();
  return {};
}

SmallVector<Value> qops::splitIntoParts(ImplicitLocOpBuilder &b, Value value) {
  if (ValueRange parts = getJoinedParts(value); !parts.empty())
    return parts;
  SmallVector<Type, 3> types = getPartTypes(value.getType());
  if (types[0] == value.getType())
    return {value};
  if (isWrapped(value.getType()))
    return ValueRange(UnwrapOp::create(b, types, value).getParts());
  return {quant::StorageCastOp::create(b, types[0], value)};
}

Value qops::joinParts(ImplicitLocOpBuilder &b, Type type, ValueRange parts) {
  if (parts[0].getType() == type)
    return parts[0];
  if (isWrapped(type))
    return WrapOp::create(b, type, parts);
  // The part of a sub-channel type has a byte for each narrower code.
  Value storage = parts[0];
  if (auto element = dyn_cast<SubChannelType>(getElementTypeOrSelf(type));
      element && element.getStorageTypeIntegralWidth() < 8)
    storage = arith::TruncIOp::create(
        b, cast<ShapedType>(type).clone(element.getStorageType()), storage);
  return b.createOrFold<quant::StorageCastOp>(type, storage);
}

std::optional<ConstantData> qops::getConstantStorage(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !type.hasStaticShape() ||
      isa<RowwiseType>(type.getElementType()) || isBlocked(type))
    return std::nullopt;
  ValueRange parts = getJoinedParts(value);
  return ConstantData::of(parts.empty() ? value : parts[0]);
}

bool qops::isReshapeTarget(RankedTensorType type) {
  return !getQuantizedAxis(type) &&
         (type.hasStaticShape() || (type.getNumDynamicDims() == 1 &&
                                    !llvm::is_contained(type.getShape(), 0)));
}

Value qops::reshape(ImplicitLocOpBuilder &b, Value value,
                    RankedTensorType type) {
  if (value.getType() == type)
    return value;
  if (auto before = value.getDefiningOp<ReshapeOp>();
      before && !before.getShape() && isReshapeTarget(type) &&
      before.getInput().getType() == type)
    return before.getInput();
  std::optional<ConstantData> data = getConstantStorage(value);
  if (!data)
    return ReshapeOp::create(b, type, value, /*shape=*/Value());
  SmallVector<Value> parts = splitIntoParts(b, value);
  parts[0] = arith::ConstantOp::create(
      b, getConstantAttr(cast<RankedTensorType>(getPartTypes(type)[0]),
                         data->getBytes(), "reshaped"));
  return joinParts(b, type, parts);
}

Value qops::transpose(ImplicitLocOpBuilder &b, Value value,
                      ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return value;
  auto type = cast<RankedTensorType>(value.getType());
  Type element = type.getElementType();
  if (std::optional<int64_t> axis = getQuantizedAxis(element))
    element =
        withQuantizedAxis(element, invertPermutationVector(permutation)[*axis]);
  if (auto blocked = dyn_cast<BlockedType>(element))
    element = blocked.transpose();
  return TransposeOp::create(
      b, type.clone(applyPermutation(type.getShape(), permutation), element),
      value, permutation);
}
