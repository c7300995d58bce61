//===- Context.h - A CUDA context that we have used -------------*- C++ -*-===//

#ifndef QOPS_LIB_CUDARUNTIME_CONTEXT_H
#define QOPS_LIB_CUDARUNTIME_CONTEXT_H

#include "MemoryPool.h"

namespace mlir::qops::cuda {

/// Shared by the modules that are loaded in it, the calls that run in it, and
/// the results that lie in it. The last of them gives everything back.
class Context {
public:
  /// The thread's current context if that is on device `ordinal`, negative for
  /// any, and otherwise the primary one; with a reference. Null on failure.
  static Context *acquire(const CheckedDriver &driver, int ordinal);

  void retain();
  void release();

  DriverApi &api;
  const Handle handle;
  /// Unlike a handle, it is not given to another context later.
  const uint64_t id;
  const int device;
  int capability = 0, maxBlocks = 0, maxSharedBytes = 0;
  MemoryPool pool{};

  /// These are guarded by the mutex of `api`.
  int references = 0;
  bool holdsPrimary = false;
  Context *next = nullptr;
};

/// While it lives a context is current, and this thread may make calls that a
/// capture into a graph, by any thread, would otherwise forbid.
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

  /// Waits for the work of all calls, and does what was deferred until then.
  /// Returns false if some of that work may still be running.
  bool drain();

  /// Gives back the pool's idle memory.
  void trim();

  Context &context;
  const CheckedDriver driver;

private:
  bool isPushed = false, isEntered = false;
  int captureMode = kRelaxedCapture;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_CUDARUNTIME_CONTEXT_H
