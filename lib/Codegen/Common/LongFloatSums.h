//===- LongFloatSums.h - Adding floats block by block -----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LONGFLOATSUMS_H
#define QOPS_LIB_CODEGEN_COMMON_LONGFLOATSUMS_H

#include "Accesses.h"

namespace mlir::qops {

/// The most terms in a block of the `f32` sum `op`.
int64_t getBlockTerms(linalg::GenericOp op);

/// The `f32` result of the interleaved sum `op`, of more than one block.
Value addInterleavedBlocks(TensorBuilder &b, linalg::GenericOp op);

/// The same for a chain of any form, which starts from `initial`.
Value addChainedBlocks(TensorBuilder &b, linalg::GenericOp op, Value initial);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LONGFLOATSUMS_H
