//===- RaiseLinalg.cpp - Linalg convs and matmuls as qops ops -------------===//
//
//   %p = tensor.pad %x, with %zx
//   %b = linalg.broadcast ins(%bias)
//   %y = linalg.conv_2d_nhwc_hwcf_q ins(%p, %w, %zx, %zw) outs(%b)
//
// becomes
//
//   %a = quant.scast %x to !quant.uniform<i8:f32, 1.0:zx>, and %w likewise
//   %t = qops.transpose %w permutation = [3, 0, 1, 2]
//   %y = qops.conv2d %a, %t bias(%bias) padding = [...] layout = nhwc -> i32
//
// A 1-D conv gets a height of 1. In a 3-D conv, each output plane becomes a
// sample, whose channels are those of the input planes that it reads.
//
//===----------------------------------------------------------------------===//

#include "RaiseLinalg.h"

#include "Bias.h"
#include "Codes.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Elements.h"
#include "LinalgIdioms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qops/Builders/TensorBuilder.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// Builds the qops op for a product.
class ProductRaiser {
public:
  /// Gives the weights in some dimensions, one of which is their channels.
  using WeightsBuilder =
      function_ref<Value(const Dimensions &to, StringRef channels)>;

  /// Takes from the input any padding with a value that `isRealZero`.
  ProductRaiser(Product product, function_ref<bool(Value)> isRealZero);

  /// Replaces the op. `input` stands for `product.input`, and has its shape.
  void replace(Value input, WeightsBuilder getWeights);

  /// For weights that have no quantized axis.
  void replace(Value input, Value weights);

  Product product;
  TensorBuilder b;

private:
  Dimensions getImageDims(const std::string &first, const std::string &channels,
                          bool isFilter) const;
  void unfoldOuterWindow(LetteredTensor &input);
  LetteredTensor createConv(LetteredTensor input, WeightsBuilder getWeights);
  LetteredTensor createMatmul(const LetteredTensor &input,
                              WeightsBuilder getWeights);
  bool takeBias(LetteredTensor &result);
  Value dropExtraWindows(const LetteredTensor &result);

  Layout layout;
  /// Top, left, bottom, right.
  std::array<int64_t, 4> padding = {};
};
} // namespace

ProductRaiser::ProductRaiser(Product matched,
                             function_ref<bool(Value)> isRealZero)
    : product(std::move(matched)), b(product.op.getLoc(), product.op),
      layout(product.hasChannelsLast() ? Layout::NHWC : Layout::NCHW) {
  if (!product.isConv() || !product.obstacle.empty())
    return;
  LetteredTensor &input = product.input;
  input = input.beforeSplit(product.groups + product.depth);
  std::array<int64_t, 2> spatial = {-1, -1};
  for (auto [dim, window] :
       llvm::zip(llvm::reverse(spatial), llvm::reverse(product.windows)))
    dim = *input.find(std::string(1, window.position));
  PaddedImage padded = PaddedImage::of(input.value, spatial, isRealZero);
  input.value = padded.image;
  padding = padded.padding;
}

Dimensions ProductRaiser::getImageDims(const std::string &first,
                                       const std::string &channels,
                                       bool isFilter) const {
  Dimensions dims = {first};
  if (product.windows.size() == 1)
    dims.emplace_back();
  for (const ProductWindow &window : product.windows)
    dims.emplace_back(1, isFilter ? window.tap : window.position);
  dims.insert(dims.begin() + ImageAxes::of(layout).channel, channels);
  return dims;
}

