//===- Threads.h - Threads that end with their work -------------*- C++ -*-===//
//
// No thread of the compiler outlives its task, so that the process can still
// fork, and one that cannot be started is done without.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_NATIVE_THREADS_H
#define QOPS_LIB_COMPILER_NATIVE_THREADS_H

#include "mlir/IR/MLIRContext.h"

namespace mlir::qops {

/// Calls `work` for each index below `count`, on the usable CPUs. The calls
/// start in order.
void runOnThreads(size_t count, function_ref<void(size_t)> work);

/// While it lives, the passes of a context run on several functions at once.
class ContextThreads {
public:
  explicit ContextThreads(MLIRContext *context);
  ContextThreads(const ContextThreads &) = delete;
  ContextThreads &operator=(const ContextThreads &) = delete;
  ~ContextThreads() { context->disableMultithreading(); }

private:
  MLIRContext *context;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_NATIVE_THREADS_H
