//===- Tasks.cpp - Loops that the thread pool shares out ------------------===//

#include "Tasks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qops/Dialect/IR/StepAttributes.h"
#include "qops/Target/CpuTarget.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::isTaskLoop(Operation *op) {
  return isa<scf::ForallOp>(op) && op->hasAttr(kKernelAttrName);
}

Operation *qops::findTaskLoop(OpBuilder &b) {
  Operation *op = b.getInsertionBlock()->getParentOp();
  while (op && !isTaskLoop(op))
    op = op->getParentOp();
  return op;
}

Value qops::allocateScratch(ScalarBuilder &b, MemRefType type) {
  if (findTaskLoop(b))
    return memref::AllocaOp::create(b, type,
                                    b.getI64IntegerAttr(kCacheLineBytes));
  return memref::AllocOp::create(b, type);
}

void qops::emitTasks(ScalarBuilder &b, ArrayRef<Value> counts, StringRef name,
                     int64_t cyclesPerTask,
                     function_ref<void(ArrayRef<Value>)> body) {
  Value total = b.product(counts);
  if (findTaskLoop(b))
    return b.loop(b.index(0), total, 1,
                  [&](Value task) { body(b.delinearize(task, counts)); });
  auto loop = scf::ForallOp::create(b, getAsOpFoldResult(total), ValueRange(),
                                    /*mapping=*/std::nullopt);
  loop->setDiscardableAttr(kKernelAttrName, b.getStringAttr(name));
  loop->setDiscardableAttr(kCyclesAttrName, b.getI64IntegerAttr(cyclesPerTask));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  body(b.delinearize(loop.getInductionVar(0), counts));
}
