//===- ContractionsToLinalg.h - qkernel.contract to linalg ------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_CONTRACTIONSTOLINALG_H
#define QOPS_LIB_CODEGEN_COMMON_CONTRACTIONSTOLINALG_H

#include "qops/Dialect/Kernel/Ops.h"

namespace mlir::qops {

/// Replaces `op` by `linalg.generic`s: a fill, the sum, and the epilogue.
void convertToLinalg(qkernel::ContractOp op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_CONTRACTIONSTOLINALG_H
