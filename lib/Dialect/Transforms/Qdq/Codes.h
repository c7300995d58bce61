//===- Codes.h - The codes behind a float operand ---------------*- C++ -*-===//
//
// Front ends dequantize first, and then reshape, flip, slice or pad for the
// sake of a conv. The same moves, made on the codes, give its integer operand.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_CODES_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_CODES_H

#include "Dimensions.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

class Codes {
public:
  /// Follows `real` back through moves, up to a dequantize if there is one.
  explicit Codes(const LetteredTensor &real);

  /// Where the moves start: the result of the dequantize, or any other tensor.
  Value getStart() const { return start; }
  bool isDequantized() const;

  /// The quantized axis, if its parameters change along no other loops than
  /// `channels`. Otherwise an axis that no tensor has.
  int64_t findAxisAlong(StringRef channels, const LoopSizes &sizes) const;

  /// The quantized tensor with the dimensions `to`. Of these, `channels` takes
  /// the place of a quantized axis.
  Value emit(ImplicitLocOpBuilder &b, const Dimensions &to,
             const LoopSizes &sizes, StringRef channels = {}) const;

  /// The quantized tensor in the dimensions of the float one. It must have no
  /// axis.
  Value emit(ImplicitLocOpBuilder &b) const {
    return emit(b, real.dims, LoopSizes());
  }

private:
  /// Which parameters an element has: `offset` plus its indices times these.
  struct Strides {
    SmallVector<int64_t> steps;
    int64_t offset = 0;
  };

  static std::optional<Strides> follow(Operation *move, Strides strides);
  std::optional<Strides> findStrides() const;
  /// The index of the parameters at each position along `channels`.
  SmallVector<int64_t> listParameters(StringRef channels,
                                      const LoopSizes &sizes) const;

  LetteredTensor real;
  Value start;
  /// In the order in which they run.
  SmallVector<Operation *> moves;
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_CODES_H
