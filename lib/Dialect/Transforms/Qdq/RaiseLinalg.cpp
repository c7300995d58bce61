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
//===----------------------------------------------------------------------===//

#include "RaiseLinalg.h"

#include "Bias.h"
#include "Dialect/Transforms/Rewriting.h"
#include "LinalgIdioms.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A conv's dimensions, a letter each: `g` is the group, and `f` and `c` are
/// the output and input channels within one.
struct ConvForm {
  Layout getLayout() const {
    return image.back() == 'w' ? Layout::NCHW : Layout::NHWC;
  }

  StringRef name, image, filter;
};

constexpr ConvForm kConvForms[] = {
    {"conv_2d_nchw_fchw", "nchw", "fchw"},
    {"conv_2d_nhwc_fhwc", "nhwc", "fhwc"},
    {"conv_2d_nhwc_hwcf", "nhwc", "hwcf"},
    {"conv_2d_ngchw_fgchw", "ngchw", "fgchw"},
    {"conv_2d_ngchw_gfchw", "ngchw", "gfchw"},
    {"conv_2d_nhwgc_gfhwc", "nhwgc", "gfhwc"},
    {"depthwise_conv_2d_nchw_chw", "nghw", "ghw"},
    {"depthwise_conv_2d_nhwc_hwc", "nhwg", "hwg"},
    {"depthwise_conv_2d_nhwc_hwcm", "nhwg", "hwgf"}};

/// A linalg conv or matmul, float or integer.
class Product {
public:
  static std::optional<Product> of(Operation *op, bool isInteger);

  /// The input, without any padding that the op can do itself.
  Value getInput() const { return input.image; }
  Value getWeights() { return op->getOperand(1); }
  void absorbPadding(function_ref<bool(Value)> isRealZero);

  /// The dimension of the weights that is the output channel, if one is.
  std::optional<int64_t> getChannelAxis();
  int64_t getDepth();

  /// Why the op's shapes or maps have no qops form; empty if they have one.
  StringRef findObstacle();

  /// Replaces the op, given its operands as quantized tensors.
  void replace(ImplicitLocOpBuilder &b, Value x, Value w);

private:
  Product(linalg::LinalgOp op, const ConvForm *conv)
      : op(op), conv(conv), input{op->getOperand(0)} {}

  /// The size of the filter's dimension `letter`; 1 where it has none.
  int64_t getFilterSize(char letter);
  /// How to transpose a matmul's operand for its sum to run along the last
  /// dimension of the first, or the last but one of the second.
  std::optional<SmallVector<int64_t>> getMatrixOrder(unsigned operand);
  SmallVector<int64_t> getWindowAttribute(StringRef name);
  WeightedOpInterface createConv(ImplicitLocOpBuilder &b, Value x, Value w);
  Value fitToInit(ImplicitLocOpBuilder &b, Value result);

  linalg::LinalgOp op;
  /// Null for a matmul.
  const ConvForm *conv;
  PaddedImage input;
};
} // namespace

static ArrayRef<int64_t> getShape(Value value) {
  return cast<ShapedType>(value.getType()).getShape();
}

std::optional<Product> Product::of(Operation *op, bool isInteger) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || !structured.hasPureTensorSemantics())
    return std::nullopt;
  if (isInteger
          ? isa<linalg::QuantizedBatchMatmulOp, linalg::QuantizedMatmulOp>(op)
          : isa<linalg::BatchMatmulOp, linalg::MatmulOp, linalg::MatvecOp,
                linalg::VecmatOp>(op))
    return Product(structured, nullptr);
  StringRef name = op->getName().stripDialect();
  if (name.consume_back("_q") == isInteger)
    for (const ConvForm &form : kConvForms)
      if (form.name == name)
        return Product(structured, &form);
  return std::nullopt;
}

void Product::absorbPadding(function_ref<bool(Value)> isRealZero) {
  if (!conv)
    return;
  auto height = static_cast<int64_t>(conv->image.find('h'));
  input = PaddedImage::of(input.image, {height, height + 1}, isRealZero);
}

int64_t Product::getFilterSize(char letter) {
  size_t dim = conv->filter.find(letter);
  return dim == StringRef::npos ? 1 : getShape(getWeights())[dim];
}

