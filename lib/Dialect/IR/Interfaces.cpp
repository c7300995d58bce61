//===- Interfaces.cpp - Default interface methods, and trait verifiers ----===//

#include "OpVerifier.h"

using namespace mlir;
using namespace mlir::qops;

MutableArrayRef<OpOperand>
qops::detail::getOperandsBeforeParams(Operation *op) {
  MutableArrayRef<OpOperand> operands = op->getOpOperands();
  if (auto quantizing = dyn_cast<QuantizingOpInterface>(op);
      quantizing && quantizing.getScale())
    return operands.drop_back(2);
  return operands;
}

void qops::detail::assignOptional(MutableOperandRange operand, Value value) {
  if (value)
    operand.assign(value);
  else
    operand.clear();
}

LogicalResult qops::detail::verifyBroadcastShape(Operation *op) {
  SmallVector<int64_t> shape;
  for (OpOperand &operand : cast<ComputeOpInterface>(op).getDataOperands()) {
    ArrayRef<int64_t> own =
        cast<ShapedType>(operand.get().getType()).getShape();
    std::optional<SmallVector<int64_t>> joint = broadcastShapes(shape, own);
    if (!joint)
      return op->emitOpError()
             << "operand " << operand.getOperandNumber() << " has dimensions "
             << formatShape(own) << ", expected ones that broadcast with "
             << formatShape(shape);
    shape = std::move(*joint);
  }
  OpVerifier check(op);
  return success(check.hasShape(check.result(), shape));
}

#include "qops/Dialect/IR/Interfaces.cpp.inc"
