//===- StreamScope.h - The memory and the work of one call ------*- C++ -*-===//

#ifndef QOPS_LIB_RUNTIME_CUDA_STREAMSCOPE_H
#define QOPS_LIB_RUNTIME_CUDA_STREAMSCOPE_H

#include "Context.h"

namespace mlir::qops::cuda {

/// If its construction fails, only `whenDone` and `finish` may be called.
class StreamScope : public ContextScope {
public:
  StreamScope(Context &context, Handle stream, Failure &failure);

  /// Allocates from the driver, freeing all idle blocks first if it has to.
  /// Returns 0 on failure.
  Address allocateFromDriver(size_t bytes);

  /// Null on failure.
  void *allocate(size_t bytes);
  void free(void *pointer);

  /// A block that no earlier part of the call has used; null on failure.
  Buffer *allocateUnused(size_t bytes);

  /// The block of an allocation; null if `pointer` is not one.
  Buffer *find(void *pointer);

  /// Makes a block a result, which outlives the call.
  void keep(Buffer &block);

  /// These do nothing for no bytes. The host's memory is in use until `wait`.
  bool upload(void *to, const void *host, size_t bytes);
  bool download(void *host, const void *from, size_t bytes);

  /// The stream, for queuing work on it.
  Handle queue() {
    isIdle = false;
    return stream;
  }
  bool wait();

  /// Orders the stream after the work that writes `buffer`. Sets `isOwn` if
  /// the buffer's other work is on this stream too.
  bool waitFor(Buffer &buffer, bool &isOwn);

  void whenDone(void (*callback)(void *), void *argument);
  void releaseWhenDone(Buffer &buffer);

  bool isCaptured() const { return isCapturing; }

  /// Fails if the stream is being captured, which rules out `what`.
  bool refuseCapture(const char *what);

  /// Returns the blocks to the pool, and schedules the deferred callbacks. A
  /// captured call returns its callbacks instead, since they must wait until
  /// the graph is destroyed.
  Deferred *finish();

  /// What the results that are kept from now on refer to, if anything.
  Outcome *outcome = nullptr;

private:
  Deferred *finishCapture();

  const Handle stream;
  uint64_t id = kManyStreams;
  bool isCapturing = false, isIdle = false, usesHostMemory = false;
  /// The blocks that the call has taken: in use, and freed by it.
  Buffer *used = nullptr, *freed = nullptr;
  Deferred *deferred = nullptr;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_STREAMSCOPE_H