std::optional<SmallVector<int64_t>> Product::getMatrixOrder(unsigned operand) {
  // The loops are the result's dimensions, then the sum's.
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned sum = op.getNumLoops() - 1;
  if (maps.back() != AffineMap::getMultiDimIdentityMap(sum + 1, op.getContext())
                         .getMajorSubMap(sum))
    return std::nullopt;
  if (sum == 1)
    return llvm::to_vector(llvm::seq<int64_t>(maps[operand].getNumResults()));
  auto loops = llvm::to_vector(llvm::seq(sum - 2));
  loops.append({operand == 0 ? sum - 2 : sum, operand == 0 ? sum : sum - 1});
  SmallVector<int64_t> order;
  for (unsigned loop : loops) {
    std::optional<unsigned> dim = maps[operand].getResultPosition(
        getAffineDimExpr(loop, op.getContext()));
    if (!dim)
      return std::nullopt;
    order.push_back(*dim);
  }
  return order;
}

std::optional<int64_t> Product::getChannelAxis() {
  if (!conv) {
    SmallVector<int64_t> order = *getMatrixOrder(1);
    return order.size() > 1 ? std::optional(order.back()) : std::nullopt;
  }
  bool hasGroups = getFilterSize('g') > 1 || !conv->filter.contains('f');
  if (hasGroups && getFilterSize('f') > 1)
    return std::nullopt;
  return conv->filter.find(hasGroups ? 'g' : 'f');
}

int64_t Product::getDepth() {
  if (conv)
    return getFilterSize('c') * getFilterSize('h') * getFilterSize('w');
  return getShape(getInput())[getMatrixOrder(0)->back()];
}

SmallVector<int64_t> Product::getWindowAttribute(StringRef name) {
  if (auto values = op->getAttrOfType<DenseIntElementsAttr>(name))
    return llvm::to_vector(values.getValues<int64_t>());
  return {1, 1};
}

StringRef Product::findObstacle() {
  for (Type type : op->getOperandTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        tensor && tensor.getEncoding())
      return "an operand has an encoding";
  if (!conv)
    return getMatrixOrder(0) && getMatrixOrder(1)
               ? ""
               : "its indexing maps do more than transpose its operands";
  ArrayRef<int64_t> filter = getShape(getWeights());
  if (ShapedType::isDynamicShape(filter) || llvm::is_contained(filter, 0))
    return "its filter is empty or has a dynamic shape";
  for (StringRef name : {"strides", "dilations"})
    for (int64_t step : getWindowAttribute(name))
      if (step < 1 || step > INT16_MAX)
        return "a stride or dilation is out of range";
  return "";
}

/// `value` with its storage reshaped: dimensions `first` and the next are
/// joined, or `first` is split to give `shape`.
static Value regroup(ImplicitLocOpBuilder &b, Value value,
                     ArrayRef<int64_t> shape, int64_t first) {
  auto source = cast<RankedTensorType>(value.getType());
  int64_t rank = std::min<int64_t>(source.getRank(), std::size(shape));
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim = 0; dim < rank; ++dim)
    groups.push_back({dim <= first ? dim : dim + 1});
  groups[first].push_back(first + 1);

  Type element = source.getElementType();
  if (getQuantizedAxis(element))
    element = withQuantizedAxis(element, 0);
  RankedTensorType type = source.clone(shape, element);
  Type storage = getPartTypes(type)[0];
  SmallVector<Value> parts = splitIntoParts(b, value);
  if (rank < source.getRank())
    parts[0] = tensor::CollapseShapeOp::create(b, parts[0], groups);
  else
    parts[0] = tensor::ExpandShapeOp::create(b, storage, parts[0], groups);
  if (parts[0].getType() != storage)
    parts[0] = tensor::CastOp::create(b, storage, parts[0]);
  return joinParts(b, type, parts);
}

