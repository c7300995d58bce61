//===- LoadTime.cpp - What is known once the weights are loaded -----------===//

#include "LoadTime.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qops/Codegen/Prepared.h"

using namespace mlir;
using namespace mlir::qops;

SetVector<Value> qops::getValuesUsedBy(Operation *op) {
  SetVector<Value> values(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

LoadTimeAnalysis::LoadTimeAnalysis(func::FuncOp function) {
  if (function.isExternal() || !function.isPublic())
    return;
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), kConstantAttrName))
      loadTime.insert(argument);
  if (!loadTime.empty())
    visit(function.front());
}

static bool isMovable(Operation *op) {
  return !op->hasTrait<OpTrait::IsTerminator>() &&
         llvm::none_of(op->getResultTypes(),
                       llvm::IsaPred<BaseMemRefType, VectorType>) &&
         (isMemoryEffectFree(op) || isa<cf::AssertOp>(op) ||
          op->hasAttr(kPureAttrName));
}

void LoadTimeAnalysis::visit(Block &block) {
  for (Operation &op : block) {
    SetVector<Value> used = getValuesUsedBy(&op);
    bool isKnown = isMovable(&op) && llvm::all_of(used, [&](Value value) {
                     return compileTime.contains(value) || isLoadTime(value);
                   });
    if (!isKnown) {
      // Not into branches, whose conditions may be what makes an op safe.
      if (auto loop = dyn_cast<scf::ForOp>(op))
        visit(*loop.getBody());
    } else if (llvm::any_of(used,
                            [&](Value value) { return isLoadTime(value); })) {
      loadTime.insert_range(op.getResults());
      ops.push_back(&op);
    } else {
      compileTime.insert_range(op.getResults());
    }
  }
}
