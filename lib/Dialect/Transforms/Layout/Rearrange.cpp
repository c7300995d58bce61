//===- Rearrange.cpp - Images, filters and biases in a new layout ---------===//
//
// All three are treated as filters: an image has one "output channel" for each
// sample, and a bias one input channel and one tap.
//
//===----------------------------------------------------------------------===//

#include "Rearrange.h"

#include "Dialect/Transforms/Rewriting.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/AdoptedConstants.h"
#include "qops/Dialect/IR/Constants.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

FilterShape qops::getConvertedFilter(const FilterShape &filter, Layout layout) {
  FilterShape result = filter;
  result.layout = layout;
  int64_t block = ImageAxes::of(layout).block;
  auto pad = [&](int64_t n) {
    return llvm::divideCeilSigned(n, block) * block;
  };
  if (block > 1 && filter.inputsPerGroup == 1 && filter.outputsPerGroup == 1) {
    result.groups = pad(filter.groups);
    result.layout = Layout::NCHW;
    return result;
  }
  int64_t merged = block / std::gcd(block, std::gcd(filter.inputsPerGroup,
                                                    filter.outputsPerGroup));
  if (filter.groups % merged != 0)
    merged = filter.groups;
  result.groups /= merged;
  result.inputsPerGroup = pad(filter.inputsPerGroup * merged);
  result.outputsPerGroup = pad(filter.outputsPerGroup * merged);
  return result;
}

/// The input of a `quantize` or `dequantize` that could as well come after a
/// rearrangement; null for any other value.
static Value getElementwiseSource(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<DequantizeOp, QuantizeOp>(op))
    return {};
  auto source = cast<RankedTensorType>(op->getOperand(0).getType());
  auto result = cast<RankedTensorType>(value.getType());
  RankedTensorType quantized = isa<QuantizeOp>(op) ? result : source;
  bool commutes = Quantization::of(quantized) &&
                  source.getShape() == result.getShape() &&
                  getQuantizedAxis(quantized).value_or(0) == 0;
  return commutes ? op->getOperand(0) : Value();
}

bool qops::isConstantImage(Value value) {
  while (Value source = getElementwiseSource(value))
    value = source;
  return getConstantStorage(value).has_value();
}

bool qops::isUniformImage(Value value) {
  SplatElementsAttr splat;
  return isa_and_present<tensor::EmptyOp, tensor::SplatOp>(
             value.getDefiningOp()) ||
         matchPattern(value, m_Constant(&splat));
}

namespace {
/// One filter becoming another.
struct Rearrangement {
  int64_t getOutputAxis() const { return from.perSample ? 1 : 0; }
  bool addsOutputs() const {
    return to.getOutputChannels() != from.getOutputChannels();
  }
  /// Whether some element of the result is not one of the source.
  bool addsZeros() const {
    return addsOutputs() || to.inputsPerGroup != from.inputsPerGroup;
  }

  /// The type of the result. New output channels copy the last one's scale.
  RankedTensorType apply(RankedTensorType type) const;

  FilterShape from, to;
};

/// Where one output channel's weights are, counted in elements.
struct ChannelStrides {
  ChannelStrides(const FilterShape &filter, int64_t taps)
      : taps(taps), together(filter.layout == Layout::NHWC
                                 ? filter.inputsPerGroup
                                 : ImageAxes::of(filter.layout).block) {}

  int64_t getFirstTap(int64_t input) const {
    return input / together * together * taps + input % together;
  }

  int64_t getInputStep() const { return together == 1 ? taps : 1; }

  /// How many input channels from `input` on are `getInputStep()` apart.
  int64_t countInStep(int64_t input) const {
    return together == 1 ? INT64_MAX : together - input % together;
  }

  int64_t taps;
  /// The input channels of a tap that lie together: the step between taps.
  int64_t together;
};
} // namespace

