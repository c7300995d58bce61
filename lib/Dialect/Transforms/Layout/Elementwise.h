//===- Elementwise.h - Upstream ops that work in any layout -----*- C++ -*-===//
//
// `arith` and `math` ops on tensors, `quant.scast`, and `linalg` ops that make
// each element from those at its position. An operand with the result's
// dimensions, or 1 in their place, is an image and changes layout. Any other,
// such as a vector of channels, stays as it is and is indexed anew:
//
//   result (n, c, h, w)           (n, h, w, c)
//   gate   (n, c, 0, 0)     =>    (n, 0, 0, c)
//   vector (c)                    (c)
//
// A `linalg.generic` may also resample an image, through its map or with a
// `tensor.extract` that keeps the batch and the channel:
//
//   source (n, c, h floordiv 2, w floordiv 2)
//       => (n, h floordiv 2, w floordiv 2, c)
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_ELEMENTWISE_H
#define QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_ELEMENTWISE_H

#include "Conversions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qops {

bool isUpstreamElementwise(Operation *op);

/// The images that such an op reads: its operands, and those of the
/// `tensor.extract`s in its body.
SmallVector<OpOperand *> getElementwiseImages(Operation *op, Layout layout);

/// Why such an op cannot make `change`, whatever its channel count; empty if it
/// can.
StringRef findElementwiseObstacle(Operation *op, LayoutChange change);

/// Replaces a `linalg` op whose name fixes its maps by a `linalg.generic`, and
/// returns that. Any other op is returned as it is.
Operation *generalizeElementwise(Operation *op);

/// Gives `op` the loops and indices for images that are about to make `change`.
void reindexElementwise(linalg::GenericOp op, LayoutChange change);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_LAYOUT_ELEMENTWISE_H
