//===- EmbeddingOps.cpp - Table lookups -----------------------------------===//

#include "OpVerifier.h"

using namespace mlir;
using namespace mlir::qops;

LogicalResult GatherOp::verify() {
  OpVerifier check(*this);
  Named table("table", getTable()), indices("indices", getIndices());
  Type element = table.type.getElementType();
  if (!check.hasElements(table, kFloat | kQuantized | kRowwise | kBlocked |
                                    kSubChannel) ||
      !check.hasRankAtLeast(
          table, isa<RowwiseType>(element) || isBlocked(element) ? 2 : 1) ||
      !check.hasElements(indices, kIndices))
    return failure();
  if (isBlocked(element))
    element = check.getBlocks(table, /*isTransposed=*/false);
  if (!element)
    return failure();
  SmallVector<int64_t> shape(indices.type.getShape());
  llvm::append_range(shape, table.type.getShape().drop_front());
  return success(check.hasShape(check.result(), shape) &&
                 check.hasElementType(check.result(), element));
}

Type GatherOp::inferElementType(Type input) {
  auto blocked = dyn_cast<BlockedType>(input);
  if (isa<RowwiseType>(input) || (blocked && !blocked.getIsTransposed()))
    return getTable().getType().getRank() >= 2 ? input : Type();
  return ParamsPreservingOpInterface::Trait<GatherOp>::inferElementType(input);
}

LogicalResult EmbeddingBagOp::verify() {
  OpVerifier check(*this);
  if (static_cast<bool>(getLengths()) == static_cast<bool>(getOffsets()))
    return emitOpError() << "has " << (getLengths() ? "both" : "neither")
                         << " of lengths and offsets, expected one";
  Named table("table", getTable()), indices("indices", getIndices());
  Named bags = getLengths() ? Named("lengths", getLengths())
                            : Named("offsets", getOffsets());
  if (!check.hasElements(table, kFloat | kRowwise) ||
      !check.hasRank(table, 2) || !check.hasElements(indices, kIndices) ||
      !check.hasRank(indices, 1) || !check.hasElements(bags, kIndices) ||
      !check.hasRank(bags, 1))
    return failure();
  if (getWeights()) {
    Named weights("weights", getWeights());
    if (!check.hasElements(weights, kFloat) ||
        !check.hasShape(weights, indices.type.getShape()))
      return failure();
  }
  return success(check.hasElements(check.result(), kFloat) &&
                 check.hasShape(check.result(), {bags.type.getDimSize(0),
                                                 table.type.getDimSize(1)}));
}
