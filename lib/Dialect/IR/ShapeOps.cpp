//===- ShapeOps.cpp - Ops that move elements ------------------------------===//

#include "OpVerifier.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qops/Dialect/IR/Limits.h"

using namespace mlir;
using namespace mlir::qops;

/// Folds an op that changes nothing.
static OpFoldResult bypass(Operation *op) {
  return isOnlyCheckOfInput(op) ? OpFoldResult() : op->getOperand(0);
}

/// The element types of reshape, transpose and convert_layout.
constexpr unsigned kMovable = kFloat | kQuantized | kIndices;

//===----------------------------------------------------------------------===//
// concat
//===----------------------------------------------------------------------===//

LogicalResult ConcatOp::verify() {
  OpVerifier check(*this);
  if (getInputs().empty())
    return emitOpError() << "has no inputs, expected at least one";
  SmallVector<Named> inputs;
  for (Value input : getInputs())
    inputs.emplace_back("input", input);
  auto axis = static_cast<int64_t>(getAxis());
  if (!check.areFloatOrQuantized(inputs) || !check.isAxisOf(axis, inputs[0]))
    return failure();

  SmallVector<int64_t> shape(inputs[0].type.getRank(), ShapedType::kDynamic);
  SaturatedInteger length = SaturatedInteger::wrap(0);
  for (const Named &input : inputs) {
    if (!check.hasShape(input, shape))
      return failure();
    for (auto [dim, size] : llvm::enumerate(input.type.getShape()))
      if (dim != getAxis() && ShapedType::isStatic(size))
        shape[dim] = size;
    length = length + SaturatedInteger::wrap(input.type.getDimSize(axis));
  }
  shape[axis] = length.asInteger();
  return success(check.hasShape(check.result(), shape) &&
                 check.hasQuantizedResult(kFloat | kQuantized8));
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  if (getInputs().size() == 1 && getInputs()[0].getType() == getType() &&
      !isa<DynamicType>(getType().getElementType()))
    return getInputs()[0];
  return {};
}

//===----------------------------------------------------------------------===//
// reshape
//===----------------------------------------------------------------------===//

LogicalResult ReshapeOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput()), result = check.result();
  if (!check.hasElements(input, kMovable) ||
      !check.hasElementType(result, input.type.getElementType()))
    return failure();
  if (getShape()) {
    Named shape("shape", getShape());
    if (!check.hasElements(shape, kPlainI64) ||
        !check.hasShape(shape, result.type.getRank()))
      return failure();
  } else if (result.type.getNumDynamicDims() > 1) {
    return check.error(result) << "has " << result.type.getNumDynamicDims()
                               << " dynamic dimensions, expected at most one "
                                  "without a shape operand";
  }
  if (!input.type.hasStaticShape())
    return success();

  uint64_t count = input.type.getNumElements();
  uint64_t known = multiplyKnownSizes(result.type.getShape());
  if (known == count ||
      (!result.type.hasStaticShape() && known != 0 && count % known == 0))
    return success();
  return check.error(result)
         << "has dimensions " << formatShape(result.type.getShape())
         << ", expected ones that hold the input's " << count << " elements";
}

Type ReshapeOp::inferElementType(Type input) {
  return isQuantizedPerTensor(input) ? input : Type();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  // With a zero among the static sizes, the `?` is not determined.
  if (!getShape() && getInput().getType() == getType() &&
      (getType().hasStaticShape() ||
       !llvm::is_contained(getType().getShape(), 0)))
    return bypass(*this);
  return {};
}

LogicalResult ReshapeOp::canonicalize(ReshapeOp op, PatternRewriter &rewriter) {
  auto producer = op.getInput().getDefiningOp<ReshapeOp>();
  if (!producer || producer.getShape() ||
      !producer.getInput().getType().hasStaticShape() ||
      !producer.getType().hasStaticShape())
    return rewriter.notifyMatchFailure(op, "input is not a static reshape");
  rewriter.modifyOpInPlace(
      op, [&] { op.getInputMutable().assign(producer.getInput()); });
  return success();
}

//===----------------------------------------------------------------------===//
// transpose
//===----------------------------------------------------------------------===//

LogicalResult TransposeOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput());
  if (!check.hasElements(input, kMovable | kPerAxis | kBlocked))
    return failure();
  ArrayRef<int64_t> permutation = getPermutation();
  auto dims = llvm::to_vector(llvm::seq<int64_t>(input.type.getRank()));
  if (!std::is_permutation(permutation.begin(), permutation.end(), dims.begin(),
                           dims.end()))
    return emitOpError() << "permutation is [" << permutation
                         << "], expected each axis of the input once";
  Type element = input.type.getElementType();
  if (isBlocked(element) && !check.hasRank(input, 2))
    return failure();
  if (getQuantizedAxis(element) || isBlocked(element))
    element = inferElementType(element);
  return success(
      check.hasElementType(check.result(), element) &&
      check.hasShape(check.result(),
                     applyPermutation(input.type.getShape(), permutation)));
}

Type TransposeOp::inferElementType(Type input) {
  if (auto blocked = dyn_cast<BlockedType>(input);
      blocked && getPermutation().size() == 2)
    return isIdentityPermutation(getPermutation()) ? blocked
                                                   : blocked.transpose();
  if (std::optional<int64_t> axis = getQuantizedAxis(input))
    return withQuantizedAxis(input,
                             invertPermutationVector(getPermutation())[*axis]);
  return isQuantizedPerTensor(input) ? input : Type();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  if (isIdentityPermutation(getPermutation()) &&
      getInput().getType() == getType())
    return bypass(*this);
  return {};
}

