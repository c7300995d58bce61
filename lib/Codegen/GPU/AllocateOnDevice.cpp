//===- AllocateOnDevice.cpp - Buffers in device memory --------------------===//

#include "Codegen/Common/DeallocHelper.h"
#include "PassDialects.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUALLOCATEONDEVICEPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Upstream's deallocation keeps lists of buffers, which only the host reads.
static bool isHostList(memref::AllocOp op) {
  return llvm::any_of(op->getUsers(), [&](Operation *user) {
    return callsDeallocHelper(user) ||
           (isa<memref::CastOp>(user) &&
            llvm::any_of(user->getUsers(), callsDeallocHelper));
  });
}

static void allocateOnDevice(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](memref::DeallocOp op) {
    auto allocation = op.getMemref().getDefiningOp<memref::AllocOp>();
    rewriter.setInsertionPoint(op);
    if (!allocation || !isHostList(allocation))
      rewriter.replaceOpWithNewOp<gpu::DeallocOp>(op, /*asyncToken=*/Type(),
                                                  ValueRange(), op.getMemref());
  });
  function.walk([&](memref::AllocOp op) {
    rewriter.setInsertionPoint(op);
    if (!isHostList(op))
      rewriter.replaceOpWithNewOp<gpu::AllocOp>(
          op, op.getType(), /*asyncToken=*/Type(), ValueRange(),
          op.getDynamicSizes(), op.getSymbolOperands());
  });
}

namespace {
struct GpuAllocateOnDevicePass
    : qops::impl::GpuAllocateOnDevicePassBase<GpuAllocateOnDevicePass> {
  void runOnOperation() override { allocateOnDevice(getOperation()); }
};
} // namespace
