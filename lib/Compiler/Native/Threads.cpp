//===- Threads.cpp - Threads that end with their work ---------------------===//

#include "Threads.h"

#include "qops/Compiler/StopRequest.h"
#include "qops/Runtime/Cpu/CpuCount.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/ThreadPool.h"

#include <pthread.h>

using namespace mlir;
using namespace mlir::qops;

/// LLVM recurses deeply, and a thread's default stack may be small.
constexpr size_t kStackBytes = size_t(8) << 20;

/// MLIR copies the passes for each thread, and a model has only a few dozen
/// kernels to share among them.
constexpr unsigned kMostPassThreads = 16;

static thread_local bool isWorking = false;
static thread_local std::vector<llvm::unique_function<void()>> queuedTasks;

namespace {
/// Starts threads on other CPUs than the caller's. Linux may otherwise leave a
/// new thread waiting behind its parent for longer than a pass takes.
class Workers {
public:
  Workers(size_t count, function_ref<void()> work) : work(work) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    if (sched_getaffinity(0, sizeof(usable), &usable) == 0) {
      cpu_set_t others = usable;
      CPU_CLR(sched_getcpu(), &others);
      pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);
    }
    for (pthread_t thread;
         threads.size() < count &&
         pthread_create(&thread, &attributes, run, this) == 0;)
      threads.push_back(thread);
    pthread_attr_destroy(&attributes);
  }

  ~Workers() {
    for (pthread_t thread : threads)
      pthread_join(thread, nullptr);
  }

private:
  static void *run(void *argument) {
    auto &self = *static_cast<Workers *>(argument);
    sched_setaffinity(0, sizeof(self.usable), &self.usable);
    self.work();
    return nullptr;
  }

  function_ref<void()> work;
  cpu_set_t usable = {};
  SmallVector<pthread_t> threads;
};
} // namespace

void qops::runOnThreads(size_t count, function_ref<void(size_t)> work) {
  std::atomic<size_t> next = 0;
  auto drain = [&, request = currentStopRequest] {
    currentStopRequest = request;
    llvm::SaveAndRestore working(isWorking, true);
    for (size_t index = next++; index < count; index = next++)
      work(index);
  };
  // A nested call starts no threads, since the outer one uses every CPU.
  std::optional<Workers> workers;
  if (!isWorking && count > 1)
    workers.emplace(std::min<size_t>(runtime::countUsableCpus(), count) - 1,
                    drain);
  drain();
}

namespace {
/// Has no threads of its own: one that waits runs the tasks that it has queued.
class TransientPool : public llvm::ThreadPoolInterface {
public:
  unsigned getMaxConcurrency() const override { return concurrency; }

  void wait() override {
    auto tasks = std::exchange(queuedTasks, {});
    runOnThreads(tasks.size(), [&](size_t index) { tasks[index](); });
  }
  void wait(llvm::ThreadPoolTaskGroup &) override { wait(); }

private:
  void asyncEnqueue(llvm::unique_function<void()> task,
                    llvm::ThreadPoolTaskGroup *) override {
    queuedTasks.push_back(std::move(task));
  }

  const unsigned concurrency =
      std::min<unsigned>(runtime::countUsableCpus(), kMostPassThreads);
};
} // namespace

ContextThreads::ContextThreads(MLIRContext *context) : context(context) {
  // A context keeps its pool's address for good, and may outlive `main`.
  static auto *pool = new TransientPool;
  if (pool->getMaxConcurrency() > 1)
    context->setThreadPool(*pool);
}
