//===- Halo.h - The padding around an input ---------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_HALO_H
#define QOPS_LIB_CODEGEN_COMMON_HALO_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {

/// The `tensor.pad` that defines `tensor`, if it pads with a single value that
/// is defined outside its body; else null.
tensor::PadOp findUniformPad(Value tensor);

/// Whether `tensor` is the result of a pad that is too large to materialize: it
/// takes megabytes, and many times more memory than its source.
bool hasHugePadding(Value tensor);

/// A halo is padding that is not stored in memory: a kernel checks the bounds
/// at each read instead.
struct Halo {
  /// `before`, as values.
  Sizes getSizesBefore(ScalarBuilder &b) const;

  /// The value of a read outside the tensor; null if there is no halo.
  Value value;
  /// The low padding of each dimension; null for one that is not padded.
  SmallVector<OpFoldResult> before;
};

/// Replaces a padded `tensor` by the pad's source, and returns the padding as a
/// halo. If `contiguousDim` is padded, changes nothing and returns no halo.
Halo takeHalo(Value &tensor, unsigned contiguousDim);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_HALO_H
