//===- WeightedOps.cpp - Conv, FC and matmul ------------------------------===//

#include "OpVerifier.h"

using namespace mlir;
using namespace mlir::qops;

static bool holdsFloats(Value tensor) {
  return isa<FloatType>(getElementTypeOrSelf(tensor));
}

/// A quantized `i32` bias or result is at scale `sx * sw`, with zero point 0.
/// Scales that are known only at run time are compared then.
static LogicalResult verifyAccumulatorParams(WeightedOpInterface op,
                                             const Named &tensor,
                                             std::optional<int64_t> axis) {
  std::optional<Quantization> q = Quantization::of(tensor.type);
  if (!q)
    return success();
  OpVerifier check(op);
  Quantization x = *Quantization::of(op.getInput().getType());
  Quantization w = *Quantization::of(op.getWeights().getType());
  if (q->axis && q->axis != axis)
    return check.error(tensor) << "is quantized along axis " << *q->axis
                               << ", expected its unblocked channel axis";
  if (q->isDynamic) {
    if (q->axis.has_value() != w.axis.has_value())
      return check.error(tensor)
             << (w.axis ? "has no axis" : "has an axis")
             << ", expected one exactly where the weights have one";
    return success();
  }
  if (llvm::any_of(q->zeroPoints, [](int64_t z) { return z != 0; }))
    return check.error(tensor) << "has a nonzero zero point, expected 0";
  if (x.isDynamic || w.isDynamic)
    return success();
  if (q->axis && w.axis && q->scales.size() != w.scales.size())
    return check.error(tensor) << "has " << q->scales.size()
                               << " scales, expected " << w.scales.size();
  for (int64_t i :
       llvm::seq<int64_t>(std::max(q->scales.size(), w.scales.size())))
    if (float expected = x.getScale() * w.getScale(i);
        !isAccumulatorScale(q->getScale(i), expected))
      return check.error(tensor)
             << "has scale " << q->getScale(i) << " for channel " << i
             << ", expected the input's times the weights', " << expected;
  return success();
}

static LogicalResult verifyBias(WeightedOpInterface op, bool isFloat) {
  if (!op.getBias())
    return success();
  OpVerifier check(op);
  Named bias("bias", op.getBias());
  if (isa<DynamicType>(bias.type.getElementType()))
    return check.error(bias) << "is !qops.dynamic, expected f32, i32 or "
                                "!quant.uniform<i32>";
  int64_t channels =
      op.getWeights().getType().getDimSize(*op.getWeightChannelAxis());
  if (!check.hasElements(bias, isFloat ? kFloat
                                       : kFloat | kPlainI32 | kQuantized32 |
                                             kPerAxis) ||
      !check.hasRank(bias, 1))
    return failure();
  if (!mayBeEqual(bias.type.getDimSize(0), channels))
    return check.error(bias) << "has dimension " << bias.type.getDimSize(0)
                             << ", expected one value for each of " << channels
                             << " output channels";
  return verifyAccumulatorParams(op, bias, 0);
}

static LogicalResult verifyAccumulatorResult(WeightedOpInterface op) {
  OpVerifier check(op);
  auto refuse = [&](StringRef what) {
    return check.error(check.result())
           << "is the i32 accumulator, expected no " << what;
  };
  if (op.getScale() || op.getZeroPoint())
    return refuse("params");
  if (op.getActivation() != Activation::None)
    return refuse("activation");
  if (op.getBias() && holdsFloats(op.getBias()))
    return refuse("float bias");
  return success(
      check.hasElements(check.result(), kPlainI32 | kQuantized32 | kPerAxis) &&
      succeeded(verifyAccumulatorParams(op, check.result(),
                                        op.getResultChannelAxis())));
}

/// An input with an axis has parameters for its rows, so that the accumulator
/// has no scale that a bias or the result's type could state.
static LogicalResult verifyRowParams(WeightedOpInterface op, int64_t axis) {
  OpVerifier check(op);
  Named input("input", op.getInput());
  if (axis == input.type.getRank() - 1)
    return check.error(input) << "is quantized along axis " << axis
                              << ", expected one that is not summed";
  if (op.getBias() && !holdsFloats(op.getBias()))
    return check.error({"bias", op.getBias()})
           << "holds integers, expected f32 beside an input with an axis";
  if (std::optional<Quantization> y = Quantization::of(op.getResultType());
      y && !y->is8Bit())
    return check.error(check.result())
           << "is a quantized accumulator, expected plain i32 beside an input "
              "with an axis";
  return success();
}

