//===- Threads.cpp - Threads that end with their work ---------------------===//

#include "Threads.h"

#include "qops/Compiler/StopRequest.h"
#include "qops/Runtime/Cpu/CpuCount.h"
#include "llvm/Support/SaveAndRestore.h"

#include <pthread.h>

using namespace mlir;
using namespace mlir::qops;

/// LLVM recurses deeply, and a thread's default stack may be small.
constexpr size_t kStackBytes = size_t(8) << 20;

/// Each has a copy of the passes, and a model has work for few more.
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
  // Work within work finds the other CPUs busy.
  std::optional<Workers> workers;
  if (!isWorking && count > 1)
    workers.emplace(std::min<size_t>(runtime::countUsableCpus(), count) - 1,
                    drain);
  drain();
}

ContextThreads::ContextThreads(MLIRContext *context)
    : context(context), concurrency(std::min<unsigned>(
                            runtime::countUsableCpus(), kMostPassThreads)) {
  if (concurrency > 1)
    context->setThreadPool(*this);
}

void ContextThreads::asyncEnqueue(llvm::unique_function<void()> task,
                                  llvm::ThreadPoolTaskGroup *) {
  queuedTasks.push_back(std::move(task));
}

void ContextThreads::wait() {
  auto tasks = std::exchange(queuedTasks, {});
  runOnThreads(tasks.size(), [&](size_t index) { tasks[index](); });
}
