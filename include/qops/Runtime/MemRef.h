//===- MemRef.h - The layout of a memref descriptor ---------------*- C -*-===//
//
// A ranked memref descriptor is an array of 64-bit words:
//
//   allocated pointer, aligned pointer, offset, sizes..., strides...
//
// The offset and the strides count elements.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_MEMREF_H
#define QOPS_RUNTIME_MEMREF_H

#include <stdint.h>

enum { kQopsAllocatedWord, kQopsAlignedWord, kQopsOffsetWord, kQopsSizesWord };

static inline int64_t qopsCountDescriptorWords(int64_t rank) {
  return kQopsSizesWord + 2 * rank;
}

/// The address of the first element.
static inline char *qopsGetData(const int64_t *descriptor,
                                int64_t elementBytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the word holds a pointer.
  return (char *)descriptor[kQopsAlignedWord] +
         descriptor[kQopsOffsetWord] * elementBytes;
}

/// Makes `descriptor` describe a dense row-major array.
static inline void qopsDescribeDense(int64_t *descriptor, const void *data,
                                     int64_t rank, const int64_t *sizes) {
  descriptor[kQopsAllocatedWord] = descriptor[kQopsAlignedWord] = (int64_t)data;
  descriptor[kQopsOffsetWord] = 0;
  // Unsigned, since the other sizes of an empty array may overflow.
  uint64_t stride = 1;
  for (int64_t dim = rank - 1; dim >= 0; --dim) {
    descriptor[kQopsSizesWord + dim] = sizes[dim];
    descriptor[kQopsSizesWord + rank + dim] = (int64_t)stride;
    stride *= sizes[dim];
  }
}

#ifdef __cplusplus
namespace mlir::qops::runtime {

/// A view of a descriptor, laid out as upstream's unranked memref.
struct MemRef {
  static int64_t getNumWords(int64_t rank) {
    return qopsCountDescriptorWords(rank);
  }

  void *getAllocated() const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the word holds a pointer.
    return reinterpret_cast<void *>(words[kQopsAllocatedWord]);
  }
  char *getData(int64_t elementBytes) const {
    return qopsGetData(words, elementBytes);
  }
  const int64_t *getSizes() const { return words + kQopsSizesWord; }

  /// Describes a dense row-major array.
  void assign(const void *data, const int64_t *sizes) const {
    qopsDescribeDense(words, data, rank, sizes);
  }

  int64_t rank;
  int64_t *words;
};

} // namespace mlir::qops::runtime
#endif

#endif // QOPS_RUNTIME_MEMREF_H
