//===- DeallocHelper.h - Upstream's deallocation helper ---------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_DEALLOCHELPER_H
#define QOPS_LIB_CODEGEN_COMMON_DEALLOCHELPER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

/// Whether `op` calls the function that upstream's deallocation adds, which
/// works out what to free from tables of addresses.
inline bool callsDeallocHelper(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && call.getCallee().starts_with("dealloc_helper");
}

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_DEALLOCHELPER_H
