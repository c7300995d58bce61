//===- Call.cpp - One call of a module ------------------------------------===//
//
// ## CUDA contexts
//
// A call runs in the thread's current context. If there is none, or the call is
// for another device, it uses that device's primary context, as PyTorch does.
// The default device is 0.
//
// - A function loads its kernels and constants on its first call in each
//   context.
// - A context that you made current must outlive the functions that ran in it,
//   and their results.
// - CUDA does not survive a `fork`. If the parent has used it, calls in the
//   child fail with a message. This holds for `cuda-sim` too.
// - A failed call gives back what it took, and the function stays usable. The
//   exception is a fault in a kernel, which CUDA reports at the next wait, and
//   which loses the context.
//
// ## CUDA streams
//
// All of a call's work goes to its stream, by default CUDA's legacy default
// stream. The call returns as soon as the work is queued, unless it
//
// - is the function's first in the context, or needs more memory than is
//   cached;
// - has an input or an output in host memory, other than a bare scalar;
// - checks data on the device, such as indices or scales that are arguments,
//   and is not being captured;
// - appends to a KV cache, in a buffer that is not the caller's; or
// - needs a size or a scalar that is on the device.
//
// Results and prepared weights may go into a call on any stream, which then
// waits for them on the device. A result may be released while work on it is
// queued, and after its stream is destroyed.
//
//===----------------------------------------------------------------------===//

#include "qops/Runtime/Cuda/Call.h"

#include "LoadedModule.h"
#include "Outcome.h"
#include "qops/Runtime/Parameters.h"

#include <iterator>

using namespace mlir::qops::cuda;

Call::Call(Module &module, void *stream, int device, Failure &failure)
    : failure(failure) {
  DriverApi *api =
      (module.driver ? *module.driver : Driver::getSystem()).load(failure);
  Context *context = api ? Context::acquire({*api, failure}, device) : nullptr;
  if (!context)
    return;
  scope = create<StreamScope>(failure, *context, stream, failure);
  if (!scope)
    context->release();
  else if (!failure)
    loaded = module.loadInto(*scope);
}

Call::~Call() {
  if (!scope)
    return;
  if (Deferred *captured = scope->finish()) {
    if (loaded)
      loaded->holdForGraph(captured);
    else
      Deferred::runAll(captured);
  }
  Context &context = scope->context;
  destroy(scope);
  context.release();
}

void *Call::allocate(size_t bytes) {
  return failure ? nullptr : scope->allocate(bytes);
}

void *Call::upload(const void *host, size_t bytes) {
  void *copy = allocate(bytes);
  return copy && scope->upload(copy, host, bytes) ? copy : nullptr;
}

static bool checkHome(StreamScope &scope, int device, bool isInContext,
                      const char *what, size_t index) {
  Failure &failure = scope.driver.failure;
  if (device != scope.context.device)
    return failure.report(
        "%s %zu is on CUDA device %d, but the call runs on device %d", what,
        index, device, scope.context.device);
  return isInContext ||
         failure.report("%s %zu belongs to another CUDA context", what, index);
}

bool Call::checkPointer(const void *data, size_t bytes, const char *what,
                        size_t index) {
  if (failure || bytes == 0)
    return !failure;
  Handle owner = nullptr;
  unsigned type = 0, isManaged = 0;
  int device = 0;
  Address start = 0;
  size_t size = 0;
  int attributes[] = {kPointerContext, kPointerMemoryType, kPointerIsManaged,
                      kPointerDevice,  kPointerRangeStart, kPointerRangeSize};
  void *values[] = {
      static_cast<void *>(&owner), &type, &isManaged, &device, &start, &size};
  if (!scope->driver.cuPointerGetAttributes(std::size(attributes), attributes,
                                            values, toAddress(data)))
    return false;

  if (!isManaged && type != kDeviceMemory)
    return failure.report("%s %zu is not in the memory of a CUDA device", what,
                          index);
  // The memory of a pool, or of a mapping, belongs to no context.
  if (!isManaged &&
      !checkHome(*scope, device, !owner || owner == scope->context.handle, what,
                 index))
    return false;
  size_t room = start + size - toAddress(data);
  return bytes <= room ||
         failure.report("%s %zu takes %zu bytes, but its allocation ends after "
                        "%zu",
                        what, index, bytes, room);
}

/// `data`, or a copy if kernels cannot read it where it is.
static void *align(Call &call, const void *data, size_t bytes) {
  if (bytes != 0 && toAddress(data) % kQopsDeviceAlignment == 0)
    return toPointer(toAddress(data));
  void *copy = call.allocate(bytes);
  return call.copy(copy, data, bytes) ? copy : nullptr;
}

void *Call::borrow(const void *data, size_t bytes, size_t index) {
  return checkPointer(data, bytes, "input", index) ? align(*this, data, bytes)
                                                   : nullptr;
}

void *Call::borrow(Buffer &buffer, const void *data, size_t bytes, size_t index,
                   const char *what) {
  if (failure)
    return nullptr;
  Context &context = scope->context;
  Address offset = toAddress(data) - buffer.address;
  if (checkHome(*scope, buffer.context->device, buffer.context == &context,
                what, index) &&
      bytes != 0 &&
      (offset > buffer.capacity || bytes > buffer.capacity - offset))
    failure.report("%s %zu does not lie in the memory of its owner", what,
                   index);
  bool isOwn = false;
  if (failure || !scope->waitFor(buffer, isOwn))
    return nullptr;
  // A graph cannot look at how another call's checks ended.
  if (Outcome *outcome = buffer.outcome;
      outcome && !(scope->isCaptured() ? outcome->setTraps(scope->driver, true)
                                       : outcome->report(*scope)))
    return nullptr;
  if (!isOwn) {
    context.pool.retain(buffer);
    scope->releaseWhenDone(buffer);
  }
  return align(*this, data, bytes);
}

bool Call::copy(void *to, const void *from, size_t bytes) {
  return !failure && (bytes == 0 || scope->driver.cuMemcpyDtoDAsync(
                                        toAddress(to), toAddress(from), bytes,
                                        scope->queue()));
}

bool Call::upload(void *to, const void *host, size_t bytes) {
  return !failure && scope->upload(to, host, bytes);
}

bool Call::download(void *host, const void *from, size_t bytes) {
  return !failure && scope->download(host, from, bytes);
}

bool Call::wait() { return !failure && scope->wait(); }

Buffer *Call::keep(void *allocation) {
  if (failure)
    return nullptr;
  Buffer *buffer = scope->find(allocation);
  if (!buffer || buffer->isResult) {
    failure.report("a result does not have an allocation of its own");
    return nullptr;
  }
  scope->keep(*buffer);
  return buffer;
}

void Call::whenDone(void (*callback)(void *), void *argument) {
  if (scope)
    scope->whenDone(callback, argument);
  else
    callback(argument);
}
