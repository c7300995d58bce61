//===- Accesses.h - Where a linalg op reads and writes ----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_ACCESSES_H
#define QOPS_LIB_CODEGEN_COMMON_ACCESSES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {

/// The operands of `op`, each with its indices.
SmallVector<Access> getAccesses(linalg::GenericOp op);

/// The size of each loop of `op`, where any operand shows it; or dynamic.
SmallVector<int64_t> getStaticLoopSizes(linalg::GenericOp op);

/// Whether `access` is uniform or contiguous along loop `dim`.
bool isColumnwise(const Access &access, unsigned dim);

/// The size of each loop of `op`, static where any operand's is.
Sizes getLoopSizes(TensorBuilder &b, linalg::GenericOp op);

/// Whether `access` changes with loop `dim`.
bool moves(const Access &access, unsigned dim);

/// Whether a vector of `element` has the layout of a buffer of it. Narrow
/// elements such as `i1` are packed in one, and not in the other.
bool isLaidOutAsInVectors(Type element);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_ACCESSES_H
