//===- Heap.h - Objects, lists and locks on libc alone ----------*- C++ -*-===//

#ifndef QOPS_LIB_RUNTIME_CUDA_HEAP_H
#define QOPS_LIB_RUNTIME_CUDA_HEAP_H

#include "qops/Runtime/Cuda/Driver.h"

#include <cstdlib>
#include <new>
#include <pthread.h>
#include <utility>

namespace mlir::qops::cuda {

/// Null on failure.
template <typename T, typename... Arguments>
T *create(Failure &failure, Arguments &&...arguments) {
  if (void *memory = std::malloc(sizeof(T)))
    return new (memory) T{std::forward<Arguments>(arguments)...};
  failure.report("out of memory");
  return nullptr;
}

template <typename T>
void destroy(T *object) {
  if (object)
    object->~T();
  std::free(object);
}

/// A list is a pointer to its first node, whose `next` is the rest.
template <typename T>
void push(T *&list, T *node) {
  node->next = std::exchange(list, node);
}

/// Null if `list` is empty.
template <typename T>
T *pop(T *&list) {
  return list ? std::exchange(list, list->next) : nullptr;
}

/// Unlinks the first node that `matches`; null if none does.
template <typename T, typename Predicate>
T *popIf(T *&list, Predicate matches) {
  for (T **link = &list; *link; link = &(*link)->next)
    if (matches(**link))
      return pop(*link);
  return nullptr;
}

class Lock {
public:
  explicit Lock(pthread_mutex_t &mutex) : mutex(mutex) {
    pthread_mutex_lock(&mutex);
  }
  Lock(const Lock &) = delete;
  Lock &operator=(const Lock &) = delete;
  ~Lock() { pthread_mutex_unlock(&mutex); }

private:
  pthread_mutex_t &mutex;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_HEAP_H
