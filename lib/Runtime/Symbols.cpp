//===- Symbols.cpp - What generated code calls ----------------------------===//

#include "qops/Runtime/Symbols.h"

#include "qops/Packing/SafeGroups.h"
#include "qops/Runtime/CallContext.h"
#include "qops/Runtime/MemRef.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace mlir::qops::runtime;

void qopsParallelFor(QopsLoopBody body, void *captures, int64_t count,
                     int64_t cyclesPerTask) {
  if (count <= 0)
    return;
  if (CallContext *context = CallContext::getCurrent())
    context->runLoop({body, captures, count, cyclesPerTask});
  else
    body(captures, 0, count);
}

void *_mlir_memref_to_llvm_alloc(size_t size) {
  return _mlir_memref_to_llvm_aligned_alloc(kAlignment, size);
}

void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t size) {
  if (CallContext *context = CallContext::getCurrent())
    return context->allocate(size, alignment);
  void *pointer = nullptr;
  if (posix_memalign(&pointer, std::max(alignment, kAlignment),
                     std::max<size_t>(size, 1)) != 0) {
    // Without a context there is no caller to report to.
    std::fprintf(stderr, "qops: out of memory allocating %zu bytes\n", size);
    std::exit(1);
  }
  return pointer;
}

void _mlir_memref_to_llvm_free(void *pointer) {
  if (pointer && CallContext::getCurrent())
    BlockCache::release(pointer);
  else
    std::free(pointer);
}

void _mlir_ciface_qopsGroupWeights(int64_t *matrix, int64_t width,
                                   int64_t groupSize, int64_t *weights,
                                   int64_t *inputs, int64_t *starts) {
  MemRef source{4, matrix};
  const int64_t *sizes = source.getSizes(), *strides = source.getStrides();
  mlir::qops::SafeGroups groups(width, groupSize);
  for (int64_t batch = 0; batch < sizes[0]; ++batch)
    for (int64_t first = 0; first < sizes[1]; first += width) {
      const char *panel =
          source.getData(1) + batch * strides[0] + first * strides[1];
      groups.append({reinterpret_cast<const int8_t *>(panel),
                     std::min(width, sizes[1] - first), strides[1], sizes[2],
                     strides[2], sizes[3]});
    }
  auto store = [](const auto &values, int64_t *descriptor) {
    size_t size = sizeof(values[0]);
    std::memcpy(MemRef{1, descriptor}.getData(size), values.data(),
                values.size() * size);
  };
  // Every input is turned into an offset, used or not.
  groups.inputs.resize(MemRef{1, inputs}.getSizes()[0]);
  store(groups.weights, weights);
  store(groups.inputs, inputs);
  store(groups.starts, starts);
}

/// Copies the elements that dimensions `dim` and up span.
static void copyStrided(int64_t elementSize, MemRef source, const char *from,
                        MemRef target, char *to, int64_t dim) {
  if (dim == source.rank) {
    std::memcpy(to, from, elementSize);
    return;
  }
  int64_t size = source.getSizes()[dim];
  int64_t fromStep = source.getStrides()[dim] * elementSize;
  int64_t toStep = target.getStrides()[dim] * elementSize;
  if (dim + 1 == source.rank && fromStep == elementSize &&
      toStep == elementSize) {
    std::memcpy(to, from, size * elementSize);
    return;
  }
  for (int64_t index = 0; index < size; ++index)
    copyStrided(elementSize, source, from + index * fromStep, target,
                to + index * toStep, dim + 1);
}

void memrefCopy(int64_t elementSize, const void *source, const void *target) {
  MemRef from = *static_cast<const MemRef *>(source);
  MemRef to = *static_cast<const MemRef *>(target);
  if (std::count(from.getSizes(), from.getSizes() + from.rank, 0) == 0)
    copyStrided(elementSize, from, from.getData(elementSize), to,
                to.getData(elementSize), 0);
}
