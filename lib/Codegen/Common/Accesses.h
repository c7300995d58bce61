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

/// Whether `access` changes with loop `dim`.
bool moves(const Access &access, unsigned dim);

/// Whether a vector of `element` has the layout of a buffer of it. Narrow
/// elements such as `i1` are packed in one, and not in the other.
bool isLaidOutAsInVectors(Type element);

/// What cost estimates take a `?` size to be.
constexpr int64_t kTypicalDynamicSize = 64;

/// `size` if it is constant, or else `kTypicalDynamicSize`.
int64_t estimateSize(Value size);

/// The values at `dims`.
Sizes pick(ArrayRef<Value> values, ArrayRef<unsigned> dims);

/// How far a step of loop `dim` moves each of the linear `indices`.
SmallVector<int64_t> getCoefficients(ArrayRef<AffineExpr> indices,
                                     unsigned dim);

/// Whether loop `dim` moves just one index of `access`, one element a step.
bool stepsByOne(const Access &access, unsigned dim);

/// The first index of `access` that is one of `dims`, if they all stand there
/// side by side and move no other index.
std::optional<size_t> findAdjacent(const Access &access,
                                   ArrayRef<unsigned> dims);

/// How many elements a step of loop `dim` moves `access` in a dense row-major
/// tensor; dynamic where that depends on a `?`.
int64_t getStaticStride(const Access &access, unsigned dim);

/// The same, as a value.
Value getStride(TensorBuilder &b, const Access &access, unsigned dim);

/// The element of a tensor at `position` in the loops; or the scalar itself.
Value readElement(TensorBuilder &b, const Access &access,
                  ArrayRef<Value> position);

/// False if `access` has a static shape, and yet a loop of dynamic size moves
/// it. Such weights could not be packed, which goes by the sizes of the loops.
bool fixesItsLoops(const Access &access, ArrayRef<int64_t> loopSizes);

/// Whether each index is a sum of loops times positive constants.
bool isLinear(const Access &access);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_ACCESSES_H
