//===- MemRefCopy.c - Copying between strided memrefs ---------------------===//

#include "qops/Runtime/MemRef.h"
#include "qops/Runtime/Symbols.h"

typedef struct {
  int64_t rank;
  const int64_t *descriptor;
} UnrankedMemRef;

/// Copies the elements that dimensions `dim` and up span.
static void copyStrided(int64_t elementSize, const UnrankedMemRef *source,
                        const char *from, const UnrankedMemRef *target,
                        char *to, int64_t dim) {
  int64_t rank = source->rank;
  if (dim == rank) {
    __builtin_memcpy(to, from, elementSize);
    return;
  }
  int64_t size = source->descriptor[kQopsSizesWord + dim];
  int64_t strideWord = kQopsSizesWord + rank + dim;
  int64_t fromStep = source->descriptor[strideWord] * elementSize;
  int64_t toStep = target->descriptor[strideWord] * elementSize;
  if (dim + 1 == rank && fromStep == elementSize && toStep == elementSize) {
    __builtin_memcpy(to, from, size * elementSize);
    return;
  }
  for (int64_t index = 0; index < size; ++index)
    copyStrided(elementSize, source, from + index * fromStep, target,
                to + index * toStep, dim + 1);
}

void memrefCopy(int64_t elementSize, const void *source, const void *target) {
  const UnrankedMemRef *from = source, *to = target;
  for (int64_t dim = 0; dim < from->rank; ++dim)
    if (from->descriptor[kQopsSizesWord + dim] == 0)
      return;
  copyStrided(elementSize, from, qopsGetData(from->descriptor, elementSize), to,
              qopsGetData(to->descriptor, elementSize), 0);
}
