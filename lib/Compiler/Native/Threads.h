//===- Threads.h - Threads that end with their work -------------*- C++ -*-===//
//
// No thread of the compiler outlives its task, so that the process can still
// fork, and one that cannot be started is done without.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_NATIVE_THREADS_H
#define QOPS_LIB_COMPILER_NATIVE_THREADS_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/ThreadPool.h"

namespace mlir::qops {

/// Calls `work` for each index below `count`, in order, on the usable CPUs.
void runOnThreads(size_t count, function_ref<void(size_t)> work);

/// While it lives, the passes of a context run on several functions at once.
class ContextThreads : public llvm::ThreadPoolInterface {
public:
  explicit ContextThreads(MLIRContext *context);
  ~ContextThreads() override { context->disableMultithreading(); }

  unsigned getMaxConcurrency() const override { return concurrency; }

  /// Runs the tasks that this thread has queued.
  void wait() override;
  void wait(llvm::ThreadPoolTaskGroup &) override { wait(); }

private:
  void asyncEnqueue(llvm::unique_function<void()> task,
                    llvm::ThreadPoolTaskGroup *) override;

  MLIRContext *context;
  unsigned concurrency;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_NATIVE_THREADS_H