/// Copies the input once for each tap of the first window, whose position then
/// counts as a row, and its tap as depth.
void ProductRaiser::unfoldOuterWindow(LetteredTensor &input) {
  ProductWindow window = product.windows.front();
  product.windows.erase(product.windows.begin());
  product.rows += window.position;
  product.depth.insert(0, 1, window.tap);

  std::string order = llvm::join(
      getImageDims(product.rows, product.groups + product.depth, false), "");
  SmallVector<Value> parts = splitIntoParts(b, input.value);
  auto getLoop = [&](char loop) {
    return b.getAffineDimExpr(order.find(loop));
  };
  Access source = {parts[0], {}};
  for (const std::string &letters : input.dims) {
    AffineExpr index = b.getAffineConstantExpr(0);
    for (char loop : letters)
      index = index * (loop == letters[0] ? 0 : product.sizes[loop]) +
              getLoop(loop);
    if (letters == std::string(1, window.position))
      index = index * window.stride + getLoop(window.tap) * window.dilation;
    source.indices.push_back(index);
  }
  Sizes sizes;
  Dimensions dims;
  for (char loop : order) {
    const LetteredTensor &model =
        loop == window.position ? product.init : input;
    std::optional<int64_t> dim = model.find(dims.emplace_back(1, loop));
    sizes.push_back(dim ? b.size(model.value, *dim)
                        : b.index(product.sizes[loop]));
  }
  parts[0] = b.map(sizes, getElementTypeOrSelf(parts[0]), source,
                   [](ValueRange v) { return v[0]; });
  auto type = cast<RankedTensorType>(parts[0].getType())
                  .clone(getElementTypeOrSelf(input.value));
  input = {joinParts(b, type, parts), dims};
}

LetteredTensor ProductRaiser::createConv(LetteredTensor input,
                                         WeightsBuilder getWeights) {
  while (product.windows.size() > 2)
    unfoldOuterWindow(input);
  std::string channels = product.getChannels();
  Value x = input.rearrange(
      b, getImageDims(product.rows, product.groups + product.depth, false),
      input, product.sizes);
  Value w = getWeights(getImageDims(channels, product.depth, true), channels);

  ImageAxes axes = ImageAxes::of(layout);
  ArrayRef<int64_t> image = cast<ShapedType>(x.getType()).getShape();
  Window window;
  for (auto [axis, loops] :
       llvm::zip(llvm::reverse(window), llvm::reverse(product.windows)))
    axis = {product.sizes[loops.tap], loops.stride, loops.dilation};
  std::array<int64_t, 2> size = {};
  for (size_t i : {0, 1}) {
    window[i].padBefore = padding[i];
    window[i].padAfter = padding[i + 2];
    size[i] = window[i].getOutputSize(image[axes.spatial[i]]).value_or(0);
  }
  auto type = RankedTensorType::get(
      axes.getShape(image[0], getMergedSize(channels, product.sizes), size),
      getElementTypeOrSelf(product.init.value));
  Value conv = Conv2DOp::create(
      b, type, x, w, /*bias=*/Value(), /*scale=*/Value(),
      /*zero_point=*/Value(), Activation::None,
      ArrayRef<int64_t>{window[0].stride, window[1].stride}, padding,
      ArrayRef<int64_t>{window[0].dilation, window[1].dilation}, layout,
      getMergedSize(product.groups, product.sizes));
  return {conv, getImageDims(product.rows, channels, false)};
}

