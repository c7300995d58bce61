//===- PackAndEmit.cpp - From schedules to loops, on a CPU ----------------===//

#include "Codegen/Common/KernelStages.h"
#include "Families.h"
#include "Kernels/Attention/AttentionKernels.h"
#include "Kernels/Blockwise/BlockwiseSchedule.h"
#include "PassDialects.h"
#include "RuntimeCalls.h"

namespace mlir::qops {
#define GEN_PASS_DEF_CPUEMITKERNELSPASS
#define GEN_PASS_DEF_CPUPACKOPERANDSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Calls the runtime's `qopsGroupWeights`, which takes buffers of dynamic size.
static WalkResult callGroupWeights(qkernel::GroupWeightsOp op) {
  if (op.getOutputs().empty())
    return op.emitOpError("must be bufferized before this pass");
  ScalarBuilder b(op.getLoc(), op);
  auto forgetSizes = [&](Value buffer) -> Value {
    auto type = cast<MemRefType>(buffer.getType());
    SmallVector<int64_t> anySizes(type.getRank(), ShapedType::kDynamic);
    return memref::CastOp::create(b, type.clone(anySizes), buffer);
  };
  SmallVector<Value> arguments = {forgetSizes(op.getMatrix())};
  for (int64_t size : op.getLayout().getSizes())
    arguments.push_back(arith::ConstantIntOp::create(b, size, /*width=*/64));
  llvm::append_range(arguments, llvm::map_range(op.getOutputs(), forgetSizes));
  bool flips = op.getLayout().getKind() == qkernel::LayoutKind::FlippedGroups;
  callRuntime(b, flips ? "qopsGroupWeightsWithFlips" : "qopsGroupWeights",
              arguments);
  op.erase();
  return WalkResult::advance();
}

namespace {
struct CpuPackOperandsPass
    : qops::impl::CpuPackOperandsPassBase<CpuPackOperandsPass> {
  using Base::Base;

  void runOnOperation() override {
    ReplacedWeights replaced(getOperation(), releaseWeights);
    if (failed(packContractions(getOperation(), lookupCpuFamily, replaced)) ||
        failed(
            packBlockOperands(getOperation(), lookupCpuBlockKernels, replaced)))
      signalPassFailure();
  }
};

struct CpuEmitKernelsPass
    : qops::impl::CpuEmitKernelsPassBase<CpuEmitKernelsPass> {
  void runOnOperation() override {
    if (getOperation().walk(callGroupWeights).wasInterrupted() ||
        failed(emitCpuAttentions(getOperation())) ||
        failed(emitKernels(getOperation(), lookupCpuFamily)) ||
        failed(emitBlockKernels(getOperation(), lookupCpuBlockKernels)))
      signalPassFailure();
  }
};
} // namespace
