//===- KernelPasses.cpp - Packing and emitting, on a GPU ------------------===//

#include "Codegen/Common/KernelStages.h"
#include "Families.h"
#include "Kernels/AttentionKernels.h"
#include "Kernels/Blockwise.h"
#include "Kernels/InputProducer.h"
#include "PassDialects.h"
#include "RowRanges.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUEMITKERNELSPASS
#define GEN_PASS_DEF_GPUPACKOPERANDSPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
struct GpuPackOperandsPass
    : qops::impl::GpuPackOperandsPassBase<GpuPackOperandsPass> {
  using Base::Base;

  void runOnOperation() override {
    ReplacedWeights replaced(getOperation(), releaseWeights);
    if (failed(packContractions(getOperation(), lookupGpuFamily, replaced)) ||
        failed(
            packBlockOperands(getOperation(), lookupGpuBlockKernels, replaced)))
      signalPassFailure();
  }
};

struct GpuEmitKernelsPass
    : qops::impl::GpuEmitKernelsPassBase<GpuEmitKernelsPass> {
  void runOnOperation() override {
    if (failed(emitGpuAttentions(getOperation())) ||
        failed(branchOnRows(getOperation())) ||
        failed(emitKernels(getOperation(), lookupGpuFamily)) ||
        failed(emitBlockKernels(getOperation(), lookupGpuBlockKernels)))
      return signalPassFailure();
    eraseUnreadProducers(getOperation());
  }
};
} // namespace
