//===- LowerTosa.cpp - TOSA to linalg on tensors --------------------------===//
//
// Upstream's patterns lower most ops. Steps.h lists those that we take first,
// because upstream's code for them is slow, unchecked or wrong.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {
#define GEN_PASS_DEF_LOWERTOSAPASS
#include "qops/Conversion/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

void qops::replaceTosaOp(Operation *op, Value replacement) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  op->getResult(0).replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(op->getResult(0).getType(), replacement));
  op->erase();
}

/// Visits each op of type `Op` that is there now. `visit` may erase its op, and
/// ops of other types.
template <typename Op>
static void forEach(ModuleOp module, function_ref<void(Op)> visit) {
  SmallVector<Op> ops;
  module.walk([&](Op op) { ops.push_back(op); });
  llvm::for_each(ops, visit);
}

static void eraseDeadOps(ModuleOp module) {
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

static LogicalResult lowerOwnOps(ModuleOp module) {
  forEach<tosa::SelectOp>(module, replaceRounding);
  eraseDeadOps(module);
  module.walk([](Operation *op) {
    if (isa<tosa::Conv2DOp, tosa::Conv3DOp, tosa::DepthwiseConv2DOp,
            tosa::TransposeConv2DOp>(op))
      widenWeights(op);
    if (isTosa(op))
      addChecks(op);
  });
  forEach<tosa::DepthwiseConv2DOp>(module, lowerDepthwise);
  forEach<tosa::ScatterOp>(module, lowerScatter);
  bool isValid = true;
  forEach<tosa::RescaleOp>(module, [&](tosa::RescaleOp op) {
    isValid &= succeeded(lowerRescale(op));
  });
  forEach<tosa::ResizeOp>(module, [&](tosa::ResizeOp op) {
    isValid &= succeeded(lowerResize(op));
  });
  return success(isValid);
}

static LogicalResult lowerWithUpstream(ModuleOp module) {
  MLIRContext *context = module.getContext();
  TypeConverter converter;
  converter.addConversion([](Type type) { return type; });
  RewritePatternSet decompositions(context), patterns(context);
  tosa::populateTosaDecomposeTransposeConv(context, decompositions);
  walkAndApplyPatterns(module, std::move(decompositions));

  tosa::populateTosaToLinalgNamedConversionPatterns(converter, &patterns, {});
  tosa::populateTosaToLinalgConversionPatterns(converter, &patterns);
  tosa::populateTosaToTensorConversionPatterns(converter, &patterns);
  tosa::populateTosaToSCFConversionPatterns(&patterns);
  tosa::populateTosaToArithConversionPatterns(&patterns);
  tosa::populateTosaRescaleToArithConversionPatterns(&patterns);
  ConversionTarget target(*context);
  target.addLegalOp<tosa::ConstShapeOp>();
  // An op that no pattern takes stays, for the compiler that we are a stage of.
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    return isTosa(op) ? std::nullopt : std::optional(true);
  });
  // Upstream's folders would erase a `quant.qcast` and `quant.dcast` pair.
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(module, target, std::move(patterns), config);
}

/// Lets the body of `op` use each input that is one constant as a scalar, where
/// the next passes can see its value.
static void inlineSplats(linalg::GenericOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (OpOperand *input : op.getDpsInputOperands())
    if (SplatElementsAttr splat; matchPattern(input->get(), m_Constant(&splat)))
      op.getMatchingBlockArgument(input).replaceAllUsesWith(
          arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>()));
}

/// In `arith`, a shift by the width or more is poison. TFLite's softmax has one
/// over many classes, and upstream's rounding shift where the amount is 0.
static void shiftOutEveryBit(Operation *op) {
  auto type = dyn_cast<IntegerType>(op->getResult(0).getType());
  if (!type)
    return;
  ScalarBuilder b(op->getLoc(), op);
  Value amount = op->getOperand(1), result = op->getResult(0);
  Value isInRange = b.isWithin(amount, b.like(amount, type.getWidth()));
  if (matchPattern(isInRange, m_One()))
    return;
  op->setOperand(
      1, b.select(isInRange, amount, b.like(amount, type.getWidth() - 1)));
  if (isa<arith::ShRSIOp>(op))
    return;
  b.setInsertionPointAfter(op);
  auto guard = arith::SelectOp::create(b, isInRange, result, b.like(result, 0));
  result.replaceAllUsesExcept(guard, guard);
}

static void finishLowered(linalg::LinalgOp op) {
  checkLoopSizes(op);
  auto generic = dyn_cast<linalg::GenericOp>(*op);
  if (!generic)
    return;
  inlineSplats(generic);
  for (Operation &nested : llvm::make_early_inc_range(*generic.getBody()))
    if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(nested))
      shiftOutEveryBit(&nested);
}

/// Upstream's patterns drop `qops.keep_float`, so it travels in the location.
static void tagKeptFloat(Operation *op) {
  if (isTosa(op) && op->hasAttr(kKeepFloatAttrName))
    op->setLoc(
        FusedLoc::get(op->getContext(), {op->getLoc()},
                      StringAttr::get(op->getContext(), kKeepFloatAttrName)));
}

static void markKeptFloat(Operation *op) {
  auto tagged = dyn_cast<FusedLocWith<StringAttr>>(op->getLoc());
  if (!tagged || tagged.getMetadata() != kKeepFloatAttrName)
    return;
  op->setLoc(FusedLoc::get(op->getContext(), tagged.getLocations()));
  if (isa<linalg::LinalgOp>(op))
    op->setDiscardableAttr(kKeepFloatAttrName, UnitAttr::get(op->getContext()));
}

namespace {
struct LowerTosaPass : qops::impl::LowerTosaPassBase<LowerTosaPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    WalkResult search = module.walk([](Operation *op) {
      return isTosa(op) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (!search.wasInterrupted())
      return markAllAnalysesPreserved();
    DenseSet<Operation *> earlier;
    eraseDeadOps(module);
    module.walk([&](linalg::LinalgOp op) { earlier.insert(op); });
    module.walk(tagKeptFloat);
    if (failed(usePlainTypes(module)) || failed(lowerOwnOps(module)) ||
        failed(lowerWithUpstream(module)))
      return signalPassFailure();
    module.walk(markKeptFloat);
    forEach<linalg::LinalgOp>(module, [&](linalg::LinalgOp op) {
      if (!earlier.contains(op))
        finishLowered(op);
    });
    simplifySizes(module);
    eraseDeadOps(module);
  }
};
} // namespace
