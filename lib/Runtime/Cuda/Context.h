//===- Context.h - A CUDA context that we have used -------------*- C++ -*-===//

#ifndef QOPS_LIB_RUNTIME_CUDA_CONTEXT_H
#define QOPS_LIB_RUNTIME_CUDA_CONTEXT_H

#include "MemoryPool.h"

namespace mlir::qops::cuda {

/// Our state for one CUDA context. It is reference counted by the modules,
/// calls and results that use it, and frees its memory with the last reference.
class Context {
public:
  /// Retains and returns the thread's current context if that is on device
  /// `ordinal`, and otherwise that device's primary context. A negative
  /// `ordinal` accepts any device. Null on failure.
  static Context *acquire(const CheckedDriver &driver, int ordinal);

  void retain();
  void release();

  DriverApi &api;
  const Handle handle;
  /// Unique in the process, while the driver may reuse a handle.
  const uint64_t id;
  const int device;
  int capability = 0, maxBlocks = 0, maxSharedBytes = 0;
  MemoryPool pool{};

  /// These are guarded by the mutex of `api`.
  int references = 0;
  bool holdsPrimary = false;
  Context *next = nullptr;
};

/// Makes a context current for a scope. It also relaxes this thread's capture
/// mode, which allows calls such as `cuMemAlloc` while any thread captures a
/// CUDA graph.
class ContextScope {
public:
  ContextScope(Context &context, Failure &failure);
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope();

  /// Null if the context could not be entered.
  const CheckedDriver *getDriver() const {
    return isEntered ? &driver : nullptr;
  }

  /// Waits for the work of all calls, and runs their deferred callbacks.
  /// Returns false if some of that work may still be running.
  bool drain();

  /// Frees the pool's idle memory.
  void trim();

  Context &context;
  const CheckedDriver driver;

private:
  bool isPushed = false, isEntered = false;
  int captureMode = kRelaxedCapture;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_CONTEXT_H
