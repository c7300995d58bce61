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

/// Padding that is not in memory: a kernel tests for it at each read.
struct Halo {
  /// How far it reaches in front of each dimension, as values; null where
  /// there is none.
  Sizes getSizesBefore(ScalarBuilder &b) const;

  /// What a read beyond the tensor gives; null if there is no halo.
  Value value;
  /// How far it reaches in front of each dimension; null where there is none.
  SmallVector<OpFoldResult> before;
};

/// Replaces a padded `tensor` by its source, and returns what was taken off.
/// That is nothing if `contiguousDim` is padded.
Halo takeHalo(Value &tensor, unsigned contiguousDim);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_HALO_H
