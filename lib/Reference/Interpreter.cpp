//===- Interpreter.cpp - The reference interpreter ------------------------===//

#include "qops/Reference/Interpreter.h"

using namespace mlir;
using namespace mlir::qops;

llvm::Expected<SmallVector<Tensor>> qops::evaluate(Operation *op,
                                                   ArrayRef<Tensor>) {
  return llvm::createStringError("'" + op->getName().getStringRef() +
                                 "' op is not known to the reference");
}

llvm::Expected<SmallVector<Tensor>>
qops::interpret(func::FuncOp function, ArrayRef<Tensor> arguments, OpObserver) {
  return evaluate(function, arguments);
}
