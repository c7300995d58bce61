//===- MemoryTest.cpp - The allocator, and memrefCopy ---------------------===//

#include "Harness.h"
#include "qops/Runtime/MemRef.h"

#include <array>
#include <cstring>

using namespace mlir::qops::runtime;

static bool isAligned(void *pointer, size_t alignment) {
  return pointer && reinterpret_cast<uintptr_t>(pointer) % alignment == 0;
}

static void testAlignment() {
  auto allocate = [] {
    for (size_t size : {0, 1, 63, 64, 65, 1000, 5 << 20}) {
      void *plain = _mlir_memref_to_llvm_alloc(size);
      void *page = _mlir_memref_to_llvm_aligned_alloc(4096, size);
      void *loose = _mlir_memref_to_llvm_aligned_alloc(4, size);
      EXPECT(isAligned(plain, 64) && isAligned(page, 4096) &&
             isAligned(loose, 64));
      EXPECT(plain != page && plain != loose && page != loose);
      for (void *pointer : {plain, page, loose}) {
        std::memset(pointer, 0xFF, size);
        _mlir_memref_to_llvm_free(pointer);
      }
    }
    _mlir_memref_to_llvm_free(nullptr);
  };
  CallContext context(1);
  EXPECT(callIn(context, allocate));
  allocate(); // Without a context.
}

static void testSteadyState() {
  CallContext context(1);
  std::array<void *, 2> first{};
  std::vector<OwnedBlock> results;
  for (int call = 0; call < 100; ++call) {
    EXPECT(callIn(context, [&] {
      std::array<void *, 2> temporaries = {_mlir_memref_to_llvm_alloc(1 << 20),
                                           _mlir_memref_to_llvm_alloc(300)};
      if (call == 0)
        first = temporaries;
      EXPECT(temporaries == first);
      void *result = _mlir_memref_to_llvm_alloc(sizeof(int));
      *static_cast<int *>(result) = call;
      for (void *temporary : temporaries)
        _mlir_memref_to_llvm_free(temporary);
      results.push_back(context.getBlocks().detach(result));
      EXPECT(!context.getBlocks().detach(result));
    }));
    EXPECT(context.getBlocks().getHeldBytes() == (1 << 20) + 320);
  }
  for (int call = 0; call < 100; ++call)
    EXPECT(*static_cast<int *>(results[call].get()) == call);
}

static void testVaryingSizes() {
  CallContext context(1);
  auto use = [&](size_t size) {
    EXPECT(callIn(context, [&] {
      _mlir_memref_to_llvm_free(_mlir_memref_to_llvm_alloc(size));
    }));
  };
  for (size_t size = 1000; size < 3000000; size += 1000) {
    use(size);
    EXPECT(context.getBlocks().getHeldBytes() < 8 * size);
  }
  for (uint64_t call = 0; call < BlockCache::kIdleCalls; ++call)
    use(64);
  EXPECT(context.getBlocks().getHeldBytes() == 64);
}

static void testOutOfMemory() {
  CallContext context(1);
  for (size_t size : {SIZE_MAX, SIZE_MAX / 2 + 1, size_t{1} << 47}) {
    auto allocate = [&] {
      _mlir_memref_to_llvm_alloc(128);
      _mlir_memref_to_llvm_alloc(size);
      EXPECT(false);
    };
    size_t refusedBytes = 0;
    EXPECT(!callIn(context, allocate, &refusedBytes) && refusedBytes == size);
    // The thread has left the call, so this comes from the heap.
    _mlir_memref_to_llvm_free(_mlir_memref_to_llvm_alloc(256));
    // The block that each failed call left live serves the next.
    EXPECT(context.getBlocks().getHeldBytes() == 128);
  }
}

static void testCopy() {
  std::array<int16_t, 6> from = {1, 2, 3, 4, 5, 6}, to{};
  std::array<int64_t, 7> fromWords{}, toWords{};
  MemRef source{2, fromWords.data()}, target{2, toWords.data()};
  const int64_t sizes[] = {2, 3};
  source.assign(from.data(), sizes);
  target.assign(to.data(), sizes);
  memrefCopy(sizeof(int16_t), &source, &target);
  EXPECT(to == from);

  toWords[5] = 1; // Column-major strides.
  toWords[6] = 2;
  memrefCopy(sizeof(int16_t), &source, &target);
  EXPECT((to == std::array<int16_t, 6>{1, 4, 2, 5, 3, 6}));
}

void testMemory() {
  testAlignment();
  testSteadyState();
  testVaryingSizes();
  testOutOfMemory();
  testCopy();
}