static LogicalResult verifyBlockArithmetic(WeightedOpInterface op) {
  OpVerifier check(op);
  Named input("input", op.getInput()), weights("weights", op.getWeights());
  if (!check.hasRank(weights, 2))
    return failure();
  if (!weights.type.hasStaticShape())
    return check.error(weights)
           << "are blocked with dimensions "
           << formatShape(weights.type.getShape()) << ", expected static ones";
  BlockedType w = check.getBlocks(weights, isa<MatmulOp>(op));
  if (!w || !check.hasElements(input, kFloat | kBlocked))
    return failure();
  if (auto x = dyn_cast<BlockedType>(input.type.getElementType())) {
    if (x.getBlockSize() != w.getBlockSize())
      return check.error(input)
             << "has a block size of " << x.getBlockSize()
             << ", expected the weights' " << w.getBlockSize();
    if (!check.hasElementType(input, w.getActivationType()))
      return failure();
  }
  return success(succeeded(verifyBias(op, /*isFloat=*/true)) &&
                 check.hasQuantizedResult(kFloat));
}

/// Checks every element type. The ranks are already known to be right.
static LogicalResult verifyArithmetic(WeightedOpInterface op) {
  OpVerifier check(op);
  Named input("input", op.getInput()), weights("weights", op.getWeights());
  if (isBlocked(weights.type) && !isa<ConvOpInterface>(*op))
    return verifyBlockArithmetic(op);
  unsigned rows = isa<ConvOpInterface>(*op) ? kNoElements : kPerAxis;
  if (!check.hasElements(input, kFloat | kQuantized8 | rows))
    return failure();
  if (std::optional<int64_t> axis = getQuantizedAxis(input.type);
      axis && failed(verifyRowParams(op, *axis)))
    return failure();
  bool isFloat = holdsFloats(op.getInput());
  if (!check.hasElements(weights, isFloat ? kFloat : kQuantized8 | kPerAxis))
    return failure();

  std::optional<Quantization> w = Quantization::of(weights.type);
  std::optional<int64_t> channelAxis = op.getWeightChannelAxis();
  if (w && w->axis && w->axis != channelAxis)
    return check.error(weights)
           << "are quantized along axis " << *w->axis << ", expected "
           << (channelAxis ? "their output channel, axis " + Twine(*channelAxis)
                           : Twine("no axis on a vector"));
  if (failed(verifyBias(op, isFloat)))
    return failure();

  Type element = op.getResultType().getElementType();
  std::optional<Quantization> y = Quantization::of(element);
  if (!isFloat && (element.isSignlessInteger(32) || (y && !y->is8Bit())))
    return verifyAccumulatorResult(op);
  return success(check.hasQuantizedResult(
      isFloat ? kFloat : kFloat | kQuantized | kPlainI32));
}

//===----------------------------------------------------------------------===//
// conv2d and batch_conv2d
//===----------------------------------------------------------------------===//

/// The dimensions of one filter.
template <typename ConvOp>
static ArrayRef<int64_t> getFilterDims(ConvOp op) {
  return op.getWeights().getType().getShape().drop_front(
      *op.getWeightChannelAxis());
}

template <typename ConvOp>
static Layout getFilterLayout(ConvOp op) {
  bool isDepthwise =
      op.getLayout() == Layout::NCHW4 && getFilterDims(op).size() == 4;
  return isDepthwise ? Layout::NCHW : op.getLayout();
}

template <typename ConvOp>
static FilterShape getFilterShapeOf(ConvOp op) {
  ArrayRef<int64_t> dims = getFilterDims(op);
  Layout layout = getFilterLayout(op);
  auto groups = static_cast<int64_t>(op.getGroups());
  return {groups, ImageAxes::of(layout).getChannels(dims), dims[0] / groups,
          std::is_same_v<ConvOp, BatchConv2DOp>, layout};
}

template <typename ConvOp>
static Window getConvWindow(ConvOp op) {
  ArrayRef<int64_t> dims = getFilterDims(op);
  auto [height, width] = ImageAxes::of(getFilterLayout(op)).spatial;
  return getWindowOf(op, {dims[height], dims[width]}, /*ceilMode=*/false);
}

