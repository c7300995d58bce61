//===- Tensor.h - A tensor in host memory -----------------------*- C++ -*-===//

#ifndef QOPS_REFERENCE_TENSOR_H
#define QOPS_REFERENCE_TENSOR_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace mlir::qops {

/// Row-major elements of a builtin integer, index or float type. Copies of a
/// `Tensor` share its bytes, so write to one only before handing it on.
class Tensor {
public:
  Tensor() = default;

  /// A tensor of zeros, aligned to 64 bytes. Fails on an unsupported element
  /// type, a negative size, or more bytes than there is memory for.
  static llvm::Expected<Tensor> allocate(Type elementType,
                                         ArrayRef<int64_t> shape);

  /// A read-only view of `data`, which is aligned for its elements and outlives
  /// the tensor and its copies.
  static Tensor borrow(Type elementType, ArrayRef<int64_t> shape,
                       const void *data);

  /// The value of a scalar, `dense` or `dense_resource` constant. It may borrow
  /// the attribute's bytes.
  static llvm::Expected<Tensor> of(TypedAttr attribute);

  /// The bytes that one element takes (one for `i1`, eight for `index`), or 0
  /// for a type that a tensor cannot hold.
  static size_t getElementSize(Type elementType);

  /// A tensor with its own copy of the bytes.
  llvm::Expected<Tensor> clone() const;

  /// The same bytes under another shape or element type of the same size.
  Tensor reshape(ArrayRef<int64_t> newShape) const;
  Tensor bitcast(Type newElementType) const;

  /// This tensor as a value of `type`, a ranked tensor or a scalar type of
  /// builtin elements. An integer matches its signless type, 8-bit ones match
  /// each other, and `i64` matches `index`. The error completes a sentence:
  /// "has dimensions [2], expected [3]".
  llvm::Expected<Tensor> conformTo(Type type) const;

  Type getElementType() const { return elementType; }
  ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getRank() const { return static_cast<int64_t>(shape.size()); }
  size_t getElementSize() const { return elementSize; }
  int64_t getNumElements() const { return numElements; }
  RankedTensorType getType() const {
    return RankedTensorType::get(shape, elementType);
  }

  /// Whether no other tensor, and no lender, can see the bytes.
  bool isSoleOwner() const { return owner.use_count() == 1; }

  ArrayRef<char> getBytes() const { return getElements<char>(); }
  MutableArrayRef<char> getMutableBytes() { return getMutableElements<char>(); }

  template <typename T>
  ArrayRef<T> getElements() const {
    return {reinterpret_cast<const T *>(data), numBytes / sizeof(T)};
  }
  template <typename T>
  MutableArrayRef<T> getMutableElements() {
    return {reinterpret_cast<T *>(data), numBytes / sizeof(T)};
  }

private:
  Type elementType;
  SmallVector<int64_t, 5> shape;
  int64_t numElements = 0;
  size_t elementSize = 0, numBytes = 0;
  char *data = nullptr;
  /// Null where the bytes are borrowed.
  std::shared_ptr<void> owner;
};

} // namespace mlir::qops

#endif // QOPS_REFERENCE_TENSOR_H
