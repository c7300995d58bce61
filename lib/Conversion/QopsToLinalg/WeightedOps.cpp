//===- WeightedOps.cpp - Lowering conv, FC and matmul ---------------------===//
//
// Each op only says where its input and weights are read. All become the same
// two `linalg.generic`s, a contraction and an epilogue:
//
//   acc[i]  = bias[channel] + sum over k of (x[i, k] - zx) * (w[i, k] - zw)
//   y[i]    = sat(rne(f32(acc[i]) * m[channel]) + zy)
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"
#include "Output.h"
#include "Windows.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Numerics/HalfFloats.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The loops of a contraction. Those of the result come first.
struct SumLoops {
  Access input, weights;
  /// The sizes of the result's loops.
  Sizes sizes;
  /// The output channel at an iteration.
  AffineExpr channel;
  /// A dimension of groups, which the result merges with the next one.
  std::optional<int64_t> groupDim;
};
} // namespace

static Access perChannel(Value parameter, const SumLoops &loops) {
  if (!isa<TensorType>(parameter.getType()))
    return {parameter, {}};
  return {parameter, {loops.channel}};
}

/// A parameter of the input `x`, which has one for each row if it has an axis.
static Access perRow(OpLowering &b, Value parameter, const Operand &x,
                     const SumLoops &loops) {
  if (isa<TensorType>(parameter.getType()))
    parameter =
        b.refine(parameter, b.size(loops.input.value, *x.quantization->axis));
  return x.at(parameter, loops.input.indices);
}

static Sizes getMergedSizes(OpLowering &b, const SumLoops &loops) {
  Sizes sizes = loops.sizes;
  if (std::optional<int64_t> dim = loops.groupDim) {
    sizes[*dim] = b.mul(sizes[*dim], sizes[*dim + 1]);
    sizes.erase(sizes.begin() + *dim + 1);
  }
  return sizes;
}

static Value mergeGroups(OpLowering &b, Value tensor, const SumLoops &loops) {
  return loops.groupDim ? b.merge(tensor, *loops.groupDim) : tensor;
}

/// The tensor that the sums start from: `bias`, or zero where that is null.
static Value getInitial(OpLowering &b, Value bias, Type type,
                        const SumLoops &loops) {
  if (!bias)
    return b.fill(loops.sizes, b.constant(type, 0));
  return b.map(loops.sizes, type, perChannel(bias, loops),
               [](ValueRange v) { return v[0]; });
}

static Parts contractFloats(OpLowering &b, const SumLoops &loops, Value bias) {
  Output output(b, getMergedSizes(b, loops));
  Value sums = b.reduce({loops.input, loops.weights},
                        b.each(getInitial(b, bias, b.getF32Type(), loops)),
                        [&](ValueRange v) -> Value {
                          return math::FmaOp::create(b, v[0], v[1], v[2]);
                        });
  if (cast<WeightedOpInterface>(b.getOp()).getActivation() != Activation::None)
    sums = output.map(loops.sizes, {b.each(sums)}, /*mayBeNaN=*/true,
                      [](ValueRange v) { return v[0]; });
  return output.finish(mergeGroups(b, sums, loops));
}

/// The verifier has compared the scales if they are all static.
static void requireAccumulatorScale(OpLowering &b, const Operand &declared,
                                    Value scale, StringRef name) {
  b.requireAll(
      {declared.scale, scale},
      [&](ValueRange v) {
        Value error = b.createOrFold<math::AbsFOp>(b.sub(v[0], v[1]));
        return b.lessEqual(error,
                           b.mul(b.f32(kAccumulatorScaleTolerance), v[0]));
      },
      name + " scale is {0}, expected the input's times the weights', {1}");
}

/// The parts of an `i32` result, whose `scale` is `sx * sw`.
static Parts returnAccumulator(OpLowering &b, Value sums, Value scale,
                               bool isScaleStatic) {
  Type type = b.getOp()->getResult(0).getType();
  std::optional<Quantization> q = Quantization::of(type);
  if (q && q->isStatic() && !isScaleStatic)
    requireAccumulatorScale(b, b.withParameters(type, {}, b.sizes(sums), {}),
                            scale, "result");
  if (!q || q->isStatic())
    return {sums};
  Sizes channels;
  if (q->axis)
    channels = {b.size(sums, *q->axis)};
  return {sums,
          isa<TensorType>(scale.getType()) ? scale : b.fill(channels, scale),
          b.fill(channels, b.i32(0))};
}

