//===- OrderSums.h - Writing down the order of a float sum ------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_ORDERSUMS_H
#define QOPS_LIB_CODEGEN_COMMON_ORDERSUMS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qops {

/// Gives each float sum of `op` an op of its own, whose body shows its order.
/// That may replace `op`.
void orderSums(linalg::GenericOp op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_ORDERSUMS_H
