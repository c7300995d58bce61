//===- Output.h - From a real value to an op's result -----------*- C++ -*-===//
//
// Every quantizing op computes some `t`, its real result over `sy`, and ends in
// `sat(rne(t) + zy)`. Where the result is `f32`, or its parameters are yet to
// be chosen, `sy` is 1 and `t` itself is stored.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CONVERSION_QOPSTOLINALG_OUTPUT_H
#define QOPS_LIB_CONVERSION_QOPSTOLINALG_OUTPUT_H

#include "OpLowering.h"

namespace mlir::qops {

class Output {
public:
  /// The result of the op that `b` lowers, which has these sizes.
  Output(OpLowering &b, Sizes sizes);

  const Sizes &getSizes() const { return sizes; }

  /// `sy`: a scalar unless the result has an axis.
  Value getScale() const { return target.scale; }

  /// `sy`, as an input of `map`.
  Access readScale() const;

  /// A tensor of `sizes` that holds the result for the `t` that `body`
  /// computes.
  Value map(ArrayRef<Value> sizes, SmallVector<Access> inputs, bool mayBeNaN,
            TensorBuilder::Body body);

  /// The parts of the result, from what `map` made.
  Parts finish(Value tensor);

  /// `finish` of `map` over the whole result.
  Parts compute(SmallVector<Access> inputs, bool mayBeNaN,
                TensorBuilder::Body body) {
    return finish(map(sizes, std::move(inputs), mayBeNaN, body));
  }

private:
  Value activate(Value t);

  OpLowering &b;
  Sizes sizes;
  Activation activation = Activation::None;
  /// Without a quantization where `t` itself is stored.
  Operand target;
  /// Set where the parameters are chosen from the data.
  std::optional<Quantization> chosen;
};

/// `rne(t)` as an `i32`, clamped between two whole-numbered floats. Clamping
/// first gives the same value, and keeps the conversion in range.
Value roundClamped(ScalarBuilder &b, Value t, Value low, Value high);

struct ParamsRequest {
  Storage storage;
  std::optional<int64_t> axis;
  bool isSymmetric = false;
  bool reducesRange = false;
};

/// The scale and zero point tensors of `qops.choose_params`.
Parts chooseParams(OpLowering &b, Value tensor, const ParamsRequest &request);

} // namespace mlir::qops

#endif // QOPS_LIB_CONVERSION_QOPSTOLINALG_OUTPUT_H
