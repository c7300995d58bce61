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

/// `getConstantAttr`, of the bytes that `write` puts in place.
inline TypedAttr
buildConstantAttr(RankedTensorType type, StringRef name,
                  function_ref<void(MutableArrayRef<char>)> write) {
  constexpr size_t kLargestCopiedBytes = 1 << 12, kAlignment = 64;
  size_t size = type.getNumElements() * type.getElementTypeBitWidth() / 8;
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(size, kAlignment);
  write(blob.getMutableData());
  if (size <= kLargestCopiedBytes)
    return getConstantAttr(type, blob.getData(), name);
  return DenseResourceElementsAttr::get(type, name, std::move(blob));
}

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_ADOPTEDCONSTANTS_H