LogicalResult TransposeOp::canonicalize(TransposeOp op,
                                        PatternRewriter &rewriter) {
  auto producer = op.getInput().getDefiningOp<TransposeOp>();
  // A producer that turns a `?` into a static size, or back, checks that size
  // at run time, and so must stay.
  if (!producer ||
      !producer.getType().getShape().equals(applyPermutation(
          producer.getInput().getType().getShape(), producer.getPermutation())))
    return rewriter.notifyMatchFailure(op, "input is not a plain transpose");
  rewriter.replaceOpWithNewOp<TransposeOp>(
      op, op.getType(), producer.getInput(),
      applyPermutation(producer.getPermutation(), op.getPermutation()));
  return success();
}

//===----------------------------------------------------------------------===//
// convert_layout
//===----------------------------------------------------------------------===//

static bool isUnblocking(ConvertLayoutOp op) {
  return op.getFrom() == Layout::NCHW4 && op.getTo() != Layout::NCHW4;
}

int64_t ConvertLayoutOp::getKeptChannels() {
  if (getChannels())
    return static_cast<int64_t>(*getChannels());
  return getType().getDimSize(ImageAxes::of(getTo()).channel);
}

LogicalResult ConvertLayoutOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput()), result = check.result();
  if (!check.hasElements(input, kMovable | kPerAxis) ||
      !check.isImage(input, getFrom()) || !check.isImage(result, getTo()))
    return failure();
  ImageAxes from = ImageAxes::of(getFrom()), to = ImageAxes::of(getTo());

  Type element = input.type.getElementType();
  if (std::optional<int64_t> axis = getQuantizedAxis(element)) {
    element = inferElementType(element);
    if (!element)
      return check.error(input) << "is quantized along axis " << *axis
                                << ", expected an axis that is not blocked";
  }

  ArrayRef<int64_t> shape = input.type.getShape();
  int64_t channels = from.getChannels(shape);
  if (getChannels() && (!isUnblocking(*this) || getKeptChannels() < 0))
    return emitOpError() << "channels is " << getKeptChannels()
                         << ", expected a count, and only on the way out of "
                            "nchw4";
  if (isUnblocking(*this)) {
    int64_t kept = getKeptChannels();
    if (ShapedType::isStatic(kept) && ShapedType::isStatic(channels) &&
        kept > channels)
      return check.error(result)
             << "has " << kept << " channels, expected at most the input's "
             << channels;
    channels = kept;
  }
  return success(check.hasElementType(result, element) &&
                 check.hasShape(result, to.getShape(shape[0], channels,
                                                    {shape[from.spatial[0]],
                                                     shape[from.spatial[1]]})));
}

Type ConvertLayoutOp::inferElementType(Type input) {
  std::optional<int64_t> axis = getQuantizedAxis(input);
  if (!axis)
    return isQuantizedPerTensor(input) ? input : Type();
  axis = ImageAxes::of(getFrom()).translate(*axis, ImageAxes::of(getTo()));
  return axis ? withQuantizedAxis(input, *axis) : Type();
}

OpFoldResult ConvertLayoutOp::fold(FoldAdaptor) {
  bool checksBlocks = getFrom() == Layout::NCHW4 &&
                      ShapedType::isDynamic(getType().getShape().back());
  if (getFrom() == getTo() && getInput().getType() == getType() &&
      !checksBlocks)
    return bypass(*this);
  return {};
}

/// Two conversions become one, where the middle image neither gains channels
/// that the result keeps nor loses channels that the result has room for.
LogicalResult ConvertLayoutOp::canonicalize(ConvertLayoutOp op,
                                            PatternRewriter &rewriter) {
  auto first = op.getInput().getDefiningOp<ConvertLayoutOp>();
  if (!first || first.getTo() != op.getFrom())
    return rewriter.notifyMatchFailure(op, "input is not a conversion");

  auto channelsOf = [](Value image, Layout layout) {
    return ImageAxes::of(layout).getChannels(
        cast<RankedTensorType>(image.getType()).getShape());
  };
  int64_t source = channelsOf(first.getInput(), first.getFrom());
  int64_t middle = channelsOf(first, first.getTo());
  int64_t result = channelsOf(op, op.getTo());
  bool allKnown = ShapedType::isStaticShape({source, middle, result});
  bool isLossless = true;
  if (op.getFrom() == Layout::NCHW4)
    isLossless = allKnown && result == source;
  else if (first.getFrom() == Layout::NCHW4)
    isLossless = allKnown && (op.getTo() != Layout::NCHW4 || middle == source);
  if (!isLossless)
    return rewriter.notifyMatchFailure(op, "padding channels would change");

  // A first conversion that turns a `?` into a static size, or back, checks
  // that size at run time, and so must stay.
  ImageAxes from = ImageAxes::of(first.getFrom());
  ImageAxes through = ImageAxes::of(op.getFrom());
  for (int64_t dim : {int64_t(0), from.spatial[0], from.spatial[1]})
    if (first.getInput().getType().getDimSize(dim) !=
        first.getType().getDimSize(*from.translate(dim, through)))
      return rewriter.notifyMatchFailure(op, "the first one checks a size");
  if (ShapedType::isDynamic(source) != ShapedType::isDynamic(middle))
    return rewriter.notifyMatchFailure(op, "the first one checks a size");

  rewriter.replaceOpWithNewOp<ConvertLayoutOp>(
      op, op.getType(), first.getInput(), first.getFrom(), op.getTo(),
      /*channels=*/IntegerAttr());
  return success();
}
