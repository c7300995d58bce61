//===- InlineWork.cpp - The work that is too small for the thread pool ----===//

#include "InlineWork.h"

#include "Codegen/Common/Regions.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::qops;

/// Without a loop, fewer ops than this are cheaper than a call.
constexpr size_t kLeastOpsInGroup = 8;

static bool canLeaveFunction(Operation *root) {
  auto isPlain = [](Type type) {
    return type.isIntOrIndexOrFloat() || isa<MemRefType, VectorType>(type);
  };
  return !root->hasTrait<OpTrait::IsTerminator>() &&
         llvm::none_of(root->getResultTypes(), llvm::IsaPred<MemRefType>) &&
         !anyOpIn(root, [&](Operation *op) {
           return isa<CallOpInterface>(op) ||
                  hasEffect<MemoryEffects::Allocate>(op) ||
                  hasEffect<MemoryEffects::Free>(op) ||
                  !llvm::all_of(op->getOperandTypes(), isPlain) ||
                  !llvm::all_of(op->getResultTypes(), isPlain);
         });
}

static bool makesVectors(Operation *op) {
  return !op->hasTrait<OpTrait::ConstantLike>() &&
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<VectorType>);
}

/// A group starts at a loop or at an op that yields a vector, and ends with the
/// last user of its vectors.
static void findGroups(Block &block, std::vector<OpGroup> &groups) {
  OpGroup group;
  DenseSet<Operation *> waitingUsers;
  auto close = [&] {
    if (group.size() >= kLeastOpsInGroup ||
        llvm::any_of(group, llvm::IsaPred<scf::ForOp>))
      groups.push_back(group);
    group.clear();
    waitingUsers.clear();
  };
  for (Operation &op : block) {
    bool isWork = isa<scf::ForOp>(op) || makesVectors(&op);
    // Views and index arithmetic stay outside, and so end up before the group.
    if (!isWork && op.getNumRegions() == 0 && isMemoryEffectFree(&op) &&
        !op.hasTrait<OpTrait::IsTerminator>() &&
        llvm::none_of(op.getOperands(), [&](Value operand) {
          return group.contains(operand.getDefiningOp());
        }))
      continue;
    if ((!isWork && group.empty()) || !canLeaveFunction(&op)) {
      close();
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          findGroups(nested, groups);
      continue;
    }
    group.insert(&op);
    waitingUsers.erase(&op);
    if (makesVectors(&op))
      for (Operation *user : op.getUsers())
        waitingUsers.insert(block.findAncestorOpInBlock(*user));
    if (waitingUsers.empty())
      close();
  }
  close();
}

std::vector<OpGroup> qops::findInlineWork(func::FuncOp function) {
  std::vector<OpGroup> groups;
  for (Block &block : function.getBody())
    findGroups(block, groups);
  return groups;
}
