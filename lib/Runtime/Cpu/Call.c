//===- Call.c - One call of generated CPU code ----------------------------===//

#include "qops/Runtime/Cpu/Call.h"

#include "Runtime/Common/Libc.h"
#include "qops/Runtime/Cpu/Memory.h"
#include "qops/Runtime/FloatModes.h"
#include "qops/Runtime/TilePermission.h"

typedef struct {
  const QopsCall *call;
  /// Held from the first loop that is split until the call ends.
  QopsThreadPool *pool;
  QopsCallResult result;
  jmp_buf onAbort;
} ActiveCall;

/// Null outside `qopsRunCall`.
static _Thread_local ActiveCall *activeCall;

/// A function of its own, since `longjmp` may clobber the locals of the one
/// that called `setjmp`.
static void runUntilAborted(ActiveCall *active, QopsEntry entry, void **slots) {
  if (_setjmp(active->onAbort) == 0)
    active->result.status = entry(slots);
}

QopsCallResult qopsRunCall(const QopsCall *call, QopsEntry entry,
                           void **slots) {
  // Not with an initializer, which would also clear the large `jmp_buf`.
  ActiveCall active;
  active.call = call;
  active.pool = NULL;
  active.result = (QopsCallResult){0, false, 0};

  ActiveCall *outer = activeCall;
  uint32_t modes = qopsUseDefaultFloatModes();
  activeCall = &active;
  runUntilAborted(&active, entry, slots);
  activeCall = outer;
  qopsRestoreFloatModes(modes);
  if (active.pool)
    call->provider->releasePool(call->context);
  return active.result;
}

void qopsAbortCall(size_t size) {
  ActiveCall *active = activeCall;
  if (!active) {
    dprintf(STDERR_FILENO, "qops: out of memory allocating %zu bytes\n", size);
    exit(1);
  }
  active->result = (QopsCallResult){0, true, size};
  _longjmp(active->onAbort, 1);
}

// NOLINTBEGIN(readability-identifier-naming): upstream's lowering names these.

void *_mlir_memref_to_llvm_alloc(size_t size) {
  return _mlir_memref_to_llvm_aligned_alloc(kQopsAlignment, size);
}

void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t size) {
  if (alignment < kQopsAlignment)
    alignment = kQopsAlignment;
  ActiveCall *active = activeCall;
  void *pointer = NULL;
  if (active)
    pointer = active->call->provider->allocate(active->call->context, size,
                                               alignment);
  else if (posix_memalign(&pointer, alignment, size ? size : 1) != 0)
    pointer = NULL;
  if (!pointer)
    qopsAbortCall(size);
  return pointer;
}

void _mlir_memref_to_llvm_free(void *pointer) {
  ActiveCall *active = activeCall;
  if (!active)
    free(pointer);
  else if (pointer)
    active->call->provider->deallocate(active->call->context, pointer);
}

// NOLINTEND(readability-identifier-naming)

/// A task for the program's own pool, whose threads may have any float modes.
static void runChunkOnForeignThread(void *loop, int64_t chunk) {
  uint32_t modes = qopsUseDefaultFloatModes();
  qopsRunChunk(loop, chunk);
  qopsRestoreFloatModes(modes);
}

/// Returns false, and runs nothing, if no other threads are available.
static bool runInParallel(ActiveCall *active, QopsLoop *loop) {
  const QopsCall *call = active->call;
  if (call->threads.parallelFor) {
    call->threads.parallelFor(call->threads.pool, loop->numChunks,
                              runChunkOnForeignThread, loop);
    // A pool of fibers may have switched this thread to other calls meanwhile.
    activeCall = active;
    return true;
  }
  if (!active->pool)
    active->pool =
        call->provider->acquirePool(call->context, call->threads.count);
  if (active->pool)
    qopsRunOnPool(active->pool, loop);
  return active->pool != NULL;
}

void qopsParallelFor(QopsLoopBody body, void *captures, int64_t count,
                     int64_t cyclesPerTask) {
  if (count <= 0)
    return;
  ActiveCall *active = activeCall;
  if (active && active->call->threads.count > 1) {
    if (active->call->splitsEveryLoop)
      cyclesPerTask = INT64_MAX;
    QopsLoop loop = {
        body, captures, count,
        qopsCountChunks(count, cyclesPerTask, active->call->threads.count)};
    if (loop.numChunks > 1 && runInParallel(active, &loop))
      return;
  }
  body(captures, 0, count);
}

void qopsAllowTiles(void) {
  static _Atomic bool isAllowed;
  if (isAllowed)
    return;
  // The JIT and libraries refuse such a target earlier. Other callers do not.
  if (!askForTiles()) {
    dprintf(STDERR_FILENO, "qops: this code needs AMX, which this machine "
                           "lacks or Linux refuses\n");
    exit(1);
  }
  isAllowed = true;
}
