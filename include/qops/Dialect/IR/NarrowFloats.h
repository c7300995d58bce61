//===- NarrowFloats.h - Ops on f16 and bf16 tensors -------------*- C++ -*-===//
//
// An op on 16-bit floats is its `f32` form between conversions:
//
//   %y = qops.add %a, %b : (tensor<8xf16>, tensor<8xf32>) -> tensor<8xbf16>
//
//   %0 = arith.extf %a : tensor<8xf16> to tensor<8xf32>
//   %1 = qops.add %0, %b : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
//   %y = arith.truncf %1 : tensor<8xf32> to tensor<8xbf16>
//
// The graph passes and the lowering start by spelling that out, so that their
// code for each op knows only `f32`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_NARROWFLOATS_H
#define QOPS_DIALECT_IR_NARROWFLOATS_H

#include "mlir/IR/Operation.h"

namespace mlir::qops {

/// Whether `type` is `f16`, `bf16`, or a tensor of either.
bool isNarrowFloat(Type type);

/// Whether an operand has 16-bit floats that its op takes as `f32`. A tensor
/// that is only moved, or of which only a part is read, stays as it is.
bool isWidened(OpOperand &operand);

/// Whether a result has 16-bit floats that are rounded from `f32`.
bool isRounded(OpResult result);

/// Whether `op` has such an operand or result.
bool convertsFloats(Operation *op);

/// Gives each such op under `root` its `f32` form.
void widenFloats(Operation *root);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_NARROWFLOATS_H
