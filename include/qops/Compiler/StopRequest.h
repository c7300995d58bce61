//===- StopRequest.h - Ending a compilation early ---------------*- C++ -*-===//
//
// The compiler looks after each pass of MLIR's or LLVM's, and fails if it has
// been asked to stop.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_COMPILER_STOPREQUEST_H
#define QOPS_COMPILER_STOPREQUEST_H

#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/Error.h"

#include <atomic>

namespace mlir::qops {

/// Any thread may set it.
using StopRequest = std::atomic<bool>;

/// The one that this thread's work heeds; null for none.
inline thread_local const StopRequest *currentStopRequest = nullptr;

inline bool isStopRequested() {
  return currentStopRequest && currentStopRequest->load();
}

inline llvm::Error checkStopRequest() {
  return isStopRequested() ? llvm::createStringError("interrupted")
                           : llvm::Error::success();
}

/// Fails a pipeline at the end of the pass that is running.
struct StopBetweenPasses : PassInstrumentation {
  void runAfterPass(Pass *pass, Operation *) override {
    if (isStopRequested())
      signalPassFailure(pass);
  }
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_STOPREQUEST_H
