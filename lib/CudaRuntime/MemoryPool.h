//===- MemoryPool.h - Device memory that is kept for reuse ------*- C++ -*-===//
//
// The driver's own allocation and release both wait for the device, so blocks
// are kept. One comes back while kernels that use it are still queued, and may
// go out again
//
//   to the same stream     at once, since the stream orders the work;
//   to another stream      when the event after that work has been reached;
//   otherwise              never: it goes back to the driver.
//
// The last is for results, on which their owner may have queued more work. An
// event cannot be put after that, since the stream may be gone by then. Nor may
// we wait for the whole context: that ends every capture of a graph in it, in
// any capture mode.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CUDARUNTIME_MEMORYPOOL_H
#define QOPS_LIB_CUDARUNTIME_MEMORYPOOL_H

#include "DriverApi.h"

namespace mlir::qops::cuda {

/// An event at the end of a call's work.
struct Fence {
  Handle event = nullptr;
  int references = 0;
  bool isReached = false;
  /// Part of a graph, each launch of which records it anew.
  bool isReplayed = false;
  /// The id of the stream whose latest fence it is, if it is.
  uint64_t stream = 0;
  Fence *next = nullptr;
};

/// Stand for a stream's id: no work is queued on a block, or it is not known on
/// which streams.
constexpr uint64_t kNoStream = UINT64_MAX, kManyStreams = UINT64_MAX - 1;

struct Buffer {
  Context *context;
  size_t capacity;
  Address address = 0;
  /// Where work on it is queued, and what follows that work; null if nothing.
  uint64_t stream = kNoStream;
  Fence *fence = nullptr;
  int references = 1;
  /// Whether it has an owner outside the call that allocated it.
  bool isResult = false;
  uint64_t lastCall = 0;
  Buffer *next = nullptr;
};

/// Something to do when a call's work is done.
struct Deferred {
  /// Runs and destroys a list of them.
  static void runAll(Deferred *list);

  void (*callback)(void *);
  void *argument;
  Fence *fence = nullptr;
  Deferred *next = nullptr;
};

/// The blocks and events of one context. Whatever takes a `driver` needs that
/// context to be current.
class MemoryPool {
public:
  /// A block that this many calls have not used is freed when the pool grows.
  static constexpr uint64_t kIdleCalls = 256;
  /// So many blocks of one size may be held up by unknown streams before a call
  /// frees them, which waits.
  static constexpr int kMostHeldUp = 8;

  /// An idle block that `stream` can use, with one reference; or else null.
  Buffer *reuse(const CheckedDriver &driver, size_t capacity, uint64_t stream);

  void retain(Buffer &buffer);

  /// Returns whether that was the last reference to a result.
  bool release(Buffer &buffer);

  /// Puts a fence after the work on `stream`; null on failure.
  Fence *record(const CheckedDriver &driver, Handle stream, bool isCapturing);

  /// Gives a captured call's `fence`, which it takes over, to the results among
  /// `blocks`.
  void finishCapture(Buffer *blocks, Fence *fence);

  /// Notes that a call's work on `blocks` is queued on `stream`, before `fence`
  /// if there is one, and takes over both `fence` and `deferred`. Returns the
  /// deferred work of any call that is now due.
  Deferred *finishCall(const CheckedDriver &driver, Buffer *blocks,
                       uint64_t stream, Fence *fence, Deferred *deferred);

  /// Sets `fence` to what a stream must wait for before it reads `buffer`,
  /// which is null if nothing. Returns whether the buffer is that stream's own.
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
  /// The last one of each stream that may be busy.
  Fence *latestFences = nullptr;
  /// Oldest first.
  Deferred *pending = nullptr, **pendingEnd = &pending;
  uint64_t calls = 0;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_CUDARUNTIME_MEMORYPOOL_H