WeightedOpInterface Product::createConv(ImplicitLocOpBuilder &b, Value x,
                                        Value w) {
  Layout layout = conv->getLayout();
  ImageAxes axes = ImageAxes::of(layout);
  int64_t groups = getFilterSize('g'), outputs = groups * getFilterSize('f');
  std::array<int64_t, 2> kernel = {getFilterSize('h'), getFilterSize('w')};

  SmallVector<int64_t> order;
  for (char letter : StringRef(layout == Layout::NCHW ? "gfchw" : "gfhwc"))
    if (conv->filter.contains(letter))
      order.push_back(static_cast<int64_t>(conv->filter.find(letter)));
  w = transpose(b, w, order);
  SmallVector<int64_t> filter =
      axes.getShape(outputs, getFilterSize('c'), kernel);
  if (conv->filter.contains('g') && conv->filter.contains('f')) {
    SmallVector<int64_t> joined(getShape(w).drop_front());
    joined[0] = outputs;
    w = regroup(b, w, joined, 0);
  }
  if (!conv->filter.contains('c'))
    w = regroup(b, w, filter, axes.channel - 1);

  size_t height = conv->image.find('h');
  std::array<int64_t, 2> size = {getShape(x)[height], getShape(x)[height + 1]};
  int64_t batch = getShape(x)[0];
  if (conv->image.size() > 4)
    x = regroup(b, x, axes.getShape(batch, groups * getFilterSize('c'), size),
                axes.channel);

  SmallVector<int64_t> strides = getWindowAttribute("strides");
  SmallVector<int64_t> dilations = getWindowAttribute("dilations");
  for (size_t i : {0, 1})
    size[i] = WindowAxis{kernel[i], strides[i], dilations[i], input.padding[i],
                         input.padding[i + 2]}
                  .getOutputSize(size[i])
                  .value_or(0);
  auto type = RankedTensorType::get(axes.getShape(batch, outputs, size),
                                    getElementTypeOrSelf(op->getResult(0)));
  return Conv2DOp::create(b, type, x, w, /*bias=*/Value(), /*scale=*/Value(),
                          /*zero_point=*/Value(), Activation::None, strides,
                          input.padding, dilations, layout, groups);
}

/// A linalg conv makes only as many windows as its init has room for, and has a
/// dimension for the groups.
Value Product::fitToInit(ImplicitLocOpBuilder &b, Value result) {
  Value init = op.getDpsInits()[0];
  ImageAxes axes = ImageAxes::of(conv->getLayout());
  bool isSplit = getShape(init).size() > 4;
  if (isSplit) {
    SmallVector<int64_t> shape(getShape(result));
    shape[axes.channel] = getFilterSize('f');
    shape.insert(shape.begin() + axes.channel, getFilterSize('g'));
    auto type = cast<RankedTensorType>(result.getType()).clone(shape);
    result = isReshapeTarget(type) ? reshape(b, result, type)
                                   : regroup(b, result, shape, axes.channel);
  }
  size_t height = conv->image.find('h');
  ArrayRef<int64_t> size = getShape(result).slice(height, 2);
  if (ShapedType::isDynamicShape(size) ||
      size != getShape(init).slice(height, 2)) {
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(b, b.getLoc(), init);
    SmallVector<OpFoldResult> zeros(sizes.size(), b.getIndexAttr(0));
    SmallVector<OpFoldResult> ones(sizes.size(), b.getIndexAttr(1));
    return tensor::ExtractSliceOp::create(b, result, zeros, sizes, ones);
  }
  if (result.getType() != init.getType())
    return tensor::CastOp::create(b, init.getType(), result);
  return result;
}

void Product::replace(ImplicitLocOpBuilder &b, Value x, Value w) {
  Value init = op.getDpsInits()[0];
  WeightedOpInterface product;
  if (conv) {
    product = createConv(b, x, w);
  } else {
    x = transpose(b, x, *getMatrixOrder(0));
    // The transpose of weights that are [N, K] would only be undone.
    if (*getMatrixOrder(1) == SmallVector<int64_t>{1, 0} &&
        ShapedType::isStaticShape(getShape(w)))
      product = FullyConnectedOp::create(
          b, init.getType(), x, w, /*bias=*/Value(), /*scale=*/Value(),
          /*zero_point=*/Value(), Activation::None, HalfFormatAttr());
    else
      product = MatmulOp::create(b, init.getType(), x,
                                 transpose(b, w, *getMatrixOrder(1)),
                                 /*scale=*/Value(), /*zero_point=*/Value());
  }

  if (isFloatTensor(init))
    preventWrapping(product);

  Value bias;
  if (std::optional<int64_t> axis = product.getResultChannelAxis();
      axis && canTakeBias(product) &&
      getShape(init).size() == product.getResultType().getShape().size())
    bias = getBroadcastVector(init, *axis);
  if (bias)
    product = addBias(product, bias);
  Value result = product->getResult(0);
  if (conv)
    result = fitToInit(b, result);
  if (!bias && !isZero(init))
    result =
        linalg::AddOp::create(b, ValueRange{init, result}, init).getResult(0);
  replaceAndErase(op, result);
  useIntegerBias(product);
}

