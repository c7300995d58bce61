//===- RaisePools.h - Linalg pools and means as qops ops --------*- C++ -*-===//
//
// These build the qops op before `op`, and return its result; or null if `op`
// is no such pool.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISEPOOLS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISEPOOLS_H

#include "mlir/IR/Builders.h"

namespace mlir::qops {

/// A max pool of bytes, or of floats that come from integers. No bit changes.
Value raiseMaxPool(ImplicitLocOpBuilder &b, Operation *op);

/// The division of a sum pool, or of a sum over height and width, by its number
/// of terms. Those must be dequantized, and are now added as integers.
Value raiseAveragePool(ImplicitLocOpBuilder &b, Operation *op);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_RAISEPOOLS_H
