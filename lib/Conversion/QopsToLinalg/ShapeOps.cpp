//===- ShapeOps.cpp - Lowering the ops that move elements -----------------===//

#include "Blocks.h"
#include "Output.h"
#include "Windows.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/Limits.h"
#include "qops/Runtime/CheckValues.h"

using namespace mlir;
using namespace mlir::qops;

static Parts lowerConcat(OpLowering &b, ConcatOp op) {
  SmallVector<Operand> inputs;
  for (Value input : op.getInputs())
    inputs.push_back(b.read(input));
  uint64_t axis = op.getAxis();
  Sizes sizes = b.sizes(inputs.front().data);
  for (const Operand &input : llvm::drop_begin(inputs))
    for (auto [dim, size] : llvm::enumerate(b.sizes(input.data)))
      sizes[dim] = dim == axis ? b.add(sizes[dim], size)
                               : b.unify(sizes[dim], size,
                                         "inputs disagree in dimension " +
                                             Twine(dim) + ": {0} and {1}");
  Output output(b, sizes);

  Type element = op.getType().getElementType();
  SmallVector<Value> pieces;
  for (auto [input, type] : llvm::zip(inputs, op.getInputs().getTypes())) {
    sizes = output.getSizes();
    sizes[axis] = b.size(input.data, axis);
    Value piece = b.refine(input.data, sizes);
    if (getElementTypeOrSelf(type) != element || isa<DynamicType>(element)) {
      const Operand &x = input;
      Value ratio = b.div(x.scale, output.getScale());
      piece = output.map(
          sizes, {b.each(piece)}, !isFiniteConstant(ratio), [&](ValueRange v) {
            return b.mul(b.center(v[0], x.zeroPoint, *x.quantization), ratio);
          });
    }
    pieces.push_back(piece);
  }
  return output.finish(b.createOrFold<tensor::ConcatOp>(axis, pieces));
}

/// The product of sizes that a caller chose; -1 if one is negative or it is too
/// large for any tensor.
static Value multiplyUntrusted(OpLowering &b, ArrayRef<Value> sizes) {
  Value product = b.index(1), zero = b.index(0);
  Value isValid = b.constant(b.getI1Type(), 1);
  for (Value size : sizes) {
    Value limit = b.div(b.index(int64_t(1) << kLargestCountLog2),
                        b.max(product, b.index(1)));
    Value isPositive = b.lessEqual(zero, size);
    isValid = b.both(isValid, b.both(isPositive, b.lessEqual(size, limit)));
    product = b.mul(product, size);
  }
  return b.select(isValid, product, b.index(-1));
}

static Sizes getReshapedSizes(OpLowering &b, ReshapeOp op, Value count) {
  Sizes sizes;
  if (op.getShape()) {
    Value shape = b.read(op.getShape()).data;
    int64_t rank = op.getType().getRank();
    b.unify(b.size(shape, 0), b.index(rank),
            "shape holds {0} sizes, expected one for each of {1} dimensions");
    for (int64_t dim : llvm::seq(rank))
      sizes.push_back(b.toIndex(b.extract(shape, b.index(dim))));
    sizes = b.getResultSizes(sizes);
  } else {
    int64_t known = multiplyKnownSizes(op.getType().getShape());
    if (!op.getType().hasStaticShape())
      b.require(b.less(b.index(0), b.index(known)),
                "dimension cannot be inferred beside an empty one");
    for (int64_t size : op.getType().getShape())
      sizes.push_back(ShapedType::isStatic(size)
                          ? b.index(size)
                          : b.div(count, std::max<int64_t>(known, 1)));
  }
  // A message has room for the count and three sizes.
  SmallVector<Value> values = {count};
  auto spell = [&](Value size) -> std::string {
    if (std::optional<int64_t> known = getConstantIntValue(size))
      return std::to_string(*known);
    if (values.size() == kQopsMostCheckValues)
      return "?";
    values.push_back(size);
    return "{" + std::to_string(values.size() - 1) + "}";
  };
  std::string shape = llvm::join(llvm::map_to_vector(sizes, spell), ", ");
  b.require(b.equal(multiplyUntrusted(b, sizes), count),
            "result has dimensions [" + shape +
                "], expected ones that hold the input's {0} elements",
            values);
  return sizes;
}

