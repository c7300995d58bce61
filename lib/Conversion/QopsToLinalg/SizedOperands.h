//===- SizedOperands.h - Operands whose sizes others fix --------*- C++ -*-===//

#ifndef QOPS_LIB_CONVERSION_QOPSTOLINALG_SIZEDOPERANDS_H
#define QOPS_LIB_CONVERSION_QOPSTOLINALG_SIZEDOPERANDS_H

#include "OpLowering.h"

namespace mlir::qops {

/// The plain operand `value`, checked to have `sizes`. A static 1 among its
/// first `stretching` dimensions fits any size.
inline Value readWithSizes(OpLowering &b, StringRef name, Value value,
                           ArrayRef<Value> sizes, size_t stretching = 0) {
  Value data = b.read(value).data;
  Sizes checked = b.sizes(data);
  for (auto [dim, size] : llvm::enumerate(checked))
    if (dim >= stretching ||
        cast<ShapedType>(value.getType()).getDimSize(dim) != 1)
      size =
          b.unify(size, sizes[dim],
                  name + " dimension " + Twine(dim) + " is {0}, expected {1}");
  return b.refine(data, checked);
}

/// The element of `tensor` at `indices`, where its static 1s stretch.
inline Value extractBroadcast(OpLowering &b, Value tensor, Sizes indices) {
  for (auto [size, index] :
       llvm::zip_equal(cast<ShapedType>(tensor.getType()).getShape(), indices))
    if (size == 1)
      index = b.index(0);
  return b.extract(tensor, indices);
}

} // namespace mlir::qops

#endif // QOPS_LIB_CONVERSION_QOPSTOLINALG_SIZEDOPERANDS_H
