//===- Sizes.cpp - The sizes of lowered TOSA ops --------------------------===//

#include "Steps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;

/// Whether the two are computed alike from the same values.
static bool isSameSize(Value lhs, Value rhs, int depth = 8) {
  Operation *left = lhs.getDefiningOp(), *right = rhs.getDefiningOp();
  if (lhs == rhs || !left || !right || !lhs.getType().isIndex() || depth == 0)
    return lhs == rhs;
  return left->getNumResults() == 1 && isMemoryEffectFree(left) &&
         OperationEquivalence::isEquivalentTo(
             left, right,
             [&](Value a, Value b) {
               return success(isSameSize(a, b, depth - 1));
             },
             /*markEquivalent=*/nullptr, OperationEquivalence::IgnoreLocations);
}

static LogicalResult dropMaximum(arith::MaxUIOp op, PatternRewriter &rewriter) {
  if (!isSameSize(op.getLhs(), op.getRhs()))
    return rewriter.notifyMatchFailure(op, "compares two sizes");
  rewriter.replaceOp(op, op.getLhs());
  return success();
}

static LogicalResult dropComparison(arith::CmpIOp op,
                                    PatternRewriter &rewriter) {
  if (op.getPredicate() != arith::CmpIPredicate::eq ||
      !isSameSize(op.getLhs(), op.getRhs()))
    return rewriter.notifyMatchFailure(op, "compares two sizes");
  rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(op, 1, 1);
  return success();
}

/// Moves `op`, and the scalar arithmetic that it needs, up to what they read.
/// Upstream may make an earlier op's `?` static, on the strength of a later op.
static void hoist(Operation *op, DenseSet<Operation *> &hoisted) {
  if (!hoisted.insert(op).second)
    return;
  Operation *latest = nullptr;
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (!source || source->getBlock() != op->getBlock())
      continue;
    if (operand.getType().isIntOrIndex() &&
        (isPure(source) || isa<tensor::DimOp>(source)) &&
        source->getNumRegions() == 0 && !isa<tensor::ExtractOp>(source))
      hoist(source, hoisted);
    if (!latest || latest->isBeforeInBlock(source))
      latest = source;
  }
  if (latest)
    op->moveAfter(latest);
  else
    op->moveBefore(&op->getBlock()->front());
}

/// Upstream broadcasts an operand whose `?` turns out to be 1. That changes
/// nothing where the size to broadcast to is that same `?`.
static LogicalResult dropBroadcast(scf::IfOp op, PatternRewriter &rewriter) {
  auto isOne = op.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!isOne || op.getNumResults() != 1 ||
      isOne.getPredicate() != arith::CmpIPredicate::eq ||
      !isOneInteger(isOne.getRhs()) || !llvm::hasSingleElement(*op.elseBlock()))
    return rewriter.notifyMatchFailure(op, "is no broadcast");
  Value operand = op.elseYield().getOperand(0);
  Value broadcast = op.thenYield().getOperand(0);
  if (auto cast = broadcast.getDefiningOp<tensor::CastOp>())
    broadcast = cast.getSource();
  auto copy = broadcast.getDefiningOp<linalg::GenericOp>();
  auto empty = copy && copy->getNumOperands() == 2 &&
                       copy.getInputs().front() == operand &&
                       copy.getBody()->getTerminator()->getOperand(0) ==
                           copy.getBody()->getArgument(0)
                   ? copy.getOutputs().front().getDefiningOp<tensor::EmptyOp>()
                   : nullptr;
  if (!empty || empty.getType() != operand.getType())
    return rewriter.notifyMatchFailure(op, "is no broadcast");
  AffineMap source = copy.getIndexingMapsArray().front();
  for (auto [dim, index] : llvm::enumerate(source.getResults()))
    if (index == 0 && empty.getType().isDynamicDim(dim) &&
        isSameSize(empty.getDynamicSize(dim), isOne.getLhs())) {
      rewriter.replaceOp(op, operand);
      return success();
    }
  return rewriter.notifyMatchFailure(op, "may change a size");
}

void qops::simplifySizes(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  patterns.add(dropMaximum).add(dropComparison).add(dropBroadcast);
  // The folders of other ops could copy weights, or drop a rounding.
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<scf::IfOp>(op) ||
        (op->getNumResults() == 1 &&
         op->getResult(0).getType().isIntOrIndexOrFloat() &&
         isa_and_present<arith::ArithDialect, tensor::TensorDialect>(
             op->getDialect())))
      ops.push_back(op);
  });
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setUseTopDownTraversal().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
  DenseSet<Operation *> hoisted;
  module.walk([&](AssertOp check) {
    if (matchPattern(check.getCondition(), m_One()))
      check.erase();
    else
      hoist(check, hoisted);
  });
}