static Parts lowerReshape(OpLowering &b, ReshapeOp op) {
  Operand x = b.read(op.getInput());
  auto source = cast<RankedTensorType>(x.data.getType());
  Value count = b.product(b.sizes(x.data));
  Sizes sizes = getReshapedSizes(b, op, count);
  RankedTensorType type = source.clone(getStaticShape(sizes));
  if (llvm::is_contained(type.getShape(), 0) ||
      llvm::is_contained(source.getShape(), 0))
    return withParametersOf(b.empty(sizes, type.getElementType()), x);

  // Upstream cannot lower an expansion into several `?`.
  if (type.getNumDynamicDims() > 1) {
    Value shape = tensor::FromElementsOp::create(b, sizes);
    return withParametersOf(tensor::ReshapeOp::create(b, type, x.data, shape),
                            x);
  }

  auto allOf = [](RankedTensorType tensor) {
    SmallVector<ReassociationIndices> groups;
    if (tensor.getRank() > 0)
      groups.emplace_back(llvm::seq(tensor.getRank()).begin(),
                          llvm::seq(tensor.getRank()).end());
    return groups;
  };
  Value flat = x.data;
  if (source.getRank() == 0)
    flat = tensor::ExpandShapeOp::create(b, source.clone({1}), flat,
                                         allOf(source));
  else if (source.getRank() > 1)
    flat = tensor::CollapseShapeOp::create(b, flat, allOf(source));

  // Upstream wants the flat size to be dynamic exactly if one of its parts is.
  // The slice also keeps its folders from guessing how two `?` relate.
  if (type.hasStaticShape()) {
    flat = b.refine(flat, b.index(type.getNumElements()));
  } else if (source.hasStaticShape()) {
    flat =
        tensor::CastOp::create(b, source.clone({ShapedType::kDynamic}), flat);
  } else {
    flat = b.slice(flat, count);
  }
  if (type.getRank() == 0)
    flat = tensor::CollapseShapeOp::create(b, type, flat, allOf(type));
  else if (type.getRank() > 1)
    flat = tensor::ExpandShapeOp::create(b, type, flat, allOf(type),
                                         getAsOpFoldResult(sizes));
  return withParametersOf(flat, x);
}

static Parts lowerTranspose(OpLowering &b, TransposeOp op) {
  if (isBlocked(op.getType()))
    return Blocks::read(b, op.getInput()).getParts();
  Operand x = b.read(op.getInput());
  return withParametersOf(b.transpose(x.data, op.getPermutation()), x);
}

/// For each dimension of `to`, the dimension of `from` that it is. Where one of
/// them is blocked, the other's channel is split in place.
static SmallVector<int64_t> getPermutation(const ImageAxes &from,
                                           const ImageAxes &to) {
  bool isSplit = from.isBlocked() || to.isBlocked();
  auto positions = [&](const ImageAxes &axes) {
    SmallVector<int64_t> dims = {0, axes.spatial[0], axes.spatial[1],
                                 axes.channel};
    if (!isSplit)
      return dims;
    if (!axes.isBlocked())
      for (int64_t &dim : dims)
        dim += dim > axes.channel;
    dims.push_back(axes.isBlocked() ? axes.getRank() - 1 : axes.channel + 1);
    return dims;
  };
  SmallVector<int64_t> permutation(isSplit ? 5 : 4);
  for (auto [source, target] : llvm::zip(positions(from), positions(to)))
    permutation[target] = source;
  return permutation;
}

/// Pads the channels of `x` with real zero, and splits them into blocks.
static Value splitChannels(OpLowering &b, const Operand &x, int64_t channelDim,
                           int64_t block) {
  Sizes sizes = b.sizes(x.data);
  Value channels = sizes[channelDim];
  Value blocks = b.ceilDiv(channels, block);
  Sizes before(sizes.size(), b.index(0)), after = before;
  after[channelDim] = b.sub(b.mul(blocks, block), channels);

  Value padded = x.data;
  if (!x.quantization || !isa<TensorType>(x.zeroPoint.getType())) {
    padded = b.pad(x.data, before, after, b.getRealZero(x));
  } else if (!isZeroInteger(after[channelDim])) {
    sizes[channelDim] = after[channelDim];
    Type element = getElementTypeOrSelf(x.data);
    Value zeros =
        b.map(sizes, element, x.at(x.zeroPoint, b.loops(sizes.size())),
              [&](ValueRange v) { return b.convert(v[0], element); });
    padded = tensor::ConcatOp::create(b, channelDim, {x.data, zeros});
  }
  return b.split(padded, channelDim, blocks, b.index(block));
}

static Parts lowerConvertLayout(OpLowering &b, ConvertLayoutOp op) {
  Operand x = b.read(op.getInput());
  ImageAxes from = ImageAxes::of(op.getFrom()), to = ImageAxes::of(op.getTo());
  Value image = requireBlocks(b, x.data, from);
  if (!from.isBlocked() && to.isBlocked())
    image = splitChannels(b, x, from.channel, to.block);
  image = b.transpose(image, getPermutation(from, to));

  if (from.isBlocked() && !to.isBlocked()) {
    image = b.merge(image, to.channel);
    if (int64_t kept = op.getKeptChannels(); ShapedType::isStatic(kept)) {
      Sizes sizes = b.sizes(image);
      b.require(b.lessEqual(b.index(kept), sizes[to.channel]),
                "input has {0} channels, fewer than the " + Twine(kept) +
                    " that the result keeps",
                sizes[to.channel]);
      sizes[to.channel] = b.index(kept);
      image = b.slice(image, sizes);
    }
  }
  return withParametersOf(image, x);
}

void qops::addShapeLowerings(LoweringPatterns &patterns) {
  patterns.add<ConcatOp>(lowerConcat);
  patterns.add<ReshapeOp>(lowerReshape);
  patterns.add<TransposeOp>(lowerTranspose);
  patterns.add<ConvertLayoutOp>(lowerConvertLayout);
}