RankedTensorType Rearrangement::apply(RankedTensorType type) const {
  ArrayRef<int64_t> dims = type.getShape().drop_front(getOutputAxis());
  auto [height, width] = ImageAxes::of(from.layout).spatial;
  SmallVector<int64_t> shape(type.getShape().take_front(getOutputAxis()));
  if (dims.size() == 1)
    shape.push_back(to.getOutputChannels());
  else
    shape.append(ImageAxes::of(to.layout).getShape(
        to.getOutputChannels(), to.inputsPerGroup,
        {dims[height], dims[width]}));

  std::optional<Quantization> q = Quantization::of(type);
  if (!addsOutputs() || !q || !q->axis || q->isDynamic)
    return type.clone(shape);
  q->scales.resize(to.getOutputChannels(), q->scales.back());
  q->zeroPoints.resize(to.getOutputChannels(), q->zeroPoints.back());
  return type.clone(shape, q->getElementType(type.getContext()));
}

//===----------------------------------------------------------------------===//
// At compile time
//===----------------------------------------------------------------------===//

template <typename Element>
static void copyStrided(const Element *from, int64_t fromStep, int64_t count,
                        Element *to, int64_t toStep) {
  if (fromStep == 1 && toStep == 1) {
    std::copy_n(from, count, to);
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    to[i * toStep] = from[i * fromStep];
}

/// `zeroPoints` has one element, or one for each output channel of the source.
template <typename Element>
static TypedAttr
rearrangeElements(const Rearrangement &change, const ConstantData &data,
                  RankedTensorType resultType, ArrayRef<int32_t> zeroPoints) {
  const auto &[from, to] = change;
  ArrayRef<Element> source = data.getElements<Element>();
  std::vector<Element> result(resultType.getNumElements());
  int64_t samples = from.perSample ? resultType.getDimSize(0) : 1;
  int64_t rows = result.empty() ? 0 : samples * to.getOutputChannels();
  for (int64_t row = 0; row < rows; ++row) {
    int64_t taps = resultType.getNumElements() / rows / to.inputsPerGroup;
    ChannelStrides read(from, taps), write(to, taps);
    int64_t sample = row / to.getOutputChannels();
    int64_t output = row % to.getOutputChannels();
    Element *target = &result[row * to.inputsPerGroup * taps];
    if (change.addsZeros())
      std::fill_n(target, to.inputsPerGroup * taps,
                  zeroPoints[std::min<size_t>(output, zeroPoints.size() - 1)]);
    if (output >= from.getOutputChannels())
      continue;
    const Element *origin =
        source.data() + (sample * from.getOutputChannels() + output) *
                            from.inputsPerGroup * taps;
    int64_t shift = output / from.outputsPerGroup * from.inputsPerGroup -
                    output / to.outputsPerGroup * to.inputsPerGroup;
    for (int64_t input = 0, count; input < from.inputsPerGroup;
         input += count) {
      count =
          std::min(read.countInStep(input), write.countInStep(input + shift));
      count = std::min(count, from.inputsPerGroup - input);
      const Element *in = origin + read.getFirstTap(input);
      Element *out = target + write.getFirstTap(input + shift);
      for (int64_t tap = 0; tap < taps; ++tap)
        copyStrided(in + tap * read.together, read.getInputStep(), count,
                    out + tap * write.together, write.getInputStep());
    }
  }
  return adoptConstantAttr(resultType, std::move(result), "rearranged");
}

/// The zero points of a tensor, if they are constant; 0 if it has none.
static std::optional<SmallVector<int32_t>> getConstantZeroPoints(Value value) {
  std::optional<Quantization> q = Quantization::of(value.getType());
  if (!q)
    return SmallVector<int32_t>{0};
  if (q->isStatic())
    return llvm::to_vector_of<int32_t>(q->zeroPoints);
  auto wrap = value.getDefiningOp<WrapOp>();
  std::optional<ConstantData> data =
      wrap ? ConstantData::of(wrap.getParts().back()) : std::nullopt;
  if (!data || data->getBytes().empty())
    return std::nullopt;
  return SmallVector<int32_t>(data->getElements<int32_t>());
}

/// The rearranged storage of `value`; null if it is not constant.
static Value foldStorage(ImplicitLocOpBuilder &b, Value value,
                         const Rearrangement &change, Type storageType) {
  std::optional<ConstantData> data = getConstantStorage(value);
  std::optional<SmallVector<int32_t>> zeroPoints =
      change.addsZeros() ? getConstantZeroPoints(value)
                         : SmallVector<int32_t>();
  if (!data || !zeroPoints)
    return {};
  auto type = cast<RankedTensorType>(storageType);
  unsigned bits = type.getElementTypeBitWidth();
  auto *fold = bits == 8    ? rearrangeElements<uint8_t>
               : bits == 16 ? rearrangeElements<uint16_t>
               : bits == 32 ? rearrangeElements<uint32_t>
                            : rearrangeElements<uint64_t>;
  return arith::ConstantOp::create(b, fold(change, *data, type, *zeroPoints));
}

//===----------------------------------------------------------------------===//
// At run time
//===----------------------------------------------------------------------===//

/// A tensor with `element` at each index. Its one `?`, if any, is the first
/// dimension of `like`.
static Value generate(ImplicitLocOpBuilder &b, RankedTensorType type,
                      Value like,
                      function_ref<Value(ArrayRef<Value>)> element) {
  SmallVector<Value> sizes;
  if (type.isDynamicDim(0))
    sizes.push_back(tensor::DimOp::create(b, like, 0));
  Value empty = tensor::EmptyOp::create(b, type, sizes);
  auto body = [&](OpBuilder &, Location, ValueRange) {
    SmallVector<Value> index;
    for (int64_t dim = 0; dim < type.getRank(); ++dim)
      index.push_back(linalg::IndexOp::create(b, dim));
    linalg::YieldOp::create(b, element(index));
  };
  SmallVector<utils::IteratorType> iterators(type.getRank(),
                                             utils::IteratorType::parallel);
  return linalg::GenericOp::create(b, type, ValueRange(), empty,
                                   b.getMultiDimIdentityMap(type.getRank()),
                                   iterators, body)
      .getResult(0);
}

static Value createIndex(ImplicitLocOpBuilder &b, int64_t value) {
  return arith::ConstantIndexOp::create(b, value);
}

/// `index`, or the last of `size` positions if it is not one of them.
static Value clampIndex(ImplicitLocOpBuilder &b, Value index, int64_t size) {
  return arith::MinUIOp::create(b, index, createIndex(b, size - 1));
}

/// Per-channel parameters, with the last repeated for new output channels.
static Value extendParams(ImplicitLocOpBuilder &b, Value params,
                          const Rearrangement &change) {
  auto type = cast<RankedTensorType>(params.getType());
  if (type.getRank() == 0 || !change.addsOutputs())
    return params;
  int64_t count = change.from.getOutputChannels();
  return generate(b, type.clone(change.to.getOutputChannels()), params,
                  [&](ArrayRef<Value> index) -> Value {
                    return tensor::ExtractOp::create(
                        b, params, clampIndex(b, index[0], count));
                  });
}

/// The zero points of a value with these `parts`, as an `i32` tensor; null if
/// it has none.
static Value getZeroPoints(ImplicitLocOpBuilder &b, Value value,
                           ArrayRef<Value> parts) {
  std::optional<Quantization> q = Quantization::of(value.getType());
  if (!q || q->isDynamic)
    return q ? parts.back() : Value();
  SmallVector<int32_t> values = *getConstantZeroPoints(value);
  auto type = RankedTensorType::get(
      SmallVector<int64_t>(q->axis ? 1 : 0, std::size(values)), b.getI32Type());
  return arith::ConstantOp::create(
      b, getConstantAttr(type, asBytes(values), "zero_points"));
}

/// Gathers `storage` from an unblocked layout, as `rearrangeElements` does.
static Value gatherStorage(ImplicitLocOpBuilder &b, Value storage,
                           Value zeroPoints, const Rearrangement &change,
                           RankedTensorType type) {
  const FilterShape &from = change.from, &to = change.to;
  ImageAxes read = ImageAxes::of(from.layout), write = ImageAxes::of(to.layout);
  auto getFirstInput = [&](Value output, const FilterShape &filter) -> Value {
    Value group = arith::DivUIOp::create(
        b, output, createIndex(b, filter.outputsPerGroup));
    return arith::MulIOp::create(b, group,
                                 createIndex(b, filter.inputsPerGroup));
  };
  auto isEqual = [&](Value lhs, Value rhs) -> Value {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, lhs, rhs);
  };
  return generate(b, type, storage, [&](ArrayRef<Value> index) -> Value {
    ArrayRef<Value> at = index.drop_front(change.getOutputAxis());
    Value output = clampIndex(b, at[0], from.getOutputChannels());
    Value exists = isEqual(output, at[0]);
    SmallVector<Value> source(std::min<size_t>(at.size(), 4), output);
    if (at.size() > 1) {
      Value input = at[write.channel];
      if (write.isBlocked())
        input = arith::AddIOp::create(
            b, arith::MulIOp::create(b, input, createIndex(b, write.block)),
            at.back());
      input = arith::AddIOp::create(b, input, getFirstInput(output, to));
      input = arith::SubIOp::create(b, input, getFirstInput(output, from));
      source[read.channel] = clampIndex(b, input, from.inputsPerGroup);
      exists = arith::AndIOp::create(b, exists,
                                     isEqual(source[read.channel], input));
      for (auto [mine, theirs] : llvm::zip(read.spatial, write.spatial))
        source[mine] = at[theirs];
    }
    if (from.perSample)
      source.insert(source.begin(), index[0]);

    Value zero;
    if (zeroPoints && type.getElementType().isInteger(8)) {
      int64_t rank = cast<ShapedType>(zeroPoints.getType()).getRank();
      zero = arith::TruncIOp::create(
          b, b.getI8Type(),
          tensor::ExtractOp::create(b, zeroPoints,
                                    SmallVector<Value>(rank, output)));
    } else {
      zero = arith::ConstantOp::create(b, b.getZeroAttr(type.getElementType()));
    }
    return arith::SelectOp::create(
        b, exists, tensor::ExtractOp::create(b, storage, source), zero);
  });
}

