//===- TensorBuilder.h - linalg ops from index expressions ------*- C++ -*-===//
//
// With `d` the loops, `y[i, j] = x[j, i] * s[i]` is
//
//   b.map(sizes, f32, {{x, {d[1], d[0]}}, {s, {d[0]}}},
//         [&](ValueRange v) { return b.mul(v[0], v[1]); });
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_BUILDERS_TENSORBUILDER_H
#define QOPS_BUILDERS_TENSORBUILDER_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// The sizes of a tensor, as `index` values; the static ones are constants.
using Sizes = SmallVector<Value>;
using Indices = SmallVector<AffineExpr>;

/// A tensor and where each iteration reads it. A scalar is the same for all.
struct Access {
  Value value;
  Indices indices;
};

/// `access` in other loops: `loops` has what stands for each of its own.
Access replaceLoops(const Access &access, ArrayRef<AffineExpr> loops);

class TensorBuilder : public ScalarBuilder {
public:
  using ScalarBuilder::ScalarBuilder;

  using Body = function_ref<Value(ValueRange)>;
  using MultiBody = function_ref<SmallVector<Value>(ValueRange)>;

  /// The expressions of the first `count` loops.
  Indices loops(int64_t count);

  /// `tensor` read at the same position as the result.
  Access each(Value tensor);

  /// Of a tensor or a buffer.
  Value size(Value shaped, int64_t dim);
  Sizes sizes(Value shaped);

  Value empty(ArrayRef<Value> sizes, Type element);
  Value fill(ArrayRef<Value> sizes, Value scalar);

  /// A constant from the raw bytes of its elements.
  Value constantTensor(ArrayRef<int64_t> shape, Type element,
                       ArrayRef<char> bytes, StringRef name);

  /// A `linalg.generic`, in which the loops that `outputs` lack are reductions.
  /// `body` gets the elements of `inputs`, then those of `outputs`.
  SmallVector<Value> generic(ArrayRef<Access> inputs, ArrayRef<Access> outputs,
                             MultiBody body);

  /// A new tensor in which each element is `body` of the elements of `inputs`.
  Value map(ArrayRef<Value> sizes, Type element, ArrayRef<Access> inputs,
            Body body);

  /// Folds `inputs` into `initial`, whose element `body` gets last.
  Value reduce(ArrayRef<Access> inputs, const Access &initial, Body body);

  /// `body` of operands that are each a scalar or one value per channel. The
  /// result is a scalar if they all are, and a constant if they all are.
  Value mapChannels(ValueRange operands, Type element, Body body);

  /// The position in loop `dim`, inside a body.
  Value position(int64_t dim);

  Value extract(Value tensor, ValueRange indices = {});

  /// The corner of `tensor` that has `sizes`.
  Value slice(Value tensor, ArrayRef<Value> sizes);

  Value pad(Value tensor, ArrayRef<Value> before, ArrayRef<Value> after,
            Value scalar);
  Value transpose(Value tensor, ArrayRef<int64_t> permutation);

  /// A dense `buffer` as one of rank 1.
  Value flatten(Value buffer);

  /// The elements of `tensor`, whose shape is static, in `shape`.
  Value reshape(Value tensor, ArrayRef<int64_t> shape);

  /// Merges dimension `dim` with the next one.
  Value merge(Value tensor, int64_t dim);

  /// Splits dimension `dim`, of size `outer * inner`, in two.
  Value split(Value tensor, int64_t dim, Value outer, Value inner);
};

/// The shape that has `sizes`.
SmallVector<int64_t> getStaticShape(ArrayRef<Value> sizes);

} // namespace mlir::qops

#endif // QOPS_BUILDERS_TENSORBUILDER_H
