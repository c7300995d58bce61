//===- BlockCache.cpp - Memory that is kept from call to call -------------===//

#include "qops/Runtime/Cpu/BlockCache.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

using namespace mlir::qops::runtime;

/// Stored just before a block's data.
struct BlockCache::Header {
  static Header *of(void *data) { return static_cast<Header *>(data) - 1; }
  void *getData() { return this + 1; }

  void *allocation;
  size_t capacity;
  /// In the list of all blocks, and in that of its size class.
  Header *next = nullptr, *nextAlike = nullptr;
  uint64_t lastCall = 0;
  bool inUse = true;
};

/// No address space is larger. The limit also rejects negative sizes, and keeps
/// sums of sizes from overflowing.
constexpr size_t kLargestSize = size_t{1} << 47;

static size_t roundUp(size_t value, size_t powerOfTwo) {
  return (value + powerOfTwo - 1) & ~(powerOfTwo - 1);
}

static size_t getSizeClass(size_t size) {
  size_t powerOfTwo = size_t{1} << (63 - __builtin_clzll(size | 1));
  return roundUp(std::max<size_t>(size, 1),
                 std::max(powerOfTwo / 4, kAlignment));
}

/// Aligns by hand: `aligned_alloc` bypasses the heap's per-thread fast path.
static BlockCache::Header *createBlock(size_t capacity, size_t alignment) {
  using Header = BlockCache::Header;
  if (capacity > kLargestSize || alignment > kLargestSize)
    return nullptr;
  char *allocation =
      static_cast<char *>(std::malloc(sizeof(Header) + alignment + capacity));
  if (!allocation)
    return nullptr;
  char *data = allocation + sizeof(Header);
  data += -reinterpret_cast<uintptr_t>(data) & (alignment - 1);
  if (capacity >= 2 * kQopsHugePageBytes)
    qopsAdviseHugePages(data, capacity);
  return new (Header::of(data)) Header{allocation, capacity};
}

void FreeBlock::operator()(void *pointer) const {
  std::free(BlockCache::Header::of(pointer)->allocation);
}

OwnedBlock mlir::qops::runtime::allocateBlock(size_t size) {
  BlockCache::Header *block = createBlock(size, kAlignment);
  return OwnedBlock(block ? block->getData() : nullptr);
}

BlockCache::Header *&BlockCache::getClass(size_t capacity) {
  int exponent = 63 - __builtin_clzll(capacity);
  return classes[4 * exponent + (capacity >> (exponent - 2) & 3)];
}

/// Takes the block that `link` points to out of both of its lists.
void BlockCache::unlink(Header *&link) {
  Header *block = link, **alike = &getClass(block->capacity);
  while (*alike != block)
    alike = &(*alike)->nextAlike;
  *alike = block->nextAlike;
  link = block->next;
}

template <typename Predicate>
void BlockCache::freeIf(Predicate shouldFree) {
  for (Header **link = &blocks; Header *block = *link;) {
    if (shouldFree(*block)) {
      unlink(*link);
      std::free(block->allocation);
    } else {
      link = &block->next;
    }
  }
}

BlockCache::~BlockCache() {
  freeIf([](Header &) { return true; });
}

void *BlockCache::allocate(size_t size, size_t alignment) {
  if (size > kLargestSize)
    return nullptr;
  size_t capacity = getSizeClass(size);
  alignment = std::max(alignment, kAlignment);

  Header *&alike = getClass(capacity), *block = alike;
  while (block &&
         (block->inUse ||
          (reinterpret_cast<uintptr_t>(block->getData()) & (alignment - 1))))
    block = block->nextAlike;
  if (!block) {
    block = createBlock(capacity, alignment);
    if (!block) {
      freeIf([](Header &held) { return !held.inUse; });
      block = createBlock(capacity, alignment);
    }
    if (!block)
      return nullptr;
    block->next = std::exchange(blocks, block);
    block->nextAlike = std::exchange(alike, block);
  }
  block->inUse = true;
  block->lastCall = calls;
  return block->getData();
}

void BlockCache::release(void *pointer) { Header::of(pointer)->inUse = false; }

OwnedBlock BlockCache::detach(void *pointer) {
  for (Header **link = &blocks; *link; link = &(*link)->next) {
    if ((*link)->getData() == pointer && (*link)->inUse) {
      unlink(*link);
      return OwnedBlock(pointer);
    }
  }
  return nullptr;
}

void BlockCache::finishCall() {
  for (Header *block = blocks; block; block = block->next)
    block->inUse = false;
  freeIf([&](Header &block) { return calls - block.lastCall >= kIdleCalls; });
  ++calls;
}

size_t BlockCache::getHeldBytes() const {
  size_t bytes = 0;
  for (Header *block = blocks; block; block = block->next)
    bytes += block->capacity;
  return bytes;
}
