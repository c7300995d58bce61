//===- Buffer.h - Device memory that has left a call ------------*- C++ -*-===//

#ifndef QOPS_RUNTIME_CUDA_BUFFER_H
#define QOPS_RUNTIME_CUDA_BUFFER_H

#include "qops/Runtime/Cuda/Driver.h"

#include <cstddef>

namespace mlir::qops::cuda {

/// A result in device memory. It records its context and the work that writes
/// it, and may outlive its module.
struct Buffer;

int getDevice(const Buffer &buffer);

/// Releases the memory without waiting. Queued work may still use it safely, if
/// that work is a `Call`, or is on the stream that made the buffer, or on a
/// stream that it was shared with.
void release(Buffer *buffer);

/// Makes `stream` wait until `buffer` is written.
bool share(Buffer &buffer, void *stream, Failure &failure);

/// Waits until `buffer` is written, and copies from `data`, which lies in it.
bool download(Buffer &buffer, const void *data, void *host, size_t bytes,
              Failure &failure);

/// A new buffer with the first `bytes` of each of `count` runs of `buffer`,
/// which start `pitch` bytes apart. Waits for the copy, and sets `data` to it.
/// Null on failure.
Buffer *gather(Buffer &buffer, size_t count, size_t pitch, size_t bytes,
               void *&data, Failure &failure);

} // namespace mlir::qops::cuda

#endif // QOPS_RUNTIME_CUDA_BUFFER_H
