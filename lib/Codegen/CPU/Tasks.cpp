//===- Tasks.cpp - Loops that the thread pool shares out ------------------===//

#include "Tasks.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::qops;

int64_t qops::estimateSize(Value size) {
  return getConstantIntValue(size).value_or(kTypicalDynamicSize);
}

SmallVector<Value> qops::delinearize(ScalarBuilder &b, Value flat,
                                     ArrayRef<Value> sizes) {
  SmallVector<Value> position(sizes.size());
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    if (isOneInteger(sizes[dim])) {
      position[dim] = b.index(0);
    } else if (llvm::all_of(sizes.take_front(dim), isOneInteger)) {
      position[dim] = flat;
    } else {
      position[dim] = b.rem(flat, sizes[dim]);
      flat = b.div(flat, sizes[dim]);
    }
  }
  return position;
}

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
  body(delinearize(b, loop.getInductionVar(0), counts));
}
