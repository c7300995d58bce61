//===- Tasks.cpp - Loops that the thread pool shares out ------------------===//

#include "Tasks.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

void qops::emitTasks(ScalarBuilder &b, ArrayRef<Value> counts, StringRef name,
                     int64_t cyclesPerTask,
                     function_ref<void(ArrayRef<Value>)> body) {
  Value total = b.product(counts);
  auto loop = scf::ForallOp::create(b, getAsOpFoldResult(total), ValueRange(),
                                    /*mapping=*/std::nullopt);
  loop->setDiscardableAttr(kKernelAttrName, b.getStringAttr(name));
  loop->setDiscardableAttr(kCyclesAttrName, b.getI64IntegerAttr(cyclesPerTask));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  body(b.delinearize(loop.getInductionVar(0), counts));
}
