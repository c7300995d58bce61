//===- AdoptedConstants.h - Constants made without a copy -------*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_ADOPTEDCONSTANTS_H
#define QOPS_DIALECT_IR_ADOPTEDCONSTANTS_H

#include "mlir/IR/AsmState.h"
#include "qops/Dialect/IR/Constants.h"

namespace mlir::qops {

/// `getConstantAttr`, but large `values` are taken over and not copied.
template <typename T>
TypedAttr adoptConstantAttr(RankedTensorType type, std::vector<T> values,
                            StringRef name) {
  constexpr size_t kLargestCopiedBytes = 1 << 20;
  ArrayRef<char> bytes = asBytes(values);
  if (bytes.size() <= kLargestCopiedBytes)
    return getConstantAttr(type, bytes, name);
  return DenseResourceElementsAttr::get(
      type, name,
      UnmanagedAsmResourceBlob::allocateWithAlign(
          bytes, alignof(std::max_align_t),
          [owner = std::move(values)](void *, size_t, size_t) {},
          /*dataIsMutable=*/true));
}

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_ADOPTEDCONSTANTS_H
