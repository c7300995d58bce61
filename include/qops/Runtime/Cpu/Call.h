//===- Call.h - One call of generated CPU code --------------------*- C -*-===//
//
// The JIT and the libraries that qops-compile writes both run generated code
// through `qopsRunCall`, and so share the functions of Runtime/Symbols.h. They
// differ only in where memory and threads come from, which each says with a
// `QopsCallProvider`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CPU_CALL_H
#define QOPS_RUNTIME_CPU_CALL_H

#include "qops/Runtime/Cpu/ThreadPool.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Generated code. It takes a pointer to each input and output, and returns a
/// status, which is 0 on success.
typedef int32_t (*QopsEntry)(void **slots);

/// The threads of a call. A library's header declares this as `qops_threads`.
typedef struct {
  int count;
  /// The program's own thread pool; null to use one of ours.
  void (*parallelFor)(void *pool, int64_t tasks,
                      void (*task)(void *closure, int64_t index),
                      void *closure);
  void *pool;
} QopsThreads;

/// Each function gets the `context` of the call.
typedef struct {
  /// Returning null aborts the call.
  void *(*allocate)(void *context, size_t size, size_t alignment);
  void (*deallocate)(void *context, void *pointer);
  /// Lends a pool until the call ends. With null, the loop runs on one thread.
  QopsThreadPool *(*acquirePool)(void *context, int threads);
  void (*releasePool)(void *context);
} QopsCallProvider;

typedef struct {
  const QopsCallProvider *provider;
  void *context;
  QopsThreads threads;
  /// For tests, whose loops are too small to be worth a second thread.
  bool splitsEveryLoop;
} QopsCall;

typedef struct {
  /// What the entry returned; 0 if it was aborted.
  int32_t status;
  /// Whether an allocation failed, and the size that it asked for.
  bool isAborted;
  size_t refusedBytes;
} QopsCallResult;

/// Runs `entry` with the default float modes. Generated code does not check its
/// allocations, so one that fails jumps out of it. The provider must then free
/// whatever the call still holds.
QopsCallResult qopsRunCall(const QopsCall *call, QopsEntry entry, void **slots);

/// Aborts this thread's call for lack of `size` bytes. Outside a call there is
/// nobody to report that to, so it ends the process.
__attribute__((noreturn)) void qopsAbortCall(size_t size);

#ifdef __cplusplus
}
#endif

#endif // QOPS_RUNTIME_CPU_CALL_H
