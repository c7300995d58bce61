//===- Parameters.h - The parameters of a library's functions -----*- C -*-===//
//
// A function that qops-compile exports, for a CPU or for CUDA, stores its C
// parameters in an array of words and passes that to the runtime. The functions
// here turn the words into memref descriptors. Each returns null on success, or
// an error message that lasts until the thread's next error.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_PARAMETERS_H
#define QOPS_RUNTIME_PARAMETERS_H

#include "qops/Runtime/CheckValues.h"

#ifdef __cplusplus
extern "C" {
#endif

/// CUDA kernels access this many bytes at a time.
enum { kQopsDeviceAlignment = 16 };

/// The type of an input or output. Every field takes eight bytes.
typedef struct {
  /// Its number in error messages.
  int64_t position;
  int64_t elementBytes;
  int64_t isScalar;
  /// Whether it is an input that the function writes.
  int64_t isCache;
  int64_t rank;
  /// A negative size stands for `?`.
  const int64_t *shape;
} QopsArrayDescription;

/// One C parameter. A scalar input is stored from the first byte on.
typedef union {
  void *pointer;
  int64_t size;
} QopsWord;

/// Reads one input and advances `words` past it. A scalar is one word, which is
/// copied to `descriptor`. An array is a pointer followed by its `?` sizes, and
/// also sets `bytes`.
const char *qopsReadInput(const QopsArrayDescription *array,
                          const QopsWord **words, int64_t *descriptor,
                          size_t *bytes);

/// Computes `bytes` from the sizes in `descriptor`. `role` is "input" or
/// "output".
const char *qopsCountBytes(const QopsArrayDescription *array,
                           const int64_t *descriptor, const char *role,
                           size_t *bytes);

static inline int qopsOverlap(const void *lhs, size_t lhsBytes, const void *rhs,
                              size_t rhsBytes) {
  uintptr_t left = (uintptr_t)lhs, right = (uintptr_t)rhs;
  return lhsBytes && rhsBytes &&
         (left < right ? right - left < lhsBytes : left - right < rhsBytes);
}

/// These write this thread's error message, and return it.
__attribute__((format(printf, 1, 2))) const char *
qopsFormatError(const char *format, ...);
const char *qopsFormatCheckError(const char *message,
                                 const QopsCheckValues *values);

#ifdef __cplusplus
}
#endif

#endif // QOPS_RUNTIME_PARAMETERS_H
