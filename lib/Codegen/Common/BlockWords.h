//===- BlockWords.h - Writing and reading blocked weights -------*- C++ -*-===//
//
// CPUs and GPUs share the layout `words`, whose codes are always unsigned: a
// signed code `q` of `n` bits is stored as `q + 2^(n - 1)`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_COMMON_BLOCKWORDS_H
#define QOPS_LIB_CODEGEN_COMMON_BLOCKWORDS_H

#include "qops/Builders/TensorBuilder.h"
#include "qops/Dialect/Kernel/Ops.h"
#include "qops/Packing/BlockPanels.h"

namespace mlir::qops {

/// The weights of `op` as `[panel][block][word][column]`. Like `packColumns`,
/// this gives a constant for a constant, and else emits a linalg op.
Value packWords(TensorBuilder &b, qkernel::BlockContractOp op, int64_t width,
                WordOrder order);

/// `matrix`, which is `[column][block]`, as `[panel][block][column]`.
Value packColumns(TensorBuilder &b, Value matrix, int64_t width);

/// The order of the codes in the words of `op`, which is packed.
WordOrder getWordOrder(qkernel::BlockContractOp op);

/// The unsigned code that stands for zero where there are no zero points.
inline int64_t getMiddleCode(qkernel::BlockContractOp op) {
  return int64_t{1} << (op.getBits() - 1);
}

/// The unsigned codes that stand for zero, in `i32`, from `zeroPoints` of `op`.
Value getZeroCodes(ScalarBuilder &b, qkernel::BlockContractOp op,
                   Value zeroPoints);

/// The codes of step `field` of `words`, each in one element of its word.
Value takeField(ScalarBuilder &b, Value words, WordOrder order, int64_t field);

/// `f32(codes - zeros)`, of `i32`s. It takes no conversion for each code, and
/// what it computes from `zeros` alone is common to a block.
Value centerAsFloat(ScalarBuilder &b, Value codes, Value zeros);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_BLOCKWORDS_H