LetteredTensor ProductRaiser::createMatmul(const LetteredTensor &input,
                                           WeightsBuilder getWeights) {
  // Our ops take any number of leading dimensions, and a vector as it is.
  const std::string &columns = product.columns, &depth = product.depth;
  bool hasBatch = !product.groups.empty();
  Dimensions batch, outer;
  for (char loop : product.groups)
    batch.emplace_back(1, loop);
  outer = batch;
  if (hasBatch)
    outer.push_back(product.rows);
  else
    for (char loop : product.rows)
      outer.emplace_back(1, loop);
  Dimensions left = outer, right = batch, result = outer;
  left.push_back(depth);
  right.push_back(depth);
  if (hasBatch || !columns.empty()) {
    right.push_back(columns);
    result.push_back(columns);
  }
  Value x = input.rearrange(b, left, input, product.sizes);
  auto type = RankedTensorType::get(
      llvm::map_to_vector(
          result,
          [&](StringRef loops) { return getMergedSize(loops, product.sizes); }),
      getElementTypeOrSelf(product.init.value));

  // The transpose of weights that are [N, K] would only be undone.
  if (!hasBatch && !columns.empty() &&
      product.weights.getLetters() == columns + depth &&
      ShapedType::isStaticShape(product.weights.getShape()))
    return {FullyConnectedOp::create(
                b, type, x, getWeights({columns, depth}, columns),
                /*bias=*/Value(), /*scale=*/Value(), /*zero_point=*/Value(),
                Activation::None, HalfFormatAttr()),
            result};
  return {MatmulOp::create(b, type, x, getWeights(right, columns),
                           /*scale=*/Value(), /*zero_point=*/Value()),
          result};
}

/// Makes the init the bias of the op that gives `result`, if it is one.
bool ProductRaiser::takeBias(LetteredTensor &result) {
  auto op = result.value.getDefiningOp<WeightedOpInterface>();
  LetteredTensor init = product.init.beforeSplit(product.getChannels());
  std::optional<int64_t> axis = init.find(product.getChannels());
  Value bias = axis && canTakeBias(op) ? getVector(init.value, *axis) : Value();
  if (!bias)
    return false;
  auto type = cast<RankedTensorType>(bias.getType());
  if (type.getRank() > 1)
    bias = reshape(b, bias, type.clone(init.getShape()[*axis]));
  op->moveBefore(product.op);
  result.value = addBias(op, bias)->getResult(0);
  return true;
}

/// A linalg conv makes only as many windows as its init has room for.
Value ProductRaiser::dropExtraWindows(const LetteredTensor &result) {
  auto isExact = [&](const ProductWindow &window) {
    int64_t size =
        result.getShape()[*result.find(std::string(1, window.position))];
    return ShapedType::isStatic(size) && size == product.sizes[window.position];
  };
  if (llvm::all_of(product.windows, isExact))
    return result.value;
  Sizes sizes = llvm::map_to_vector(result.dims, [&](StringRef letters) {
    Value size = b.index(1);
    for (char loop : letters)
      size = b.mul(size, b.size(product.init.value,
                                *product.init.find(std::string(1, loop))));
    return size;
  });
  return b.slice(result.value, sizes);
}

void ProductRaiser::replace(Value input, WeightsBuilder getWeights) {
  LetteredTensor x = {input, product.input.dims};
  LetteredTensor result = product.isConv() ? createConv(x, getWeights)
                                           : createMatmul(x, getWeights);
  Value init = product.init.value;
  bool isDequantized = isFloatTensor(init) && !isFloatTensor(input);
  if (isDequantized)
    preventWrapping(result.value.getDefiningOp<WeightedOpInterface>());
  bool startsRight = isZero(init) || takeBias(result);
  auto op = result.value.getDefiningOp<WeightedOpInterface>();

  result.value = dropExtraWindows(result);
  Value sums =
      result.rearrange(b, product.init.dims, product.init, product.sizes);
  if (sums.getType() != init.getType())
    sums = tensor::CastOp::create(b, init.getType(), sums);
  if (!startsRight)
    sums = linalg::AddOp::create(b, ValueRange{init, sums}, init).getResult(0);
  // An op that nothing uses may be gone afterwards.
  if (isDequantized)
    useIntegerBias(op);
  replaceAndErase(product.op, sums);
}

void ProductRaiser::replace(Value input, Value weights) {
  replace(input, [&](const Dimensions &to, StringRef) {
    LetteredTensor w = {weights, product.weights.dims};
    return w.rearrange(b, to, w, product.sizes);
  });
}

//===----------------------------------------------------------------------===//
// Float ops
//===----------------------------------------------------------------------===//

