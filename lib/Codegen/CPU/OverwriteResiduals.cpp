//===- OverwriteResiduals.cpp - Adding a residual in place ----------------===//
//
// A direct kernel stores each result once, just after it has read the residual
// at that position. So both can be one buffer, whose lines are then in the L1
// cache when they are written:
//
//   %y = memref.alloc()
//   packed_contract ... epilogue (%r) into %y  =>  ... epilogue (%r) into %r
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Contraction.h"
#include "PassDialects.h"

namespace mlir::qops {
#define GEN_PASS_DEF_OVERWRITERESIDUALSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Whether all that touches `buffer`, which is defined in the block of `op`,
/// comes before `op`. The `allowed` uses do not count.
static bool isDeadAt(Value buffer, Operation *op,
                     ArrayRef<OpOperand *> allowed = {}) {
  return llvm::all_of(buffer.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (llvm::is_contained(allowed, &use) || isa<memref::DimOp>(user))
      return true;
    Operation *ancestor = op->getBlock()->findAncestorOpInBlock(*user);
    if (!ancestor || !ancestor->isBeforeInBlock(op))
      return false;
    if (auto view = dyn_cast<ViewLikeOpInterface>(user))
      return isDeadAt(view.getViewDest(), op);
    // Any other op could pass the buffer on.
    return isa<memref::LoadOp, memref::StoreOp, memref::CopyOp,
               linalg::LinalgOp>(user) ||
           isa_and_present<qkernel::QKernelDialect>(user->getDialect());
  });
}

static void overwriteResidual(qkernel::PackedContractOp op) {
  Value output = op.getOutput();
  auto fresh = output ? output.getDefiningOp<memref::AllocOp>() : nullptr;
  if (!fresh || fresh->getNextNode() != op ||
      !isa<qkernel::DirectAttr>(op.getSchedule()))
    return;
  Contraction c(op);
  Indices own = TensorBuilder(op.getLoc(), op).loops(c.columnDim + 1);
  for (auto [access, use] :
       llvm::zip_equal(c.epilogue.inputs, op.getEpilogueInputsMutable())) {
    auto residual = access.value.getDefiningOp<memref::AllocOp>();
    if (residual && residual->getBlock() == op->getBlock() &&
        residual.getType() == output.getType() && access.indices == own &&
        isDeadAt(residual, op, &use)) {
      output.replaceAllUsesWith(residual);
      fresh.erase();
      return;
    }
  }
}

namespace {
struct OverwriteResidualsPass
    : qops::impl::OverwriteResidualsPassBase<OverwriteResidualsPass> {
  void runOnOperation() override { getOperation().walk(overwriteResidual); }
};
} // namespace
