//===- Halo.h - The padding around an input ---------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_HALO_H
#define QOPS_LIB_CODEGEN_COMMON_HALO_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {

/// The op that makes `tensor`, if it pads with one value that is defined
/// outside it; else null.
tensor::PadOp findUniformPad(Value tensor);

/// Whether `tensor` is a padded one that is too large to make: its padding
/// takes megabytes, and many times more room than its source.
bool hasHugePadding(Value tensor);

/// A tensor without its padding, for a kernel that tests for that instead.
struct Halo {
  Value source;
  /// What the padding holds; null if none was taken off.
  Value value;
  /// How far it reaches in front of each dimension; null where there is none.
  Sizes before;
};

/// Takes nothing off if `contiguousDim` is padded.
Halo findHalo(TensorBuilder &b, Value tensor, unsigned contiguousDim);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_HALO_H
