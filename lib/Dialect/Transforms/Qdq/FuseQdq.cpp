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
#include "Moves.h"
#include "RaiseLinalg.h"
#include "RaisePools.h"
#include "RoundTrips.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/NarrowFloats.h"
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
      failed(verifyQuantizedType(
          type, [&] { return discardError(op->getContext()); })))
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

static bool couldBeBias(const VectorSum &sum) {
  auto producer = dyn_cast_if_present<WeightedOpInterface>(
      getFusableProducer(sum.tensor).getOperation());
  return producer && canTakeBias(producer) &&
         producer.getResultChannelAxis() == sum.axis &&
         cast<ShapedType>(sum.vector.getType()).hasStaticShape();
}

/// `sum` before a reshape of its tensor that keeps the last dimension, which
/// the vector runs along; otherwise `sum`.
static VectorSum skipReshape(const VectorSum &sum) {
  auto op = sum.tensor.getDefiningOp<ReshapeOp>();
  if (!op || op.getShape() || !op->hasOneUse())
    return sum;
  ArrayRef<int64_t> before = op.getInput().getType().getShape();
  if (before.empty() || sum.axis + 1 != op.getType().getRank() ||
      before.back() != op.getType().getShape().back())
    return sum;
  return {op.getInput(), sum.vector, llvm::size(before) - 1};
}

static Value createAdd(ImplicitLocOpBuilder &b, Value lhs, Value rhs,
                       Activation activation) {
  return AddOp::create(b, lhs.getType(), lhs, rhs, /*scale=*/Value(),
                       /*zero_point=*/Value(), activation);
}

/// Whether `op` joins tensors that were dequantized from one type.
static bool joinsEqualCodes(tensor::ConcatOp op) {
  auto types = llvm::map_to_vector(op.getInputs(), [](Value input) {
    Value codes = getDequantized(input);
    return codes ? getElementTypeOrSelf(codes) : Type();
  });
  auto q = types[0] ? Quantization::of(types[0]) : std::nullopt;
  return q && q->is8Bit() && q->isStatic() && !q->axis &&
         llvm::all_equal(types);
}

namespace {
struct FuseQdqPass final : qops::impl::FuseQdqPassBase<FuseQdqPass> {
  using Base::Base;

  void runOnOperation() override;

private:
  void takeOver(Operation *op, PassReport &report);
  bool raiseFloatProduct(Operation *op, PassReport &report);
  bool raiseBias(Operation *op, PassReport &report);
  Value raiseFloatOp(ImplicitLocOpBuilder &b, Operation *op);
  void fuseUpstreamQuantize(QuantizeOp op, PassReport &report);
  void fuse(Operation *op, PassReport &report);
  void explain(Operation *op, const Twine &message, PassReport &report);
};
} // namespace

/// The pipelines show no remarks, but a slow conv or matmul must not go unseen.
void FuseQdqPass::explain(Operation *op, const Twine &message,
                          PassReport &report) {
  if (upstreamOnly)
    report.warn(op, message);
  else
    report.remark(op, message);
}

/// The steps that keep every bit.
void FuseQdqPass::takeOver(Operation *op, PassReport &report) {
  if (isa<quant::DequantizeCastOp, quant::QuantizeCastOp>(op))
    return raiseCast(op, report);
  if (std::optional<Product> product = Product::of(op)) {
    Raised raised = raiseIntegerProduct(*product);
    if (raised.isReplaced)
      report.count("integer ops taken over");
    else if (!raised.obstacle.empty())
      explain(op, "runs as slow loops: " + raised.obstacle, report);
    return;
  }
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (op->getNumResults() == 1 && !isFloatTensor(op->getResult(0)))
    if (Value pooled = raiseMaxPool(b, op)) {
      replaceAndErase(op, pooled);
      report.count("integer ops taken over");
    }
}

/// False if `op` is no upstream conv or matmul.
bool FuseQdqPass::raiseFloatProduct(Operation *op, PassReport &report) {
  std::optional<Product> product = Product::of(op);
  if (!product)
    return false;
  Raised raised = raiseDequantizedProduct(*product);
  if (raised.isReplaced) {
    report.count("ops made integer");
    return true;
  }
  if (!raised.obstacle.empty() && !(upstreamOnly && raised.hasFloatWeights))
    explain(op, "stays float: " + raised.obstacle, report);
  if (upstreamOnly && raiseFloatConv(*product))
    report.count("float convs taken over");
  return true;
}

bool FuseQdqPass::raiseBias(Operation *op, PassReport &report) {
  std::optional<VectorSum> matched = VectorSum::of(op);
  if (!matched)
    return false;
  VectorSum sum = skipReshape(*matched);
  if (!couldBeBias(sum))
    return false;
  auto type = cast<RankedTensorType>(sum.tensor.getType());
  auto vector = cast<RankedTensorType>(sum.vector.getType());
  SmallVector<int64_t> shape(type.getRank() - sum.axis, 1);
  shape[0] = vector.getNumElements();
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value add =
      createAdd(b, sum.tensor, reshape(b, sum.vector, vector.clone(shape)),
                Activation::None);
  replaceAndErase(
      op, reshape(b, add, cast<RankedTensorType>(matched->tensor.getType())));
  fuseWithProducers(add.getDefiningOp(), report);
  return true;
}

