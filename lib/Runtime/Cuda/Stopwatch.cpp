//===- Stopwatch.cpp - Timing work on the device --------------------------===//

#include "qops/Runtime/Cuda/Stopwatch.h"

#include "Context.h"

using namespace mlir::qops::cuda;

Stopwatch::Stopwatch(Driver &driver, int device, Failure &failure)
    : failure(failure) {
  DriverApi *api = driver.load(failure);
  context = api ? Context::acquire({*api, failure}, device) : nullptr;
  if (!context)
    return;
  ContextScope scope(*context, failure);
  if (!failure && scope.driver.cuStreamCreate(&stream, kNonBlockingStream) &&
      scope.driver.cuEventCreate(&start, 0))
    scope.driver.cuEventCreate(&end, 0);
}

Stopwatch::~Stopwatch() {
  if (!context)
    return;
  {
    Failure ignored;
    ContextScope scope(*context, ignored);
    if (const CheckedDriver *driver = scope.getDriver()) {
      if (start)
        driver->cuEventDestroy(start);
      if (end)
        driver->cuEventDestroy(end);
      if (stream)
        driver->cuStreamDestroy(stream);
    }
  }
  context->release();
}

void Stopwatch::beginCapture() {
  if (failure)
    return;
  ContextScope scope(*context, failure);
  // In a stricter mode, what other threads do could invalidate the capture.
  isCapturing =
      !failure && scope.driver.cuStreamBeginCapture(stream, kRelaxedCapture);
}

Stopwatch::Graph *Stopwatch::endCapture() {
  if (!std::exchange(isCapturing, false))
    return nullptr;
  ContextScope scope(*context, failure);
  Handle captured = nullptr, executable = nullptr;
  if (!scope.getDriver() || !scope.driver.cuStreamEndCapture(stream, &captured))
    return nullptr;
  if (!failure)
    scope.driver.cuGraphInstantiateWithFlags(&executable, captured, 0);
  scope.driver.cuGraphDestroy(captured);
  return static_cast<Graph *>(executable);
}

void Stopwatch::destroy(Graph *graph) {
  if (!graph)
    return;
  Failure ignored;
  ContextScope scope(*context, ignored);
  if (const CheckedDriver *driver = scope.getDriver()) {
    // The memory that it uses is freed next.
    driver->cuStreamSynchronize(stream);
    driver->cuGraphExecDestroy(graph);
  }
}

double Stopwatch::time(Graph *graph, bool warmUp) {
  if (failure)
    return 0;
  ContextScope scope(*context, failure);
  const CheckedDriver &driver = scope.driver;
  float milliseconds = 0;
  if (!failure && (!warmUp || driver.cuGraphLaunch(graph, stream)) &&
      driver.cuEventRecord(start, stream) &&
      driver.cuGraphLaunch(graph, stream) &&
      driver.cuEventRecord(end, stream) && driver.cuEventSynchronize(end))
    driver.cuEventElapsedTime(&milliseconds, start, end);
  return 1000.0 * milliseconds;
}
