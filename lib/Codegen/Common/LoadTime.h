//===- LoadTime.h - What is known once the weights are loaded ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LOADTIME_H
#define QOPS_LIB_CODEGEN_COMMON_LOADTIME_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

/// Whether `op` is safe whatever its operands hold, so that it can move ahead
/// of checks and out of code that may not run.
bool needsNoCheck(Operation *op);

/// Finds what depends on nothing but constants and `qops.constant` arguments.
class LoadTimeAnalysis {
public:
  explicit LoadTimeAnalysis(func::FuncOp function);

  /// Whether `value` is known at load time, but not at compile time.
  bool isLoadTime(Value value) const { return loadTime.contains(value); }

  /// In program order, the ops that can run at load time but not at compile
  /// time, and the checks that can run at load time.
  ArrayRef<Operation *> getOps() const { return ops; }

private:
  void visit(Block &block, bool isConditional);

  /// Whether the walk has passed a check that must stay in the function.
  bool followsCheck = false;

  DenseSet<Value> compileTime, loadTime;
  SmallVector<Operation *> ops;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LOADTIME_H
