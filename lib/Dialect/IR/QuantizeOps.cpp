//===- QuantizeOps.cpp - Into and out of quantized types ------------------===//

#include "OpVerifier.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::isOnlyCheckOfInput(Operation *op) {
  auto checks = [&](Operation *other) {
    return isa_and_present<ComputeOpInterface>(other) &&
           other->getBlock() == op->getBlock();
  };
  Value input = op->getOperand(0);
  return hasRunTimeParams(input.getType()) && !checks(input.getDefiningOp()) &&
         llvm::none_of(op->getUsers(), checks);
}

LogicalResult QuantizeOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput());
  if (!check.hasElements(input, kFloat) ||
      !check.hasQuantizedResult(kQuantized | kPerAxis | kRowwise | kBlocked |
                                kSubChannel))
    return failure();
  std::optional<Quantization> q = Quantization::of(getType());
  if (q && q->isDynamic && !q->is8Bit() && !getScale())
    return check.error(check.result())
           << "has i32 storage, expected params: they are chosen only for i8 "
              "and u8";
  return success();
}

LogicalResult DequantizeOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput());
  return success(check.hasElements(input, kQuantized | kPerAxis | kRowwise |
                                              kBlocked | kSubChannel) &&
                 check.hasElements(check.result(), kFloat));
}

LogicalResult RequantizeOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput());
  return success(check.hasElements(input, kQuantized | kPerAxis) &&
                 check.hasQuantizedResult(kQuantized8 | kPerAxis | kFloat));
}

OpFoldResult RequantizeOp::fold(FoldAdaptor) {
  // `s / s` is exactly 1, so only a narrow range could still change a value.
  std::optional<Quantization> q = Quantization::of(getType());
  if (getInput().getType() == getType() && q && q->isStatic() &&
      q->coversEveryByte() && !isOnlyCheckOfInput(*this))
    return getInput();
  return {};
}

LogicalResult ChooseParamsOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput());
  if (getStorage().value_or(Storage::I32) == Storage::I32)
    return emitOpError() << "storage is " << (getStorage() ? "i32" : "missing")
                         << ", expected i8 or u8";
  SmallVector<int64_t, 1> shape;
  if (std::optional<uint64_t> axis = getAxis()) {
    if (!check.isAxisOf(static_cast<int64_t>(*axis), input))
      return failure();
    shape.push_back(input.type.getDimSize(*axis));
  }
  Named scale("scale", getScale()), zeroPoint("zero point", getZeroPoint());
  return success(
      check.hasElements(input, kFloat) && check.hasElements(scale, kFloat) &&
      check.hasShape(scale, shape) && check.hasElements(zeroPoint, kPlainI32) &&
      check.hasShape(zeroPoint, shape));
}

static LogicalResult verifyParts(Operation *op, const Named &whole,
                                 ValueRange parts) {
  OpVerifier check(op);
  Type element = whole.type.getElementType();
  if (!isWrapped(element))
    return check.error(whole)
           << "has element type " << element
           << ", expected !qops.dynamic, !qops.rowwise or !qops.blocked";
  if (!check.hasElements(whole, kQuantized | kPerAxis | kRowwise | kBlocked))
    return failure();
  SmallVector<Type, 3> expected = getPartTypes(whole.type);
  if (parts.size() != expected.size())
    return op->emitOpError() << "has " << parts.size() << " parts, expected "
                             << expected.size() << ": " << expected;
  StringRef names[] = {"storage",
                       isa<RowwiseType>(element) ? "scale and bias" : "scale",
                       "zero point"};
  for (auto [name, part, type] : llvm::zip(names, parts, expected))
    if (!check.hasType({name, part}, type))
      return failure();
  return success();
}

LogicalResult WrapOp::verify() {
  return verifyParts(*this, {"result", getResult()}, getParts());
}

LogicalResult UnwrapOp::verify() {
  return verifyParts(*this, {"input", getInput()}, getParts());
}

OpFoldResult WrapOp::fold(FoldAdaptor) {
  auto unwrap = getParts().front().getDefiningOp<UnwrapOp>();
  if (unwrap && llvm::equal(unwrap.getParts(), getParts()) &&
      unwrap.getInput().getType() == getType())
    return unwrap.getInput();
  return {};
}

LogicalResult UnwrapOp::fold(FoldAdaptor,
                             SmallVectorImpl<OpFoldResult> &results) {
  auto wrap = getInput().getDefiningOp<WrapOp>();
  // A wrap with a static size where its parts have `?` checks it at run time.
  if (!wrap || !llvm::equal(wrap.getOperandTypes(), getResultTypes()) ||
      !llvm::equal(getPartTypes(wrap.getType()), getResultTypes()))
    return failure();
  llvm::append_range(results, wrap.getParts());
  return success();
}