/// Moves the axes of per-sample filters. Blocks are joined or split on the
/// storage, since a tensor with a quantized axis cannot be reshaped.
static Value transposeFilters(ImplicitLocOpBuilder &b, Value weights,
                              const Rearrangement &change) {
  auto sourceType = cast<RankedTensorType>(weights.getType());
  RankedTensorType type = change.apply(sourceType);
  ImageAxes from = ImageAxes::of(change.from.layout);
  ImageAxes to = ImageAxes::of(change.to.layout);
  // The dimensions of an unblocked filter, with its channel as two.
  auto splitChannel = [](const ImageAxes &axes) {
    SmallVector<ReassociationIndices> groups = {{0}};
    for (int64_t dim = 0, next = 1; dim < 4; ++dim) {
      groups.push_back({next++});
      if (dim == axes.channel)
        groups.back().push_back(next++);
    }
    return groups;
  };
  // Those of a blocked filter, in that order.
  auto unblock = [](Layout layout) -> SmallVector<int64_t> {
    if (layout == Layout::NHWC)
      return {0, 1, 3, 4, 2, 5};
    return {0, 1, 2, 5, 3, 4};
  };

  if (from.isBlocked()) {
    SmallVector<Value> parts =
        splitIntoParts(b, transpose(b, weights, unblock(change.to.layout)));
    parts[0] = tensor::CollapseShapeOp::create(b, parts[0], splitChannel(to));
    return joinParts(b, type, parts);
  }
  if (to.isBlocked()) {
    SmallVector<int64_t> order = unblock(change.from.layout);
    RankedTensorType split =
        type.clone(applyPermutation(type.getShape(), order));
    SmallVector<Value> parts = splitIntoParts(b, weights);
    parts[0] = tensor::ExpandShapeOp::create(b, getPartTypes(split)[0],
                                             parts[0], splitChannel(from));
    return transpose(b, joinParts(b, split, parts),
                     invertPermutationVector(order));
  }
  SmallVector<int64_t> order = {0};
  for (int64_t dim = 0; dim < 4; ++dim)
    order.push_back(1 + *to.translate(dim, from));
  return transpose(b, weights, order);
}

