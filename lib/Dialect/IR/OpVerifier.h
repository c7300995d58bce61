//===- OpVerifier.h - Checks that the op verifiers share --------*- C++ -*-===//
//
// Every message names the operand, what it got and what was expected.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_IR_OPVERIFIER_H
#define QOPS_LIB_DIALECT_IR_OPVERIFIER_H

#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// A set of element types that an operand may have.
enum ElementKinds : unsigned {
  kNoElements = 0,
  kFloat = 1 << 0,
  kQuantized8 = 1 << 1,
  kQuantized32 = 1 << 2,
  kRowwise = 1 << 3,
  kPlainI32 = 1 << 4,
  kPlainI64 = 1 << 5,
  /// Lets the quantized kinds have an axis.
  kPerAxis = 1 << 6,
  kBlocked = 1 << 7,
  kSubChannel = 1 << 8,
  kQuantized = kQuantized8 | kQuantized32,
  kIndices = kPlainI32 | kPlainI64,
};

/// A tensor, and what messages call it.
struct Named {
  Named(StringRef name, Value value)
      : name(name), type(cast<RankedTensorType>(value.getType())) {}

  StringRef name;
  RankedTensorType type;
};

/// Each check reports its failure on the op and returns false, so that a
/// verifier is one conjunction.
class OpVerifier {
public:
  explicit OpVerifier(Operation *op) : op(op) {}

  /// Starts a message about `tensor`.
  InFlightDiagnostic error(const Named &tensor) const;

  bool hasElements(const Named &tensor, unsigned kinds) const;
  bool hasElementType(const Named &tensor, Type expected) const;
  bool hasRank(const Named &tensor, int64_t rank) const;
  bool hasRankAtLeast(const Named &tensor, int64_t rank) const;
  /// A `?` on either side matches anything.
  bool hasShape(const Named &tensor, ArrayRef<int64_t> expected) const;
  bool hasType(const Named &tensor, Type expected) const;
  bool isAxisOf(int64_t axis, const Named &tensor) const;
  bool isImage(const Named &tensor, Layout layout) const;

  /// The blocked type that `tensor` has or stands for, whose blocks are
  /// `transposed` as asked; null after an error.
  BlockedType getBlocks(const Named &tensor, bool isTransposed) const;

  /// `operands` and the result are all floats, or `operands` are all quantized
  /// per tensor in 8 bits.
  bool areFloatOrQuantized(ArrayRef<Named> operands) const;

  /// The result is of `kinds`, and has `params` only where its type takes them.
  bool hasQuantizedResult(unsigned kinds) const;

  /// `name` is a list of `count` numbers, each at least `min` and small enough
  /// that sizes computed from them cannot overflow.
  bool isSizeList(StringRef name, ArrayRef<int64_t> values, size_t count,
                  int64_t min) const;

  template <typename WindowOp>
  bool hasWindowAttributes(WindowOp windowOp) const {
    return isSizeList("strides", windowOp.getStrides(), 2, 1) &&
           isSizeList("dilations", windowOp.getDilations(), 2, 1) &&
           isSizeList("padding", windowOp.getPadding(), 4, 0);
  }

  /// The result is the image that the op's window makes of its input.
  bool hasWindowedResult(int64_t batch, int64_t channels) const;

  Named result() const { return {"result", op->getResult(0)}; }

private:
  bool isWellFormed(const Named &tensor) const;

  Operation *op;
};

/// The window that an op's attributes describe.
template <typename WindowOp>
Window getWindowOf(WindowOp op, ArrayRef<int64_t> kernel, bool ceilMode) {
  Window window;
  for (auto [i, axis] : llvm::enumerate(window))
    axis = {kernel[i],          op.getStrides()[i],     op.getDilations()[i],
            op.getPadding()[i], op.getPadding()[i + 2], ceilMode};
  return window;
}

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_IR_OPVERIFIER_H
