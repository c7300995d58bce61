//===- Elementwise.cpp - Upstream ops that work in any layout -------------===//

#include "Elementwise.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "qops/Reference/Tensor.h"

using namespace mlir;
using namespace mlir::qops;

/// Whether `type` is a scalar, or a tensor that `LayoutChange` can follow.
static bool isPlain(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type.isIntOrIndexOrFloat();
  return !tensor.getEncoding() &&
         (Tensor::getElementSize(tensor.getElementType()) != 0 ||
          Quantization::of(tensor));
}

bool qops::isUpstreamElementwise(Operation *op) {
  if (!op || op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResult(0).getType()) ||
      isa<ComputeOpInterface>(op))
    return false;
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  bool isElementwise =
      loops ? loops.hasPureTensorSemantics() && !loops.hasIndexSemantics() &&
                  loops.getNumReductionLoops() == 0 &&
                  loops.getIndexingMapsArray().back().isIdentity()
            : isa<quant::StorageCastOp>(op) ||
                  OpTrait::hasElementwiseMappableTraits(op);
  return isElementwise && isMemoryEffectFree(op) &&
         llvm::all_of(op->getOperandTypes(), isPlain) &&
         isPlain(op->getResult(0).getType());
}

static bool isImage(OpOperand &operand) {
  auto type = dyn_cast<RankedTensorType>(operand.get().getType());
  auto loops = dyn_cast<linalg::LinalgOp>(operand.getOwner());
  if (!type || !loops)
    return static_cast<bool>(type);
  AffineMap map = loops.getMatchingIndexingMap(&operand);
  return map.getNumResults() == map.getNumDims() &&
         llvm::all_of(llvm::seq(map.getNumDims()), [&](unsigned dim) {
           AffineExpr index = map.getResult(dim);
           return index == getAffineDimExpr(dim, map.getContext()) ||
                  (index == 0 && type.getDimSize(dim) == 1);
         });
}

SmallVector<OpOperand *> qops::getElementwiseImages(Operation *op) {
  SmallVector<OpOperand *> images;
  for (OpOperand &operand : op->getOpOperands())
    if (isImage(operand))
      images.push_back(&operand);
  return images;
}

StringRef qops::findElementwiseObstacle(Operation *op, LayoutChange change) {
  bool hasBlocks = ImageAxes::of(change.from).isBlocked() ||
                   ImageAxes::of(change.to).isBlocked();
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type || isImage(operand))
      continue;
    if (llvm::any_of(getElementwiseImages(op),
                     [&](OpOperand *image) { return image->get() == value; }))
      return "it reads one image in two orders";
    // With blocks the channel index is `4 * c + b`, and linalg checks an
    // operand's size only against a plain loop index.
    if (hasBlocks && !type.hasStaticShape())
      return "it broadcasts an operand whose shape is not known well enough";
  }
  return "";
}

/// The position in layout `from` of each element of an image in layout `to`.
static AffineMap getSourcePosition(const ImageAxes &from, const ImageAxes &to,
                                   MLIRContext *context) {
  AffineExpr channel = getAffineDimExpr(to.channel, context);
  if (to.isBlocked())
    channel = channel * to.block + getAffineDimExpr(to.getRank() - 1, context);
  SmallVector<AffineExpr> position(from.getRank(), channel % from.block);
  position[from.channel] = channel.floorDiv(from.block);
  for (int64_t dim : llvm::seq(from.getRank()))
    if (std::optional<int64_t> moved = from.translate(dim, to))
      position[dim] = getAffineDimExpr(*moved, context);
  return AffineMap::get(to.getRank(), 0, position, context);
}

Operation *qops::reindexElementwise(Operation *op, LayoutChange change) {
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  if (!loops)
    return op;
  IRRewriter rewriter(op);
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic) {
    // The maps of a `linalg.map` or `fill` follow from the rank.
    if (isa<linalg::FillOp, linalg::MapOp>(op))
      return op;
    generic = *linalg::generalizeNamedOp(rewriter, loops);
  }

  ImageAxes from = ImageAxes::of(change.from), to = ImageAxes::of(change.to);
  AffineMap source = getSourcePosition(from, to, rewriter.getContext());
  SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
  for (auto [operand, map] : llvm::zip_equal(generic->getOpOperands(), maps)) {
    if (!isImage(operand)) {
      map = map.compose(source);
      continue;
    }
    SmallVector<AffineExpr> indices;
    for (int64_t dim : llvm::seq(to.getRank())) {
      std::optional<int64_t> old = to.translate(dim, from);
      indices.push_back(old && map.getResult(*old) == 0
                            ? map.getResult(*old)
                            : rewriter.getAffineDimExpr(dim));
    }
    map = AffineMap::get(to.getRank(), 0, indices, rewriter.getContext());
  }
  generic.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  generic.setIteratorTypesAttr(rewriter.getArrayAttr(
      SmallVector<Attribute>(to.getRank(), generic.getIteratorTypes()[0])));
  return generic;
}
