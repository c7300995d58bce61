//===- BlockCache.h - Memory that is kept from call to call -----*- C++ -*-===//
//
// Sizes are rounded up to one of four classes for each power of two, and a
// freed block serves the next request of its class. So a call with the same
// shapes as the last one allocates only its results.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CPU_BLOCKCACHE_H
#define QOPS_RUNTIME_CPU_BLOCKCACHE_H

#include "qops/Runtime/Cpu/Memory.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace mlir::qops::runtime {

constexpr size_t kAlignment = kQopsAlignment;

struct FreeBlock {
  void operator()(void *pointer) const;
};

/// A block that belongs to no cache. Any thread may free it.
using OwnedBlock = std::unique_ptr<void, FreeBlock>;

/// A block of `size` bytes; null if there is no memory for it.
OwnedBlock allocateBlock(size_t size);

/// The blocks of one call at a time.
class BlockCache {
public:
  /// A block that this many calls in a row have not used goes back to the heap.
  static constexpr uint64_t kIdleCalls = 32;

  BlockCache() = default;
  BlockCache(const BlockCache &) = delete;
  BlockCache &operator=(const BlockCache &) = delete;
  ~BlockCache();

  /// Null if there is no memory. `alignment` is a power of two.
  void *allocate(size_t size, size_t alignment = kAlignment);

  /// Makes a block from `allocate` available again.
  static void release(void *pointer);

  /// Hands over a block that is in use; null if `pointer` is not one.
  OwnedBlock detach(void *pointer);

  /// Releases the blocks still in use, and frees those idle for too long.
  void finishCall();

  size_t getHeldBytes() const;

  struct Header;

private:
  template <typename Predicate>
  void freeIf(Predicate shouldFree);

  Header *&getClass(size_t capacity);
  void unlink(Header *&link);

  Header *blocks = nullptr;
  /// The blocks of each size class. A model's step takes thousands of small
  /// ones, and each block that a search passes is a cache miss.
  std::array<Header *, 4 * 48> classes = {};
  uint64_t calls = 0;
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_CPU_BLOCKCACHE_H
