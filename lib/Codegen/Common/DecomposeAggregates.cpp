//===- DecomposeAggregates.cpp - Softmax and clamp, from simpler ops ------===//

#include "../PassDialects.h"

namespace mlir::qops {
#define GEN_PASS_DEF_DECOMPOSEAGGREGATESPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;

namespace {
struct DecomposeAggregatesPass
    : qops::impl::DecomposeAggregatesPassBase<DecomposeAggregatesPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](linalg::AggregatedOpInterface op) {
      rewriter.setInsertionPoint(op);
      FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
      if (succeeded(results))
        rewriter.replaceOp(op, *results);
    });
    // Upstream's expansion of this op swaps the bounds.
    getOperation().walk([&](math::ClampFOp op) {
      rewriter.setInsertionPoint(op);
      Value belowMax = arith::MinimumFOp::create(rewriter, op.getLoc(),
                                                 op.getValue(), op.getMax());
      rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, belowMax, op.getMin());
    });
  }
};
} // namespace
