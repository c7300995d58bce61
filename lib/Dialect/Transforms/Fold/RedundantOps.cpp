//===- RedundantOps.cpp - Ops that need not run ---------------------------===//
//
//   %a = qops.add %x, %y : ... -> !q
//   %b = qops.requantize %a : !q -> !q      ==>   %c = qops.add %x, %y
//   %c = qops.relu %b                                 activation = relu
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/Rewriting.h"
#include "Folding.h"
#include "mlir/Dialect/Quant/IR/Quant.h"

using namespace mlir;
using namespace mlir::qops;

/// Runs the folder of one of our ops, or of a storage cast. Other upstream
/// folders may drop a rounding.
static bool applyFolder(Operation *op) {
  SmallVector<OpFoldResult> results;
  if (!(isa_and_present<QopsDialect>(op->getDialect()) ||
        isa<quant::StorageCastOp>(op)) ||
      failed(op->fold(results)) || results.empty())
    return false;
  op->replaceAllUsesWith(llvm::map_to_vector(results, llvm::CastTo<Value>));
  return true;
}

/// Whether `op` asks for the parameters that its input has, in a way that its
/// folder does not see: as scales that agree once rounded to `f32`, or as
/// `params`.
static bool keepsParams(RequantizeOp op) {
  RankedTensorType from = op.getInput().getType(), to = op.getType();
  std::optional<Quantization> q = Quantization::of(to);
  if (!q || from.getShape() != to.getShape() || !q->coversEveryByte() ||
      q->getElementType(op.getContext()) !=
          Quantization::of(from)->getElementType(op.getContext()))
    return false;
  if (q->isStatic() || !op.getScale())
    return q->isStatic();
  std::array<Value, 2> params = {op.getScale(), op.getZeroPoint()};
  if (auto unwrap = op.getScale().getDefiningOp<UnwrapOp>();
      unwrap && unwrap.getInput() == op.getInput())
    return llvm::equal(unwrap.getParts().drop_front(), params);
  auto producer = op.getInput().getDefiningOp<QuantizingOpInterface>();
  return producer && producer.getScale() == params[0] &&
         producer.getZeroPoint() == params[1];
}

static void removeRequantize(RequantizeOp op, FoldRound &round) {
  if (!keepsParams(op) || isOnlyCheckOfInput(op))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value input = op.getInput();
  op.replaceAllUsesWith(
      input.getType() == op.getType()
          ? input
          : joinParts(b, op.getType(), splitIntoParts(b, input)));
  round.didChange("redundant ops removed");
}

static void joinRelu(ReluOp op, FoldRound &round) {
  auto producer = op.getInput().getDefiningOp<FusedActivationOpInterface>();
  if (!producer)
    return;
  std::optional<Quantization> q = Quantization::of(producer.getResultType());
  auto decline = [&](StringRef why) {
    round.decline(op, "does not join its producer, " + why);
  };
  if (q && !q->is8Bit())
    return decline("whose accumulator takes no activation");
  if (q && q->isDynamic && !producer.getScale())
    return decline("which would then choose other parameters");
  if (!producer->hasOneUse())
    return decline("which has other users");
  if (producer.getResultType() != op.getType())
    return decline("which has another type");
  producer.setActivation(Activation::Relu);
  op.replaceAllUsesWith(op.getInput());
  round.didChange("relus joined to their producers");
}

void qops::removeRedundantOps(func::FuncOp function, FoldRound &round) {
  for (Operation *op : getOpsInOrder(function)) {
    if (op->use_empty())
      continue;
    if (!applyFolder(op)) {
      if (auto requantize = dyn_cast<RequantizeOp>(op))
        removeRequantize(requantize, round);
      else if (auto relu = dyn_cast<ReluOp>(op))
        joinRelu(relu, round);
    } else if (isa<quant::StorageCastOp, WrapOp, UnwrapOp>(op)) {
      round.hasChanged = true;
    } else {
      round.didChange("redundant ops removed");
    }
  }
}
