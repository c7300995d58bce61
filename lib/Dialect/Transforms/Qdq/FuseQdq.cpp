//===- FuseQdq.cpp - Dequantize, float op, quantize to the integer op -----===//
//
//   %a = dequantize %x
//   %b = dequantize %w
//   %c = conv2d %a, %b       =>    %y = conv2d %x, %w activation = relu
//   %d = relu %c
//   %y = quantize %d
//
// Upstream ops are first raised to qops ops, so that Fusion.h has one form to
// fuse. No folder runs: upstream's would erase a pair of casts.
//
//===----------------------------------------------------------------------===//

#include "Bias.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Fusion.h"
#include "LinalgIdioms.h"
#include "RaiseLinalg.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_FUSEQDQPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static void raiseCast(Operation *op, PassReport &report) {
  bool quantizes = isa<quant::QuantizeCastOp>(op);
  Value input = op->getOperand(0);
  Type result = op->getResult(0).getType();
  auto type = dyn_cast<RankedTensorType>(quantizes ? result : input.getType());
  if (!type || type.getEncoding() || !Quantization::of(type) ||
      failed(verifyQuantizedType(type, [] { return InFlightDiagnostic(); })))
    return report.remark(op, "stays as it is: qops has no such quantized type");
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (quantizes)
    replaceAndErase(op, QuantizeOp::create(b, result, input, /*scale=*/Value(),
                                           /*zero_point=*/Value()));
  else
    replaceAndErase(op, DequantizeOp::create(b, result, input));
  report.count("casts taken over");
}

/// Merges identical quantizes, since a producer can absorb only its sole user.
static void mergeQuantizes(Operation *root) {
  DenseMap<std::tuple<Value, Type, Value, Value, Block *>, Value> seen;
  root->walk([&](QuantizeOp op) {
    auto [first, isNew] =
        seen.try_emplace({op.getInput(), op.getType(), op.getScale(),
                          op.getZeroPoint(), op->getBlock()},
                         op);
    if (!isNew)
      replaceAndErase(op, first->second);
  });
}

/// Whether a float op on `value` could become an integer one, or part of one.
static bool isFromIntegers(Value value) {
  while (isSelection(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return getDequantized(value) || getFusableProducer(value);
}

static bool couldBeBias(const VectorSum &sum) {
  auto producer = dyn_cast_if_present<WeightedOpInterface>(
      getFusableProducer(sum.tensor).getOperation());
  return producer && canTakeBias(producer) &&
         producer.getResultChannelAxis() == sum.axis &&
         cast<ShapedType>(sum.vector.getType()).hasStaticShape();
}

/// The float qops op that does the same as the upstream `op`, if it could then
/// be fused; otherwise null.
static Value raiseFloatOp(ImplicitLocOpBuilder &b, Operation *op) {
  if (op->getNumResults() != 1 || !isFloatTensor(op->getResult(0)))
    return {};
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  auto add = [&](Value lhs, Value rhs, Activation activation) -> Value {
    return AddOp::create(b, type, lhs, rhs, /*scale=*/Value(),
                         /*zero_point=*/Value(), activation);
  };

  if (std::optional<Clamp> clamp = matchUpstreamClamp(op);
      clamp && isFromIntegers(clamp->input)) {
    if (clamp->activation == Activation::Relu)
      return ReluOp::create(b, type, clamp->input);
    Value zero = arith::ConstantOp::create(
        b, b.getZeroAttr(type.clone(ArrayRef<int64_t>())));
    return add(clamp->input, zero, clamp->activation);
  }
  if (std::optional<VectorSum> sum = VectorSum::of(op);
      sum && couldBeBias(*sum)) {
    auto vector = cast<RankedTensorType>(sum->vector.getType());
    SmallVector<int64_t> shape(type.getRank() - sum->axis, 1);
    shape[0] = vector.getNumElements();
    return add(sum->tensor, reshape(b, sum->vector, vector.clone(shape)),
               Activation::None);
  }
  if (auto transposed = dyn_cast<linalg::TransposeOp>(op);
      transposed && isFromIntegers(transposed.getInput()))
    return TransposeOp::create(b, type, transposed.getInput(),
                               transposed.getPermutation());
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op) &&
      isReshapeTarget(type) && isFromIntegers(op->getOperand(0)))
    return ReshapeOp::create(b, type, op->getOperand(0), /*shape=*/Value());
  return {};
}

namespace {
struct FuseQdqPass final : qops::impl::FuseQdqPassBase<FuseQdqPass> {
  using Base::Base;

  void runOnOperation() override {
    PassReport report(*this, remarks);
    for (Operation *op : getOpsInOrder(getOperation())) {
      if (isa<quant::DequantizeCastOp, quant::QuantizeCastOp>(op))
        raiseCast(op, report);
      else
        raiseIntegerProduct(op, report);
    }
    if (exactOnly)
      return;

    mergeQuantizes(getOperation());
    for (Operation *op : getOpsInOrder(getOperation())) {
      if (raiseFloatProduct(op, report))
        continue;
      ImplicitLocOpBuilder b(op->getLoc(), op);
      if (Value raised = raiseFloatOp(b, op)) {
        replaceAndErase(op, raised);
        op = raised.getDefiningOp();
      }
      fuseWithProducers(op, report);
    }
  }
};
} // namespace
