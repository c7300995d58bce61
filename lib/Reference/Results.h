//===- Results.h - Quantizing an op's result --------------------*- C++ -*-===//
//
// Each formula of the dialect ends in `sat(rne(t) + zy)`, where `t` depends on
// the result's scale `sy`. So an op only supplies `t(position, sy)`, and the
// result type decides the rest:
//
//   f32                   t(i, 1)
//   parameters given      sat(rne(t(i, sy)) + zy)
//   parameters chosen     the f32 result, quantized
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_REFERENCE_RESULTS_H
#define QOPS_LIB_REFERENCE_RESULTS_H

#include "Operands.h"

namespace mlir::qops::reference {

/// Puts `t(begin + i, scale)` in `values[i]`. Whole runs keep the loops tight.
using RunFormula = function_ref<void(int64_t begin, float scale,
                                     MutableArrayRef<float> values)>;

LogicalResult setResultByRuns(Evaluator &evaluator, Operation *op,
                              ArrayRef<int64_t> shape, RunFormula formula);

/// Gives `op` the result that `formula(position, scale)` describes.
template <typename Formula>
LogicalResult setResult(Evaluator &evaluator, Operation *op,
                        ArrayRef<int64_t> shape, const Formula &formula) {
  return setResultByRuns(
      evaluator, op, shape,
      [&](int64_t position, float scale, MutableArrayRef<float> values) {
        for (float &value : values)
          value = formula(position++, scale);
      });
}

/// Tensors for the scale and the zero point of a dynamic type, with `ofSlice`
/// of each index along `axis`.
FailureOr<Parts> makeParamTensors(Evaluator &evaluator, MLIRContext *context,
                                  ArrayRef<int64_t> shape,
                                  std::optional<int64_t> axis,
                                  function_ref<AffineParams(int64_t)> ofSlice);

/// The scale and the zero point that `choose_params` gives `reals`.
FailureOr<Parts> chooseParams(Evaluator &evaluator, const Tensor &reals,
                              std::optional<int64_t> axis,
                              numerics::Scheme scheme);

float activate(float value, Activation activation);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_RESULTS_H
