//===- InlineWork.h - Work too small for the thread pool --------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_INLINEWORK_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_INLINEWORK_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

/// Ops of one block, in order, that can all run where the last one is.
using OpGroup = llvm::SetVector<Operation *>;

/// The loops of `function` that are not kernels, each with the vector code
/// around it. No group holds a call or an allocation, or yields a buffer.
std::vector<OpGroup> findInlineWork(func::FuncOp function);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_INLINEWORK_H
