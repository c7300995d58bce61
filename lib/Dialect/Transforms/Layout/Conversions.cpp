//===- Conversions.cpp - Layout conversions in the IR ---------------------===//

#include "Conversions.h"

#include "Dialect/Transforms/Rewriting.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/NarrowFloats.h"

using namespace mlir;
using namespace mlir::qops;

std::optional<LayoutChange> LayoutChange::of(Operation *op) {
  if (auto convert = dyn_cast_if_present<ConvertLayoutOp>(op))
    return LayoutChange{convert.getFrom(), convert.getTo()};
  if (auto transpose = dyn_cast_if_present<TransposeOp>(op)) {
    if (transpose.getPermutation().equals({0, 2, 3, 1}))
      return LayoutChange{Layout::NCHW, Layout::NHWC};
    if (transpose.getPermutation().equals({0, 3, 1, 2}))
      return LayoutChange{Layout::NHWC, Layout::NCHW};
  }
  return std::nullopt;
}

RankedTensorType LayoutChange::apply(RankedTensorType image) const {
  ImageAxes source = ImageAxes::of(from), target = ImageAxes::of(to);
  Type element = image.getElementType();
  if (std::optional<int64_t> axis = getQuantizedAxis(element))
    element = withQuantizedAxis(element, *source.translate(*axis, target));
  ArrayRef<int64_t> shape = image.getShape();
  return image.clone(
      target.getShape(shape[0], source.getChannels(shape),
                      {shape[source.spatial[0]], shape[source.spatial[1]]}),
      element);
}

bool LayoutChange::isReshape(RankedTensorType image) const {
  if (!isReshapeTarget(image))
    return false;
  ImageAxes source = ImageAxes::of(from), target = ImageAxes::of(to);
  int64_t channels = source.getChannels(image.getShape());
  if (source.isBlocked() && image.isDynamicDim(source.getRank() - 1))
    return false;
  if (target.isBlocked() &&
      (ShapedType::isDynamic(channels) || channels % target.block != 0))
    return false;
  // Layouts differ only in how many channels of a pixel lie together.
  auto together = [&](Layout layout) {
    return layout == Layout::NHWC ? channels : ImageAxes::of(layout).block;
  };
  return together(from) == together(to) ||
         (image.getDimSize(source.spatial[0]) == 1 &&
          image.getDimSize(source.spatial[1]) == 1);
}

bool qops::isConvertible(RankedTensorType image) {
  Type element = image.getElementType();
  return element.isF32() || isNarrowFloat(element) ||
         element.isSignlessInteger(32) || element.isSignlessInteger(64) ||
         Quantization::of(element);
}

std::optional<int64_t> qops::getMeasuredDim(Operation *user,
                                            LayoutChange change) {
  auto measure = dyn_cast_if_present<tensor::DimOp>(user);
  std::optional<int64_t> dim =
      measure ? measure.getConstantIndex() : std::nullopt;
  ImageAxes from = ImageAxes::of(change.from);
  if (!dim || *dim < 0 || *dim >= from.getRank())
    return std::nullopt;
  return from.translate(*dim, ImageAxes::of(change.to));
}

bool qops::mayDropChannelsUnseen(ConvertLayoutOp op) {
  return op.getChannels() &&
         op.getType().isDynamicDim(ImageAxes::of(op.getTo()).channel);
}

/// Rewrites a transpose that undoes or continues a `convert_layout` as one.
static void unifyTranspose(TransposeOp op, RewriterBase &rewriter) {
  std::optional<LayoutChange> change = LayoutChange::of(op);
  if (!change)
    return;
  auto before = op.getInput().getDefiningOp<ConvertLayoutOp>();
  auto continues = [&](Operation *user) {
    auto after = dyn_cast<ConvertLayoutOp>(user);
    return after && after.getFrom() == change->to;
  };
  if ((before && before.getTo() == change->from) ||
      llvm::any_of(op->getUsers(), continues))
    rewriter.replaceOpWithNewOp<ConvertLayoutOp>(op, op.getType(),
                                                 op.getInput(), change->from,
                                                 change->to, IntegerAttr());
}

/// Makes a conversion that moves nothing a reshape, or part of its neighbours.
static bool turnIntoReshape(ConvertLayoutOp op, RewriterBase &rewriter) {
  LayoutChange change = *LayoutChange::of(op);
  RankedTensorType type = op.getInput().getType();
  if (mayDropChannelsUnseen(op) || !change.isReshape(type) ||
      change.apply(type).getShape() != op.getType().getShape())
    return false;

  Value input = op.getInput();
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
    if (isa<ReshapeOp>(use.getOwner()))
      use.set(input);
  if (auto before = input.getDefiningOp<ReshapeOp>();
      before && !before.getShape())
    input = before.getInput();
  if (!op->use_empty())
    op.replaceAllUsesWith(
        input.getType() == op.getType() && !hasRunTimeParams(input.getType())
            ? input
            : ReshapeOp::create(rewriter, op.getLoc(), op.getType(), input,
                                /*shape=*/Value()));
  eraseWithDeadProducers(op.getOperation());
  return true;
}

void qops::simplifyConversions(Operation *root, PassReport &report) {
  PatternRewriter rewriter(root->getContext());
  root->walk([&](TransposeOp op) {
    rewriter.setInsertionPoint(op);
    unifyTranspose(op, rewriter);
  });
  root->walk([&](ConvertLayoutOp op) {
    Operation *before = op.getInput().getDefiningOp();
    rewriter.setInsertionPoint(op);
    if (failed(ConvertLayoutOp::canonicalize(op, rewriter)))
      return;
    report.count("conversions merged");
    eraseWithDeadProducers(before);
  });
  root->walk([&](ConvertLayoutOp op) {
    rewriter.setInsertionPoint(op);
    if (SmallVector<OpFoldResult> folded; succeeded(op->fold(folded)))
      rewriter.replaceOp(op, op.getInput());
    else if (turnIntoReshape(op, rewriter))
      report.count("conversions made reshapes");
    else
      report.count("conversions left");
  });
}
