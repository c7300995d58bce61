//===- LibraryPool.c - The one thread pool of a library -------------------===//

#include "LibraryPool.h"

#include "Runtime/Cpu/ThreadPoolState.h"

#include <stdatomic.h>

static QopsThreadPool libraryPool;

/// The lock on the pool: the id of the process that holds it, or 0. In the
/// child of a fork, a lock that the parent held therefore counts as free.
static _Atomic pid_t lockedBy;

/// The process that started the workers.
static pid_t workersProcess;

QopsThreadPool *acquireLibraryPool(void *context, int threads) {
  (void)context;
  pid_t process = getpid();
  if (atomic_exchange_explicit(&lockedBy, process, memory_order_acquire) ==
      process)
    return NULL;
  if (workersProcess != process)
    qopsResetPoolAfterFork(&libraryPool);
  workersProcess = process;
  qopsResizePool(&libraryPool, threads);
  return &libraryPool;
}

void releaseLibraryPool(void *context) {
  (void)context;
  atomic_store_explicit(&lockedBy, 0, memory_order_release);
}

/// A call that is still running as the process exits keeps its workers.
/// Otherwise the pool stays locked, so that any later call runs alone.
__attribute__((destructor)) static void stopLibraryPool(void) {
  if (acquireLibraryPool(NULL, 1))
    qopsStopPool(&libraryPool);
}
