//===- Accesses.h - Where a linalg op reads and writes ----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_ACCESSES_H
#define QOPS_LIB_CODEGEN_COMMON_ACCESSES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {

/// The operands of `op`, each with its indices.
SmallVector<Access> getAccesses(linalg::GenericOp op);

/// The map of `access` in `loops` loops; null if it has no value.
AffineMapAttr getMapAttr(const Access &access, unsigned loops);

/// The map of each of `accesses`; null if there are none.
ArrayAttr getMapsAttr(ArrayRef<Access> accesses, unsigned loops);

SmallVector<Value> getValues(ArrayRef<Access> accesses);

/// The size of each loop of `op`, where any operand shows it; or dynamic.
SmallVector<int64_t> getStaticLoopSizes(linalg::GenericOp op);

/// Whether `access` is uniform or contiguous along loop `dim`.
bool isColumnwise(const Access &access, unsigned dim);

/// The size of each loop of `op`, static where any operand's is.
Sizes getLoopSizes(TensorBuilder &b, linalg::GenericOp op);

/// Whether any index of `access` depends on loop `dim`. Comments say that the
/// loop "moves" the operand.
bool moves(const Access &access, unsigned dim);

/// Whether a vector of `element` has the same layout as a buffer of it. Narrow
/// elements such as `i1` are bit-packed in a vector, but not in a buffer.
bool isLaidOutAsInVectors(Type element);

/// The size that cost estimates assume for a dynamic (`?`) dimension.
constexpr int64_t kTypicalDynamicSize = 64;

/// `size` if it is constant, or else `kTypicalDynamicSize`.
int64_t estimateSize(Value size);

/// The values at `dims`.
Sizes pick(ArrayRef<Value> values, ArrayRef<unsigned> dims);

/// The coefficient of loop `dim` in each of the linear `indices`.
SmallVector<int64_t> getCoefficients(ArrayRef<AffineExpr> indices,
                                     unsigned dim);

/// Whether loop `dim` appears in just one index of `access`, with coefficient
/// 1.
bool stepsByOne(const Access &access, unsigned dim);

/// The position in the indices of `access` where the loops `dims` appear as
/// consecutive indices, in order. None if they do not, or if another index
/// depends on one of them.
std::optional<size_t> findAdjacent(const Access &access,
                                   ArrayRef<unsigned> dims);

/// The stride of `access` along loop `dim`, in elements of a dense row-major
/// tensor; dynamic if it depends on a dynamic size.
int64_t getStaticStride(const Access &access, unsigned dim);

/// The same, as a value.
Value getStride(TensorBuilder &b, const Access &access, unsigned dim);

/// The element of a tensor at `position` in the loops; or the scalar itself.
Value readElement(TensorBuilder &b, const Access &access,
                  ArrayRef<Value> position);

/// False if `access` has a static shape but depends on a loop of dynamic size.
/// Such weights cannot be packed, because packing uses the loop sizes.
bool fixesItsLoops(const Access &access, ArrayRef<int64_t> loopSizes);

/// Whether each index is a sum of loops times positive constants.
bool isLinear(const Access &access);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_ACCESSES_H
