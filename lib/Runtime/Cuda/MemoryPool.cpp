//===- MemoryPool.cpp - Device memory that is kept for reuse --------------===//
//
// ## Device memory
//
// A device input must lie in one allocation on the call's device, or in managed
// memory. One that is not aligned to 16 bytes is copied first.
//
// The functions of a context share a cache of blocks. A call that repeats an
// earlier one on the same stream takes nothing from the driver, once the
// earlier results have been released. A result that was shared with another
// stream is never used again: when eight of one size have piled up, a call
// frees them, which waits for the device.
//
// The cache goes back to the driver before a call fails for lack of memory, and
// when a function is destroyed. When it grows, it drops the blocks that the
// last 256 calls have not used. Destroying a function waits for the calls that
// are queued in its contexts, as does releasing the last result that has
// outlived them all.
//
//===----------------------------------------------------------------------===//

#include "MemoryPool.h"

using namespace mlir::qops::cuda;

void Deferred::runAll(Deferred *list) {
  while (Deferred *deferred = pop(list)) {
    deferred->callback(deferred->argument);
    destroy(deferred);
  }
}

static bool isReached(const CheckedDriver &driver, Fence &fence) {
  if (!fence.isReached && !driver.failure) {
    Result result = driver.api.cuEventQuery(fence.event);
    fence.isReached =
        result != kNotReady && driver.check("cuEventQuery", result);
  }
  return fence.isReached;
}

void MemoryPool::drop(Fence *&fence) {
  if (fence && --fence->references == 0)
    push(idleFences, fence);
  fence = nullptr;
}

/// This is safe for blocks with queued work, since `cuMemFree` waits for it.
template <typename Predicate>
void MemoryPool::freeIdle(const CheckedDriver *driver, Predicate matches) {
  for (Buffer **link = &idle; *link;) {
    if (!matches(**link)) {
      link = &(*link)->next;
      continue;
    }
    Buffer *block = pop(*link);
    if (driver)
      driver->cuMemFree(block->address);
    drop(block->fence);
    destroy(block);
  }
}

Buffer *MemoryPool::reuse(const CheckedDriver &driver, size_t capacity,
                          uint64_t stream) {
  Lock lock(mutex);
  auto take = [&](auto isUsable) {
    return popIf(idle, [&](Buffer &block) {
      return block.capacity == capacity && isUsable(block);
    });
  };
  Buffer *found = take([&](Buffer &block) { return block.stream == stream; });
  if (!found)
    found = take([&](Buffer &block) {
      return block.stream == kNoStream ||
             (block.fence && isReached(driver, *block.fence));
    });
  if (!found) {
    uint64_t staleBefore = calls > kIdleCalls ? calls - kIdleCalls : 0;
    int unusable = 0;
    bool anyIsStale = false;
    for (Buffer *block = idle; block; block = block->next) {
      unusable += block->capacity == capacity && block->stream == kManyStreams;
      anyIsStale |= block->lastCall < staleBefore;
    }
    // Freeing one block waits for the device, so free all such blocks at once.
    if (unusable >= kMaxUnusable || anyIsStale)
      freeIdle(&driver, [&](Buffer &block) {
        return block.stream == kManyStreams || block.lastCall < staleBefore;
      });
  }
  if (found) {
    drop(found->fence);
    found->references = 1;
  }
  return found;
}

void MemoryPool::retain(Buffer &buffer) {
  Lock lock(mutex);
  ++buffer.references;
}

bool MemoryPool::release(Buffer &buffer) {
  Lock lock(mutex);
  if (--buffer.references != 0)
    return false;
  if (buffer.isResult)
    drop(buffer.fence);
  buffer.lastCall = calls;
  push(idle, &buffer);
  return std::exchange(buffer.isResult, false);
}

