//===- Interpreter.h - The reference interpreter ----------------*- C++ -*-===//
//
// Plain loops that define what every target must compute, and that fold
// constants. Values come and go as their parts (`getPartTypes`), one after the
// other, and a scalar is a tensor of rank 0.
//
// The IR must verify, and is only read: several threads may interpret one
// module at once, if its context has multithreading enabled. Results own their
// bytes. An error names the op and the cause:
//
//   model.mlir:4:8: 'qops.gather' op index 2 is outside the table's 2 rows
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_REFERENCE_INTERPRETER_H
#define QOPS_REFERENCE_INTERPRETER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qops/Reference/Tensor.h"

namespace mlir::qops {

/// Sees the parts of an op's results each time that it has run, in callees and
/// `scf` regions too. Ops that compute only scalars are left out.
using OpObserver = function_ref<void(Operation *op, ArrayRef<Tensor> results)>;

/// Runs `function` on `arguments`, each of which must conform to its part's
/// type (`Tensor::conformTo`).
llvm::Expected<SmallVector<Tensor>> interpret(func::FuncOp function,
                                              ArrayRef<Tensor> arguments,
                                              OpObserver observer = nullptr);

/// Runs one op, whose regions use no value from outside, on `operands`.
llvm::Expected<SmallVector<Tensor>> evaluate(Operation *op,
                                             ArrayRef<Tensor> operands);

} // namespace mlir::qops

#endif // QOPS_REFERENCE_INTERPRETER_H