static Parts contractIntegers(OpLowering &b, const SumLoops &loops,
                              const Operand &x, const Operand &w,
                              const Operand &bias) {
  Type f32 = b.getF32Type();
  // The scales of rows join those of the channels only in the epilogue.
  bool hasRowScales = x.quantization->axis.has_value();
  Value scale = hasRowScales
                    ? w.scale
                    : b.mapChannels({x.scale, w.scale}, f32, [&](ValueRange v) {
                        return b.mul(v[0], v[1]);
                      });
  bool isScaleStatic = x.quantization->isStatic() && w.quantization->isStatic();
  if (bias.quantization && !isScaleStatic)
    requireAccumulatorScale(b, bias, scale, "bias");
  bool hasFloatBias = bias.data && getElementTypeOrSelf(bias.data).isF32();

  // Every check comes before the sums, which then meet their epilogue.
  Type stored = getPartTypes(b.getOp()->getResult(0).getType()).front();
  std::optional<Output> output;
  SmallVector<Access> terms;
  if (!getElementTypeOrSelf(stored).isInteger(32)) {
    output.emplace(b, getMergedSizes(b, loops));
    auto overResultScale = [&](Value value) {
      return perChannel(
          b.mapChannels({value, output->getScale()}, f32,
                        [&](ValueRange v) { return b.div(v[0], v[1]); }),
          loops);
    };
    terms.push_back(overResultScale(scale));
    if (hasFloatBias)
      terms.push_back(overResultScale(bias.data));
    if (hasRowScales)
      terms.push_back(perRow(b, x.scale, x, loops));
  }

  auto matmul = dyn_cast<MatmulOp>(b.getOp());
  Type accumulator = b.getIntegerType(matmul && matmul.getWideSums() ? 64 : 32);
  Value initial =
      getInitial(b, hasFloatBias ? Value() : bias.data, accumulator, loops);
  Value sums = b.reduce(
      {loops.input, loops.weights, perChannel(w.zeroPoint, loops),
       perRow(b, x.zeroPoint, x, loops)},
      b.each(initial), [&](ValueRange v) {
        Value input = b.centerInteger(v[0], v[3], *x.quantization);
        Value weight = b.centerInteger(v[1], v[2], *w.quantization);
        return b.add(v[4], b.convert(b.mul(input, weight), accumulator));
      });
  if (!isScaleStatic && sums != initial)
    sums.getDefiningOp()->setDiscardableAttr(kByteZeroPointsAttrName,
                                             b.getUnitAttr());
  if (!output)
    return returnAccumulator(b, mergeGroups(b, sums, loops), scale,
                             isScaleStatic);

  bool mayBeNaN = hasRowScales || !llvm::all_of(terms, [](const Access &term) {
                    return isFiniteConstant(term.value);
                  });
  terms.insert(terms.begin(), b.each(sums));
  Value y =
      output->map(loops.sizes, terms, mayBeNaN, [&](ValueRange v) -> Value {
        Value m = hasRowScales ? b.mul(v.back(), v[1]) : v[1];
        if (hasFloatBias)
          return math::FmaOp::create(b, b.toF32(v[0]), m, v[2]);
        return b.mul(b.toF32(v[0]), m);
      });
  return output->finish(mergeGroups(b, y, loops));
}

static Parts contract(OpLowering &b, const SumLoops &loops, const Operand &x,
                      const Operand &w, const Operand &bias) {
  return x.quantization ? contractIntegers(b, loops, x, w, bias)
                        : contractFloats(b, loops, bias.data);
}

static Operand readBias(OpLowering &b, WeightedOpInterface op) {
  if (!op.getBias())
    return {};
  Operand bias = b.read(op.getBias());
  int64_t channels =
      op.getWeights().getType().getDimSize(*op.getWeightChannelAxis());
  bias.data = b.refine(
      bias.data,
      b.unify(b.size(bias.data, 0), b.index(channels),
              "bias dimension is {0}, expected the {1} output channels"));
  return bias;
}

//===----------------------------------------------------------------------===//
// conv2d and batch_conv2d
//===----------------------------------------------------------------------===//

