//===- ThreadPool.c - A work-stealing thread pool -------------------------===//

#include "ThreadPoolState.h"
#include "qops/Runtime/FloatModes.h"

#include <stdatomic.h>

//===----------------------------------------------------------------------===//
// Chunks
//===----------------------------------------------------------------------===//

/// Handing a chunk to another core costs a few cache misses, about 1000 cycles.
enum { kMinChunkCycles = 5000 };

/// Threads of like speed finish within one chunk of each other, so this bounds
/// the imbalance.
enum { kChunksPerThread = 16 };

int64_t qopsCountChunks(int64_t count, int64_t cyclesPerIteration,
                        int threads) {
  int64_t cycles = 0;
  if (__builtin_mul_overflow(count, cyclesPerIteration, &cycles))
    cycles = INT64_MAX;
  int64_t chunks = cycles / kMinChunkCycles;
  if (chunks > threads * kChunksPerThread)
    chunks = threads * kChunksPerThread;
  if (chunks >= count)
    return count;
  // A multiple of `threads`: with three chunks, one of two threads would idle.
  return chunks > threads ? chunks - chunks % threads : chunks;
}

/// Where part `index` starts when `total` is cut into nearly equal `parts`.
static int64_t getPartStart(int64_t total, int64_t parts, int64_t index) {
  return total / parts * index + total % parts * index / parts;
}

/// Some neighbouring chunks, `[begin, end)`.
typedef struct {
  int64_t begin, end;
} Chunks;

static void runChunks(const QopsLoop *loop, Chunks chunks) {
  loop->body(loop->captures,
             getPartStart(loop->count, loop->numChunks, chunks.begin),
             getPartStart(loop->count, loop->numChunks, chunks.end));
}

void qopsRunChunk(const QopsLoop *loop, int64_t chunk) {
  runChunks(loop, (Chunks){chunk, chunk + 1});
}

/// The owner takes half of what is left, which saves most of the atomic updates
/// and calls. Another thread takes the last chunk. False if there is none.
static bool popChunks(ChunkQueue *queue, bool isOwner, Chunks *taken) {
  uint64_t range = atomic_load_explicit(&queue->range, memory_order_relaxed);
  while ((uint32_t)range < range >> 32) {
    int64_t begin = (uint32_t)range, end = (int64_t)(range >> 32);
    int64_t half = end - begin > 1 ? (end - begin) / 2 : 1;
    *taken = isOwner ? (Chunks){begin, begin + half} : (Chunks){end - 1, end};
    uint64_t left = isOwner ? range + half : range - ((uint64_t)1 << 32);
    if (atomic_compare_exchange_weak_explicit(&queue->range, &range, left,
                                              memory_order_acquire,
                                              memory_order_relaxed))
      return true;
  }
  return false;
}

/// Runs the chunks of thread `self`, and then steals those of the others.
static void drainQueues(QopsThreadPool *pool, uint32_t self, uint32_t threads) {
  int64_t finished = 0;
  for (uint32_t step = 0; step < threads; ++step) {
    ChunkQueue *queue = &pool->queues[(self + step) % threads];
    for (Chunks taken; popChunks(queue, step == 0, &taken);
         finished += taken.end - taken.begin)
      runChunks(&pool->loop, taken);
  }
  if (finished)
    atomic_fetch_sub_explicit(&pool->unfinishedChunks, finished,
                              memory_order_release);
}

//===----------------------------------------------------------------------===//
// Waiting
//===----------------------------------------------------------------------===//

/// A waiting thread spins for about the gap between two layers. Then it yields
/// its core between polls, and finally a worker goes to sleep.
enum { kYieldAfterNanoseconds = 20000, kSleepAfterNanoseconds = 500000 };

/// Reading the clock costs more than a poll.
enum { kPollsPerClockRead = 32 };

/// The state of one busy wait. It starts as zeros.
typedef struct {
  uint32_t polls;
  int64_t start, nanoseconds;
} Backoff;

/// Pauses between two polls.
static inline void backOff(Backoff *backoff) {
#ifdef __x86_64__
  __asm__ volatile("pause");
#else
  __asm__ volatile("isb");
#endif
  if (backoff->polls++ % kPollsPerClockRead != 0)
    return;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  int64_t now = time.tv_sec * 1000000000 + time.tv_nsec;
  if (backoff->start == 0)
    backoff->start = now;
  backoff->nanoseconds = now - backoff->start;
  if (backoff->nanoseconds > kYieldAfterNanoseconds)
    sched_yield();
}

/// As in <linux/futex.h>, which a musl toolchain may lack.
enum { kFutexWaitPrivate = 128, kFutexWakePrivate = 129 };

/// Sleeps if `*word` still holds `value`. It may wake for no reason.
static void futexWait(_Atomic uint32_t *word, uint32_t value) {
  syscall(SYS_futex, word, kFutexWaitPrivate, value, NULL);
}

