//===- Moves.h - Ops that only move elements, on the codes ------*- C++ -*-===//
//
//   %a = dequantize %x                 %0 = quant.scast %x
//   %b = tensor.extract_slice %a  =>   %1 = tensor.extract_slice %0
//   %y = quantize %b                   %y = quant.scast %1
//
// This starts from the quantize, so that a pad or a broadcast that leads to a
// float op is left for that op to absorb.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MOVES_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MOVES_H

#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// The operands whose elements `op` moves or picks; none if it does more.
SmallVector<OpOperand *> getMovedOperands(Operation *op);

/// Repeats `move` beside it, on `codes` in place of its moved operands. These
/// have one type, which is static and has no axis.
Value copyMoveForCodes(Operation *move, ValueRange codes);

/// Replaces `op` if its input only moves elements that were dequantized with
/// its own parameters, and says whether it did. No bit changes.
bool moveCodes(QuantizeOp op);

/// If the input of `op` only moves the result of an integer op, quantizes that
/// result instead, and moves the codes. Returns the new quantize, or null.
QuantizeOp hoistQuantize(QuantizeOp op);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MOVES_H