/// Checks the input against the weights, and returns the result's sizes.
static Sizes checkConv(OpLowering &b, ConvOpInterface op, Operand &x,
                       Operand &w) {
  ImageAxes axes = ImageAxes::of(op.getLayout());
  FilterShape filter = op.getFilterShape();
  Sizes input = b.sizes(x.data), weights = b.sizes(w.data);
  input[axes.channel] = b.unify(
      input[axes.channel], b.index(filter.getInputChannels() / axes.block),
      "input's channel dimension is {0}, expected {1} for the weights");
  if (axes.isBlocked())
    input.back() = b.unify(
        input.back(), b.index(axes.block),
        "input's last dimension is {0}, expected blocks of {1} channels");
  if (filter.perSample)
    input[0] = b.unify(
        input[0], weights[0],
        "input and weights disagree in the batch dimension: {0} and {1}");

  Sizes result = getWindowedSizes(b, input, axes, op.getWindow());
  result[axes.channel] = b.index(filter.getOutputChannels() / axes.block);
  result = b.getResultSizes(result);
  input[0] = result[0];
  if (filter.perSample)
    weights[0] = result[0];
  x.data = b.refine(x.data, input);
  w.data = b.refine(w.data, weights);
  return result;
}

static Parts lowerConv(OpLowering &b, ConvOpInterface op) {
  Operand x = b.read(op.getInput()), w = b.read(op.getWeights());
  Operand bias = readBias(b, op);
  ImageAxes axes = ImageAxes::of(op.getLayout());
  FilterShape filter = op.getFilterShape();
  ImageAxes filterAxes = ImageAxes::of(filter.layout);
  Window window = op.getWindow();
  SumLoops loops;
  loops.sizes = checkConv(b, op, x, w);
  SmallVector<int64_t> resultShape = getStaticShape(loops.sizes);
  loops.input.value = padForWindows(b, x.data, axes, window, b.getRealZero(x));

  // The result's loops. Groups get their own, unless each is one channel.
  bool isDepthwise = filter.groups > 1 && filter.inputsPerGroup == 1 &&
                     filter.outputsPerGroup == 1;
  unsigned loopCount = 0;
  auto newLoop = [&] { return b.getAffineDimExpr(loopCount++); };
  AffineExpr group = b.getAffineConstantExpr(0);
  Indices &input = loops.input.indices;
  for (int64_t dim : llvm::seq(axes.getRank())) {
    if (dim == axes.channel && filter.groups > 1 && !isDepthwise) {
      group = newLoop();
      loops.groupDim = dim;
      loops.sizes[dim] = b.index(filter.outputsPerGroup / axes.block);
      loops.sizes.insert(loops.sizes.begin() + dim, b.index(filter.groups));
    }
    input.push_back(newLoop());
  }
  loops.channel =
      group * filter.outputsPerGroup + input[axes.channel] * axes.block;
  if (axes.isBlocked())
    loops.channel = loops.channel + input.back();

  // The reductions of integers are in the order in which the weights hold them.
  // Floats have one order in every layout: the taps, and then the channels.
  SmallVector<int64_t> dims;
  if (!x.quantization)
    llvm::append_range(dims, filterAxes.spatial);
  for (int64_t dim : llvm::seq<int64_t>(1, filterAxes.getRank()))
    if (!llvm::is_contained(dims, dim))
      dims.push_back(dim);
  Indices weights(filterAxes.getRank(), loops.channel);
  for (int64_t dim : dims)
    weights[dim] = isDepthwise && dim == filterAxes.channel
                       ? b.getAffineConstantExpr(0)
                       : newLoop();
  ArrayRef<int64_t> padded =
      cast<ShapedType>(loops.input.value.getType()).getShape();
  for (auto [dim, tap, axis] :
       llvm::zip(axes.spatial, filterAxes.spatial, window)) {
    // A pointwise conv reads its input as it is, which shows that the pixels
    // are evenly spaced.
    bool isPointwise =
        axis.kernel == 1 && axis.stride == 1 && padded[dim] == resultShape[dim];
    if (!isPointwise)
      input[dim] = getTapIndex(axis, input[dim], weights[tap]);
  }
  if (!isDepthwise) {
    input[axes.channel] = group * (filter.inputsPerGroup / axes.block) +
                          weights[filterAxes.channel];
    if (axes.isBlocked())
      input.back() = weights.back();
  }
  if (filter.perSample)
    weights.insert(weights.begin(), input.front());
  loops.weights = {w.data, weights};
  return contract(b, loops, x, w, bias);
}

//===----------------------------------------------------------------------===//
// fully_connected and matmul
//===----------------------------------------------------------------------===//

