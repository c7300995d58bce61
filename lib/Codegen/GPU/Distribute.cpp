//===- Distribute.cpp - GPU kernels for all but contractions --------------===//
//
// Takes each linalg op and copy on buffers, and each loop that is a running
// sum or a scatter. Afterwards the host touches memory only by scalar loads and
// stores.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/LoopForms.h"
#include "Launches.h"
#include "LoopKernels.h"
#include "PassDialects.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUDISTRIBUTEPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static void distribute(linalg::GenericOp op) {
  TensorBuilder b(op.getLoc(), op);
  if (llvm::is_contained(getStaticLoopSizes(op), 0))
    return;
  // As plain loops, these join the scalar code around them.
  if (op.getNumLoops() == 0 || !hasIndependentResults(op) ||
      op->getParentOfType<gpu::LaunchOp>() ||
      op->getParentOfType<linalg::LinalgOp>()) {
    IRRewriter rewriter(b);
    (void)linalg::linalgOpToLoops(rewriter, op);
  } else if (sharesResults(op)) {
    emitReductionKernels(b, op);
  } else {
    emitMapKernel(b, op);
  }
}

/// What the host has stored in element `dim` of `shape` when `op` runs; or
/// null.
static Value findStoredSize(Value shape, int64_t dim, Operation *op) {
  bool isPrivate =
      shape.getDefiningOp<memref::AllocOp>() &&
      llvm::all_of(shape.getUsers(), [&](Operation *user) {
        auto store = dyn_cast<memref::StoreOp>(user);
        return isa<memref::ReshapeOp, memref::LoadOp>(user) ||
               (store && getConstantIntValue(store.getIndices()[0]) &&
                store->getBlock() == shape.getParentBlock());
      });
  Operation *before =
      isPrivate ? shape.getParentBlock()->findAncestorOpInBlock(*op) : nullptr;
  for (; before; before = before->getPrevNode())
    if (auto store = dyn_cast<memref::StoreOp>(before);
        store && store.getMemRef() == shape &&
        isConstantIntValue(store.getIndices()[0], dim))
      return store.getValue();
  return {};
}

/// The size of a reshape's result folds to such a load.
static void forwardSize(memref::LoadOp op) {
  std::optional<int64_t> dim = op.getIndices().size() == 1
                                   ? getConstantIntValue(op.getIndices()[0])
                                   : std::nullopt;
  if (Value size = dim ? findStoredSize(op.getMemRef(), *dim, op) : Value()) {
    op.replaceAllUsesWith(size);
    op.erase();
  }
}

/// A reshape reads its sizes from a buffer, which would be on the device.
/// Replaces it by a `reinterpret_cast`, and forwards the sizes that the host
/// has just stored there.
static void forwardSizes(memref::ReshapeOp op) {
  auto type = dyn_cast<MemRefType>(op.getType());
  if (!type)
    return;
  ScalarBuilder b(op.getLoc(), op);
  auto getSize = [&](int64_t dim) -> Value {
    if (Value size = findStoredSize(op.getShape(), dim, op))
      return size;
    return memref::LoadOp::create(b, op.getShape(), b.index(dim));
  };
  SmallVector<OpFoldResult> sizes(type.getRank()), strides(type.getRank());
  for (int64_t dim : llvm::seq(type.getRank()))
    sizes[dim] = getAsOpFoldResult(type.isDynamicDim(dim)
                                       ? b.toIndex(getSize(dim))
                                       : b.index(type.getDimSize(dim)));
  // Left to find constant sizes itself, upstream would give the buffer a
  // strided layout, and forget that it is dense.
  auto dense = cast<MemRefType>(type.clone(decomposeMixedValues(sizes).first));
  SmallVector<int64_t> staticStrides = dense.getStridesAndOffset().first;
  Value stride = b.index(1);
  for (int64_t dim : llvm::reverse(llvm::seq(type.getRank()))) {
    strides[dim] = ShapedType::isDynamic(staticStrides[dim])
                       ? stride
                       : getAsOpFoldResult(stride);
    stride = b.mul(stride,
                   getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[dim]));
  }
  Value view = memref::ReinterpretCastOp::create(
      b, dense, op.getSource(), b.getIndexAttr(0), sizes, strides);
  op.replaceAllUsesWith(b.createOrFold<memref::CastOp>(type, view));
  op.erase();
}

namespace {
struct GpuDistributePass
    : qops::impl::GpuDistributePassBase<GpuDistributePass> {
  void runOnOperation() override {
    getOperation().walk(forwardSize);
    getOperation().walk(forwardSizes);
    SmallVector<scf::ForOp> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        loops.push_back(loop);
      return isa<gpu::LaunchOp, linalg::LinalgOp>(op) ? WalkResult::skip()
                                                      : WalkResult::advance();
    });
    for (scf::ForOp loop : loops)
      (void)replaceByScanningMap(loop);
    replaceByRowKernels(getOperation());
    forEachBufferOp(getOperation(), distribute);
    getOperation().walk<WalkOrder::PreOrder>([](Operation *op) {
      auto loop = dyn_cast<scf::ForOp>(op);
      bool isKernel = isa<gpu::LaunchOp>(op) ||
                      (loop && (succeeded(replaceByScanKernel(loop)) ||
                                succeeded(replaceByScatterKernels(loop))));
      return isKernel ? WalkResult::skip() : WalkResult::advance();
    });
  }
};
} // namespace
