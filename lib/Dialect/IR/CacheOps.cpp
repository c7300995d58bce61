//===- CacheOps.cpp - Appending to a cache --------------------------------===//

#include "OpVerifier.h"

using namespace mlir;
using namespace mlir::qops;

template <typename Op>
static LogicalResult verifyAppend(Op op) {
  OpVerifier check(op);
  Named past("past", op.getPast()), rows("rows", op.getRows());
  Type element = past.type.getElementType();
  if (!element.isSignlessIntOrFloat() || element.getIntOrFloatBitWidth() < 8)
    return check.error(past)
           << "has element type " << element
           << ", expected a float or a signless integer of at least 8 bits";
  auto axis = static_cast<int64_t>(op.getAxis());
  if (!check.hasElementType(past, element) || !check.isAxisOf(axis, past))
    return failure();
  if (static_cast<bool>(op.getStarts()) != static_cast<bool>(op.getLength()))
    return op.emitOpError("has one of at and length, expected both or neither");

  SmallVector<int64_t> shape(past.type.getShape());
  shape[axis] = ShapedType::kDynamic;
  if (!check.hasType(rows, past.type.clone(shape)))
    return failure();
  for (auto [size, ofRows] : llvm::zip_equal(shape, rows.type.getShape()))
    if (ShapedType::isDynamic(size))
      size = ofRows;
  if (op.getStarts()) {
    if (axis == 0)
      return op.emitOpError("axis is 0, expected a later one with at");
    Named starts("at", op.getStarts());
    if (!check.hasElements(starts, kIndices) ||
        !check.hasShape(starts, shape.front()))
      return failure();
    shape[axis] = ShapedType::kDynamic;
  } else {
    shape[axis] = (SaturatedInteger::wrap(past.type.getDimSize(axis)) +
                   SaturatedInteger::wrap(shape[axis]))
                      .asInteger();
  }
  return success(check.hasType(check.result(), past.type.clone(shape)));
}

LogicalResult AppendOp::verify() { return verifyAppend(*this); }

LogicalResult AppendInPlaceOp::verify() {
  if (failed(verifyAppend(*this)))
    return failure();
  RankedTensorType past = getPast().getType();
  SmallVector<int64_t> shape(past.getShape());
  shape[getAxis()] = ShapedType::kDynamic;
  MemRefType buffer = getBuffer().getType();
  if (buffer.getElementType() == past.getElementType() &&
      buffer.getLayout().isIdentity() &&
      llvm::equal(buffer.getShape(), shape, mayBeEqual))
    return success();
  return emitOpError() << "buffer is a " << buffer << ", expected a "
                       << MemRefType::get(shape, past.getElementType());
}
