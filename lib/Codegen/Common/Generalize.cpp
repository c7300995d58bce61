//===- Generalize.cpp - Upstream ops as linalg.generic --------------------===//
//
// The later passes know one form: a `linalg.generic` that depends only on what
// it reads, and that shows the order of its float sum.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "OrderSums.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GENERALIZEPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// `exp(x - max) / sum`.
static LogicalResult decomposeSoftmax(linalg::SoftmaxOp op,
                                      PatternRewriter &rewriter) {
  Type type = getElementTypeOrSelf(op.getInput());
  if (!op.hasPureTensorSemantics() || !isa<FloatType>(type) ||
      type != getElementTypeOrSelf(op.getOutput()))
    return rewriter.notifyMatchFailure(op, "is not on tensors of one float");
  TensorBuilder b(op.getLoc(), rewriter);
  Access x = b.each(op.getInput());
  Sizes sizes = b.sizes(x.value), lines = sizes;
  Indices line = x.indices;
  lines.erase(lines.begin() + op.getDimension());
  line.erase(line.begin() + op.getDimension());

  // A NaN reaches every result through the sum, and the sign of a zero none. So
  // the maximum can be the fastest kind, which is undefined for both.
  Value lowest = b.constant(type, -INFINITY);
  Value largest = b.reduce(x, {b.fill(lines, lowest), line}, [&](ValueRange v) {
    return b.max(v[1], b.select(b.equal(v[0], v[0]), v[0], lowest));
  });
  Access terms =
      b.each(b.map(sizes, type, {x, {largest, line}}, [&](ValueRange v) {
        return math::ExpOp::create(b, b.sub(v[0], v[1])).getResult();
      }));
  Value sums = b.reduce(terms, {b.fill(lines, b.constant(type, 0)), line},
                        [&](ValueRange v) { return b.add(v[1], v[0]); });
  Value result = b.map(sizes, type, {terms, {sums, line}},
                       [&](ValueRange v) { return b.div(v[0], v[1]); });
  rewriter.replaceOp(
      op, b.createOrFold<tensor::CastOp>(op.getOutput().getType(), result));
  return success();
}

/// Upstream's expansion of this op swaps the bounds.
static LogicalResult expandClamp(math::ClampFOp op, PatternRewriter &rewriter) {
  Value belowMax = arith::MinimumFOp::create(rewriter, op.getLoc(),
                                             op.getValue(), op.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, belowMax, op.getMin());
  return success();
}

/// Canonicalizing makes a select of a branch that only yields tensors. Their
/// shapes may differ, which an elementwise op would not allow for.
static LogicalResult selectWholeTensor(arith::SelectOp op,
                                       PatternRewriter &rewriter) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type || type.hasStaticShape() ||
      !op.getCondition().getType().isInteger(1))
    return rewriter.notifyMatchFailure(op, "is elementwise");
  auto yield = [](Value value) {
    return [value](OpBuilder &b, Location loc) {
      scf::YieldOp::create(b, loc, value);
    };
  };
  rewriter.replaceOpWithNewOp<scf::IfOp>(op, op.getCondition(),
                                         yield(op.getTrueValue()),
                                         yield(op.getFalseValue()));
  return success();
}

/// Replaces each output that `op` only overwrites by an empty tensor. The old
/// one would count as a use, and prevent fusion.
static void forgetOverwritten(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics())
    return;
  TensorBuilder b(op.getLoc(), op);
  for (OpOperand &output : op.getDpsInitsMutable()) {
    Value old = output.get();
    if (op.payloadUsesValueFromOperand(&output) ||
        old.getDefiningOp<tensor::EmptyOp>() ||
        !op.getMatchingIndexingMap(&output).isPermutation())
      continue;
    output.set(b.createOrFold<tensor::CastOp>(
        old.getType(), b.empty(b.sizes(old), getElementTypeOrSelf(old))));
  }
}

/// Drops fast-math flags, since each target would exploit them differently.
/// `nnan` stays: it changes no result, and our own lowering sets it.
static void dropFastMath(arith::ArithFastMathInterface op) {
  if (arith::FastMathFlagsAttr flags = op.getFastMathFlagsAttr())
    op->setAttr(op.getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(op->getContext(),
                                              flags.getValue() &
                                                  arith::FastMathFlags::nnan));
}

namespace {
struct GeneralizePass : qops::impl::GeneralizePassBase<GeneralizePass> {
  void runOnOperation() override {
    getOperation().walk(dropFastMath);
    RewritePatternSet patterns(&getContext());
    patterns.add(decomposeSoftmax).add(expandClamp);
    patterns.add(selectWholeTensor, /*benefit=*/2);
    linalg::populateElementwiseToLinalgConversionPatterns(patterns);
    linalg::populateLinalgNamedOpsGeneralizationPatterns(patterns);
    // Upstream would fold `math` ops with this machine's C library.
    if (failed(
            applyPatternsGreedily(getOperation(), std::move(patterns),
                                  GreedyRewriteConfig().enableFolding(false))))
      return signalPassFailure();
    getOperation().walk(orderSums);
    getOperation().walk([](linalg::GenericOp op) { forgetOverwritten(op); });
  }
};
} // namespace
