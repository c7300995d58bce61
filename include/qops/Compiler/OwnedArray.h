//===- OwnedArray.h - An array with its memory ------------------*- C++ -*-===//

#ifndef QOPS_COMPILER_OWNEDARRAY_H
#define QOPS_COMPILER_OWNEDARRAY_H

#include "qops/Compiler/Signature.h"
#include "qops/Runtime/Cpu/BlockCache.h"
#include "qops/Runtime/Cuda/Buffer.h"

namespace mlir::qops {

struct ReleaseBuffer {
  void operator()(cuda::Buffer *buffer) const { cuda::release(buffer); }
};
using OwnedBuffer = std::unique_ptr<cuda::Buffer, ReleaseBuffer>;

struct ReleaseCacheView {
  void operator()(CacheView *view) const;
};

/// An output, which belongs to the caller.
struct OwnedArray {
  /// Host memory, not initialized.
  static llvm::Expected<OwnedArray> allocate(DType dtype,
                                             ArrayRef<int64_t> shape);
  /// `array` is on the host.
  static llvm::Expected<OwnedArray> copyOf(ArrayView array);

  /// Of an array that is no `cache`.
  ArrayView view() const {
    return {dtype, shape, data, buffer != nullptr, buffer.get()};
  }

  DType dtype;
  SmallVector<int64_t> shape;
  void *data;
  /// One of these holds the data: on the host, on a device, or in the first
  /// rows of a cache's buffer. None does if that buffer is the caller's.
  runtime::OwnedBlock owner;
  OwnedBuffer buffer{};
  std::unique_ptr<CacheView, ReleaseCacheView> cache{};
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_OWNEDARRAY_H
