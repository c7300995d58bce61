//===- WeightedOps.cpp - Conv, FC and matmul ------------------------------===//
//
// Three steps, which the integer and float forms share:
//
//   1. Factors: each operand less its zero point, so that padding is 0.
//   2. Sums: dot products of factors that lie side by side in memory.
//   3. Epilogue: an integer op's bias, and the result's quantization.
//
//===----------------------------------------------------------------------===//

#include "FloatSums.h"
#include "Images.h"
#include "Results.h"
#include "Shapes.h"
#include "qops/Numerics/HalfFloats.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

namespace {
/// `q - z` is within 255 of 0, and the sum wraps.
struct Integers {
  using Factor = int16_t;
  using Accumulator = uint32_t;
  using Sum = int32_t;
  static Type getSumType(MLIRContext *context) {
    return IntegerType::get(context, 32);
  }
};

/// For `wide_sums`.
struct WideIntegers {
  using Factor = int16_t;
  using Accumulator = int64_t;
  using Sum = int64_t;
  static Type getSumType(MLIRContext *context) {
    return IntegerType::get(context, 64);
  }
};

/// A sum is a chain, which starts from the bias.
struct Floats {
  using Factor = float;
  using Sum = float;
  static Type getSumType(MLIRContext *context) {
    return Float32Type::get(context);
  }
};

struct Sums {
  /// In the shape of the result.
  Tensor values;
  /// From an index of the result to its output channel.
  View channels;
};
} // namespace

//===----------------------------------------------------------------------===//
// Factors
//===----------------------------------------------------------------------===//

static float roundOperand(WeightedOpInterface op, float value) {
  auto fullyConnected = dyn_cast<FullyConnectedOp>(*op);
  if (!fullyConnected || !fullyConnected.getRoundOperands())
    return value;
  return (fullyConnected.getRoundOperands() == HalfFormat::F16
              ? numerics::kF16
              : numerics::kBF16)
      .round(value);
}

