//===- Results.cpp - Quantizing an op's result ----------------------------===//

#include "Results.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

FailureOr<Parts> reference::makeParamTensors(
    Evaluator &evaluator, MLIRContext *context, ArrayRef<int64_t> shape,
    std::optional<int64_t> axis, function_ref<AffineParams(int64_t)> ofSlice) {
  ArrayRef<int64_t> count = axis ? shape.slice(*axis, 1) : ArrayRef<int64_t>();
  FailureOr<Tensor> scales =
      evaluator.allocate(Float32Type::get(context), count);
  if (failed(scales))
    return failure();
  FailureOr<Tensor> zeroPoints =
      evaluator.allocate(IntegerType::get(context, 32), count);
  if (failed(zeroPoints))
    return failure();
  for (int64_t i : llvm::seq(scales->getNumElements())) {
    AffineParams params = ofSlice(i);
    scales->getMutableElements<float>()[i] = params.scale;
    zeroPoints->getMutableElements<int32_t>()[i] = params.zeroPoint;
  }
  return Parts{*scales, *zeroPoints};
}

FailureOr<Parts> reference::chooseParams(Evaluator &evaluator,
                                         const Tensor &reals,
                                         std::optional<int64_t> axis,
                                         numerics::Scheme scheme) {
  ArrayRef<int64_t> shape = reals.getShape();
  ArrayRef<float> values = reals.getElements<float>();
  int64_t run = getRunLength(shape, axis);
  // One pass in memory order, whichever the axis. An empty tensor has no slices
  // to look at, however many it has.
  std::vector<numerics::RealRange> ranges(axis && !values.empty() ? shape[*axis]
                                                                  : 1);
  for (size_t begin = 0, slice = 0; begin < values.size(); begin += run) {
    ranges[slice].include(&values[begin], run);
    slice = slice + 1 == ranges.size() ? 0 : slice + 1;
  }
  return makeParamTensors(evaluator, reals.getElementType().getContext(), shape,
                          axis, [&](int64_t slice) {
                            return numerics::chooseParams(
                                ranges[values.empty() ? 0 : slice], scheme);
                          });
}

float reference::activate(float value, Activation activation) {
  if (activation != Activation::None)
    value = numerics::maximum(value, 0.0F);
  return activation == Activation::Relu6 ? numerics::minimum(value, 6.0F)
                                         : value;
}

/// `range`, narrowed to the codes of the values that `activation` lets through.
static CodeRange activate(CodeRange range, AffineParams params,
                          Activation activation) {
  if (activation == Activation::Relu6)
    range.max = numerics::quantize(6, params, range);
  if (activation != Activation::None)
    range.min = params.zeroPoint;
  return range;
}

/// Rounds `formula` to codes, and sets the result to them and `dynamic`.
static LogicalResult setCodes(Evaluator &evaluator, Value result,
                              ArrayRef<int64_t> shape, ArrayRef<Tensor> dynamic,
                              Activation activation, RunFormula formula) {
  Quantization q = *Quantization::of(result.getType());
  if (failed(Params::check(evaluator, q, shape, dynamic)))
    return failure();
  FailureOr<Tensor> codes = evaluator.allocate(getStoredType(result), shape);
  if (failed(codes))
    return failure();

  Params params(q, shape, dynamic);
  int64_t run = params.getRunLength();
  std::array<float, 1024> buffer;
  auto fill = [&](auto *code) {
    for (int64_t begin = 0; begin < codes->getNumElements();) {
      auto values = MutableArrayRef(buffer).take_front(run - begin % run);
      AffineParams own = params.ofElement(begin);
      CodeRange range = ::activate(getCodeRange(q), own, activation);
      formula(begin, own.scale, values);
      for (float value : values)
        *code++ = numerics::roundAndSaturate(value, own.zeroPoint, range);
      begin += static_cast<int64_t>(values.size());
    }
  };
  if (q.is8Bit())
    fill(codes->getMutableElements<uint8_t>().data());
  else
    fill(codes->getMutableElements<int32_t>().data());

  Parts parts = {*codes};
  llvm::append_range(parts, dynamic);
  return evaluator.set(result, parts);
}

LogicalResult reference::setResultByRuns(Evaluator &evaluator, Operation *op,
                                         ArrayRef<int64_t> shape,
                                         RunFormula formula) {
  Value result = op->getResult(0);
  auto quantizing = dyn_cast<QuantizingOpInterface>(op);
  Activation activation =
      quantizing ? quantizing.getActivation() : Activation::None;
  std::optional<Quantization> q = Quantization::of(result.getType());
  if (q && q->isStatic())
    return setCodes(evaluator, result, shape, {}, activation, formula);
  if (q && quantizing.getScale())
    return setCodes(evaluator, result, shape,
                    {evaluator.get(quantizing.getScale()),
                     evaluator.get(quantizing.getZeroPoint())},
                    activation, formula);

  FailureOr<Tensor> reals =
      evaluator.allocate(Float32Type::get(op->getContext()), shape);
  if (failed(reals))
    return failure();
  MutableArrayRef<float> values = reals->getMutableElements<float>();
  formula(0, 1, values);
  if (activation != Activation::None)
    for (float &value : values)
      value = activate(value, activation);
  if (!q)
    return evaluator.set(result, *reals);

  FailureOr<Parts> chosen =
      chooseParams(evaluator, *reals, q->axis, {q->isSigned()});
  if (failed(chosen))
    return failure();
  return setCodes(
      evaluator, result, shape, *chosen, Activation::None,
      [&](int64_t position, float scale, MutableArrayRef<float> steps) {
        for (float &step : steps)
          step = values[position++] / scale;
      });
}
