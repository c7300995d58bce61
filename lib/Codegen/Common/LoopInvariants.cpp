//===- LoopInvariants.cpp - Packing weights ahead of a loop ---------------===//

#include "LoopInvariants.h"

#include "LoadTime.h"
#include "Regions.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::qops;

/// Moves all that `value` needs out of `loop`, or else nothing. Upstream's pass
/// would also move the fill that a sum starts from, which must then be copied.
static bool hoistSlice(Value value, LoopLikeOpInterface loop) {
  SetVector<Operation *> slice;
  SmallVector<Value> pending = {value};
  while (!pending.empty()) {
    Value next = pending.pop_back_val();
    if (loop.isDefinedOutsideOfLoop(next))
      continue;
    Operation *op = next.getDefiningOp();
    if (!op || op->getParentOp() != loop || !isMemoryEffectFree(op) ||
        !needsNoCheck(op))
      return false;
    if (slice.insert(op))
      llvm::append_range(pending, getValuesUsedBy(op));
  }
  for (Operation *op : topologicalSort(slice))
    loop.moveOutOfLoop(op);
  return true;
}

void qops::hoistInvariantOperands(Operation *op) {
  for (Value operand : op->getOperands())
    for (Operation *loop = op->getParentOp();
         isa<scf::ForOp, scf::WhileOp>(loop) &&
         hoistSlice(operand, cast<LoopLikeOpInterface>(loop));)
      loop = loop->getParentOp();
}
