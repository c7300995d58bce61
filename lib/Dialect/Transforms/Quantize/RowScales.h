//===- RowScales.h - A scale for each row of an FC's input ------*- C++ -*-===//
//
// A type has one quantized axis, so an input with several dimensions of rows
// becomes a matrix first:
//
//   %m = qops.reshape %x            : 2x5x8 -> 10x8
//   %q = qops.quantize %m           : -> 10x8x!qops.dynamic<u8, axis = 0>
//   %p = qops.fully_connected %q, %w
//   %y = qops.reshape %p            : 10x4 -> 2x5x4
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_ROWSCALES_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_ROWSCALES_H

#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// Whether `operand` is the rows that an FC or a matmul multiplies by weights.
bool canTakeRowScales(OpOperand &operand);

/// Replaces `op`, which chooses one scale, by quantizes that choose one for
/// each row. `canTakeRowScales` holds for all its uses.
void useRowScales(QuantizeOp op);

/// Whether `op` is a reshape that `useRowScales` made. The float graph has no
/// such op, so it has no name.
bool isRowReshape(Operation *op);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_ROWSCALES_H
