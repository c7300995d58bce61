//===- Blocks.h - Lowering blocked tensors ----------------------*- C++ -*-===//

#ifndef QOPS_LIB_CONVERSION_QOPSTOLINALG_BLOCKS_H
#define QOPS_LIB_CONVERSION_QOPSTOLINALG_BLOCKS_H

#include "OpLowering.h"

namespace mlir::qops {

/// The parts of a `!qops.blocked` operand. Those of a `transposed` one have a
/// row for each of its columns.
struct Blocks {
  /// Checks that the parts of `value` fit together.
  static Blocks read(OpLowering &b, Value value);

  Parts getParts() const;

  /// The sizes of all dimensions but the one that is cut into blocks.
  Sizes getRowSizes(OpLowering &b) const;

  /// These parts, whose rows are checked to have `sizes`.
  void refine(OpLowering &b, ArrayRef<Value> sizes);

  /// Inside a body: the `i32` code of `column`, which `byte` holds.
  Value getCode(OpLowering &b, Value byte, Value column) const;

  /// The `i32` zero point that `stored` holds. Null stands for the middle.
  Value getZeroPoint(OpLowering &b, Value stored) const;

  BlockedType type;
  /// The length of a row, without its padding.
  int64_t depth = 0;
  /// `zeroPoints` may be null.
  Value bytes, scales, zeroPoints;
};

/// The parts of `tensor`, quantized to the type of the op's result.
Parts quantizeBlocks(OpLowering &b, Value tensor);

/// The real values of `value`, a blocked operand.
Value dequantizeBlocks(OpLowering &b, Value value);

/// An FC or a matmul with blocked weights, and its bias, which may be null.
Value lowerBlockProduct(OpLowering &b, WeightedOpInterface op, Value bias);

} // namespace mlir::qops

#endif // QOPS_LIB_CONVERSION_QOPSTOLINALG_BLOCKS_H
