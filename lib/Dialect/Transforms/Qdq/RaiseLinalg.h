//===- RaiseLinalg.h - Linalg convs and matmuls as qops ops -----*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISELINALG_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISELINALG_H

#include "Dialect/Transforms/PassReport.h"

namespace mlir::qops {

/// Replaces `linalg.quantized_matmul` or a `_q` conv by the op with an `i32`
/// result and the same bits.
void raiseIntegerProduct(Operation *op, PassReport &report);

/// Replaces a float conv or matmul of dequantized operands by the integer op
/// with an `f32` result. False if `op` is no float conv or matmul.
bool raiseFloatProduct(Operation *op, PassReport &report);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISELINALG_H
