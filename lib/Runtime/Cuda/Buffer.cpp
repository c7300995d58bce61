//===- Buffer.cpp - Device memory that has left a call --------------------===//

#include "qops/Runtime/Cuda/Buffer.h"

#include "Outcome.h"

using namespace mlir::qops;

int cuda::getDevice(const Buffer &buffer) { return buffer.context->device; }

void cuda::release(Buffer *buffer) {
  if (!buffer || buffer->context->api.isInherited())
    return;
  // Read these first: once the buffer is back in the pool, another thread may
  // take it.
  Context &context = *buffer->context;
  Outcome *outcome = buffer->outcome;
  if (!context.pool.release(*buffer))
    return;
  if (outcome)
    outcome->release();
  context.release();
}

bool cuda::share(Buffer &buffer, void *stream, Failure &failure) {
  {
    StreamScope scope(*buffer.context, stream, failure);
    bool isOwn = false;
    if (!failure && scope.waitFor(buffer, isOwn) && !isOwn)
      buffer.context->pool.noteShared(buffer);
    // Later launches of its graph will trap. Only the latest can be looked at.
    if (!failure && buffer.outcome &&
        buffer.outcome->setTraps(scope.driver, true) && !scope.isCaptured())
      buffer.outcome->report(scope);
  }
  return !failure;
}

bool cuda::download(Buffer &buffer, const void *data, void *host, size_t bytes,
                    Failure &failure) {
  {
    // Use the default stream, since the one that wrote the buffer may have been
    // destroyed.
    StreamScope scope(*buffer.context, nullptr, failure);
    if (failure)
      return false;
    bool isOwn = false;
    if (scope.waitFor(buffer, isOwn) &&
        (!buffer.outcome || buffer.outcome->report(scope)) &&
        scope.download(host, data, bytes))
      scope.wait();
    scope.finish();
  }
  return !failure;
}

cuda::Buffer *cuda::gather(Buffer &buffer, size_t count, size_t pitch,
                           size_t bytes, void *&data, Failure &failure) {
  Buffer *copy = nullptr;
  {
    StreamScope scope(*buffer.context, nullptr, failure);
    if (failure)
      return nullptr;
    bool isOwn = false;
    data =
        scope.waitFor(buffer, isOwn) ? scope.allocate(count * bytes) : nullptr;
    for (size_t run = 0; !failure && bytes != 0 && run < count; ++run)
      scope.driver.cuMemcpyDtoDAsync(toAddress(data) + run * bytes,
                                     buffer.address + run * pitch, bytes,
                                     scope.queue());
    if (!failure && scope.wait())
      scope.keep(*(copy = scope.find(data)));
    scope.finish();
  }
  if (!failure)
    return copy;
  release(copy);
  return nullptr;
}
