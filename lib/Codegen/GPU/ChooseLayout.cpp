//===- ChooseLayout.cpp - NHWC or NCHW4, for a whole module ---------------===//
//
// Tensor cores need the channels of a pixel to be contiguous, and `dp4a` can
// work with that too. NCHW4 pays only if no conv suits the tensor cores, and
// the images are not in NHWC already.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Kernels/GemmSchedule.h"
#include "PassDialects.h"
#include "mlir/Pass/PassManager.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Dialect/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUCHOOSELAYOUTPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static bool prefersBlocks(ModuleOp module) {
  bool hasConvs = false, needsPixels = false;
  module.walk([&](ConvOpInterface op) {
    hasConvs = true;
    FilterShape filter = op.getFilterShape();
    bool isStem =
        filter.groups == 1 && filter.outputsPerGroup >= kLeastPatchColumns;
    needsPixels |= isStem || op.getLayout() == Layout::NHWC ||
                   op.getInput().getType().getElementType().isF32() ||
                   filter.inputsPerGroup >= kLeastMmaChannels;
  });
  return hasConvs && !needsPixels;
}

namespace {
struct GpuChooseLayoutPass
    : qops::impl::GpuChooseLayoutPassBase<GpuChooseLayoutPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    createConvertLayoutPass()->getDependentDialects(registry);
  }

  void runOnOperation() override {
    OpPassManager passes(ModuleOp::getOperationName());
    // Ops that have no NCHW4 form are still faster in NHWC.
    passes.addPass(createConvertLayoutPass({Layout::NHWC, /*remarks=*/false}));
    if (dp4a || prefersBlocks(getOperation()))
      passes.addPass(
          createConvertLayoutPass({Layout::NCHW4, /*remarks=*/false}));
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};
} // namespace