//===----------------------------------------------------------------------===//
// Either
//===----------------------------------------------------------------------===//

static Value rearrange(ImplicitLocOpBuilder &b, Value value,
                       const Rearrangement &change) {
  const auto &[from, to] = change;
  if (from.layout == to.layout && !change.addsZeros())
    return value;
  RankedTensorType type = change.apply(cast<RankedTensorType>(value.getType()));
  auto storageType = cast<RankedTensorType>(getPartTypes(type)[0]);

  // Rearranging the constant itself keeps weights recognisable as constant.
  Value source = getElementwiseSource(value);
  if (source && isConstantImage(source) &&
      (value.getDefiningOp()->getNumOperands() == 1 || !change.addsOutputs())) {
    source = rearrange(b, source, change);
    Operation *op = b.clone(*value.getDefiningOp());
    op->setOperand(0, source);
    op->getResult(0).setType(type);
    return op->getResult(0);
  }

  Value storage = foldStorage(b, value, change, storageType);
  if (!storage && from.perSample && !change.addsZeros())
    return transposeFilters(b, value, change);
  if (!storage && !from.perSample && !change.addsOutputs() &&
      from.groups == to.groups)
    return ConvertLayoutOp::create(b, type, value, from.layout, to.layout,
                                   IntegerAttr());

  SmallVector<Value> parts = splitIntoParts(b, value);
  parts[0] = storage
                 ? storage
                 : gatherStorage(b, parts[0], getZeroPoints(b, value, parts),
                                 change, storageType);
  for (Value &params : llvm::drop_begin(parts))
    params = extendParams(b, params, change);
  return joinParts(b, type, parts);
}