static Value roundOperand(OpLowering &b, Value tensor, HalfFormat format) {
  bool isF16 = format == HalfFormat::F16;
  auto type = cast<ShapedType>(tensor.getType());
  std::optional<ConstantData> data = ConstantData::of(tensor);
  if (data && type.hasStaticShape()) {
    std::vector<float> rounded = data->getElements<float>().vec();
    for (float &value : rounded)
      value = (isF16 ? numerics::kF16 : numerics::kBF16).round(value);
    return b.constantTensor(type.getShape(), b.getF32Type(), asBytes(rounded),
                            "rounded");
  }
  return b.map(b.sizes(tensor), b.getF32Type(), b.each(tensor),
               [&](ValueRange v) {
                 return b.toF32(
                     b.convert(v[0], isF16 ? b.getF16Type() : b.getBF16Type()));
               });
}

static constexpr StringLiteral kDepthProblem =
    "input and weights disagree in the dimension that is summed: {0} and {1}";

static Parts lowerFullyConnected(OpLowering &b, FullyConnectedOp op) {
  if (isBlocked(op.getWeights().getType()))
    return {lowerBlockProduct(b, op, readBias(b, op).data)};
  Operand x = b.read(op.getInput()), w = b.read(op.getWeights());
  Operand bias = readBias(b, op);
  SumLoops loops;
  Sizes input = b.sizes(x.data);
  Value depth = b.unify(input.back(), b.size(w.data, 1), kDepthProblem);
  input.back() = b.size(w.data, 0);
  loops.sizes = input = b.getResultSizes(input);
  input.back() = depth;
  x.data = b.refine(x.data, input);
  if (std::optional<HalfFormat> format = op.getRoundOperands())
    for (Operand *operand : {&x, &w, &bias})
      if (operand->data)
        operand->data = roundOperand(b, operand->data, *format);

  AffineExpr k = b.getAffineDimExpr(input.size());
  loops.input = b.each(x.data);
  loops.channel = std::exchange(loops.input.indices.back(), k);
  loops.weights = {w.data, {loops.channel, k}};
  return contract(b, loops, x, w, bias);
}

static Parts lowerMatmul(OpLowering &b, MatmulOp op) {
  if (isBlocked(op.getWeights().getType()))
    return {lowerBlockProduct(b, op, /*bias=*/{})};
  Operand x = b.read(op.getInput()), w = b.read(op.getWeights());
  bool hasRows = op.getInput().getType().getRank() > 1;
  bool hasColumns = op.getWeights().getType().getRank() > 1;
  SumLoops loops{
      {x.data, {}}, {w.data, {}}, {}, b.getAffineConstantExpr(0), {}};
  loops.sizes =
      b.broadcast(loops.input, loops.weights, 1 + hasRows, 1 + hasColumns);

  Sizes left = b.sizes(loops.input.value), right = b.sizes(loops.weights.value);
  Value &rightDepth = right[loops.weights.indices.size()];
  left.back() = rightDepth = b.unify(left.back(), rightDepth, kDepthProblem);
  auto addResultLoop = [&](Value &size) {
    loops.sizes.push_back(size);
    loops.sizes = b.getResultSizes(loops.sizes);
    size = loops.sizes.back();
    return b.getAffineDimExpr(loops.sizes.size() - 1);
  };
  if (hasRows)
    loops.input.indices.push_back(addResultLoop(left[left.size() - 2]));
  if (hasColumns)
    loops.channel = addResultLoop(right.back());
  AffineExpr k = b.getAffineDimExpr(loops.sizes.size());
  loops.input.indices.push_back(k);
  loops.weights.indices.push_back(k);
  if (hasColumns)
    loops.weights.indices.push_back(loops.channel);

  loops.input.value = b.refine(loops.input.value, left);
  loops.weights.value = b.refine(loops.weights.value, right);
  for (Value *parameter : {&w.scale, &w.zeroPoint})
    if (*parameter && isa<TensorType>(parameter->getType()))
      *parameter = b.refine(*parameter, right.back());
  return contract(b, loops, x, w, /*bias=*/{});
}

void qops::addWeightedLowerings(LoweringPatterns &patterns) {
  patterns.add<Conv2DOp>(lowerConv);
  patterns.add<BatchConv2DOp>(lowerConv);
  patterns.add<FullyConnectedOp>(lowerFullyConnected);
  patterns.add<MatmulOp>(lowerMatmul);
}
