//===- Constants.h - Constant tensors as raw bytes --------------*- C++ -*-===//
//
// Weights are too large to handle one attribute at a time. This reads and
// writes them as buffers, whether `dense` or `dense_resource`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_CONSTANTS_H
#define QOPS_DIALECT_IR_CONSTANTS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Value.h"

#include <vector>

namespace mlir::qops {

/// The row-major elements of a constant whose elements are whole bytes.
class ConstantData {
public:
  /// None if `attribute` is of another kind, a splat of more than 2 GiB, or a
  /// resource whose data is missing or of the wrong size.
  static std::optional<ConstantData> of(Attribute attribute);

  /// The data of a constant op, seen through casts and reshapes of builtin
  /// tensors.
  static std::optional<ConstantData> of(Value value);

  ArrayRef<char> getBytes() const {
    return owned.empty() ? borrowed : ArrayRef<char>(owned);
  }

  template <typename T>
  ArrayRef<T> getElements() const {
    ArrayRef<char> bytes = getBytes();
    return {reinterpret_cast<const T *>(bytes.data()),
            bytes.size() / sizeof(T)};
  }

private:
  ArrayRef<char> borrowed;
  /// Holds an expanded splat, or a copy of misaligned data.
  std::vector<char> owned;
};

/// An attribute with a copy of `bytes`. A large one is a resource whose name
/// starts with `name`, since dense attributes are hashed and never freed.
TypedAttr getConstantAttr(RankedTensorType type, ArrayRef<char> bytes,
                          StringRef name);

/// The bytes of an array of numbers.
template <typename Array>
ArrayRef<char> asBytes(const Array &values) {
  return {reinterpret_cast<const char *>(values.data()),
          values.size() * sizeof(*values.data())};
}

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_CONSTANTS_H