bool qops::raiseFloatProduct(Operation *op, PassReport &report) {
  std::optional<Product> product = Product::of(op, /*isInteger=*/false);
  if (!product || !llvm::all_of(op->getOperands(), isFloatTensor))
    return false;
  product->absorbPadding(isZero);
  Value input = product->getInput(), weights = product->getWeights();
  if (!getDequantized(input) && !getDequantized(weights))
    return true;
  std::string why = product->findObstacle().str();
  if (why.empty())
    why = findProductObstacle(input, weights, product->getChannelAxis(),
                              product->getDepth());
  if (!why.empty()) {
    report.remark(op, "stays float: " + why);
    return true;
  }
  ImplicitLocOpBuilder b(op->getLoc(), op);
  product->replace(b, getDequantized(input), getDequantized(weights));
  report.count("ops made integer");
  return true;
}

//===----------------------------------------------------------------------===//
// Integer ops
//===----------------------------------------------------------------------===//

/// The byte that `value` is the sign extension of, or `value` itself.
static Value getUnextended(Value value) {
  auto extend = value.getDefiningOp<arith::ExtSIOp>();
  return extend ? extend.getIn() : value;
}

/// Upstream allows any zero point, and qops only one that is a code.
static bool isKnownCode(Value zeroPoint) {
  std::optional<int64_t> constant = getConstantIntValue(zeroPoint);
  return constant ? llvm::isInt<8>(*constant)
                  : getUnextended(zeroPoint).getType().isSignlessInteger(8);
}

static Value withZeroPoint(ImplicitLocOpBuilder &b, Value storage,
                           Value zeroPoint) {
  auto type = cast<RankedTensorType>(storage.getType());
  if (std::optional<int64_t> constant = getConstantIntValue(zeroPoint))
    return joinParts(b, type.clone(getUnscaledType(b.getContext(), *constant)),
                     storage);
  auto asTensor = [&](Value scalar) -> Value {
    return tensor::FromElementsOp::create(
        b, RankedTensorType::get({}, scalar.getType()), scalar);
  };
  Value one = arith::ConstantOp::create(
      b,
      DenseElementsAttr::get(RankedTensorType::get({}, b.getF32Type()), 1.0F));
  if (!zeroPoint.getType().isInteger(32))
    zeroPoint =
        arith::ExtSIOp::create(b, b.getI32Type(), getUnextended(zeroPoint));
  return joinParts(
      b,
      type.clone(DynamicType::get(b.getContext(), Storage::I8, std::nullopt)),
      {storage, one, asTensor(zeroPoint)});
}

void qops::raiseIntegerProduct(Operation *op, PassReport &report) {
  std::optional<Product> product = Product::of(op, /*isInteger=*/true);
  if (!product)
    return;
  auto hasWidth = [](Value value, unsigned width) {
    return getElementTypeOrSelf(value).isSignlessInteger(width);
  };
  Value inputZero = op->getOperand(2), weightsZero = op->getOperand(3);
  StringRef why = product->findObstacle();
  if (!hasWidth(op->getOperand(0), 8) || !hasWidth(op->getOperand(1), 8) ||
      !hasWidth(op->getResult(0), 32))
    why = "it does not multiply i8 by i8 into i32";
  else if (!isKnownCode(inputZero) || !isKnownCode(weightsZero))
    why = "a zero point is not known to be from -128 to 127";
  if (!why.empty())
    return report.remark(op, "stays as it is: " + why);

  product->absorbPadding([&](Value value) {
    std::optional<int64_t> constant = getConstantIntValue(value);
    return constant ? constant == getConstantIntValue(inputZero)
                    : value == getUnextended(inputZero);
  });
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value x = withZeroPoint(b, product->getInput(), inputZero);
  product->replace(b, x, withZeroPoint(b, product->getWeights(), weightsZero));
  report.count("integer ops taken over");
}
