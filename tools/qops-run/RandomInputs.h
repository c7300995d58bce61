//===- RandomInputs.h - qops-run --random-inputs ----------------*- C++ -*-===//

#ifndef QOPS_TOOLS_QOPS_RUN_RANDOMINPUTS_H
#define QOPS_TOOLS_QOPS_RUN_RANDOMINPUTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qops/Reference/Tensor.h"

namespace mlir::qops {

struct RandomInputOptions {
  uint64_t seed;
  /// The size of each `?` that `shapes` does not give.
  int64_t dynamicSize;
  /// Shapes of function arguments, each like `0=1x3x224x224` or `mask=1x8`.
  ArrayRef<std::string> shapes;
};

/// The input arrays of `function`, which has a valid `Signature`. What an
/// argument is used for decides its values: scales are positive, zero points
/// and indices in range, and lengths add up.
llvm::Expected<SmallVector<Tensor>>
makeRandomInputs(func::FuncOp function, const RandomInputOptions &options);

} // namespace mlir::qops

#endif // QOPS_TOOLS_QOPS_RUN_RANDOMINPUTS_H
