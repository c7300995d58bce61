//===- GuardedHeap.h - Memory in which an overrun is fatal ------*- C++ -*-===//
//
// For tests. Each block has a mapping of its own, between two pages that cannot
// be touched, and lies against one of them:
//
//   Start   | guard | block  filler | guard |
//   End     | guard | filler  block | guard |
//
// Alignment may leave filler after a block at the end too. A write to filler
// ends the process when the block is released.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CPU_GUARDEDHEAP_H
#define QOPS_RUNTIME_CPU_GUARDEDHEAP_H

#include <cstddef>
#include <map>

namespace mlir::qops::runtime {

enum class GuardedSide { None, Start, End };

/// What `QOPS_GUARD_PAGES` says now.
GuardedSide getGuardedSide();

class GuardedHeap {
public:
  explicit GuardedHeap(GuardedSide side) : side(side) {}
  GuardedHeap(const GuardedHeap &) = delete;
  GuardedHeap &operator=(const GuardedHeap &) = delete;
  ~GuardedHeap();

  /// Full of filler, so that reading what was never written shows too. Null if
  /// there is no memory. `alignment` is a power of two, up to a page.
  void *allocate(size_t size, size_t alignment);

  /// A block that holds `data` and can only be read; or null.
  const void *copy(const void *data, size_t size, size_t alignment);

  void release(void *pointer);

private:
  /// The pages between a block's guards.
  struct Pages {
    char *begin, *end;
    size_t blockSize;
  };

  const GuardedSide side;
  std::map<void *, Pages> blocks;
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_CPU_GUARDEDHEAP_H
