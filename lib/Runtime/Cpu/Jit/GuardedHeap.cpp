//===- GuardedHeap.cpp - Memory in which an overrun is fatal --------------===//

#include "qops/Runtime/Cpu/GuardedHeap.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir::qops::runtime;

/// Far from zero as a byte, an integer and a float.
constexpr char kFiller = 0x7B;

static size_t getPageSize() { return sysconf(_SC_PAGESIZE); }

GuardedSide mlir::qops::runtime::getGuardedSide() {
  const char *value = std::getenv("QOPS_GUARD_PAGES");
  std::string_view name = value ? value : "";
  if (name == "start")
    return GuardedSide::Start;
  if (name == "end")
    return GuardedSide::End;
  if (!name.empty())
    std::fprintf(stderr,
                 "qops: ignoring QOPS_GUARD_PAGES=%s, expected start or end\n",
                 value);
  return GuardedSide::None;
}

GuardedHeap::~GuardedHeap() {
  while (!blocks.empty())
    release(blocks.begin()->first);
}

void *GuardedHeap::allocate(size_t size, size_t alignment) {
  if (size > PTRDIFF_MAX)
    return nullptr;
  size_t page = getPageSize(), inner = (size + page - 1) / page * page;
  void *mapping = mmap(nullptr, inner + 2 * page, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  char *begin = static_cast<char *>(mapping) + page;
  if (mprotect(begin, inner, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, inner + 2 * page);
    return nullptr;
  }
  std::fill_n(begin, inner, kFiller);
  char *block = side == GuardedSide::Start
                    ? begin
                    : begin + ((inner - size) & -alignment);
  blocks[block] = {begin, begin + inner, size};
  return block;
}

const void *GuardedHeap::copy(const void *data, size_t size, size_t alignment) {
  char *block = static_cast<char *>(allocate(size, alignment));
  if (!block)
    return nullptr;
  std::copy_n(static_cast<const char *>(data), size, block);
  const Pages &pages = blocks[block];
  mprotect(pages.begin, pages.end - pages.begin, PROT_READ);
  return block;
}

void GuardedHeap::release(void *pointer) {
  auto found = blocks.find(pointer);
  if (found == blocks.end()) {
    std::fprintf(stderr, "qops: freed a block that is not in use\n");
    std::abort();
  }
  auto [begin, end, size] = found->second;
  char *block = static_cast<char *>(pointer);
  auto isFiller = [](char byte) { return byte == kFiller; };
  if (!std::all_of(begin, block, isFiller) ||
      !std::all_of(block + size, end, isFiller)) {
    std::fprintf(stderr, "qops: wrote outside a block of %zu bytes\n", size);
    std::abort();
  }
  munmap(begin - getPageSize(), end - begin + 2 * getPageSize());
  blocks.erase(found);
}