/// Whether `product` multiplies by one matrix, which is the dequantized
/// `weights`, and sums along their blocks.
static bool sumsAlongBlocks(const Product &product, Value weights) {
  auto type = cast<RankedTensorType>(weights.getType());
  auto blocked = dyn_cast<BlockedType>(type.getElementType());
  if (!blocked || !product.obstacle.empty() || product.isConv() ||
      !product.groups.empty() || !type.hasStaticShape())
    return false;
  Dimensions dims = {product.columns, product.depth};
  if (blocked.getIsTransposed())
    std::swap(dims[0], dims[1]);
  return product.columns.size() == 1 && product.depth.size() == 1 &&
         product.weights.dims == dims;
}

Raised qops::raiseDequantizedProduct(Product matched) {
  if (!isFloatTensor(matched.init.value))
    return {};
  ProductRaiser raiser(std::move(matched), isZero);
  const Product &product = raiser.product;
  if (Value blocks = getDequantized(product.weights.value);
      blocks && isBlocked(blocks.getType())) {
    if (!sumsAlongBlocks(product, blocks))
      return {false,
              "its weights are not one matrix with blocks along the sum"};
    raiser.replace(product.input.value,
                   [&](const Dimensions &, StringRef) { return blocks; });
    return {true, ""};
  }
  Codes input(product.input), weights(product.weights);
  if (!input.isDequantized() && !weights.isDequantized())
    return {};
  std::string why = product.obstacle.str();
  if (why.empty())
    why = findProductObstacle(
        input.getStart(), weights.getStart(),
        weights.findAxisAlong(product.getChannels(), product.sizes),
        product.countTerms());
  if (!why.empty())
    return {false, why,
            isa<BlockArgument>(weights.getStart()) ||
                matchPattern(weights.getStart(), m_Constant())};
  raiser.replace(input.emit(raiser.b),
                 [&](const Dimensions &to, StringRef channels) {
                   return weights.emit(raiser.b, to, product.sizes, channels);
                 });
  return {true, ""};
}

bool qops::raiseFloatConv(Product product) {
  // With fewer channels, vectors are better filled along the image's rows.
  constexpr int64_t kLeastChannels = 8;
  if (!isFloatTensor(product.init.value) || !product.obstacle.empty() ||
      !product.isConv() || product.hasChannelsLast() ||
      getMergedSize(product.getChannels(), product.sizes) < kLeastChannels)
    return false;
  ProductRaiser raiser(std::move(product), isZero);
  raiser.replace(raiser.product.input.value, raiser.product.weights.value);
  return true;
}

//===----------------------------------------------------------------------===//
// Integer ops
//===----------------------------------------------------------------------===//

/// The byte that the zero point of `factor` is the extension of, or else that
/// zero point.
static Value getUnextended(const ProductFactor &factor) {
  Operation *op = factor.zeroPoint.getDefiningOp();
  bool extendsAlike = factor.isUnsigned ? isa_and_present<arith::ExtUIOp>(op)
                                        : isa_and_present<arith::ExtSIOp>(op);
  return extendsAlike ? op->getOperand(0) : factor.zeroPoint;
}

static std::optional<int64_t> getConstantZero(const ProductFactor &factor) {
  return factor.zeroPoint ? getConstantIntValue(factor.zeroPoint) : 0;
}

/// Upstream allows any zero point, and qops only one that is a code.
static bool hasCodeAsZero(const ProductFactor &factor) {
  if (std::optional<int64_t> constant = getConstantZero(factor))
    return factor.isUnsigned ? llvm::isUInt<8>(*constant)
                             : llvm::isInt<8>(*constant);
  Value byte = getUnextended(factor);
  return byte.getType().isSignlessInteger(8) &&
         (!factor.isUnsigned || byte != factor.zeroPoint);
}

