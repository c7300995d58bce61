//===- StreamScope.cpp - The memory and the work of one call --------------===//

#include "StreamScope.h"

#include "Outcome.h"
#include "qops/Runtime/Cuda/Buffer.h"

#include <algorithm>

using namespace mlir::qops::cuda;

/// No device has more memory, and rounding a smaller size up cannot overflow.
constexpr size_t kLargestSize = size_t{1} << 47;

/// One of eight sizes for each power of two, so that shapes which vary still
/// find their blocks.
static size_t getSizeClass(size_t bytes) {
  size_t powerOfTwo = size_t{1} << (63 - __builtin_clzll(bytes));
  size_t step = std::max<size_t>(powerOfTwo / 8, 512);
  return (bytes + step - 1) & ~(step - 1);
}

StreamScope::StreamScope(Context &context, Handle stream, Failure &failure)
    : ContextScope(context, failure), stream(stream) {
  int status = kNotCapturing;
  // A captured call keeps `kManyStreams`, since its graph may run on any
  // stream.
  if (getDriver() && driver.cuStreamIsCapturing(stream, &status) &&
      status == kNotCapturing)
    driver.cuStreamGetId(stream, &id);
  isCapturing = !failure && status != kNotCapturing;
  // After a failure the stream may be invalid, so never wait for it.
  isIdle = static_cast<bool>(failure);
}

bool StreamScope::refuseCapture(const char *what) {
  return !isCapturing ||
         driver.failure.report("%s cannot be captured in a CUDA graph", what);
}

Address StreamScope::allocateFromDriver(size_t bytes) {
  Address address = 0;
  Result result = bytes > kLargestSize ? kOutOfMemory
                                       : driver.api.cuMemAlloc(&address, bytes);
  // Free the idle blocks and retry, unless the wait for that would end a
  // capture.
  if (result == kOutOfMemory && bytes <= kLargestSize && !isCapturing) {
    while (Buffer *block = pop(freed)) {
      block->stream = id;
      release(block);
    }
    drain();
    trim();
    result = driver.api.cuMemAlloc(&address, bytes);
  }
  if (result == kOutOfMemory)
    driver.failure.report(
        "out of memory allocating %zu bytes on CUDA device %d", bytes,
        context.device);
  return driver.check("cuMemAlloc", result) ? address : 0;
}

void *StreamScope::allocate(size_t bytes) {
  size_t capacity = std::max<size_t>(bytes, 1);
  if (!driver.api.isStandIn && capacity <= kLargestSize)
    capacity = getSizeClass(capacity);
  Buffer *block =
      popIf(freed, [&](Buffer &own) { return own.capacity == capacity; });
  if (!block && !isCapturing)
    block = context.pool.reuse(driver, capacity, id);
  if (!block) {
    block = create<Buffer>(driver.failure, &context, capacity);
    if (block && !driver.failure)
      block->address = allocateFromDriver(capacity);
    if (!block || !block->address) {
      destroy(block);
      return nullptr;
    }
  }
  // Another thread may have queued work on the block since we last waited.
  isIdle = false;
  push(used, block);
  return driver.failure ? nullptr : toPointer(block->address);
}

Buffer *StreamScope::allocateUnused(size_t bytes) {
  Buffer *usedBefore = std::exchange(freed, nullptr);
  void *pointer = allocate(bytes);
  freed = usedBefore;
  return pointer ? find(pointer) : nullptr;
}

void StreamScope::free(void *pointer) {
  if (Buffer *block = popIf(used, [&](Buffer &own) {
        return own.address == toAddress(pointer) && !own.isResult;
      }))
    push(freed, block);
}

Buffer *StreamScope::find(void *pointer) {
  Buffer *block = used;
  while (block && block->address != toAddress(pointer))
    block = block->next;
  return block;
}

void StreamScope::keep(Buffer &block) {
  block.isResult = true;
  block.outcome = outcome;
  if (outcome)
    outcome->retain();
  context.retain();
  context.pool.retain(block);
}

bool StreamScope::upload(void *to, const void *host, size_t bytes) {
  if (bytes == 0)
    return true;
  if (!refuseCapture("a call on host memory"))
    return false;
  usesHostMemory = true;
  return driver.cuMemcpyHtoDAsync(toAddress(to), host, bytes, queue());
}

bool StreamScope::download(void *host, const void *from, size_t bytes) {
  if (bytes == 0)
    return true;
  if (!refuseCapture("a call that reads a result, a size or the outcome of a "
                     "check back from the device"))
    return false;
  usesHostMemory = true;
  return driver.cuMemcpyDtoHAsync(host, toAddress(from), bytes, queue());
}

bool StreamScope::wait() {
  usesHostMemory = false;
  if (!isIdle)
    isIdle = refuseCapture("a call that waits for the device") &&
             driver.cuStreamSynchronize(stream);
  return isIdle;
}

bool StreamScope::waitFor(Buffer &buffer, bool &isOwn) {
  const Fence *fence = nullptr;
  isOwn = context.pool.findWait(driver, buffer, id, fence);
  if (driver.failure || !fence)
    return !driver.failure;
  if (!isCapturing)
    return driver.cuStreamWaitEvent(queue(), fence->event, 0);
  // A graph cannot depend on work outside it. What a graph writes is ordered by
  // that graph, or by whoever launches the two.
  return fence->isReplayed || driver.cuEventSynchronize(fence->event);
}

void StreamScope::whenDone(void (*callback)(void *), void *argument) {
  if (auto *node = create<Deferred>(driver.failure, callback, argument))
    return push(deferred, node);
  if (wait() || driver.isContextLost)
    callback(argument);
}

void StreamScope::releaseWhenDone(Buffer &buffer) {
  whenDone([](void *held) { release(static_cast<Buffer *>(held)); }, &buffer);
}

Deferred *StreamScope::finishCapture() {
  bool hasResults = false;
  for (Buffer *block = used; block; block = block->next)
    hasResults |= block->isResult;
  context.pool.finishCapture(
      used,
      hasResults ? context.pool.record(driver, stream, isCapturing) : nullptr);
  while (Buffer *block = pop(used))
    releaseWhenDone(*block);
  return std::exchange(deferred, nullptr);
}

Deferred *StreamScope::finish() {
  while (Buffer *block = pop(freed))
    push(used, block);
  if (isCapturing)
    return finishCapture();

  if (usesHostMemory)
    wait();
  Fence *fence =
      isIdle ? nullptr : context.pool.record(driver, stream, isCapturing);
  if (!fence && !wait() && !driver.isContextLost) {
    // We cannot tell when the work ends, so leak its inputs rather than free
    // them under it.
    while (Deferred *stranded = pop(deferred))
      destroy(stranded);
  }
  Deferred *due = context.pool.finishCall(driver, used, id, fence,
                                          std::exchange(deferred, nullptr));
  while (Buffer *block = pop(used)) {
    if (isIdle && !block->isResult)
      block->stream = kNoStream;
    release(block);
  }
  Deferred::runAll(due);
  return nullptr;
}
