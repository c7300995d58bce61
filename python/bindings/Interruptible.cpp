//===- Interruptible.cpp - Long calls that Ctrl-C can end -----------------===//

#include "Interruptible.h"

#include "CAPI/Internal.h"

#include <cstdlib>
#include <ctime>
#include <list>
#include <mutex>
#include <pthread.h>

namespace nb = nanobind;

/// MLIR and LLVM recurse deeply, and a thread's default stack may be small.
constexpr size_t kWorkerStackBytes = size_t(16) << 20;

constexpr long kPollNanoseconds = 20'000'000, kSecond = 1'000'000'000;

namespace {
struct Job {
  static void *run(void *self) {
    auto &job = *static_cast<Job *>(self);
    mlir::qops::heedStopRequest(&job.stopRequest);
    try {
      job.error = job.work();
    } catch (...) {
      job.exception = std::current_exception();
    }
    job.work = nullptr;
    return nullptr;
  }

  /// Waits a moment for the thread to end, and returns whether it has.
  bool joinSoon() const {
    timespec deadline{};
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += kPollNanoseconds;
    deadline.tv_sec += deadline.tv_nsec / kSecond;
    deadline.tv_nsec %= kSecond;
    return pthread_clockjoin_np(thread, nullptr, CLOCK_MONOTONIC, &deadline) ==
           0;
  }

  std::function<QopsError *()> work;
  nb::object borrowed;
  pthread_t thread{};
  bool isJoined = false;
  std::atomic<bool> stopRequest = false;
  QopsError *error = nullptr;
  std::exception_ptr exception;
};

/// The jobs that their callers have left.
class AbandonedJobs {
public:
  /// Never destroyed, since that would need the GIL.
  static AbandonedJobs &get() {
    static auto *jobs = new AbandonedJobs;
    return *jobs;
  }

  void add(std::unique_ptr<Job> job) {
    // A handler runs ahead of the destructors of the statics made before it,
    // which the work may be using.
    std::atexit(joinAll);
    std::scoped_lock<std::mutex> lock(mutex);
    jobs.push_back(std::move(job));
  }

  /// Destroys those that have ended, which needs the GIL.
  void dropEnded() {
    std::scoped_lock<std::mutex> lock(mutex);
    jobs.remove_if([](const std::unique_ptr<Job> &job) {
      if (!job->isJoined && pthread_tryjoin_np(job->thread, nullptr) != 0)
        return false;
      qopsErrorDestroy(job->error);
      return true;
    });
  }

private:
  /// A forked child would inherit the locks of the work, but not its thread.
  AbandonedJobs() { pthread_atfork(joinAll, nullptr, nullptr); }

  static void joinAll() {
    std::scoped_lock<std::mutex> lock(get().mutex);
    for (const std::unique_ptr<Job> &job : get().jobs)
      if (!std::exchange(job->isJoined, true))
        pthread_join(job->thread, nullptr);
  }

  std::mutex mutex;
  std::list<std::unique_ptr<Job>> jobs;
};
} // namespace

static void start(Job &job) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
  int problem = pthread_create(&job.thread, &attributes, Job::run, &job);
  pthread_attr_destroy(&attributes);
  // Without a thread the work is done all the same, only to its end.
  if (problem != 0) {
    nb::gil_scoped_release unlocked;
    Job::run(&job);
    mlir::qops::heedStopRequest(nullptr);
    job.isJoined = true;
  }
}

void qops::python::callInterruptibly(std::function<QopsError *()> work,
                                     nb::handle borrowed) {
  AbandonedJobs::get().dropEnded();
  auto job = std::make_unique<Job>();
  job->work = std::move(work);
  job->borrowed = nb::borrow(borrowed);
  start(*job);
  // At exit Python ends a daemon thread as it takes the GIL back, by unwinding.
  // The job must then stay as it is.
  Job *running = job.release();
  while (!running->isJoined) {
    PyThreadState *state = PyEval_SaveThread();
    running->isJoined = running->joinSoon();
    PyEval_RestoreThread(state);
    if (!running->isJoined && PyErr_CheckSignals() != 0) {
      running->stopRequest = true;
      AbandonedJobs::get().add(std::unique_ptr<Job>(running));
      throw nb::python_error();
    }
  }
  job.reset(running);
  if (job->exception)
    std::rethrow_exception(job->exception);
  check(job->error);
}
