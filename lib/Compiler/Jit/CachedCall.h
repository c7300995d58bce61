//===- CachedCall.h - A call of a function that has caches ------*- C++ -*-===//
//
// The compiled code takes a buffer and a length for each cache, and returns the
// new length; see `Signature::withCacheBuffers`. This finds those buffers.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_JIT_CACHEDCALL_H
#define QOPS_LIB_COMPILER_JIT_CACHEDCALL_H

#include "qops/Compiler/CacheBuffer.h"
#include "qops/Compiler/Executable.h"

namespace mlir::qops {

class CachedCall {
public:
  /// `inputs` are those of `Executable::invoke`, but as the caller gave them.
  CachedCall(const Executable &function, ArrayRef<ArrayView> inputs,
             SmallVectorImpl<OwnedArray> &outputs, Placement placement);

  llvm::Error run(const CacheUse &use);

private:
  struct Cache {
    int64_t getCapacity() const { return view->buffer->getCapacity(); }

    const ArraySpec &spec;
    /// Its place among `inputs`, and what was given there.
    size_t index;
    const ArrayView &past;
    /// The rows of the past.
    int64_t length;
    /// Where the call appends, unless that is the caller's buffer.
    std::unique_ptr<CacheView> view{};
    /// The rows of the past that the buffer had before this call.
    int64_t readyRows = 0;
    /// Whether the buffer is the past's own, or takes turns with it.
    bool isShared = false, takesTurns = false;
  };

  llvm::Error invoke();
  DType getDType(const Cache &cache) const;
  int64_t getNewLength(const Cache &cache) const;
  size_t getNumber(size_t index) const { return index - numPrepared; }

  llvm::Error checkCallersBuffer(const Cache &cache) const;
  llvm::Error runInCallersBuffers(MutableArrayRef<int64_t> lengths);

  void tryToClaim(Cache &cache);
  int64_t guessAddedRows() const;
  llvm::Expected<std::shared_ptr<CacheBuffer>>
  createBuffer(const Cache &cache, int64_t capacity) const;
  void moveTo(std::shared_ptr<CacheBuffer> buffer, Cache &cache,
              int64_t readyRows);
  llvm::Error moveToLargerBuffer(Cache &cache, int64_t added);
  llvm::Error moveToSpareBuffer(Cache &cache);
  llvm::Error recoverFrom(llvm::Error error);
  llvm::Error runInOwnBuffers();
  llvm::Error publish(Cache &cache);

  llvm::Expected<OwnedArray> allocate(DType dtype, ArrayRef<int64_t> shape,
                                      bool onDevice) const;
  llvm::Error flushCopies();

  const Executable &function;
  ArrayRef<ArrayView> inputs;
  size_t numPrepared;
  SmallVectorImpl<OwnedArray> &outputs;
  Placement placement;
  bool givesViews = false;
  /// The call fails rather than overwrite so many first rows of any past.
  int64_t sharedRows = 0;
  std::vector<Cache> caches;
  /// Collected, so that a device queues them all in one call.
  SmallVector<RowCopy, 0> copies;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_CACHEDCALL_H
