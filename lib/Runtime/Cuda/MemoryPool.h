//===- MemoryPool.h - Device memory that is kept for reuse ------*- C++ -*-===//
//
// `cuMemAlloc` and `cuMemFree` both wait for the device, so blocks are cached.
// A block is released while kernels that use it are still queued. It is reused
//
//   on the same stream     at once, since the stream orders the work;
//   on another stream      when the event after that work has been reached;
//   on unknown streams     never: it goes back to the driver.
//
// The last case is for results, whose owner may have queued more work on them.
// We cannot record an event after that work, since its stream may have been
// destroyed. Nor can we synchronize the context, which would invalidate every
// graph capture in it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_RUNTIME_CUDA_MEMORYPOOL_H
#define QOPS_LIB_RUNTIME_CUDA_MEMORYPOOL_H

#include "DriverApi.h"

namespace mlir::qops::cuda {

/// An event at the end of a call's work.
struct Fence {
  Handle event = nullptr;
  int references = 0;
  bool isReached = false;
  /// Whether it was captured in a graph, each launch of which records it again.
  bool isReplayed = false;
  /// The id of its stream, while it is that stream's latest fence.
  uint64_t stream = 0;
  Fence *next = nullptr;
};

/// Special stream ids, for a block with no queued work, and for one with work
/// on unknown streams.
constexpr uint64_t kNoStream = UINT64_MAX, kManyStreams = UINT64_MAX - 1;

struct Outcome;

struct Buffer {
  Context *context;
  size_t capacity;
  Address address = 0;
  /// The stream with queued work on it, and the fence after that work, if any.
  uint64_t stream = kNoStream;
  Fence *fence = nullptr;
  int references = 1;
  /// Whether it has an owner outside the call that allocated it.
  bool isResult = false;
  /// Of a result, if its call was captured and checks data.
  Outcome *outcome = nullptr;
  uint64_t lastCall = 0;
  Buffer *next = nullptr;
};

/// A callback to run when a call's work is done.
struct Deferred {
  /// Runs and destroys a list of them.
  static void runAll(Deferred *list);

  void (*callback)(void *);
  void *argument;
  Fence *fence = nullptr;
  Deferred *next = nullptr;
};

/// The blocks and events of one context. That context must be current for the
/// functions that take a `driver`.
class MemoryPool {
public:
  /// A block that this many calls have not used is freed when the pool grows.
  static constexpr uint64_t kIdleCalls = 256;
  /// Blocks with work on unknown streams cannot be reused. Once there are this
  /// many of one size, a call frees them, which waits for the device.
  static constexpr int kMaxUnusable = 8;

  /// An idle block that `stream` can use, with one reference; or else null.
  Buffer *reuse(const CheckedDriver &driver, size_t capacity, uint64_t stream);

  void retain(Buffer &buffer);

  /// Returns whether that was the last reference to a result.
  bool release(Buffer &buffer);

  /// Puts a fence after the work on `stream`; null on failure.
  Fence *record(const CheckedDriver &driver, Handle stream, bool isCapturing);

  /// Ends a captured call: takes ownership of `fence`, and attaches it to the
  /// results among `blocks`.
  void finishCapture(Buffer *blocks, Fence *fence);

  /// Ends a call whose work on `blocks` is queued on `stream`, before `fence`
  /// if there is one. Takes ownership of `fence` and `deferred`. Returns the
  /// callbacks, of any call, that are now ready to run.
  Deferred *finishCall(const CheckedDriver &driver, Buffer *blocks,
                       uint64_t stream, Fence *fence, Deferred *deferred);

  /// Sets `fence` to what a stream must wait for before it reads `buffer`,
  /// which is null if nothing. Returns whether all the buffer's work is on
  /// `stream`.
  bool findWait(const CheckedDriver &driver, Buffer &buffer, uint64_t stream,
                const Fence *&fence);

  /// Notes that any stream may use `buffer` from now on.
  void noteShared(Buffer &buffer);

  /// Waits for the work of all calls, and adds their deferred work to `due`.
  /// Returns false if some may still be running, whose deferred work stays.
  bool drain(const CheckedDriver &driver, Deferred *&due);

  /// Frees the idle blocks and events. With a null `driver` the context is
  /// gone.
  void trim(const CheckedDriver *driver);

private:
  template <typename Predicate>
  void freeIdle(const CheckedDriver *driver, Predicate matches);
  void noteLatest(const CheckedDriver &driver, Fence &fence, uint64_t stream);
  void drop(Fence *&fence);

  /// Guards all of this, and the fields of blocks and fences that change.
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  Buffer *idle = nullptr;
  Fence *idleFences = nullptr;
  /// The latest fence of each stream that may still be busy.
  Fence *latestFences = nullptr;
  /// Oldest first.
  Deferred *pending = nullptr, **pendingEnd = &pending;
  uint64_t calls = 0;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_MEMORYPOOL_H
