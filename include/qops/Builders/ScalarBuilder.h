//===- ScalarBuilder.h - Arithmetic that reads like a formula ---*- C++ -*-===//

#ifndef QOPS_BUILDERS_SCALARBUILDER_H
#define QOPS_BUILDERS_SCALARBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::qops {

/// Builds `arith` ops, folding as it goes. Each method picks the integer or
/// the float op from its operands' type, and treats integers as signed unless
/// it says otherwise.
class ScalarBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// A constant of any integer or float `type`, or a splat of it.
  Value constant(Type type, double value);
  Value index(int64_t value);
  Value i32(int64_t value);
  Value f32(float value);
  Value boolean(bool value);

  Value add(Value lhs, Value rhs);
  Value sub(Value lhs, Value rhs);
  Value mul(Value lhs, Value rhs);
  /// Integers must not be negative here, or in `rem` and `ceilDiv`.
  Value div(Value lhs, Value rhs);
  /// Floats must not be NaN here, or in `max`.
  Value min(Value lhs, Value rhs);
  Value max(Value lhs, Value rhs);

  Value add(Value lhs, int64_t rhs) { return add(lhs, like(lhs, rhs)); }
  Value mul(Value lhs, int64_t rhs) { return mul(lhs, like(lhs, rhs)); }
  Value div(Value lhs, int64_t rhs) { return div(lhs, like(lhs, rhs)); }
  Value rem(Value lhs, Value rhs);
  Value ceilDiv(Value lhs, int64_t rhs) { return div(add(lhs, rhs - 1), rhs); }

  /// The product of some indices, and the sum of the products of two lists.
  Value product(ArrayRef<Value> indices);
  Value dot(ArrayRef<Value> lhs, ArrayRef<Value> rhs);

  /// The position in a row-major box of `sizes` that has index `flat`.
  SmallVector<Value> delinearize(Value flat, ArrayRef<Value> sizes);

  /// Comparisons with NaN are false.
  Value equal(Value lhs, Value rhs);
  Value less(Value lhs, Value rhs);
  Value lessEqual(Value lhs, Value rhs);
  Value isFinite(Value value);
  /// `0 <= position < size`.
  Value isWithin(Value position, Value size);

  Value both(Value lhs, Value rhs);
  Value either(Value lhs, Value rhs);
  Value select(Value condition, Value ifTrue, Value ifFalse);

  /// Converts between integer, index and float types. `isSigned` tells how to
  /// widen an integer; floats are rounded to nearest or truncated to integers.
  Value convert(Value value, Type type, bool isSigned = true);
  Value toF32(Value value) { return convert(value, getF32Type()); }
  Value toIndex(Value value) { return convert(value, getIndexType()); }

  /// `value` as a constant of the type of `model`.
  Value like(Value model, int64_t value);

  /// An `scf.if` around `body`.
  void when(Value condition, function_ref<void()> body);

  /// An `scf.if` with both branches, or the one that a constant chooses.
  void whenElse(Value condition, function_ref<void()> ifTrue,
                function_ref<void()> ifFalse);

  /// A `select` that runs `compute` only if it is chosen.
  Value valueIf(Value condition, function_ref<Value()> compute,
                Value otherwise);

  /// An `scf.if` that gives the value of one of two computations. If they give
  /// tensors, the second is cast to the type of the first.
  Value branch(Value condition, function_ref<Value()> ifTrue,
               function_ref<Value()> ifFalse);

  using LoopBody = function_ref<SmallVector<Value>(Value, ValueRange)>;

  /// An `scf.for`. `body` gets the induction variable and the carried values,
  /// and returns the next ones.
  SmallVector<Value> loop(Value begin, Value end, int64_t step,
                          ValueRange carried, LoopBody body);

  /// An `scf.for` that carries nothing.
  void loop(Value begin, Value end, int64_t step,
            function_ref<void(Value)> body);
};

/// The bytes from one element of `type` to the next, in memory.
int64_t getStorageBytes(Type type);

inline int64_t getElementBytes(Value value) {
  return getStorageBytes(getElementTypeOrSelf(value));
}

} // namespace mlir::qops

#endif // QOPS_BUILDERS_SCALARBUILDER_H
