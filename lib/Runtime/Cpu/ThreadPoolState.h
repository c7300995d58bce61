//===- ThreadPoolState.h - The fields of a thread pool ------------*- C -*-===//
//
// They are visible so that a library, whose calls never allocate, can have a
// static pool. All zeros is a pool without workers.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_RUNTIME_CPU_THREADPOOLSTATE_H
#define QOPS_LIB_RUNTIME_CPU_THREADPOOLSTATE_H

#include "Runtime/Common/Libc.h"
#include "qops/Runtime/Cpu/ThreadPool.h"

#include <stdbool.h>

/// Fields this far apart cause no false sharing: x86 prefetches cache lines in
/// pairs.
enum { kFalseSharingBytes = 128 };

typedef struct {
  /// The chunks `[begin, end)` that are left, as `end << 32 | begin`.
  _Alignas(kFalseSharingBytes) _Atomic uint64_t range;
} ChunkQueue;

struct QopsThreadPool {
  /// The threads that take part, counting the caller. Surplus workers sleep on
  /// this word.
  _Atomic uint32_t threads;
  _Atomic bool isStopping;
  /// Gives each worker its number, from 1, as it starts.
  _Atomic uint32_t lastWorkerNumber;
  uint32_t numWorkers;

  /// Grows with each loop. Idle workers poll this word, and then sleep on it.
  _Alignas(kFalseSharingBytes) _Atomic uint32_t epoch;
  /// A worker reads this only after taking a chunk. The caller waits for that
  /// chunk, so it cannot have started the next loop.
  QopsLoop loop;

  _Alignas(kFalseSharingBytes) _Atomic int64_t unfinishedChunks;
  _Alignas(kFalseSharingBytes) _Atomic int sleepers;

  /// One for each thread. The caller is number 0.
  ChunkQueue queues[kQopsMaxThreads];
  pthread_t workers[kQopsMaxThreads];
};

#endif // QOPS_LIB_RUNTIME_CPU_THREADPOOLSTATE_H