static int64_t getConvDepth(ConvOpInterface op) {
  Window window = op.getWindow();
  return op.getFilterShape().inputsPerGroup * window[0].kernel *
         window[1].kernel;
}

static std::optional<int64_t> getUnblockedChannelAxis(Layout layout) {
  ImageAxes axes = ImageAxes::of(layout);
  return axes.isBlocked() ? std::nullopt : std::optional(axes.channel);
}

template <typename ConvOp>
static LogicalResult verifyFilter(ConvOp op) {
  OpVerifier check(op);
  Named weights("weights", op.getWeights());
  int64_t leading = *op.getWeightChannelAxis();
  if (!check.hasRankAtLeast(weights, leading + 4) ||
      !check.hasRank(weights,
                     leading + ImageAxes::of(getFilterLayout(op)).getRank()))
    return failure();
  ArrayRef<int64_t> dims = getFilterDims(op);
  ImageAxes axes = ImageAxes::of(getFilterLayout(op));
  if (ShapedType::isDynamicShape(dims))
    return check.error(weights) << "have dimensions " << formatShape(dims)
                                << ", expected a static filter";
  if (!check.isSizeList("the weights' kernel",
                        {dims[axes.spatial[0]], dims[axes.spatial[1]]}, 2, 1))
    return failure();
  auto groups = static_cast<int64_t>(op.getGroups());
  if (groups < 1 || groups > INT32_MAX || dims[0] % groups != 0)
    return op.emitOpError()
           << "groups is " << groups << ", expected a divisor of the "
           << dims[0] << " output channels";
  if (op.getLayout() != Layout::NCHW4)
    return success();

  FilterShape filter = op.getFilterShape();
  if (axes.isBlocked() ? dims.back() == 4 && filter.outputsPerGroup % 4 == 0
                       : filter.inputsPerGroup == 1 &&
                             filter.outputsPerGroup == 1 && groups % 4 == 0)
    return success();
  return check.error(weights)
         << "have dimensions " << formatShape(dims) << " in " << groups
         << " groups, expected [OC, IC / groups / 4, KH, KW, 4] with a "
            "multiple of 4 output channels per group, or depthwise "
            "[C, 1, KH, KW]";
}

template <typename ConvOp>
static LogicalResult verifyConv(ConvOp op) {
  OpVerifier check(op);
  Named input("input", op.getInput()), weights("weights", op.getWeights());
  if (!check.isImage(input, op.getLayout()) || !check.hasWindowAttributes(op) ||
      failed(verifyFilter(op)))
    return failure();

  FilterShape filter = op.getFilterShape();
  int64_t channels =
      ImageAxes::of(op.getLayout()).getChannels(input.type.getShape());
  if (!mayBeEqual(channels, filter.getInputChannels()))
    return check.error(input)
           << "has " << channels << " channels, expected "
           << filter.getInputChannels() << " for the weights";
  int64_t batch = input.type.getDimSize(0);
  if (filter.perSample && !weights.type.isDynamicDim(0)) {
    if (!mayBeEqual(batch, weights.type.getDimSize(0)))
      return check.error(weights)
             << "have batch dimension " << weights.type.getDimSize(0)
             << ", expected the input's " << batch;
    batch = weights.type.getDimSize(0);
  }
  return success(check.hasWindowedResult(batch, filter.getOutputChannels()) &&
                 succeeded(verifyArithmetic(op)));
}

std::optional<int64_t> Conv2DOp::getWeightChannelAxis() { return 0; }
std::optional<int64_t> Conv2DOp::getResultChannelAxis() {
  return getUnblockedChannelAxis(getLayout());
}
FilterShape Conv2DOp::getFilterShape() { return getFilterShapeOf(*this); }
Window Conv2DOp::getWindow() { return getConvWindow(*this); }
int64_t Conv2DOp::getDepth() { return getConvDepth(*this); }
LogicalResult Conv2DOp::verify() { return verifyConv(*this); }