/// The bytes of `factor` as a quantized tensor whose scale is 1.
static Value withZeroPoint(TensorBuilder &b, const ProductFactor &factor) {
  auto type = cast<RankedTensorType>(factor.value.getType());
  Storage storage = factor.isUnsigned ? Storage::U8 : Storage::I8;
  if (std::optional<int64_t> constant = getConstantZero(factor))
    return joinParts(
        b, type.clone(getUnscaledType(b.getContext(), *constant, storage)),
        factor.value);
  Value one = arith::ConstantOp::create(
      b,
      DenseElementsAttr::get(RankedTensorType::get({}, b.getF32Type()), 1.0F));
  Value zeroPoint = tensor::FromElementsOp::create(
      b, RankedTensorType::get({}, b.getI32Type()),
      factor.zeroPoint.getType().isInteger(32)
          ? factor.zeroPoint
          : b.convert(getUnextended(factor), b.getI32Type()));
  return joinParts(
      b, type.clone(DynamicType::get(b.getContext(), storage, std::nullopt)),
      {factor.value, one, zeroPoint});
}

static bool readsBackwards(linalg::LinalgOp op) {
  bool hasNegativeStep = false;
  for (AffineMap map : op.getIndexingMapsArray())
    map.walkExprs([&](AffineExpr term) {
      auto constant = dyn_cast<AffineConstantExpr>(term);
      hasNegativeStep |= constant && constant.getValue() < 0;
    });
  return hasNegativeStep;
}

/// Whether kernels take the op as it is written.
static bool isLeftToKernels(const Product &product) {
  linalg::LinalgOp op = product.op;
  AffineMap inOrder =
      AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())
          .getMajorSubMap(op.getNumParallelLoops());
  if (op.getIndexingMapsArray().back() != inOrder || product.widensProducts)
    return false;
  // Our own lowering writes groups and blocks with maps that only kernels read.
  bool isGeneric = isa<linalg::GenericOp>(op);
  if (!product.obstacle.empty())
    return isGeneric && !readsBackwards(op);
  // A named op's padding and zero points are worth taking over.
  bool isPlain = !product.isConv() && !product.input.zeroPoint &&
                 !product.weights.zeroPoint;
  return (isGeneric || isPlain) && product.hasChannelsLast() &&
         product.columns.size() <= 1 &&
         product.depth.size() == product.columns.size();
}

Raised qops::raiseIntegerProduct(Product product) {
  auto getWidth = [](Value value) {
    auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
    return type && type.isSignless() ? type.getWidth() : 0;
  };
  const ProductFactor x = product.input, w = product.weights;
  unsigned sumWidth = getWidth(product.init.value);
  // Index arithmetic, and sums that were made wide on purpose.
  if (sumWidth == 0 || getWidth(x.value) > 16 || sumWidth == 64)
    return {};
  if (getWidth(x.value) != 8 || getWidth(w.value) != 8 || sumWidth != 32)
    return {false, "it does not multiply i8 by i8 into i32"};
  if (product.widensProducts &&
      (x.zeroPoint || w.zeroPoint || (x.isUnsigned && w.isUnsigned)))
    return {false, "its products can wrap in 16 bits"};
  if (isLeftToKernels(product))
    return {};
  if (!product.obstacle.empty())
    return {false, product.obstacle.str()};
  if (!hasCodeAsZero(x) || !hasCodeAsZero(w))
    return {false, x.isUnsigned || w.isUnsigned
                       ? "a zero point is not known to fit its operand's bytes"
                       : "a zero point is not known to be from -128 to 127"};

  ProductRaiser raiser(std::move(product), [&](Value value) {
    std::optional<int64_t> zero = getConstantZero(x);
    if (!zero)
      return value == getUnextended(x);
    return getConstantIntValue(value) == static_cast<int8_t>(*zero);
  });
  Value input = withZeroPoint(raiser.b, raiser.product.input);
  raiser.replace(input, withZeroPoint(raiser.b, w));
  return {true, ""};
}
