//===- MemRef.h - The layout of a memref descriptor -------------*- C++ -*-===//

#ifndef QOPS_RUNTIME_MEMREF_H
#define QOPS_RUNTIME_MEMREF_H

#include <cstdint>

namespace mlir::qops::runtime {

/// A view of a ranked memref descriptor: the words `allocated, aligned, offset,
/// sizes..., strides...`. Offset and strides count elements.
struct MemRef {
  static int64_t getNumWords(int64_t rank) { return 3 + 2 * rank; }

  // NOLINTBEGIN(performance-no-int-to-ptr): the words hold pointers.
  void *getAllocated() const { return reinterpret_cast<void *>(words[0]); }
  char *getData(int64_t elementSize) const {
    return reinterpret_cast<char *>(words[1]) + words[2] * elementSize;
  }
  // NOLINTEND(performance-no-int-to-ptr)
  const int64_t *getSizes() const { return words + 3; }
  const int64_t *getStrides() const { return words + 3 + rank; }

  /// Describes a dense row-major array.
  void assign(const void *data, const int64_t *sizes) const {
    words[0] = words[1] = reinterpret_cast<int64_t>(data);
    words[2] = 0;
    // Unsigned, since the other sizes of an empty array may be anything.
    uint64_t stride = 1;
    for (int64_t dim = rank - 1; dim >= 0; --dim) {
      words[3 + dim] = sizes[dim];
      words[3 + rank + dim] = static_cast<int64_t>(stride);
      stride *= sizes[dim];
    }
  }

  /// Laid out as upstream's unranked descriptor.
  int64_t rank;
  int64_t *words;
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_MEMREF_H
