//===- Parameters.c - The parameters of a library's functions -------------===//

#include "qops/Runtime/Parameters.h"

#include "Libc.h"
#include "qops/Runtime/MemRef.h"

#include <stdarg.h>

/// Large enough for a location with a long path.
static _Thread_local char lastError[4096];

const char *qopsFormatError(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(lastError, sizeof(lastError), format, arguments);
  va_end(arguments);
  return lastError;
}

const char *qopsFormatCheckError(const char *message,
                                 const QopsCheckValues *values) {
  qopsFormatCheck(lastError, sizeof(lastError), message, values);
  return lastError;
}

const char *qopsCountBytes(const QopsArrayDescription *array,
                           const int64_t *descriptor, const char *role,
                           size_t *bytes) {
  int64_t total = array->elementBytes;
  for (int64_t dim = 0; dim < array->rank; ++dim) {
    int64_t size = descriptor[kQopsSizesWord + dim];
    if (size < 0)
      return qopsFormatError("%s %ld has a negative dimension: %ld", role,
                             array->position, size);
    if (__builtin_mul_overflow(total, size, &total))
      return qopsFormatError("%s %ld has dimensions that are too large", role,
                             array->position);
  }
  *bytes = total;
  return NULL;
}

const char *qopsReadInput(const QopsArrayDescription *array,
                          const QopsWord **words, int64_t *descriptor,
                          size_t *bytes) {
  QopsWord first = *(*words)++;
  if (array->isScalar) {
    __builtin_memcpy(descriptor, &first, sizeof(first));
    return NULL;
  }
  int64_t *sizes = descriptor + kQopsSizesWord;
  for (int64_t dim = 0; dim < array->rank; ++dim)
    sizes[dim] = array->shape[dim] < 0 ? (*words)++->size : array->shape[dim];
  qopsDescribeDense(descriptor, first.pointer, array->rank, sizes);
  return qopsCountBytes(array, descriptor, "input", bytes);
}
