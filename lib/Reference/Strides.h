//===- Strides.h - Walking and copying tensors by strides -------*- C++ -*-===//
//
// A transpose, a slice, a pad and a concat are all one copy between two views.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_REFERENCE_STRIDES_H
#define QOPS_LIB_REFERENCE_STRIDES_H

#include "qops/Reference/Tensor.h"

namespace mlir::qops::reference {

using Shape = SmallVector<int64_t, 5>;

/// Maps an index to a position among a tensor's elements.
struct View {
  /// The row-major view of a whole tensor.
  static View of(ArrayRef<int64_t> shape);

  /// The view of a tensor of `shape` that is broadcast to `rank` dimensions.
  static View broadcasting(ArrayRef<int64_t> shape, size_t rank);

  /// This view, starting at `index`.
  View from(ArrayRef<int64_t> index) const { return {strides, at(index)}; }

  int64_t at(ArrayRef<int64_t> index) const {
    int64_t position = offset;
    for (size_t dim = 0; dim < index.size(); ++dim)
      position += index[dim] * strides[dim];
    return position;
  }

  /// The position of the index that comes `ordinal`th in `shape`.
  int64_t atOrdinal(int64_t ordinal, ArrayRef<int64_t> shape) const;

  Shape strides;
  int64_t offset = 0;
};

/// Calls `visit` on each index of `shape` in row-major order, until it fails.
LogicalResult
tryEachIndex(ArrayRef<int64_t> shape,
             function_ref<LogicalResult(ArrayRef<int64_t>)> visit);
void forEachIndex(ArrayRef<int64_t> shape,
                  function_ref<void(ArrayRef<int64_t>)> visit);

/// Calls `visit` with an unsigned integer as wide as an element of `tensor`.
template <typename Visitor>
void visitWordType(const Tensor &tensor, const Visitor &visit) {
  switch (tensor.getElementSize()) {
  case 1:
    return visit(uint8_t());
  case 2:
    return visit(uint16_t());
  case 4:
    return visit(uint32_t());
  default:
    return visit(uint64_t());
  }
}

/// `target[to.at(i)] = source[from.at(i)]` for each index `i` of `shape`.
void copyElements(ArrayRef<int64_t> shape, const Tensor &source,
                  const View &from, Tensor &target, const View &to);

/// Dimension `i` of the result is dimension `permutation[i]` of `source`.
llvm::Expected<Tensor> transpose(const Tensor &source,
                                 ArrayRef<int64_t> permutation);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_STRIDES_H
