//===- Footprint.cpp - The buffers that an op reads and writes ------------===//

#include "Footprint.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::qops;

RootBuffer qops::getUnknownRoot() {
  static const int64_t unknown = 0;
  return &unknown;
}

RootBuffer qops::getGlobalRoot(MLIRContext *context, StringRef name) {
  return StringAttr::get(context, name).getAsOpaquePointer();
}

static Value skipViews(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  return buffer;
}

RootBuffer qops::findRoot(Value buffer) {
  buffer = skipViews(buffer);
  if (auto global = buffer.getDefiningOp<memref::GetGlobalOp>())
    return getGlobalRoot(buffer.getContext(), global.getName());
  Block *block = buffer.getParentBlock();
  auto function = dyn_cast<FunctionOpInterface>(block->getParentOp());
  bool isDistinct =
      isa<BlockArgument>(buffer)
          ? function && function.isPublic() && block->isEntryBlock()
          : isa<memref::AllocOp>(buffer.getDefiningOp());
  return isDistinct ? buffer.getAsOpaquePointer() : getUnknownRoot();
}

Footprint Footprint::of(Operation *op) {
  Footprint footprint;
  op->walk([&](Operation *user) {
    if (isa<ViewLikeOpInterface, memref::DimOp>(user))
      return;
    // Our kernels only load through tensor maps.
    if (auto map = dyn_cast<nvgpu::TmaCreateDescriptorOp>(user)) {
      footprint.reads.insert(findRoot(map.getTensor()));
      return;
    }
    auto structured = dyn_cast<linalg::LinalgOp>(user);
    for (OpOperand &use : user->getOpOperands()) {
      Value buffer = use.get();
      // Such as shared memory, which no other op sees.
      if (!isa<BaseMemRefType>(buffer.getType()) ||
          op->isAncestor(skipViews(buffer).getParentBlock()->getParentOp()))
        continue;
      bool reads = structured || hasEffect<MemoryEffects::Read>(user, buffer);
      bool writes = structured ? structured.isDpsInit(&use)
                               : hasEffect<MemoryEffects::Write>(user, buffer);
      // An op that states neither effect may have both.
      if (reads || !writes)
        footprint.reads.insert(findRoot(buffer));
      if (writes || !reads)
        footprint.writes.insert(findRoot(buffer));
    }
  });
  return footprint;
}

void Footprint::add(const Footprint &other) {
  reads.insert_range(other.reads);
  writes.insert_range(other.writes);
}

static bool mayOverlap(const llvm::SmallPtrSetImpl<RootBuffer> &lhs,
                       const llvm::SmallPtrSetImpl<RootBuffer> &rhs,
                       RootBuffer ignored = nullptr) {
  if (lhs.empty() || rhs.empty())
    return false;
  return lhs.contains(getUnknownRoot()) || rhs.contains(getUnknownRoot()) ||
         llvm::any_of(lhs, [&](RootBuffer root) {
           return root != ignored && rhs.contains(root);
         });
}

bool Footprint::conflictsWith(const Footprint &later,
                              RootBuffer ignored) const {
  return mayOverlap(writes, later.reads) || mayOverlap(writes, later.writes) ||
         mayOverlap(reads, later.writes, ignored);
}
