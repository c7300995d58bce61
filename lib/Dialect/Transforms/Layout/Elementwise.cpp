//===- Elementwise.cpp - Upstream ops that work in any layout -------------===//

#include "Elementwise.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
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
      loops ? loops.hasPureTensorSemantics() &&
                  (isa<linalg::GenericOp>(op) || !loops.hasIndexSemantics()) &&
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
           return index.isFunctionOfDim(dim) ||
                  (index == 0 && type.getDimSize(dim) == 1);
         });
}

/// The ops in the body of `op` that read some pixel of the current sample and
/// channel.
static SmallVector<tensor::ExtractOp> getPixelReads(Operation *op,
                                                    Layout layout) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  ImageAxes axes = ImageAxes::of(layout);
  if (!generic || axes.isBlocked())
    return {};
  auto follows = [](tensor::ExtractOp read, int64_t dim) {
    Value index = read.getIndices()[dim];
    auto position = index.getDefiningOp<linalg::IndexOp>();
    // The index of a loop of one iteration folds to 0.
    return position ? static_cast<int64_t>(position.getDim()) == dim
                    : read.getTensor().getType().getDimSize(dim) == 1;
  };
  return llvm::filter_to_vector(
      generic.getBody()->getOps<tensor::ExtractOp>(),
      [&](tensor::ExtractOp read) {
        RankedTensorType type = read.getTensor().getType();
        return type.getRank() == axes.getRank() && isPlain(type) &&
               read.getTensor().getParentBlock() != generic.getBody() &&
               follows(read, 0) && follows(read, axes.channel);
      });
}

/// Whether `op` takes an element from anywhere but its own position.
static bool resamples(Operation *op) {
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  auto isShifted = [&](OpOperand &operand) {
    return isImage(operand) &&
           !loops.getMatchingIndexingMap(&operand).isProjectedPermutation(
               /*allowZeroInResults=*/true);
  };
  return loops && (loops.hasIndexSemantics() ||
                   llvm::any_of(op->getOpOperands(), isShifted));
}

SmallVector<OpOperand *> qops::getElementwiseImages(Operation *op,
                                                    Layout layout) {
  SmallVector<OpOperand *> images;
  for (OpOperand &operand : op->getOpOperands())
    if (isImage(operand))
      images.push_back(&operand);
  for (tensor::ExtractOp read : getPixelReads(op, layout))
    images.push_back(&read.getTensorMutable());
  return images;
}

StringRef qops::findElementwiseObstacle(Operation *op, LayoutChange change) {
  bool hasBlocks = ImageAxes::of(change.from).isBlocked() ||
                   ImageAxes::of(change.to).isBlocked();
  if (hasBlocks && (resamples(op) || !getPixelReads(op, change.from).empty()))
    return "it computes with positions, which blocks would split";
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type || isImage(operand))
      continue;
    if (llvm::any_of(getElementwiseImages(op, change.from),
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

/// Makes the body of `op` count its loops, and index its images, in the order
/// of the new layout.
static void reindexBody(linalg::GenericOp op, LayoutChange change) {
  ImageAxes from = ImageAxes::of(change.from), to = ImageAxes::of(change.to);
  for (tensor::ExtractOp read : getPixelReads(op, change.from)) {
    SmallVector<Value> indices;
    for (int64_t dim : llvm::seq(to.getRank()))
      indices.push_back(read.getIndices()[*to.translate(dim, from)]);
    read.getIndicesMutable().assign(indices);
  }
  op.walk([&](linalg::IndexOp index) {
    if (index->getParentOfType<linalg::LinalgOp>() == op.getOperation())
      index.setDim(*from.translate(static_cast<int64_t>(index.getDim()), to));
  });
}

Operation *qops::generalizeElementwise(Operation *op) {
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  // The maps of a `linalg.map` or `fill` follow from the rank.
  if (!loops || isa<linalg::FillOp, linalg::GenericOp, linalg::MapOp>(op))
    return op;
  IRRewriter rewriter(op);
  return *linalg::generalizeNamedOp(rewriter, loops);
}

void qops::reindexElementwise(linalg::GenericOp op, LayoutChange change) {
  Builder b(op);
  ImageAxes from = ImageAxes::of(change.from), to = ImageAxes::of(change.to);
  AffineMap source = getSourcePosition(from, to, b.getContext());
  reindexBody(op, change);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (auto [operand, map] : llvm::zip_equal(op->getOpOperands(), maps)) {
    if (!isImage(operand)) {
      map = map.compose(source);
      continue;
    }
    SmallVector<AffineExpr> indices;
    for (int64_t dim : llvm::seq(to.getRank())) {
      std::optional<int64_t> old = to.translate(dim, from);
      indices.push_back(old ? map.getResult(*old).compose(source)
                            : b.getAffineDimExpr(dim));
    }
    map = AffineMap::get(to.getRank(), 0, indices, b.getContext());
  }
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
  op.setIteratorTypesAttr(b.getArrayAttr(
      SmallVector<Attribute>(to.getRank(), op.getIteratorTypes()[0])));
}
