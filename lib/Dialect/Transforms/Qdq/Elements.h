//===- Elements.h - Formulas that span elementwise ops ----------*- C++ -*-===//
//
// One front end writes a formula as one `linalg.generic`, another as a generic
// for each step, and a third as `arith` ops on tensors. Here an element is a
// scalar in such a body, or a tensor that stands for its own elements, and its
// formula is followed across all three.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_ELEMENTS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_ELEMENTS_H

#include "mlir/IR/Operation.h"

#include <cmath>

namespace mlir::qops {

/// The element of the result of `op`; null unless that is elementwise.
Value getElement(Operation *op);

/// The tensor that has `element` at the position being computed, or null.
Value getAligned(Value element);

/// The `arith` or `math` op that computes `element`, or null.
Operation *getMaker(Value element);

template <typename Op>
Op getMaker(Value element) {
  return dyn_cast_if_present<Op>(getMaker(element));
}

/// The vector that has `element` at the index of the result's `axis`, or null.
Value getVector(Value element, int64_t axis);

/// An element that is constant, or that depends only on one index.
struct Parameter {
  static std::optional<Parameter> of(Value element);

  SmallVector<double> values;
  std::optional<int64_t> axis;
};

/// The value of an element that is the same constant everywhere.
std::optional<double> getUniformConstant(Value element);

/// An element and the parameter that an op of two operands combines it with.
struct WithParameter {
  /// The parameter is the second operand, or either if `op` is commutative.
  static std::optional<WithParameter> of(Operation *op);

  Value element;
  Parameter parameter;
};

/// A float element, limited to an interval by maxima, minima or selects.
struct Limited {
  static Limited of(Value element);

  Value element;
  double low = -INFINITY, high = INFINITY;
  bool keepsNaN = true;
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_ELEMENTS_H
