//===- LoadTime.h - What is known once the weights are loaded ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LOADTIME_H
#define QOPS_LIB_CODEGEN_COMMON_LOADTIME_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

/// Finds what depends on nothing but constants and `qops.constant` arguments.
class LoadTimeAnalysis {
public:
  explicit LoadTimeAnalysis(func::FuncOp function);

  /// Whether `value` is known then, and not before.
  bool isLoadTime(Value value) const { return loadTime.contains(value); }

  /// The ops that can run then and not before, and the checks that can run by
  /// then, in order.
  ArrayRef<Operation *> getOps() const { return ops; }

private:
  void visit(Block &block, bool isConditional);

  /// Whether a check that stays behind has been passed.
  bool followsCheck = false;

  DenseSet<Value> compileTime, loadTime;
  SmallVector<Operation *> ops;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LOADTIME_H