/// The qops op that does the same as the upstream `op`, if it could then be
/// fused; otherwise null.
Value FuseQdqPass::raiseFloatOp(ImplicitLocOpBuilder &b, Operation *op) {
  if (op->getNumResults() != 1 || !isFloatTensor(op->getResult(0)))
    return {};
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  if (type.getEncoding())
    return {};
  if (std::optional<Clamp> clamp = matchUpstreamClamp(op);
      clamp && isFromIntegers(clamp->input)) {
    if (clamp->activation == Activation::Relu)
      return ReluOp::create(b, type, clamp->input);
    // An add of its own would round differently once it absorbs a quantize.
    if (upstreamOnly && !isa_and_present<FusedActivationOpInterface>(
                            findFusableSource(clamp->input).getOperation()))
      return {};
    Value zero = arith::ConstantOp::create(
        b, b.getZeroAttr(type.clone(ArrayRef<int64_t>())));
    return createAdd(b, clamp->input, zero, clamp->activation);
  }
  if (auto transposed = dyn_cast<linalg::TransposeOp>(op);
      transposed && isFromIntegers(transposed.getInput()))
    return TransposeOp::create(b, type, transposed.getInput(),
                               transposed.getPermutation());
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op) &&
      isReshapeTarget(type) && isFromIntegers(op->getOperand(0))) {
    // Parameters along an axis are followed from the conv that needs them.
    Value codes = getDequantized(op->getOperand(0));
    if (!codes || !getQuantizedAxis(codes.getType()))
      return reshape(b, op->getOperand(0), type);
  }
  if (auto concat = dyn_cast<tensor::ConcatOp>(op);
      concat && joinsEqualCodes(concat))
    return ConcatOp::create(b, type, concat.getInputs(), /*scale=*/Value(),
                            /*zero_point=*/Value(), concat.getDim());
  if (Value pooled = raiseMaxPool(b, op))
    return pooled;
  return raiseAveragePool(b, op);
}

void FuseQdqPass::fuseUpstreamQuantize(QuantizeOp op, PassReport &report) {
  dropImpliedClamp(op);
  if (removeRoundTrip(op) || moveCodes(op))
    return report.count("round trips removed");
  if (SmallVector<QuantizeOp> parts = quantizeBeforeConcat(op);
      !parts.empty()) {
    for (QuantizeOp part : parts)
      fuseUpstreamQuantize(part, report);
    return;
  }
  op = absorbMultiplier(op);
  // A requantize rounds otherwise than a dequantize and a quantize do.
  if (!upstreamOnly || !getDequantized(op.getInput()))
    fuseQuantize(op, report, /*roundsBias=*/!upstreamOnly);
}

/// Warns of a conv or matmul of ours that multiplies dequantized weights.
static void warnOfFloatForm(WeightedOpInterface op, PassReport &report) {
  Value weights = getDequantized(op.getWeights());
  if (weights && isBlocked(weights.getType()))
    return report.warn(op, "stays float: it dequantizes blocked weights, which "
                           "--qops-fuse-qdq keeps packed where it can");
  if (!weights || !getDequantized(op.getInput()))
    return;
  std::string why =
      cast<ArithmeticOpInterface>(*op).getReasonToStayFloat().str();
  if (why.empty())
    why = findProductObstacle(op.getInput(), op.getWeights(),
                              op.getWeightChannelAxis(), op.getDepth());
  if (why.empty())
    why = "it is written so; --qops-fuse-qdq makes it an integer op";
  report.warn(op, "stays float: " + why);
}

void FuseQdqPass::fuse(Operation *op, PassReport &report) {
  if (op->hasAttr(kKeepFloatAttrName) || raiseFloatProduct(op, report) ||
      raiseBias(op, report))
    return;
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return fuseUpstreamQuantize(quantize, report);
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (Value raised = raiseFloatOp(b, op)) {
    // A reshape that undoes another gives a value that has had its turn.
    bool isNew = raised.use_empty();
    replaceAndErase(op, raised);
    op = raised.getDefiningOp();
    if (!isNew || !isFloatTensor(op->getOperand(0)))
      return;
  } else if (upstreamOnly) {
    if (auto weighted = dyn_cast<WeightedOpInterface>(op))
      warnOfFloatForm(weighted, report);
    return;
  }
  fuseWithProducers(op, report);
}

void FuseQdqPass::runOnOperation() {
  PassReport report(*this, remarks);
  ModuleOp module = getOperation();
  widenFloats(module);
  if (upstreamOnly)
    module.walk([](ArithmeticOpInterface op) {
      op->setDiscardableAttr(kPinnedAttrName, UnitAttr::get(op->getContext()));
    });
  for (Operation *op : getOpsInOrder(module))
    takeOver(op, report);
  if (!exactOnly) {
    mergeQuantizes(module);
    for (Operation *op : getOpsInOrder(module))
      fuse(op, report);
  }
  module.walk([](ArithmeticOpInterface op) {
    op->removeDiscardableAttr(kPinnedAttrName);
  });
}
