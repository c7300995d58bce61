//===- ExpandViewsAndVectors.cpp - Ops that LLVM has no match for ---------===//
//
// The patterns are upstream's. Its three passes for them would each fold every
// op of the module again, which takes five times as long.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::qops {
#define GEN_PASS_DEF_EXPANDVIEWSANDVECTORSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static void addVectorExpansions(RewritePatternSet &patterns) {
  using namespace vector;
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorToSCFConversionPatterns(patterns);
  populateVectorToVectorCanonicalizationPatterns(patterns);
  populateVectorBitCastLoweringPatterns(patterns);
  populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorContractLoweringPatterns(patterns, VectorContractLowering::Dot);
  populateVectorMaskOpLoweringPatterns(patterns);
  populateVectorShapeCastLoweringPatterns(patterns);
  populateVectorInterleaveLoweringPatterns(patterns);
  populateVectorTransposeLoweringPatterns(patterns,
                                          VectorTransposeLowering::EltWise);
  populateVectorTransferLoweringPatterns(patterns, /*maxTransferRank=*/1);
  populateVectorMaskMaterializationPatterns(patterns,
                                            /*force32BitVectorIndices=*/true);
  populateVectorInsertExtractStridedSliceTransforms(patterns);
  populateVectorStepLoweringPatterns(patterns);
  populateVectorRankReducingFMAPattern(patterns);
  populateVectorGatherLoweringPatterns(patterns);
  populateVectorFromElementsUnrollPatterns(patterns);
  populateVectorToElementsUnrollPatterns(patterns);
}

/// Most ops of a kernel are one LLVM instruction as they are.
static bool mayNeedExpanding(Operation *op) {
  if (isa<vector::LoadOp, vector::StoreOp, vector::ShuffleOp, memref::LoadOp,
          memref::StoreOp>(op))
    return false;
  return isa_and_present<vector::VectorDialect, memref::MemRefDialect>(
      op->getDialect());
}

namespace {
struct ExpandViewsAndVectorsPass
    : qops::impl::ExpandViewsAndVectorsPassBase<ExpandViewsAndVectorsPass> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet all(context);
    memref::populateExpandStridedMetadataPatterns(all);
    addVectorExpansions(all);
    patterns = std::move(all);
    return success();
  }

  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation()->walk([&](Operation *op) {
      if (mayNeedExpanding(op))
        ops.push_back(op);
    });
    // What is left fails to convert, with a message that names it.
    (void)applyOpPatternsGreedily(
        ops, patterns,
        GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::AnyOp));
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