std::optional<int64_t> BatchConv2DOp::getWeightChannelAxis() { return 1; }
std::optional<int64_t> BatchConv2DOp::getResultChannelAxis() {
  return getUnblockedChannelAxis(getLayout());
}
FilterShape BatchConv2DOp::getFilterShape() { return getFilterShapeOf(*this); }
Window BatchConv2DOp::getWindow() { return getConvWindow(*this); }
int64_t BatchConv2DOp::getDepth() { return getConvDepth(*this); }
LogicalResult BatchConv2DOp::verify() { return verifyConv(*this); }

//===----------------------------------------------------------------------===//
// fully_connected and matmul
//===----------------------------------------------------------------------===//

static LogicalResult verifyDepth(WeightedOpInterface op) {
  int64_t depth = op.getDepth();
  Named input("input", op.getInput());
  if (mayBeEqual(input.type.getShape().back(), depth))
    return success();
  return OpVerifier(op).error(input)
         << "has a last dimension of " << input.type.getShape().back()
         << ", expected the weights' " << depth << " input channels";
}

std::optional<int64_t> FullyConnectedOp::getWeightChannelAxis() { return 0; }
std::optional<int64_t> FullyConnectedOp::getResultChannelAxis() {
  return getType().getRank() - 1;
}

int64_t FullyConnectedOp::getDepth() {
  return getWeights().getType().getDimSize(1);
}

StringRef FullyConnectedOp::getReasonToStayFloat() {
  return getRoundOperands() ? "it rounds its operands to 16 bits" : "";
}

LogicalResult FullyConnectedOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput()), weights("weights", getWeights());
  if (!check.hasRankAtLeast(input, 1) || !check.hasRank(weights, 2))
    return failure();
  if (!weights.type.hasStaticShape())
    return check.error(weights)
           << "have dimensions " << formatShape(weights.type.getShape())
           << ", expected static ones";
  if (getRoundOperands() && isBlocked(weights.type))
    return check.error(weights)
           << "are blocked, expected f32 to go with round_operands";
  if (getRoundOperands() && !holdsFloats(getInput()))
    return check.error(input)
           << "has element type " << input.type.getElementType()
           << ", expected f32 to go with round_operands";
  SmallVector<int64_t> shape(input.type.getShape());
  shape.back() = weights.type.getDimSize(0);
  return success(succeeded(verifyDepth(*this)) &&
                 check.hasShape(check.result(), shape) &&
                 succeeded(verifyArithmetic(*this)));
}

std::optional<int64_t> MatmulOp::getWeightChannelAxis() {
  int64_t rank = getWeights().getType().getRank();
  return rank == 1 ? std::nullopt : std::optional(rank - 1);
}

std::optional<int64_t> MatmulOp::getResultChannelAxis() {
  return getWeightChannelAxis() ? std::optional(getType().getRank() - 1)
                                : std::nullopt;
}

int64_t MatmulOp::getDepth() {
  return getWeights().getType().getShape().take_back(2).front();
}

LogicalResult MatmulOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput()), weights("weights", getWeights());
  if (!check.hasRankAtLeast(input, 1) || !check.hasRankAtLeast(weights, 1))
    return failure();
  ArrayRef<int64_t> a = input.type.getShape(), b = weights.type.getShape();
  auto getBatch = [](ArrayRef<int64_t> dims) {
    return dims.drop_back(std::min<size_t>(dims.size(), 2));
  };
  auto shape = broadcastShapes(getBatch(a), getBatch(b));
  if (!shape)
    return check.error(weights)
           << "have batch dimensions " << formatShape(getBatch(b))
           << ", expected ones that broadcast with "
           << formatShape(getBatch(a));
  if (a.size() > 1)
    shape->push_back(a[a.size() - 2]);
  if (b.size() > 1)
    shape->push_back(b.back());
  if (getWideSums() && isBlocked(weights.type))
    return check.error(weights) << "are blocked, expected no wide_sums";
  if (getWideSums() && holdsFloats(getInput()))
    return check.error(input)
           << "is f32, expected a quantized one to go with wide_sums";
  if (getWideSums() &&
      getElementTypeOrSelf(getPartTypes(getType()).front()).isInteger(32))
    return check.error(check.result())
           << "is the i32 accumulator, which cannot hold wide_sums";
  return success(succeeded(verifyDepth(*this)) &&
                 check.hasShape(check.result(), *shape) &&
                 succeeded(verifyArithmetic(*this)));
}
