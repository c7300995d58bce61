//===- ThreadPool.h - A work-stealing thread pool -----------------*- C -*-===//
//
// A parallel loop is cut into chunks. Each thread gets a queue of consecutive
// chunks, so it works on the same part of a tensor in layer after layer, which
// is then in its cache. A thread takes chunks from the front of its own queue,
// and then steals from the back of the others:
//
//   caller          worker 1        worker 2 (descheduled)
//   0 1 2 3 ->      4 5 6 7 ->      8 9 <- 10 11
//
// The caller waits for chunks, never for threads. If a worker is asleep,
// descheduled or could not be started, the others steal its whole queue.
//
// One thread at a time may call the functions of a pool.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CPU_THREADPOOL_H
#define QOPS_RUNTIME_CPU_THREADPOOL_H

#include "qops/Runtime/Symbols.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The most threads of one call, counting the caller.
enum { kQopsMaxThreads = 1024 };

/// A loop of `count` iterations, cut into `numChunks` nearly equal ranges.
typedef struct {
  QopsLoopBody body;
  void *captures;
  int64_t count, numChunks;
} QopsLoop;

/// How many chunks are worth making of a loop. Fewer than 2 means that it
/// should run on the calling thread.
int64_t qopsCountChunks(int64_t count, int64_t cyclesPerIteration, int threads);

void qopsRunChunk(const QopsLoop *loop, int64_t chunk);

typedef struct QopsThreadPool QopsThreadPool;

/// A pool without workers; null if there is no memory.
QopsThreadPool *qopsCreatePool(void);
void qopsDestroyPool(QopsThreadPool *pool);

/// Makes `threads - 1` workers help from now on. Missing ones are started, and
/// surplus ones sleep until they are needed again.
void qopsResizePool(QopsThreadPool *pool, int threads);

/// Runs `loop` on this thread and the workers, and waits for it.
void qopsRunOnPool(QopsThreadPool *pool, const QopsLoop *loop);

/// Ends and joins the workers. The pool cannot be used afterwards.
void qopsStopPool(QopsThreadPool *pool);

/// Empties a pool in the child of a `fork`, which inherits no threads.
void qopsResetPoolAfterFork(QopsThreadPool *pool);

#ifdef __cplusplus
}
#endif

#endif // QOPS_RUNTIME_CPU_THREADPOOL_H
