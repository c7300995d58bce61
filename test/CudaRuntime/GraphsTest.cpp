//===- GraphsTest.cpp - Captures and waits, on a lazy driver --------------===//

#include "Harness.h"
#include "MemoryPool.h"

#include <optional>
#include <thread>

constexpr Result kCaptureUnsupported = 900, kCaptureInvalidated = 901;

static void fill(const OnDevice &numbers, int32_t value, Handle stream) {
  EXPECT(getDriver().cuMemsetD32Async(toAddress(numbers.data), value, 4,
                                      stream) == kSuccess);
}

/// Without these rules, the tests below would show nothing.
static void driverEnforcesTheRules(Handle first, Handle second) {
  constexpr int kRelaxed = 2;
  Handle graph = nullptr;
  EXPECT(callDriver("cuStreamBeginCapture_v2", first, kRelaxed) == kSuccess);
  EXPECT(callDriver("cuCtxSynchronize") == kCaptureUnsupported);
  EXPECT(callDriver("cuStreamEndCapture", first, &graph) ==
         kCaptureInvalidated);

  Address address = 0;
  EXPECT(callDriver("cuStreamBeginCapture_v2", first, 0) == kSuccess);
  EXPECT(getDriver().cuMemAlloc(&address, 4) == kCaptureUnsupported);
  EXPECT(callDriver("cuStreamEndCapture", first, &graph) ==
         kCaptureInvalidated);

  TestModule module;
  OnDevice numbers = upload(module, first);
  fill(numbers, 7, second);
  EXPECT(numbers.read()[0] == 1);
  EXPECT(getDriver().cuStreamSynchronize(second) == kSuccess);
  EXPECT(numbers.read()[0] == 7);
}

/// Each of these is a time at which the pool must know that work is done.
static void leavesOtherCapturesAlone(Handle first, Handle second) {
  constexpr size_t kMiB = 1 << 20;
  auto work = [&] {
    PrimaryContext context;
    std::optional<TestModule> module(std::in_place);
    OnDevice input = upload(*module, second);
    spy.reset();
    for (int count = 0; count < 2 * MemoryPool::kMaxUnusable; ++count) {
      Failure failure;
      OnDevice result = addOnDevice(*module, input, second);
      EXPECT(share(*result.buffer, nullptr, failure));
    }
    EXPECT(spy.count("cuMemFree") != 0);

    auto allocate = [&](size_t bytes) {
      spy.reset();
      EXPECT(call(
                 *module, [&](Call &call) { call.allocate(bytes); }, second)
                 .empty());
      return spy.count("cuMemFree");
    };
    for (uint64_t count = 0; count <= MemoryPool::kIdleCalls + 1; ++count)
      allocate(kMiB / 4);
    EXPECT(allocate(3 * kMiB) != 0); // Blocks have gone stale.
    EXPECT(allocate(2 * kMiB) != 0); // The memory has run out.

    // The kernels are still queued when their module goes.
    OnDevice last = addOnDevice(*module, input, second);
    module.reset();
    EXPECT(last.read()[3] == 2004);
  };
  capture(first, work);
  capture(first, [&] { std::thread(work).join(); });
}

static void resultsFollowEachReplay(Handle first, Handle second) {
  TestModule module;
  OnDevice input = upload(module, first), result;
  Handle graph = capture(first, [&] {
    result = addOnDevice(module, addOnDevice(module, input, first), first);
  });
  for (int32_t value = 1; value <= 4; ++value) {
    fill(input, value, second);
    EXPECT(callDriver("cuGraphLaunch", graph, second) == kSuccess);
    if (value % 2 == 0)
      EXPECT(result.read()[0] == 4000 + value);
    else
      EXPECT(addOnDevice(module, result, first).read()[0] == 6000 + value);
  }
}

static void keepsInputsAfterAFailedWait(Handle stream) {
  int released = 0;
  auto readInput = [&](Call &call) {
    call.whenDone([](void *count) { ++*static_cast<int *>(count); }, &released);
  };
  TestModule module;
  {
    // Unloading any module waits for the calls of all. This one has nothing on
    // the device, so it has nothing to leak.
    const ModuleDescription nothing{};
    TestModule other(nothing);
    call(other, [](Call &) {}, stream);
    expectSums(module, stream);
    call(module, readInput, stream);
    spy.failing = "cuEventSynchronize";
  }
  EXPECT(released == 0);
  spy.failing = "cuStreamSynchronize";
  auto readAndWait = [&](Call &call) {
    readInput(call);
    call.wait();
  };
  EXPECT(!call(module, readAndWait, stream).empty() && released == 0);
  spy.failing.clear();
  module.unload();
  EXPECT(released == 2);
}

/// The driver is lazy, and has 4 MiB.
void testGraphs() {
  PrimaryContext context;
  Handle first = createStream(), second = createStream();
  driverEnforcesTheRules(first, second);
  leavesOtherCapturesAlone(first, second);
  resultsFollowEachReplay(first, second);
  keepsInputsAfterAFailedWait(first);
}
