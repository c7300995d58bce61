//===- ThreadPool.h - Workers that spin, then sleep -------------*- C++ -*-===//
//
// A loop is cut into chunks, and each thread is dealt a contiguous share of
// them, so that it meets the same part of a tensor in layer after layer. A
// thread takes chunks from the front of its own share, then from the back of
// the others':
//
//   caller          worker 1        worker 2 (descheduled)
//   0 1 2 3 ->      4 5 6 7 ->      8 9 <- 10 11
//
// The caller waits for chunks, never for threads. A worker that is asleep,
// descheduled or could not be started only has its share taken from it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_THREADPOOL_H
#define QOPS_RUNTIME_THREADPOOL_H

#include "qops/Runtime/LeaseList.h"
#include "qops/Runtime/Symbols.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <pthread.h>
#include <vector>

namespace mlir::qops::runtime {

struct ParallelLoop {
  /// The number of pieces worth making for `threads`. Under 2, run it inline.
  int64_t countChunks(int threads) const;

  QopsLoopBody body = nullptr;
  void *captures = nullptr;
  int64_t count = 0;
  int64_t cyclesPerTask = 0;
};

/// `threads - 1` workers, which help one caller at a time.
class ThreadPool {
public:
  static constexpr int kMaxThreads = 1024;

  explicit ThreadPool(int threads);
  ~ThreadPool();

  int getThreads() const { return static_cast<int>(shares.size()); }

  /// Runs `loop` on this thread and the workers, and waits for it.
  void run(const ParallelLoop &loop);

private:
  /// Two cache lines, since x86 prefetches them in pairs.
  static constexpr size_t kApart = 128;

  struct Range {
    uint32_t begin, end;
  };
  struct alignas(kApart) Share {
    std::optional<uint32_t> take(bool fromFront);
    std::atomic<Range> chunks{Range{0, 0}};
  };

  void serve();
  uint64_t awaitLoopAfter(uint64_t seen);
  void work(int self);

  std::vector<Share> shares;
  std::vector<pthread_t> workers;
  std::atomic<int> started{0};
  std::atomic<bool> stopping{false};

  /// Counts loops. What follows it is read only while holding a chunk, which
  /// keeps the caller from moving on.
  alignas(kApart) std::atomic<uint64_t> epoch{0};
  ParallelLoop current;
  int64_t numChunks = 0;

  alignas(kApart) std::atomic<int64_t> unfinished{0};

  alignas(kApart) std::atomic<int> sleepers{0};
  std::mutex mutex;
  std::condition_variable wakeUp;
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_THREADPOOL_H
