//===- NarrowFloats.cpp - Ops on f16 and bf16 tensors ---------------------===//

#include "qops/Dialect/IR/NarrowFloats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::isNarrowFloat(Type type) {
  return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
}

static bool computesInF32(Operation *op) {
  if (isa<quant::QuantizeCastOp, quant::DequantizeCastOp>(op))
    return isa<RankedTensorType>(op->getResult(0).getType());
  bool onlyMoves = isa<ConvertLayoutOp, GatherOp, ReshapeOp, TransposeOp>(op);
  // These convert each element as they read it, so that no cache is copied.
  bool convertsItself = isa<AttentionOp, RotaryOp>(op);
  return isa<ComputeOpInterface>(op) && !onlyMoves && !convertsItself;
}

bool qops::isWidened(OpOperand &operand) {
  Operation *op = operand.getOwner();
  bool isTable = op->hasTrait<TableLookup>() && operand.getOperandNumber() == 0;
  return isNarrowFloat(operand.get().getType()) && computesInF32(op) &&
         !isTable;
}

bool qops::isRounded(OpResult result) {
  return isNarrowFloat(result.getType()) && computesInF32(result.getOwner());
}

bool qops::convertsFloats(Operation *op) {
  return computesInF32(op) && (llvm::any_of(op->getOpOperands(), isWidened) ||
                               llvm::any_of(op->getOpResults(), isRounded));
}

/// Upstream's casts must keep their expressed type, and ours need not.
static Operation *replaceUpstreamCast(OpBuilder &b, Operation *op) {
  Type type = op->getResult(0).getType();
  Value input = op->getOperand(0);
  Operation *own = nullptr;
  if (isa<quant::QuantizeCastOp>(op))
    own = QuantizeOp::create(b, op->getLoc(), type, input, Value(), Value());
  else if (isa<quant::DequantizeCastOp>(op))
    own = DequantizeOp::create(b, op->getLoc(), type, input);
  else
    return op;
  op->replaceAllUsesWith(own);
  op->erase();
  return own;
}

static void widen(Operation *op) {
  OpBuilder b(op);
  op = replaceUpstreamCast(b, op);
  auto inF32 = [&](Value tensor) {
    return cast<ShapedType>(tensor.getType()).clone(b.getF32Type());
  };
  b.setInsertionPoint(op);
  for (OpOperand &operand : op->getOpOperands())
    if (Value narrow = operand.get(); isWidened(operand))
      operand.set(
          arith::ExtFOp::create(b, op->getLoc(), inF32(narrow), narrow));
  b.setInsertionPointAfter(op);
  for (OpResult result : op->getOpResults()) {
    if (!isRounded(result))
      continue;
    Type narrow = result.getType();
    result.setType(inF32(result));
    auto rounded = arith::TruncFOp::create(b, op->getLoc(), narrow, result);
    result.replaceAllUsesExcept(rounded, rounded);
  }
}

/// The lowering refuses a cast of any other quantized type, in its own words.
static bool hasKnownQuantization(Operation *op) {
  return isa<ComputeOpInterface>(op) ||
         Quantization::of(op->getOperand(0).getType()) ||
         Quantization::of(op->getResult(0).getType());
}

void qops::widenFloats(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (convertsFloats(op) && hasKnownQuantization(op))
      ops.push_back(op);
  });
  llvm::for_each(ops, widen);
}