Fence *MemoryPool::record(const CheckedDriver &driver, Handle stream,
                          bool isCapturing) {
  Lock lock(mutex);
  Fence *fence = pop(idleFences);
  if (!fence) {
    fence = create<Fence>(driver.failure);
    if (!fence || !driver.cuEventCreate(&fence->event, kEventWithoutTiming)) {
      destroy(fence);
      return nullptr;
    }
  }
  fence->references = 1;
  fence->isReached = false;
  fence->isReplayed = isCapturing;
  if (!(isCapturing ? driver.cuEventRecordWithFlags(fence->event, stream,
                                                    kRecordOnReplay)
                    : driver.cuEventRecord(fence->event, stream)))
    drop(fence);
  return fence;
}

void MemoryPool::finishCapture(Buffer *blocks, Fence *fence) {
  Lock lock(mutex);
  for (Buffer *block = blocks; block; block = block->next) {
    block->stream = kManyStreams;
    if (block->isResult && fence) {
      block->fence = fence;
      ++fence->references;
    }
  }
  drop(fence);
}

void MemoryPool::noteLatest(const CheckedDriver &driver, Fence &fence,
                            uint64_t stream) {
  Fence *earlier =
      popIf(latestFences, [&](Fence &other) { return other.stream == stream; });
  // Only a new stream makes the list grow, so that is when it is pruned.
  if (!earlier)
    while (Fence *reached = popIf(latestFences, [&](Fence &other) {
             return isReached(driver, other);
           }))
      drop(reached);
  drop(earlier);
  fence.stream = stream;
  ++fence.references;
  push(latestFences, &fence);
}

Deferred *MemoryPool::finishCall(const CheckedDriver &driver, Buffer *blocks,
                                 uint64_t stream, Fence *fence,
                                 Deferred *deferred) {
  Lock lock(mutex);
  ++calls;
  // The new fence is not polled, as it is unlikely to have been reached yet.
  Deferred *due = nullptr;
  while (pending && isReached(driver, *pending->fence)) {
    drop(pending->fence);
    push(due, pop(pending));
  }
  if (!pending)
    pendingEnd = &pending;

  if (fence)
    noteLatest(driver, *fence, stream);
  auto share = [&] {
    if (fence)
      ++fence->references;
    return fence;
  };
  for (Buffer *block = blocks; block; block = block->next) {
    block->stream = stream;
    block->fence = share();
  }
  while (Deferred *next = pop(deferred)) {
    next->fence = share();
    push(fence ? *pendingEnd : due, next);
    if (fence)
      pendingEnd = &next->next;
  }
  drop(fence);
  return due;
}

bool MemoryPool::findWait(const CheckedDriver &driver, Buffer &buffer,
                          uint64_t stream, const Fence *&fence) {
  Lock lock(mutex);
  bool isOwn = buffer.stream == stream && stream != kManyStreams;
  bool isPending =
      !isOwn && buffer.fence &&
      (buffer.fence->isReplayed || !isReached(driver, *buffer.fence));
  fence = isPending ? buffer.fence : nullptr;
  return isOwn;
}

void MemoryPool::noteShared(Buffer &buffer) {
  Lock lock(mutex);
  buffer.stream = kManyStreams;
}

/// Returns whether the work before `fence` has finished, or was lost with its
/// context.
static bool waitUntilReached(const CheckedDriver &driver, Fence &fence) {
  fence.isReached = fence.isReached || driver.isContextLost ||
                    driver.cuEventSynchronize(fence.event) ||
                    driver.isContextLost;
  return fence.isReached;
}

bool MemoryPool::drain(const CheckedDriver &driver, Deferred *&due) {
  Lock lock(mutex);
  while (latestFences && waitUntilReached(driver, *latestFences)) {
    Fence *reached = pop(latestFences);
    drop(reached);
  }
  while (pending && waitUntilReached(driver, *pending->fence)) {
    drop(pending->fence);
    push(due, pop(pending));
  }
  if (!pending)
    pendingEnd = &pending;
  return !latestFences && !pending;
}

void MemoryPool::trim(const CheckedDriver *driver) {
  Lock lock(mutex);
  freeIdle(driver, [](Buffer &) { return true; });
  while (Fence *fence = pop(idleFences)) {
    if (driver)
      driver->cuEventDestroy(fence->event);
    destroy(fence);
  }
}
