//===- FuseElementwise.cpp - Fusing chains of elementwise ops -------------===//
//
// Upstream does the fusing; this decides where it pays. A relu, requantize or
// residual add joins the epilogue before it, and so runs in that kernel. Bodies
// are only concatenated, so every rounding stays.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Regions.h"
#include "Transposes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

namespace mlir::qops {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The most operands of a fused op. That is already more streams than a core's
/// prefetcher follows, and a GPU kernel can take this many at any rank.
constexpr unsigned kMostOperands = 28;

/// Whether `op` is the only user of a reduction's result, and so its epilogue.
static bool readsReduction(linalg::GenericOp op) {
  return llvm::any_of(op.getInputs(), [](Value input) {
    auto producer = input.getDefiningOp<linalg::LinalgOp>();
    return producer && producer.getNumReductionLoops() > 0 && input.hasOneUse();
  });
}

/// Whether `op` reads each input in the order of its own loops, and does
/// nothing but arithmetic with it.
static bool isStreaming(linalg::GenericOp op) {
  auto isInOrder = [](AffineMap map) {
    SmallVector<unsigned> dims;
    for (AffineExpr index : map.getResults())
      if (auto dim = dyn_cast<AffineDimExpr>(index))
        dims.push_back(dim.getPosition());
    return llvm::is_sorted(dims);
  };
  return llvm::all_of(op.getIndexingMapsArray(), isInOrder) &&
         !anyOpIn(op, llvm::IsaPred<tensor::ExtractOp, scf::ForOp>);
}

static bool paysToFuse(OpOperand &operand) {
  auto consumer = cast<linalg::GenericOp>(operand.getOwner());
  auto producer = operand.get().getDefiningOp<linalg::GenericOp>();
  if (!producer || !producer->hasOneUse() || producer->getNumResults() != 1 ||
      producer->getBlock() != consumer->getBlock() ||
      consumer.getNumReductionLoops() > 0 ||
      producer->getNumOperands() + consumer->getNumOperands() > kMostOperands ||
      !linalg::areElementwiseOpsFusable(&operand))
    return false;
  if (isTiledTranspose(producer) || isTiledTranspose(consumer))
    return false;
  // A broadcast would compute each element many times.
  if (!consumer.getMatchingIndexingMap(&operand).isIdentity())
    return false;
  // A kernel keeps only one reduction's accumulators in registers, and stores
  // whole vectors.
  if (readsReduction(producer) || readsReduction(consumer))
    return readsReduction(producer) != readsReduction(consumer) &&
           isStreaming(producer) && isStreaming(consumer);
  return true;
}

/// Gives each user of a fill or a broadcast its own copy, which it can fuse.
static void unshare(linalg::GenericOp op) {
  bool isBroadcast =
      op->getNumResults() == 1 && op.getNumReductionLoops() == 0 &&
      op.getBody()->without_terminator().empty() &&
      llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
        return op.getRank(input) < op.getNumLoops();
      });
  while (isBroadcast && !op->use_empty() && !op->hasOneUse()) {
    OpOperand &use = *op->use_begin();
    // Next to its user, or every layer's copy would be alive from the start.
    Operation *user = op->getBlock()->findAncestorOpInBlock(*use.getOwner());
    use.set(OpBuilder(user ? user : op).clone(*op)->getResult(0));
  }
}

/// CSE leaves one empty tensor for all ops of a shape, and bufferization would
/// compare each of them with every other.
static void unshare(tensor::EmptyOp op) {
  while (!op->use_empty() && !op->hasOneUse()) {
    OpOperand &use = *op->use_begin();
    use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
  }
}

namespace {
struct FuseElementwisePass
    : qops::impl::FuseElementwisePassBase<FuseElementwisePass> {
  void runOnOperation() override {
    getOperation().walk([](linalg::GenericOp op) { unshare(op); });
    IRRewriter rewriter(&getContext());
    SmallVector<linalg::GenericOp> consumers;
    getOperation().walk([&](linalg::GenericOp op) { consumers.push_back(op); });
    for (linalg::GenericOp consumer : consumers)
      while (consumer)
        consumer = fuseOneProducer(rewriter, consumer);
    getOperation().walk([](tensor::EmptyOp op) { unshare(op); });
  }

  /// The fused op; null if there is nothing more to fuse.
  static linalg::GenericOp fuseOneProducer(IRRewriter &rewriter,
                                           linalg::GenericOp consumer) {
    // An operand that is read twice, as by a GELU, would count as two uses.
    rewriter.setInsertionPoint(consumer);
    if (consumer.getNumReductionLoops() == 0)
      consumer = linalg::deduplicateOperandsAndRemoveDeadResults(
                     rewriter, consumer, /*removeOutputs=*/true)
                     .value_or(consumer);
    for (OpOperand *operand : consumer.getDpsInputOperands()) {
      if (!paysToFuse(*operand))
        continue;
      Operation *producer = operand->get().getDefiningOp();
      auto fusion = linalg::fuseElementwiseOps(rewriter, operand);
      if (failed(fusion))
        continue;
      Operation *fused = fusion->fusedOp;
      fused->setLoc(
          rewriter.getFusedLoc({producer->getLoc(), consumer.getLoc()}));
      rewriter.replaceOp(
          consumer, fused->getResults().take_back(consumer->getNumResults()));
      rewriter.eraseOp(producer);
      return cast<linalg::GenericOp>(fused);
    }
    return {};
  }
};
} // namespace
