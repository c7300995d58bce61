//===- RaiseLinalg.h - Linalg convs and matmuls as qops ops -----*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISELINALG_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISELINALG_H

#include "Products.h"

namespace mlir::qops {

/// What became of a conv or matmul.
struct Raised {
  bool isReplaced = false;
  /// Why it cannot be one of our integer ops, if it should have been.
  std::string obstacle;
  /// Weights that are stored as floats show that the author left the layer so.
  bool hasFloatWeights = false;
};

/// Replaces a product of bytes by the op with an `i32` result and the same
/// bits, unless kernels take it as it is.
Raised raiseIntegerProduct(Product product);

/// Replaces a float product of dequantized operands by the integer op with an
/// `f32` result.
Raised raiseDequantizedProduct(Product product);

/// Replaces a float conv by ours, if kernels need its layout changed.
bool raiseFloatConv(Product product);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISELINALG_H
