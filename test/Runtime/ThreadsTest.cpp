//===- ThreadsTest.cpp - Parallel loops, and the float environment --------===//

#include "Harness.h"
#include "qops/Runtime/Cpu/CpuCount.h"

#include <algorithm>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

using namespace mlir::qops::runtime;

constexpr int64_t kCostly = 1000000;

template <typename Body>
static void parallelFor(int64_t count, int64_t cycles, Body body) {
  auto call = [](void *captures, int64_t begin, int64_t end) {
    (*static_cast<Body *>(captures))(begin, end);
  };
  qopsParallelFor(call, &body, count, cycles);
}

/// A failure shows as the alarm that `testThreads` sets.
template <typename Predicate>
static void await(Predicate isReady) {
  while (!isReady())
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

/// The kernel's one-letter state of each worker.
static std::string getWorkerStates() {
  std::string states;
  for (const auto &task :
       std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id, name, state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    if (name == "(qops-worker)")
      states += state;
  }
  return states;
}

static void expectEachTaskOnce(int64_t count, int64_t cycles) {
  std::vector<int> runs(count);
  parallelFor(count, cycles, [&](int64_t begin, int64_t end) {
    EXPECT(0 <= begin && begin < end && end <= count);
    for (int64_t task = begin; task < end; ++task)
      ++runs[task];
  });
  EXPECT(std::count(runs.begin(), runs.end(), 1) == count);
}

/// Calls `body` on each of `threads` threads, none of which leaves before the
/// last has come.
template <typename Body>
static void meet(int threads, Body body) {
  std::atomic<int> arrived{0};
  parallelFor(threads, kCostly, [&](int64_t, int64_t) {
    body();
    ++arrived;
    await([&] { return arrived == threads; });
  });
}

static void testInline() {
  auto expectOneRange = [](int64_t cycles) {
    int ranges = 0;
    parallelFor(100, cycles, [&](int64_t begin, int64_t end) {
      EXPECT(begin == 0 && end == 100 && ++ranges == 1);
    });
    EXPECT(ranges == 1 && getWorkerStates().empty());
  };
  expectOneRange(kCostly); // Without a context.
  CallContext one(1), four(4);
  EXPECT(callIn(one, [&] { expectOneRange(kCostly); }));
  EXPECT(callIn(four, [&] { expectOneRange(10); }));
}

static void testCoverage() {
  for (int threads : {2, 3, 16}) {
    CallContext context(threads);
    EXPECT(callIn(context, [] {
      for (int64_t count : {0, 1, 2, 3, 7, 31, 32, 33, 1000, 100003})
        for (int64_t cycles :
             {int64_t{0}, int64_t{1}, int64_t{3000}, kCostly, INT64_MAX})
          expectEachTaskOnce(count, cycles);
      // Ranges are cut without overflow.
      std::atomic<int64_t> total{0};
      parallelFor(INT64_MAX, 1,
                  [&](int64_t begin, int64_t end) { total += end - begin; });
      EXPECT(total == INT64_MAX);
    }));
  }
}

/// While one thread is stuck in its first range, the other does all the rest.
static void testStealing() {
  CallContext context(2);
  for (int64_t stuck : {0, 16}) {
    std::atomic<int64_t> done{0};
    EXPECT(callIn(context, [&] {
      parallelFor(32, kCostly, [&](int64_t begin, int64_t end) {
        if (begin == stuck)
          await([&] { return done + (end - begin) == 32; });
        done += end - begin;
      });
    }));
    EXPECT(done == 32);
  }
}

static void testSleepAndWake() {
  CallContext context(3);
  for (int round = 0; round < 3; ++round) {
    EXPECT(callIn(context, [] { meet(3, [] {}); }));
    await([] {
      std::string states = getWorkerStates();
      return !states.empty() && states.find_first_not_of('S') == states.npos;
    });
  }
}

/// As a library uses its one pool, for calls with any number of threads.
static void testResizing() {
  QopsThreadPool *pool = qopsCreatePool();
  for (int threads : {4, 2, 4, 1, 3, 6, 2}) {
    qopsResizePool(pool, threads);
    // Each chunk waits for all the others, so each needs a thread.
    std::atomic<int> missing{threads};
    auto arrive = [](void *captures, int64_t, int64_t) {
      auto &missing = *static_cast<std::atomic<int> *>(captures);
      --missing;
      await([&] { return missing == 0; });
    };
    QopsLoop loop = {arrive, &missing, threads, threads};
    qopsRunOnPool(pool, &loop);
    EXPECT(missing == 0);
  }
  EXPECT(getWorkerStates().size() == 5);
  // This joins the surplus workers too.
  qopsDestroyPool(pool);
  await([] { return getWorkerStates().empty(); });
}

static void testConcurrentCalls() {
  LeaseList<CallContext> contexts;
  std::vector<std::thread> callers(4);
  for (std::thread &caller : callers)
    caller = std::thread([&] {
      for (int call = 0; call < 2000; ++call)
        EXPECT(callIn(*contexts.lease(2), [&] {
          expectEachTaskOnce(call % 50, kCostly);
          expectEachTaskOnce(5, kCostly);
        }));
    });
  for (std::thread &caller : callers)
    caller.join();
}

static void testFork() {
  CallContext context(2);
  EXPECT(callIn(context, [] { meet(2, [] {}); }));
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::_Exit(callIn(context, [] { meet(2, [] {}); }) ? 0 : 1);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static bool roundsToNearest() {
  volatile float one = 1, tiny = 1e-30F;
  return one + tiny == one;
}

static bool keepsSubnormals() {
  volatile float subnormal = 0x1p-140F;
  return subnormal * 2 != 0;
}

static void testFloatEnvironment() {
  std::fenv_t before;
  std::fegetenv(&before);
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040); // Flush to zero, denormals are zero.
  EXPECT(!keepsSubnormals());
#endif
  // No other test uses five threads, so these workers start in the bad mode.
  CallContext context(5);
  EXPECT(callIn(context, [] {
    meet(5, [] { EXPECT(roundsToNearest() && keepsSubnormals()); });
  }));
  EXPECT(!roundsToNearest());
  EXPECT(!callIn(context, [] { _mlir_memref_to_llvm_alloc(SIZE_MAX); }));
  EXPECT(!roundsToNearest());
  std::fesetenv(&before);
}

static void testAffinity() {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    EXPECT(sched_setaffinity(0, sizeof(one), &one) == 0);
    EXPECT(countUsableCpus() == 1);
  }).join();
}

void testThreads() {
  alarm(120);
  testInline();
  testResizing();
  testCoverage();
  testStealing();
  testSleepAndWake();
  testConcurrentCalls();
  testFork();
  testFloatEnvironment();
  testAffinity();
}
