//===- PlainTypes.cpp - Signless elements and upstream constants ----------===//
//
// Converters leave quantized and unsigned element types on TOSA ops. The ops
// never read a scale from a type, and only `rescale` may take bytes as
// unsigned, which its attributes say.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

/// Upstream reads zero points and pad values only from `dense` constants.
constexpr int64_t kMostInlinedElements = 4096;

std::optional<SmallVector<int64_t>> qops::getConstantIntegers(Value value) {
  DenseIntElementsAttr elements;
  if (!matchPattern(value, m_Constant(&elements)))
    return std::nullopt;
  return llvm::map_to_vector(
      elements, [](const APInt &element) { return element.getSExtValue(); });
}

static bool isUnsigned(Type type) {
  Type element = getElementTypeOrSelf(type);
  auto quantized = dyn_cast<quant::QuantizedType>(element);
  return quantized ? !quantized.isSigned() : element.isUnsignedInteger();
}

static Type getPlainType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  Type element = tensor.getElementType();
  if (auto quantized = dyn_cast<quant::QuantizedType>(element))
    element = quantized.getStorageType();
  if (auto integer = dyn_cast<IntegerType>(element))
    element = IntegerType::get(type.getContext(), integer.getWidth());
  return tensor.clone(element);
}

static LogicalResult checkTypes(Operation *op) {
  auto types = llvm::to_vector(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (llvm::any_of(types, llvm::IsaPred<UnrankedTensorType>))
    return op->emitOpError("has a tensor of unknown rank; --tosa-infer-shapes "
                           "can work it out");
  if (llvm::any_of(types, isUnsigned) &&
      !isa<tosa::ConcatOp, tosa::ConstOp, tosa::GatherOp, tosa::IdentityOp,
           tosa::PadOp, tosa::RescaleOp, tosa::ReshapeOp, tosa::ReverseOp,
           tosa::SliceOp, tosa::TileOp, tosa::TransposeOp>(op))
    return op->emitOpError(
        "computes on unsigned integers, which in TOSA only rescale does");
  return success();
}

static LogicalResult replaceConstant(tosa::ConstOp op) {
  auto type = cast<RankedTensorType>(getPlainType(op.getType()));
  Type element = type.getElementType();
  TypedAttr values = op.getValues();
  if (auto dense = dyn_cast<DenseElementsAttr>(values)) {
    values = dense.bitcast(element);
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(values)) {
    values = DenseResourceElementsAttr::get(type, resource.getRawHandle());
    if (std::optional<ConstantData> data = ConstantData::of(values);
        data && type.getNumElements() <= kMostInlinedElements)
      values = DenseElementsAttr::getFromRawBuffer(type, data->getBytes());
  }
  if (values.getType() != type)
    return op.emitOpError("holds values of another type than its result");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value constant = arith::ConstantOp::create(b, values);
  if (isa<quant::QuantizedType>(op.getType().getElementType()))
    constant = quant::StorageCastOp::create(b, op.getType(), constant);
  op->replaceAllUsesWith(ValueRange(constant));
  op.erase();
  return success();
}

static bool isQuantizedTensor(Value value) {
  return isa<quant::QuantizedType>(getElementTypeOrSelf(value));
}

/// Gives `value` its storage type, and its users a cast back from that.
static void retypeAsStorage(ImplicitLocOpBuilder &b, Value value) {
  if (!isQuantizedTensor(value))
    return;
  Type quantized = value.getType();
  value.setType(getPlainType(quantized));
  b.setInsertionPointAfterValue(value);
  auto back = quant::StorageCastOp::create(b, quantized, value);
  value.replaceAllUsesExcept(back, back);
}

static void useStorage(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands())
    if (isQuantizedTensor(operand.get()))
      operand.set(b.createOrFold<quant::StorageCastOp>(
          getPlainType(operand.get().getType()), operand.get()));
  for (Region &region : op->getRegions())
    for (Value argument : region.getArguments())
      retypeAsStorage(b, argument);
  for (Value result : op->getResults())
    retypeAsStorage(b, result);
}

LogicalResult qops::usePlainTypes(ModuleOp module) {
  bool hasUnsigned = false;
  WalkResult walk = module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isTosa(op))
      return WalkResult::advance();
    if (failed(checkTypes(op)))
      return WalkResult::interrupt();
    hasUnsigned |= llvm::any_of(op->getOperandTypes(), isUnsigned) ||
                   llvm::any_of(op->getResultTypes(), isUnsigned);
    if (auto constant = dyn_cast<tosa::ConstOp>(op))
      return failed(replaceConstant(constant)) ? WalkResult::interrupt()
                                               : WalkResult::skip();
    useStorage(op);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted() || !hasUnsigned)
    return failure(walk.wasInterrupted());

  // No upstream op casts between the two, so signatures change as well.
  AttrTypeReplacer replacer;
  replacer.addReplacement(
      [](RankedTensorType type) -> std::pair<Type, WalkResult> {
        return {type.getElementType().isUnsignedInteger() ? getPlainType(type)
                                                          : type,
                WalkResult::skip()};
      });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return success();
}
