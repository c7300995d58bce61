//===- StreamsTest.cpp - Queued work, and the memory that it uses ---------===//

#include "Harness.h"
#include "MemoryPool.h"

static void *takeTemporary(Module &module, Handle stream) {
  void *memory = nullptr;
  EXPECT(call(
             module, [&](Call &call) { memory = call.allocate(5000); }, stream)
             .empty());
  return memory;
}

static void neverWaitsNorAllocates(Handle stream) {
  TestModule module;
  OnDevice input = upload(module, stream);
  spy.isBusy = true;
  addOnDevice(module, addOnDevice(module, input, stream), stream);
  spy.reset();
  for (int calls = 0; calls < 1000; ++calls)
    addOnDevice(module, addOnDevice(module, input, stream), stream);
  EXPECT(spy.countWaits() == 0 && spy.count("cuMemAlloc") == 0);
  EXPECT(spy.count("cuEventCreate") <= 2 && spy.launchStream == stream);
  EXPECT(addOnDevice(module, input, stream).read()[0] == 2001);
}

static void ordersTemporaries(Handle first, Handle second) {
  TestModule module;
  spy.isBusy = true;
  void *memory = takeTemporary(module, first);
  EXPECT(takeTemporary(module, second) != memory);
  EXPECT(takeTemporary(module, first) == memory);
  spy.isBusy = false;
  spy.reset();
  takeTemporary(module, createStream());
  EXPECT(spy.count("cuMemAlloc") == 0 && spy.countWaits() == 0);
}

/// Its owner may have queued work on a result after our event.
static void keepsResultsToTheirStream(Handle first, Handle second) {
  TestModule module;
  spy.isBusy = false;
  void *released = upload(module, first).data;
  EXPECT(upload(module, second).data != released);
  EXPECT(upload(module, first).data == released);
}

static void ordersResults(Handle first, Handle second) {
  TestModule module;
  OnDevice input = upload(module, first);
  spy.isBusy = true;
  OnDevice middle = addOnDevice(module, input, first);
  spy.reset();
  OnDevice last = addOnDevice(module, middle, second);
  EXPECT(spy.count("cuStreamWaitEvent") == 1 && spy.countWaits() == 0);

  // The second stream may still be reading it.
  void *released = middle.data;
  middle.buffer.reset();
  std::vector<OnDevice> others;
  auto reappears = [&] {
    for (int attempt = 0; attempt < 4; ++attempt)
      if (others.emplace_back(upload(module, first)).data == released)
        return true;
    return false;
  };
  EXPECT(!reappears());
  spy.isBusy = false;
  EXPECT(reappears());
  EXPECT(last.read()[3] == 4004);
}

static void holdsUpSharedResults(Handle first, Handle second) {
  TestModule module;
  OnDevice input = upload(module, first);
  spy.isBusy = true;
  auto shareOne = [&](Handle stream) {
    Failure failure;
    OnDevice result = addOnDevice(module, input, first);
    EXPECT(share(*result.buffer, stream, failure));
    return result.data;
  };
  spy.reset();
  shareOne(first);
  EXPECT(spy.count("cuStreamWaitEvent") == 0);

  std::map<void *, int> uses;
  for (int count = 0; count < MemoryPool::kMaxUnusable; ++count)
    EXPECT(++uses[shareOne(second)] == 1);
  EXPECT(spy.count("cuStreamWaitEvent") == MemoryPool::kMaxUnusable);
  EXPECT(spy.countWaits() == 0);
  spy.reset();
  for (int count = 0; count < 10 * MemoryPool::kMaxUnusable; ++count)
    EXPECT(++uses[shareOne(second)] == 1);
  EXPECT(spy.count("cuMemFree") == spy.count("cuMemAlloc"));
}

static void defersUntilDone(Handle stream) {
  int done = 0;
  auto defer = [&](Call &call) {
    call.whenDone([](void *count) { ++*static_cast<int *>(count); }, &done);
  };
  {
    TestModule module;
    expectSums(module, stream);
    spy.isBusy = true;
    call(module, defer, stream);
    call(module, defer, stream);
    EXPECT(done == 0);
    spy.isBusy = false;
    call(module, defer, stream);
    EXPECT(done == 2);
  }
  EXPECT(done == 3);
}

static void canBeCaptured(Handle stream) {
  TestModule module, cold;
  OnDevice input = upload(module, stream);
  void *temporary = takeTemporary(module, stream);
  spy.isBusy = false;
  spy.reset();
  auto refuses = [&](Module &callee, const std::function<void(Call &)> &body) {
    return contains(call(callee, body, stream),
                    "cannot be captured in a CUDA graph");
  };
  void *captured = nullptr, *result = nullptr;
  capture(stream, [&] {
    captured = takeTemporary(module, stream);
    result = addOnDevice(module, input, stream).data;
    EXPECT(refuses(cold, [](Call &) {}));
    EXPECT(refuses(module, [](Call &call) { call.upload(&kAddend, 4); }));
    EXPECT(refuses(module, [](Call &call) { run(call, complain); }));
  });
  EXPECT(spy.countWaits() == 0 && spy.count("cuEventRecord") == 0);

  // Each launch of the graph will use that memory again.
  EXPECT(captured != temporary && takeTemporary(module, stream) == temporary);
  void *address = input.data;
  input.buffer.reset();
  std::vector<OnDevice> others;
  for (int count = 0; count < 20; ++count) {
    void *data = others.emplace_back(upload(module, stream)).data;
    EXPECT(data != result && data != address);
  }
}

void testStreams() {
  PrimaryContext context;
  Handle first = createStream(), second = createStream();
  neverWaitsNorAllocates(nullptr);
  neverWaitsNorAllocates(first);
  ordersTemporaries(first, second);
  keepsResultsToTheirStream(first, second);
  ordersResults(first, second);
  holdsUpSharedResults(first, second);
  defersUntilDone(first);
  canBeCaptured(first);
}
