//===- Caches.h - Arguments that a function appends to ----------*- C++ -*-===//

#ifndef QOPS_DIALECT_TRANSFORMS_CACHES_H
#define QOPS_DIALECT_TRANSFORMS_CACHES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

/// An argument that a function returns with rows appended.
struct Cache {
  unsigned argument, result;
  int64_t axis;
  /// A `qops.append`, `qops.concat` or `tensor.concat`.
  Operation *append;
};

/// The arguments that are marked `qops.cache`, in order. Reports one that is no
/// cache, and fails.
FailureOr<SmallVector<Cache>> getMarkedCaches(func::FuncOp function);

/// The arguments without a mark that `--qops-find-caches` would give one.
SmallVector<Cache> findUnmarkedCaches(func::FuncOp function);

/// For a pass that changes what `function` returns.
void unmarkCaches(func::FuncOp function);

} // namespace mlir::qops

#endif // QOPS_DIALECT_TRANSFORMS_CACHES_H
