//===- Accesses.cpp - Where a linalg op reads and writes ------------------===//

#include "Accesses.h"

using namespace mlir;
using namespace mlir::qops;

SmallVector<Access> qops::getAccesses(linalg::GenericOp op) {
  return llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &operand) {
    return Access{operand.get(),
                  Indices(op.getMatchingIndexingMap(&operand).getResults())};
  });
}

SmallVector<int64_t> qops::getStaticLoopSizes(linalg::GenericOp op) {
  SmallVector<int64_t> sizes(op.getNumLoops(), ShapedType::kDynamic);
  for (const Access &access : getAccesses(op))
    for (auto [position, index] : llvm::enumerate(access.indices))
      if (auto dim = dyn_cast<AffineDimExpr>(index);
          dim && ShapedType::isDynamic(sizes[dim.getPosition()]))
        sizes[dim.getPosition()] =
            cast<ShapedType>(access.value.getType()).getDimSize(position);
  return sizes;
}

bool qops::isLaidOutAsInVectors(Type element) {
  return element.isIndex() ||
         (element.isIntOrFloat() && element.getIntOrFloatBitWidth() >= 8 &&
          llvm::isPowerOf2_32(element.getIntOrFloatBitWidth()));
}

bool qops::isColumnwise(const Access &access, unsigned dim) {
  if (!moves(access, dim))
    return true;
  auto usesDim = [&](AffineExpr index) { return index.isFunctionOfDim(dim); };
  AffineExpr last = access.indices.back();
  AffineExpr rest = last - getAffineDimExpr(dim, last.getContext());
  return isLaidOutAsInVectors(getElementTypeOrSelf(access.value)) &&
         llvm::none_of(llvm::drop_end(access.indices), usesDim) &&
         !usesDim(simplifyAffineMap(AffineMap::inferFromExprList(
                                        {ArrayRef(rest)}, rest.getContext())[0])
                      .getResult(0));
}

Sizes qops::getLoopSizes(TensorBuilder &b, linalg::GenericOp op) {
  Sizes sizes(op.getNumLoops());
  for (const Access &access : getAccesses(op))
    for (auto [position, index] : llvm::enumerate(access.indices)) {
      auto dim = dyn_cast<AffineDimExpr>(index);
      if (!dim)
        continue;
      Value &size = sizes[dim.getPosition()];
      if (!size ||
          !cast<ShapedType>(access.value.getType()).isDynamicDim(position))
        size = linalg::createOrFoldDimOp(b, b.getLoc(), access.value, position);
    }
  return sizes;
}

bool qops::moves(const Access &access, unsigned dim) {
  return llvm::any_of(access.indices, [&](AffineExpr index) {
    return index.isFunctionOfDim(dim);
  });
}
