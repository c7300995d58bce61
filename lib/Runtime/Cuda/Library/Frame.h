//===- Frame.h - The inputs and outputs of one call -------------*- C++ -*-===//

#ifndef QOPS_LIB_RUNTIME_CUDA_LIBRARY_FRAME_H
#define QOPS_LIB_RUNTIME_CUDA_LIBRARY_FRAME_H

#include "qops/Runtime/Cuda/Call.h"
#include "qops/Runtime/Cuda/Library.h"
#include "qops/Runtime/MemRef.h"

namespace mlir::qops::cuda {

/// An input or output.
struct Value {
  char *getData() const { return slot.getData(array.elementBytes); }

  const ArrayDescription &array;
  /// A memref descriptor, or the value of a scalar.
  runtime::MemRef slot;
  size_t bytes = 0;
  /// The owner of a prepared array.
  Buffer *buffer = nullptr;
  /// The caller's memory for an output.
  void *destination = nullptr;
  /// The number of the host code's allocation that `destination` replaces.
  int64_t allocation = -1;
};

struct Values {
  Value *begin() const { return first; }
  Value *end() const { return last; }

  Value *first, *last;
};

/// The inputs and outputs of a call. A prepare function's frame outlives its
/// call: it is the handle that the caller gets.
class Frame {
public:
  /// Reads the inputs, and moves `words` past them. Null on failure.
  static Frame *create(const FunctionDescription &function, const Word *&words,
                       Failure &failure);
  static void destroy(Frame *frame);

  /// Refuses a cache that kernels cannot write where it is.
  bool checkCaches(Failure &failure) const;

  /// Checks and aligns the inputs, and runs the host code.
  bool run(Call &call);

  bool measureOutputs(Failure &failure) const;

  const FunctionDescription &function;
  Values prepared, inputs, outputs;
  void **slots;

private:
  bool readInputs(const Word *&words, Failure &failure) const;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_LIBRARY_FRAME_H
