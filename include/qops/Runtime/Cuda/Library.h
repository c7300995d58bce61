//===- Library.h - What a shared library's functions call -------*- C++ -*-===//
//
// qops-compile links this, and the CUDA runtime, into each library that it
// writes. An exported function stores its parameters in an array of words, and
// passes that on with a description of itself. Each returns null, or a message
// that lasts until the thread's next failure.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CUDA_LIBRARY_H
#define QOPS_RUNTIME_CUDA_LIBRARY_H

#include "qops/Runtime/Cuda/Module.h"
#include "qops/Runtime/Parameters.h"

namespace mlir::qops::cuda {

using ArrayDescription = QopsArrayDescription;
using Word = QopsWord;

/// Every field takes eight bytes.
struct FunctionDescription {
  Entry entry;
  /// Whether the host code reads device memory, so that it cannot run dry.
  int64_t readsDevice;
  /// The function whose handle it takes; null if it takes none.
  const FunctionDescription *prepare;
  /// One for each slot of the entry.
  const ArrayDescription *arrays;
  int64_t numPrepared, numInputs, numOutputs;
};

} // namespace mlir::qops::cuda

extern "C" {

/// Defined by the compiled module.
extern const mlir::qops::cuda::ModuleDescription qopsLibraryModule;

/// The words are the inputs, each a scalar or a pointer and its `?` sizes; a
/// pointer to each output; and the stream. A handle from `qopsLibraryPrepare`
/// comes first if the function takes one.
const char *
qopsLibraryRun(const mlir::qops::cuda::FunctionDescription &function,
               const mlir::qops::cuda::Word *words);

/// The same, with a pointer to the shape of each output that has dimensions.
const char *
qopsLibraryGetShapes(const mlir::qops::cuda::FunctionDescription &function,
                     const mlir::qops::cuda::Word *words);

/// The same, with one pointer to a handle that holds all the outputs.
const char *
qopsLibraryPrepare(const mlir::qops::cuda::FunctionDescription &function,
                   const mlir::qops::cuda::Word *words);

void qopsLibraryRelease(void *prepared);
}

#endif // QOPS_RUNTIME_CUDA_LIBRARY_H