static void futexWakeAll(_Atomic uint32_t *word) {
  syscall(SYS_futex, word, kFutexWakePrivate, kQopsMaxThreads);
}

static void waitForNextEpoch(QopsThreadPool *pool, uint32_t epoch) {
  for (Backoff backoff = {0, 0, 0}; pool->epoch == epoch; backOff(&backoff)) {
    if (backoff.nanoseconds <= kSleepAfterNanoseconds)
      continue;
    ++pool->sleepers;
    futexWait(&pool->epoch, epoch);
    --pool->sleepers;
    return;
  }
}

/// No wake-up is lost: either this sees the sleeper, or its `futexWait` sees
/// the new epoch.
static void startNextEpoch(QopsThreadPool *pool) {
  ++pool->epoch;
  if (pool->sleepers > 0)
    futexWakeAll(&pool->epoch);
}

//===----------------------------------------------------------------------===//
// Workers
//===----------------------------------------------------------------------===//

/// Kernels keep tiles on the stack, and some C libraries have a small default.
enum { kWorkerStackBytes = 8 << 20 };

static void *runWorker(void *argument) {
  QopsThreadPool *pool = argument;
  prctl(PR_SET_NAME, "qops-worker");
  qopsUseDefaultFloatModes();
  uint32_t self = ++pool->lastWorkerNumber;
  while (true) {
    // In the reverse order of the writes in `qopsStopPool`.
    uint32_t epoch = pool->epoch;
    uint32_t threads = pool->threads;
    if (pool->isStopping)
      return NULL;
    if (self >= threads) {
      futexWait(&pool->threads, threads);
      continue;
    }
    drainQueues(pool, self, threads);
    waitForNextEpoch(pool, epoch);
  }
}

/// Starts workers until there are `count`, or the system refuses one.
static void startWorkers(QopsThreadPool *pool, uint32_t count) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
  // Workers inherit this mask, which leaves signals to the program's threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  while (pool->numWorkers < count &&
         pthread_create(&pool->workers[pool->numWorkers], &attributes,
                        runWorker, pool) == 0)
    ++pool->numWorkers;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
}

static void setThreads(QopsThreadPool *pool, uint32_t threads) {
  uint32_t before = pool->threads;
  if (threads == before)
    return;
  pool->threads = threads;
  bool hadSurplus = pool->numWorkers >= before;
  if (hadSurplus && threads > before)
    futexWakeAll(&pool->threads);
}

//===----------------------------------------------------------------------===//
// The pool
//===----------------------------------------------------------------------===//

QopsThreadPool *qopsCreatePool(void) {
  void *pool = NULL;
  if (posix_memalign(&pool, kFalseSharingBytes, sizeof(QopsThreadPool)) != 0)
    return NULL;
  return __builtin_memset(pool, 0, sizeof(QopsThreadPool));
}

void qopsDestroyPool(QopsThreadPool *pool) {
  qopsStopPool(pool);
  free(pool);
}

void qopsResizePool(QopsThreadPool *pool, int threads) {
  setThreads(pool, threads);
  uint32_t workers = threads - 1;
  if (pool->numWorkers < workers)
    startWorkers(pool, workers);
}

void qopsRunOnPool(QopsThreadPool *pool, const QopsLoop *loop) {
  uint32_t threads = pool->threads;
  int64_t chunks = loop->numChunks;
  pool->loop = *loop;
  atomic_store_explicit(&pool->unfinishedChunks, chunks, memory_order_relaxed);
  int64_t queues = chunks < threads ? chunks : threads;
  for (int64_t index = 0; index < queues; ++index)
    atomic_store_explicit(&pool->queues[index].range,
                          getPartStart(chunks, queues, index + 1) << 32 |
                              getPartStart(chunks, queues, index),
                          memory_order_release);
  startNextEpoch(pool);
  drainQueues(pool, 0, threads);
  for (Backoff backoff = {0, 0, 0}; pool->unfinishedChunks != 0;)
    backOff(&backoff);
}

void qopsStopPool(QopsThreadPool *pool) {
  if (pool->numWorkers == 0)
    return;
  pool->isStopping = true;
  setThreads(pool, kQopsMaxThreads);
  startNextEpoch(pool);
  for (uint32_t index = 0; index < pool->numWorkers; ++index)
    pthread_join(pool->workers[index], NULL);
}

void qopsResetPoolAfterFork(QopsThreadPool *pool) {
  // Another thread of the parent may have been in the middle of a loop.
  for (uint32_t index = 0; index < pool->threads; ++index)
    pool->queues[index].range = 0;
  pool->sleepers = 0;
  pool->lastWorkerNumber = 0;
  pool->numWorkers = 0;
}
