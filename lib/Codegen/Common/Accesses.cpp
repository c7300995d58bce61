//===- Accesses.cpp - Where a linalg op reads and writes ------------------===//

#include "Accesses.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"

using namespace mlir;
using namespace mlir::qops;

SmallVector<Access> qops::getAccesses(linalg::GenericOp op) {
  return llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &operand) {
    return Access{operand.get(),
                  Indices(op.getMatchingIndexingMap(&operand).getResults())};
  });
}

AffineMapAttr qops::getMapAttr(const Access &access, unsigned loops) {
  if (!access.value)
    return {};
  return AffineMapAttr::get(
      AffineMap::get(loops, 0, access.indices, access.value.getContext()));
}

ArrayAttr qops::getMapsAttr(ArrayRef<Access> accesses, unsigned loops) {
  if (accesses.empty())
    return {};
  return ArrayAttr::get(
      accesses.front().value.getContext(),
      llvm::map_to_vector(accesses, [&](const Access &access) -> Attribute {
        return getMapAttr(access, loops);
      }));
}

SmallVector<Value> qops::getValues(ArrayRef<Access> accesses) {
  return llvm::map_to_vector(accesses, std::mem_fn(&Access::value));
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

int64_t qops::estimateSize(Value size) {
  return getConstantIntValue(size).value_or(kTypicalDynamicSize);
}

Sizes qops::pick(ArrayRef<Value> values, ArrayRef<unsigned> dims) {
  return llvm::map_to_vector(dims, [&](unsigned dim) { return values[dim]; });
}

/// None unless `index` is a sum of loops times positive constants.
static std::optional<int64_t> getCoefficient(AffineExpr index, unsigned dim) {
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return loop.getPosition() == dim;
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return index == 0 ? std::optional<int64_t>(0) : std::nullopt;
  std::optional<int64_t> lhs = getCoefficient(binary.getLHS(), dim);
  if (lhs && index.getKind() == AffineExprKind::Add)
    if (std::optional<int64_t> rhs = getCoefficient(binary.getRHS(), dim))
      return *lhs + *rhs;
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (lhs && index.getKind() == AffineExprKind::Mul && factor &&
      factor.getValue() > 0)
    return *lhs * factor.getValue();
  return std::nullopt;
}

SmallVector<int64_t> qops::getCoefficients(ArrayRef<AffineExpr> indices,
                                           unsigned dim) {
  return llvm::map_to_vector(indices, [&](AffineExpr index) {
    return getCoefficient(index, dim).value_or(0);
  });
}

bool qops::stepsByOne(const Access &access, unsigned dim) {
  return llvm::sum_of(getCoefficients(access.indices, dim)) == 1;
}

int64_t qops::getStaticStride(const Access &access, unsigned dim) {
  ArrayRef<int64_t> shape = cast<ShapedType>(access.value.getType()).getShape();
  SaturatedInteger stride = SaturatedInteger::wrap(0);
  for (auto [size, step] :
       llvm::zip(shape, getCoefficients(access.indices, dim)))
    stride =
        stride * SaturatedInteger::wrap(size) + SaturatedInteger::wrap(step);
  return stride.asInteger();
}

Value qops::getStride(TensorBuilder &b, const Access &access, unsigned dim) {
  Value stride = b.index(0);
  for (auto [size, step] :
       llvm::zip(b.sizes(access.value), getCoefficients(access.indices, dim)))
    stride = b.add(b.mul(stride, size), step);
  return stride;
}

Value qops::readElement(TensorBuilder &b, const Access &access,
                        ArrayRef<Value> position) {
  if (!isa<TensorType>(access.value.getType()))
    return access.value;
  auto indices = llvm::map_to_vector(access.indices, [&](AffineExpr index) {
    return b.createOrFold<affine::AffineApplyOp>(
        AffineMap::get(position.size(), 0, index), position);
  });
  return b.extract(access.value, indices);
}

bool qops::fixesItsLoops(const Access &access, ArrayRef<int64_t> loopSizes) {
  return !cast<ShapedType>(access.value.getType()).hasStaticShape() ||
         llvm::none_of(llvm::seq<unsigned>(loopSizes.size()),
                       [&](unsigned dim) {
                         return ShapedType::isDynamic(loopSizes[dim]) &&
                                moves(access, dim);
                       });
}

bool qops::isLinear(const Access &access) {
  return llvm::all_of(access.indices, [](AffineExpr index) {
    return getCoefficient(index, 0).has_value();
  });
}

std::optional<size_t> qops::findAdjacent(const Access &access,
                                         ArrayRef<unsigned> dims) {
  const auto *first =
      std::search(access.indices.begin(), access.indices.end(), dims.begin(),
                  dims.end(), [](AffineExpr index, unsigned dim) {
                    return index == getAffineDimExpr(dim, index.getContext());
                  });
  if (dims.empty() || first == access.indices.end() ||
      llvm::any_of(dims, [&](unsigned dim) {
        return llvm::count_if(access.indices, [&](AffineExpr index) {
                 return index.isFunctionOfDim(dim);
               }) != 1;
      }))
    return std::nullopt;
  return first - access.indices.begin();
}
