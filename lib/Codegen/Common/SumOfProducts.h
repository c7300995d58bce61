//===- SumOfProducts.h - What conv, FC and matmul have become ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_SUMOFPRODUCTS_H
#define QOPS_LIB_CODEGEN_COMMON_SUMOFPRODUCTS_H

#include "Accesses.h"

namespace mlir::qops {

/// Marks a contraction that stands in for another where that one's sums turn
/// out to be long. The schedules that a user asks for are not meant for it.
constexpr StringLiteral kSumBlockAttrName = "qops.sum_block";

/// One side of the product: `f32`, or `extend(byte) - zeroPoint`.
struct Factor {
  /// The number that a stored byte stands for.
  int32_t extend(uint8_t byte) const {
    return isSigned ? static_cast<int8_t>(byte) : byte;
  }

  Access data;
  bool isSigned = true;
  /// An `i32` scalar or tensor; null for none.
  Access zeroPoint;
};

/// What `value`, in the body of `op`, is as a factor; none if it is not one.
std::optional<Factor> matchFactor(linalg::GenericOp op, Value value);

/// A `linalg.generic` on tensors that adds `input * weights` to its result. The
/// result's loops come first, in order, and none is known to be empty.
struct SumOfProducts {
  static std::optional<SumOfProducts> match(linalg::GenericOp op);

  bool isFloat() const;

  /// Whether the input's zero point, if it varies, does so only with indices of
  /// the input that are loops of the result, and not with the column.
  bool isInputZeroPointPerRow() const;

  SmallVector<unsigned> getReductionDims() const;

  /// The static size of a loop, or of several together; or dynamic.
  int64_t getSize(ArrayRef<unsigned> dims) const;

  linalg::GenericOp op;
  /// The weights are the side that moves with `columnDim`, if only one does.
  Factor input, weights;
  /// The sums' initial value, seen through a fill or a broadcast.
  Access initial;
  /// The result's last loop.
  unsigned columnDim = 0;
  SmallVector<int64_t> loopSizes;
};

/// Whether `value` is a constant integer, or a constant of static shape.
bool isStaticConstant(Value value);

/// The weights' zero point, a constant, at each position of `columnDims`.
std::vector<int32_t> getZeroPoints(const SumOfProducts &c,
                                   ArrayRef<unsigned> columnDims);

/// The offset in `access` of each position of `dims`, in row-major order.
std::vector<int64_t> getOffsets(const SumOfProducts &c, const Access &access,
                                ArrayRef<unsigned> dims);

/// The sum of `term` of `access` over the reductions, for each position of the
/// result's loops that move it.
Access sumOverReductions(TensorBuilder &b, const SumOfProducts &c,
                         ArrayRef<Value> sizes, const Access &access,
                         function_ref<Value(Value)> term);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_SUMOFPRODUCTS_H