/// A uniform image in its new layout; null if that adds channels, or might.
static Value remakeUniformImage(ImplicitLocOpBuilder &b, Value image,
                                LayoutChange change) {
  ImageAxes from = ImageAxes::of(change.from), to = ImageAxes::of(change.to);
  auto source = cast<RankedTensorType>(image.getType());
  int64_t channels = from.getChannels(source.getShape());
  if ((from.isBlocked() || to.isBlocked()) &&
      (ShapedType::isDynamic(channels) || channels % to.block != 0))
    return {};
  RankedTensorType type = change.apply(source);
  if (SplatElementsAttr splat; matchPattern(image, m_Constant(&splat)))
    return arith::ConstantOp::create(b, splat.resizeSplat(type));
  Operation *op = image.getDefiningOp();
  ValueRange oldSizes = op->getOperands().take_back(source.getNumDynamicDims());
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(
          oldSizes[source.getDynamicDimIndex(*to.translate(dim, from))]);
  if (auto splat = dyn_cast<tensor::SplatOp>(op))
    return tensor::SplatOp::create(b, splat.getInput(), type, sizes);
  return tensor::EmptyOp::create(b, type, sizes);
}

Value qops::rearrangeImage(ImplicitLocOpBuilder &b, Value image,
                           LayoutChange change) {
  if (isUniformImage(image))
    if (Value remade = remakeUniformImage(b, image, change))
      return remade;
  auto type = cast<RankedTensorType>(image.getType());
  RankedTensorType result = change.apply(type);
  if (!isConstantImage(image) || getQuantizedAxis(type).value_or(0) != 0)
    return ConvertLayoutOp::create(b, result, image, change.from, change.to,
                                   IntegerAttr());
  auto asFilter = [](RankedTensorType type, Layout layout) {
    return FilterShape{1, ImageAxes::of(layout).getChannels(type.getShape()),
                       type.getDimSize(0), false, layout};
  };
  return rearrange(b, image,
                   {asFilter(type, change.from), asFilter(result, change.to)});
}

Value qops::rearrangeFilter(ImplicitLocOpBuilder &b, Value weights,
                            const FilterShape &from, const FilterShape &to) {
  return rearrange(b, weights, {from, to});
}

Value qops::rearrangeBias(ImplicitLocOpBuilder &b, Value bias,
                          const FilterShape &from, const FilterShape &to) {
  int64_t count = from.getOutputChannels();
  if (count == to.getOutputChannels())
    return bias;
  // The conv can no longer check the size; a static result type does.
  if (auto type = cast<RankedTensorType>(bias.getType()); type.isDynamicDim(0))
    bias =
        TransposeOp::create(b, type.clone(count), bias, ArrayRef<int64_t>{0});
  auto asFilter = [](const FilterShape &filter) {
    return FilterShape{1, 1, filter.getOutputChannels(), false, Layout::NCHW};
  };
  return rearrange(b, bias, {asFilter(from), asFilter(to)});
}
