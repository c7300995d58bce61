//===- Stopwatch.h - Timing work on the device ------------------*- C++ -*-===//
//
// A small kernel runs in less time than the host takes to launch it. So the
// work is captured in a CUDA graph, whose launch is timed between two events.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CUDA_STOPWATCH_H
#define QOPS_RUNTIME_CUDA_STOPWATCH_H

#include "qops/Runtime/Cuda/Driver.h"

namespace mlir::qops::cuda {

class Context;

/// For one thread. After a failure every method does nothing, but for those
/// that clean up.
class Stopwatch {
public:
  /// Work that can be launched again and again.
  struct Graph;

  /// Takes the context that a `Call` on `device` would.
  Stopwatch(Driver &driver, int device, Failure &failure);
  Stopwatch(const Stopwatch &) = delete;
  Stopwatch &operator=(const Stopwatch &) = delete;
  ~Stopwatch();

  /// Its own, which does not wait for the default stream.
  void *getStream() const { return stream; }

  /// The graph holds what is queued on the stream between these two. It is null
  /// on failure.
  void beginCapture();
  Graph *endCapture();
  void destroy(Graph *graph);

  /// The microseconds of one launch. With `warmUp` another goes just ahead of
  /// it, which fills the caches and hides the host's part of the launch.
  double time(Graph *graph, bool warmUp);

private:
  Failure &failure;
  Context *context = nullptr;
  void *stream = nullptr, *start = nullptr, *end = nullptr;
  bool isCapturing = false;
};

} // namespace mlir::qops::cuda

#endif // QOPS_RUNTIME_CUDA_STOPWATCH_H