static FailureOr<Tensor> getFactors(Evaluator &evaluator,
                                    WeightedOpInterface op, Value value) {
  Operand operand(evaluator, value);
  FailureOr<Tensor> factors = evaluator.allocate(
      operand.isFloat() ? operand.data.getElementType()
                        : IntegerType::get(op.getContext(), 16),
      operand.getShape());
  if (failed(factors))
    return failure();
  for (int64_t i : llvm::seq(factors->getNumElements())) {
    if (operand.isFloat())
      factors->getMutableElements<float>()[i] =
          roundOperand(op, operand.getReal(i));
    else
      factors->getMutableElements<int16_t>()[i] = static_cast<int16_t>(
          operand.getCode(i) - operand.params.ofElement(i).zeroPoint);
  }
  return factors;
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

/// Room for the sums, whose last dimension is the channel. Those of floats hold
/// the bias.
template <typename Kind>
static FailureOr<Tensor> startSums(Evaluator &evaluator, WeightedOpInterface op,
                                   ArrayRef<int64_t> shape) {
  FailureOr<Tensor> sums =
      evaluator.allocate(Kind::getSumType(op.getContext()), shape);
  if (failed(sums) || !std::is_same_v<Kind, Floats> || !op.getBias())
    return sums;
  Tensor bias = evaluator.get(op.getBias());
  if (failed(evaluator.expectShape("bias", bias.getShape(), shape.back())))
    return failure();
  for (auto [i, sum] : llvm::enumerate(sums->getMutableElements<float>()))
    sum = roundOperand(op, bias.getElements<float>()[i % shape.back()]);
  return sums;
}

/// Multiplies the vector `x` by `count` rows of `w`. Each has the elements of
/// the reduction `loops`.
template <typename Kind, typename Factor = typename Kind::Factor>
static void multiply(const Factor *x, const Factor *w, int64_t count,
                     ArrayRef<int64_t> loops, typename Kind::Sum *sums) {
  int64_t depth = llvm::product_of(loops);
  Blocks blocks(loops, kBlockTerms);
  for (int64_t row = 0; row < count; ++row, w += depth) {
    if constexpr (std::is_same_v<Kind, Floats>) {
      Chain sum(blocks, sums[row]);
      for (int64_t k = 0; k < depth; ++k)
        sum.add(k, x[k], w[k]);
      sums[row] = sum.get();
    } else {
      using Accumulator = typename Kind::Accumulator;
      Accumulator sum = 0;
      for (int64_t k = 0; k < depth; ++k)
        sum += static_cast<Accumulator>(x[k]) * static_cast<Accumulator>(w[k]);
      sums[row] = static_cast<typename Kind::Sum>(sum);
    }
  }
}

/// Convolves in NHWC. For each pixel and group, the window is copied out in the
/// order of a filter's elements.
template <typename Kind, typename Factor = typename Kind::Factor>
static void convolve(const Tensor &image, const Tensor &filters,
                     const FilterShape &filter, const Window &window,
                     Tensor &sums) {
  View pixels = View::of(image.getShape()), outputs = View::of(sums.getShape());
  ArrayRef<int64_t> shape = sums.getShape();
  int64_t inputs = filter.inputsPerGroup;
  int64_t depth = window[0].kernel * window[1].kernel * inputs;
  std::vector<Factor> patch(depth);
  forEachIndex({shape[0], shape[1], shape[2], filter.groups}, [&](auto index) {
    int64_t sample = index[0], group = index[3];
    Taps rows(window[0], index[1], 0, image.getShape()[1]);
    Taps columns(window[1], index[2], 0, image.getShape()[2]);
    llvm::fill(patch, 0);
    for (int64_t row : rows.getIndices())
      for (int64_t column : columns.getIndices())
        std::copy_n(image.getElements<Factor>().data() +
                        pixels.at({sample, rows.locate(row),
                                   columns.locate(column), group * inputs}),
                    inputs,
                    patch.data() + (row * window[1].kernel + column) * inputs);

    int64_t channel = group * filter.outputsPerGroup;
    int64_t firstFilter =
        (filter.perSample ? sample * filter.getOutputChannels() : 0) + channel;
    multiply<Kind>(patch.data(),
                   filters.getElements<Factor>().data() + firstFilter * depth,
                   filter.outputsPerGroup,
                   {window[0].kernel, window[1].kernel, inputs},
                   sums.getMutableElements<typename Kind::Sum>().data() +
                       outputs.at({sample, index[1], index[2], channel}));
  });
}

template <typename Kind>
static FailureOr<Sums> sumConv(Evaluator &evaluator, ConvOpInterface op,
                               const Tensor &x, Tensor w) {
  Layout layout = op.getLayout();
  ImageAxes axes = ImageAxes::of(layout);
  FilterShape filter = op.getFilterShape();
  int64_t batch = x.getShape()[0];
  if (failed(checkImage(evaluator, x.getShape(), layout)))
    return failure();
  if (axes.getChannels(x.getShape()) != filter.getInputChannels())
    return evaluator.fail("input's channel dimension holds {0}, expected {1} "
                          "for the weights",
                          axes.getChannels(x.getShape()),
                          filter.getInputChannels());
  if (filter.perSample) {
    if (w.getShape()[0] != batch)
      return evaluator.fail(
          "weights have batch dimension {0}, expected the input's {1}",
          w.getShape()[0], batch);
    Shape stacked(w.getShape().drop_front());
    stacked[0] *= batch;
    w = w.reshape(stacked);
  }
  auto size = countWindows(evaluator, x.getShape(), layout, op.getWindow());
  if (failed(size))
    return failure();

  FailureOr<Tensor> image = convertLayout(evaluator, x, layout, Layout::NHWC);
  FailureOr<Tensor> filters =
      convertLayout(evaluator, w, filter.layout, Layout::NHWC);
  FailureOr<Tensor> sums = startSums<Kind>(
      evaluator, cast<WeightedOpInterface>(*op),
      {batch, (*size)[0], (*size)[1], filter.getOutputChannels()});
  if (failed(image) || failed(filters) || failed(sums))
    return failure();
  if (sums->getNumElements() != 0)
    convolve<Kind>(*image, *filters, filter, op.getWindow(), *sums);
  sums = convertLayout(evaluator, *sums, Layout::NHWC, layout);
  if (failed(sums))
    return failure();

  View channels{Shape(axes.getRank(), 0)};
  channels.strides[axes.channel] = axes.block;
  if (axes.isBlocked())
    channels.strides.back() = 1;
  return Sums{*sums, channels};
}

/// Multiplies `[..., M, K]` by `[..., N, K]`, broadcast to `batch`, into a
/// result of `shape`.
template <typename Kind, typename Factor = typename Kind::Factor>
static FailureOr<Sums> sumMatrices(Evaluator &evaluator, WeightedOpInterface op,
                                   const Tensor &x, const Tensor &w,
                                   Shape batch, ArrayRef<int64_t> shape) {
  int64_t depth = x.getShape().back(), columns = w.getShape().end()[-2];
  if (depth != w.getShape().back())
    return evaluator.fail("input has a last dimension of {0}, expected the "
                          "weights' {1} input channels",
                          depth, w.getShape().back());
  FailureOr<Tensor> sums = startSums<Kind>(evaluator, op, shape);
  if (failed(sums))
    return failure();

  View inX = View::broadcasting(x.getShape(), batch.size() + 2);
  View inW = View::broadcasting(w.getShape(), batch.size() + 2);
  auto *sum = sums->template getMutableElements<typename Kind::Sum>().data();
  batch.push_back(columns == 0 ? 0 : x.getShape().end()[-2]);
  forEachIndex(batch, [&](ArrayRef<int64_t> row) {
    multiply<Kind>(x.getElements<Factor>().data() + inX.at(row),
                   w.getElements<Factor>().data() + inW.at(row.drop_back()),
                   columns, depth, sum);
    sum += columns;
  });

  View channels{Shape(shape.size(), 0)};
  if (std::optional<int64_t> axis = op.getResultChannelAxis())
    channels.strides[*axis] = 1;
  return Sums{*sums, channels};
}

template <typename Kind>
static FailureOr<Sums> sumFullyConnected(Evaluator &evaluator,
                                         WeightedOpInterface op,
                                         const Tensor &x, const Tensor &w) {
  Shape shape(x.getShape());
  Tensor rows =
      x.reshape({llvm::product_of(x.getShape().drop_back()), shape.back()});
  shape.back() = w.getShape()[0];
  return sumMatrices<Kind>(evaluator, op, rows, w, {}, shape);
}

template <typename Kind>
static FailureOr<Sums> sumMatmul(Evaluator &evaluator, WeightedOpInterface op,
                                 Tensor x, Tensor w) {
  FailureOr<Shape> batch =
      broadcast(evaluator, op.getInput(), op.getWeights(), /*ignored=*/2);
  if (failed(batch))
    return failure();
  Shape shape = *batch;
  if (x.getRank() == 1)
    x = x.reshape({1, x.getNumElements()});
  else
    shape.push_back(x.getShape().end()[-2]);
  if (w.getRank() == 1)
    w = w.reshape({w.getNumElements(), 1});
  else
    shape.push_back(w.getShape().back());

  auto permutation = llvm::to_vector(llvm::seq(w.getRank()));
  std::reverse(permutation.end() - 2, permutation.end());
  FailureOr<Tensor> columns = evaluator.check(transpose(w, permutation));
  if (failed(columns))
    return failure();
  return sumMatrices<Kind>(evaluator, op, x, *columns, *batch, shape);
}

template <typename Kind>
static FailureOr<Sums> getSums(Evaluator &evaluator, WeightedOpInterface op) {
  FailureOr<Tensor> x = getFactors(evaluator, op, op.getInput());
  FailureOr<Tensor> w = getFactors(evaluator, op, op.getWeights());
  if (failed(x) || failed(w))
    return failure();
  if (auto conv = dyn_cast<ConvOpInterface>(*op))
    return sumConv<Kind>(evaluator, conv, *x, *w);
  return isa<MatmulOp>(op) ? sumMatmul<Kind>(evaluator, op, *x, *w)
                           : sumFullyConnected<Kind>(evaluator, op, *x, *w);
}

//===----------------------------------------------------------------------===//
// Epilogue
//===----------------------------------------------------------------------===//

namespace {
class Epilogue {
public:
  Epilogue(Evaluator &evaluator, WeightedOpInterface op, Sums sums)
      : evaluator(evaluator), op(op), sums(std::move(sums)),
        x(evaluator, op.getInput()), w(evaluator, op.getWeights()) {
    if (std::optional<int64_t> axis = op.getWeightChannelAxis())
      channels = w.getShape()[*axis];
    if (op.getBias())
      bias = evaluator.get(op.getBias());
  }

  LogicalResult run();

private:
  int64_t getChannel(int64_t position) const {
    return sums.channels.atOrdinal(position, sums.values.getShape());
  }

  /// The scale of an input with an axis, for the result at `position`.
  float getRowScale(int64_t position) {
    // Both end in the same dimensions, but for the summed one and the columns.
    ArrayRef<int64_t> shape = sums.values.getShape();
    int64_t fromEnd = x.data.getRank() - *x.quantization->axis -
                      (op.getWeightChannelAxis() ? 0 : 1);
    int64_t axis = static_cast<int64_t>(shape.size()) - fromEnd;
    return x.params.ofSlice(position / getRunLength(shape, axis) % shape[axis])
        .scale;
  }

  float getAccumulatorScale(int64_t channel) const {
    return x.params.ofSlice().scale * w.params.ofSlice(channel).scale;
  }

  LogicalResult checkAccumulatorScales(Value value, StringRef name);
  LogicalResult setAccumulators();

  Evaluator &evaluator;
  WeightedOpInterface op;
  Sums sums;
  Operand x, w;
  int64_t channels = 1;
  std::optional<Tensor> bias;
};
} // namespace

LogicalResult Epilogue::checkAccumulatorScales(Value value, StringRef name) {
  std::optional<Quantization> q = Quantization::of(value.getType());
  if (!q || q->isDynamic)
    return success();
  for (int64_t channel :
       llvm::seq(q->axis || w.quantization->axis ? channels : 1))
    if (!isAccumulatorScale(q->getScale(channel), getAccumulatorScale(channel)))
      return evaluator.fail("{0} has scale {1:e} for channel {2}, expected the "
                            "input's times the weights', {3:e}",
                            name, q->getScale(channel), channel,
                            getAccumulatorScale(channel));
  return success();
}

LogicalResult Epilogue::setAccumulators() {
  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = sums.values.getShape();
  std::optional<Quantization> q = Quantization::of(result.getType());
  if (q && q->isStatic() &&
      (failed(Params::check(evaluator, *q, shape, {})) ||
       failed(checkAccumulatorScales(result, "result"))))
    return failure();
  if (!q || q->isStatic())
    return evaluator.set(result, sums.values);
  FailureOr<Parts> parts = makeParamTensors(
      evaluator, op.getContext(), shape, q->axis, [&](int64_t channel) {
        return AffineParams{getAccumulatorScale(channel), 0};
      });
  if (failed(parts))
    return failure();
  parts->insert(parts->begin(), sums.values);
  return evaluator.set(result, *parts);
}

LogicalResult Epilogue::run() {
  if (bias &&
      (failed(evaluator.expectShape("bias", bias->getShape(), channels)) ||
       failed(checkAccumulatorScales(op.getBias(), "bias"))))
    return failure();
  ArrayRef<int64_t> shape = sums.values.getShape();
  bool hasFloatBias = bias && bias->getElementType().isF32();
  if (x.isFloat())
    return setResult(evaluator, op, shape, [&](int64_t i, float) {
      return sums.values.getElements<float>()[i];
    });

  if (bias && !hasFloatBias)
    for (int64_t i : llvm::seq(sums.values.getNumElements()))
      sums.values.getMutableElements<uint32_t>()[i] +=
          bias->getElements<uint32_t>()[getChannel(i)];
  if (getStoredType(op->getResult(0)).isInteger(32))
    return setAccumulators();
  return setResult(evaluator, op, shape, [&](int64_t i, float sy) {
    int64_t channel = getChannel(i);
    float acc = sums.values.getElementType().isInteger(64)
                    ? static_cast<float>(sums.values.getElements<int64_t>()[i])
                    : static_cast<float>(sums.values.getElements<int32_t>()[i]);
    float m = x.quantization->axis
                  ? getRowScale(i) * (w.params.ofSlice(channel).scale / sy)
                  : getAccumulatorScale(channel) / sy;
    return hasFloatBias
               ? std::fma(acc, m, bias->getElements<float>()[channel] / sy)
               : acc * m;
  });
}

Outcome reference::evaluateWeightedOp(Evaluator &evaluator, Operation *op) {
  auto weighted = dyn_cast<WeightedOpInterface>(op);
  if (!weighted)
    return std::nullopt;
  auto matmul = dyn_cast<MatmulOp>(op);
  FailureOr<Sums> sums = weighted.getInput().getType().getElementType().isF32()
                             ? getSums<Floats>(evaluator, weighted)
                         : matmul && matmul.getWideSums()
                             ? getSums<WideIntegers>(evaluator, weighted)
                             : getSums<Integers>(evaluator, weighted);
  if (failed(sums))
    return failure();
  return Epilogue(evaluator, weighted, std::move(*sums)).run();
}
