//===- PlanMemory.cpp - One arena for all static temporaries --------------===//
//
// Buffers whose lifetimes do not overlap share bytes, which also keeps a
// network's activations in cache:
//
//   %a = alloc 64 bytes           %arena = alloc 128 bytes
//   %b = alloc 64 bytes    =>     %a = view %arena[0]
//   (last use of %a)              %b = view %arena[64]
//   %c = alloc 64 bytes           %c = view %arena[0]
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "qops/Builders/ScalarBuilder.h"
#include "qops/Dialect/IR/Limits.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// No machine has this much memory, and sums of such sizes cannot overflow.
constexpr int64_t kLargestBuffer = int64_t(1) << 47;

namespace {
struct Temporary {
  memref::AllocOp op;
  int64_t bytes;
  /// The positions of the ops between which it is alive.
  int64_t first, last;
  int64_t offset = 0;
};

struct PlanMemoryPass : qops::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override;
};
} // namespace

/// None if the size is not static; saturates above `kLargestBuffer`.
static std::optional<int64_t> getBytes(MemRefType type) {
  if (!type.hasStaticShape() || !type.getElementType().isIntOrIndexOrFloat())
    return std::nullopt;
  uint64_t bytes = multiplyKnownSizes(type.getShape(),
                                      getStorageBytes(type.getElementType()));
  return llvm::alignTo(std::min<uint64_t>(bytes, kLargestBuffer + 1),
                       kCacheLineBytes);
}

/// The last op of the allocation's block that uses it; null if it outlives the
/// block, or is freed by hand.
static Operation *findLastUse(memref::AllocOp op,
                              const BufferViewFlowAnalysis &aliases) {
  Block *block = op->getBlock();
  Operation *last = op;
  for (Value alias : aliases.resolve(op))
    for (Operation *user : alias.getUsers()) {
      Operation *ancestor = block->findAncestorOpInBlock(*user);
      if (!ancestor || ancestor == block->getTerminator() ||
          isa<memref::DeallocOp>(user))
        return nullptr;
      if (last->isBeforeInBlock(ancestor))
        last = ancestor;
    }
  return last;
}

/// Places the buffers, largest first, each at the lowest offset that is free
/// for its whole lifetime. Returns the size of the arena.
static int64_t assignOffsets(MutableArrayRef<Temporary> temporaries) {
  llvm::sort(temporaries, [](const Temporary &lhs, const Temporary &rhs) {
    return std::tie(rhs.bytes, lhs.first) < std::tie(lhs.bytes, rhs.first);
  });
  int64_t total = 0;
  SmallVector<const Temporary *> byOffset;
  for (Temporary &next : temporaries) {
    for (const Temporary *placed : byOffset)
      if (placed->first <= next.last && next.first <= placed->last &&
          placed->offset < next.offset + next.bytes)
        next.offset = std::max(next.offset, placed->offset + placed->bytes);
    byOffset.insert(llvm::partition_point(byOffset,
                                          [&](const Temporary *placed) {
                                            return placed->offset <=
                                                   next.offset;
                                          }),
                    &next);
    total = std::max(total, next.offset + next.bytes);
  }
  return total;
}

void PlanMemoryPass::runOnOperation() {
  func::FuncOp function = getOperation();
  // In post-order, an op with regions comes after everything in them.
  DenseMap<Operation *, int64_t> positions;
  function.walk(
      [&](Operation *op) { positions.try_emplace(op, positions.size()); });

  BufferViewFlowAnalysis aliases(function);
  SmallVector<Temporary> temporaries;
  WalkResult sized = function.walk([&](memref::AllocOp op) -> WalkResult {
    std::optional<int64_t> bytes = getBytes(op.getType());
    if (bytes > kLargestBuffer)
      return op.emitError()
             << "a tensor of this op is too large: " << op.getType();
    if (!bytes || !op.getType().getLayout().isIdentity() ||
        op.getType().getMemorySpace())
      return WalkResult::advance();
    if (Operation *last = findLastUse(op, aliases))
      temporaries.push_back({op, *bytes, positions[op], positions[last]});
    return WalkResult::advance();
  });
  if (sized.wasInterrupted())
    return signalPassFailure();
  if (temporaries.empty())
    return;

  auto b = OpBuilder::atBlockBegin(&function.front());
  auto type = MemRefType::get({assignOffsets(temporaries)}, b.getI8Type());
  Value arena = memref::AllocOp::create(b, function.getLoc(), type,
                                        b.getI64IntegerAttr(kCacheLineBytes));
  for (Temporary &temporary : temporaries) {
    memref::AllocOp op = temporary.op;
    b.setInsertionPoint(op);
    Value offset =
        arith::ConstantIndexOp::create(b, op.getLoc(), temporary.offset);
    op.replaceAllUsesWith(memref::ViewOp::create(b, op.getLoc(), op.getType(),
                                                 arena, offset, ValueRange())
                              .getResult());
    op.erase();
  }
}
