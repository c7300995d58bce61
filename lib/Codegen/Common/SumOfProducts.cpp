//===- SumOfProducts.cpp - What conv, FC and matmul have become -----------===//

#include "SumOfProducts.h"

#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

/// Where `value` of the body of `op` comes from: an input, or outside.
static std::optional<Access> getSource(linalg::GenericOp op, Value value) {
  if (value.getParentBlock() != op.getBody())
    return Access{value, {}};
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getArgNumber() >= op.getNumDpsInputs())
    return std::nullopt;
  Access access = getAccesses(op)[argument.getArgNumber()];
  return isLinear(access) ? std::optional(access) : std::nullopt;
}

static bool isByteSized(linalg::GenericOp op, Value zeroPoint) {
  auto fits = [](int64_t z) { return z >= INT8_MIN && z <= UINT8_MAX; };
  if (op->hasAttr(kByteZeroPointsAttrName))
    return true;
  if (std::optional<int64_t> scalar = getConstantIntValue(zeroPoint))
    return fits(*scalar);
  std::optional<ConstantData> data = ConstantData::of(zeroPoint);
  return data && getElementTypeOrSelf(zeroPoint).isInteger(32) &&
         llvm::all_of(data->getElements<int32_t>(), fits);
}

std::optional<Factor> qops::matchFactor(linalg::GenericOp op, Value value) {
  Factor factor;
  if (auto centered = value.getDefiningOp<arith::SubIOp>()) {
    std::optional<Access> zeroPoint = getSource(op, centered.getRhs());
    if (!zeroPoint || !isByteSized(op, zeroPoint->value) ||
        (zeroPoint->indices.empty() &&
         isa<TensorType>(zeroPoint->value.getType())))
      return std::nullopt;
    factor.zeroPoint = *zeroPoint;
    value = centered.getLhs();
  }
  if (!value.getType().isF32()) {
    Operation *extension = value.getDefiningOp();
    if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension) ||
        !value.getType().isInteger(32) ||
        !extension->getOperand(0).getType().isInteger(8))
      return std::nullopt;
    factor.isSigned = isa<arith::ExtSIOp>(extension);
    value = extension->getOperand(0);
  }
  std::optional<Access> data = getSource(op, value);
  if (!data || data->indices.empty())
    return std::nullopt;
  factor.data = *data;
  return factor;
}

/// The multiplication whose result the body adds to the output.
static Operation *matchProduct(linalg::GenericOp op) {
  Operation *sum = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::AddFOp>(sum))
    return nullptr;
  Value carried = op.getRegionOutputArgs().front();
  if (!llvm::is_contained(sum->getOperands(), carried))
    return nullptr;
  Operation *product =
      sum->getOperand(sum->getOperand(0) == carried).getDefiningOp();
  return isa_and_present<arith::MulIOp, arith::MulFOp>(product) ? product
                                                                : nullptr;
}

static Access findInitial(linalg::GenericOp op, unsigned columnDim) {
  Access whole = getAccesses(op).back();
  auto producer = whole.value.getDefiningOp<linalg::GenericOp>();
  if (!producer || producer->getNumResults() != 1 ||
      !producer.getIndexingMapsArray().back().isIdentity())
    return whole;
  Value yielded = producer.getBody()->getTerminator()->getOperand(0);
  if (yielded.getParentBlock() != producer.getBody())
    return {yielded, {}};
  for (auto [argument, access] :
       llvm::zip(producer.getRegionInputArgs(), getAccesses(producer)))
    if (argument == yielded && isColumnwise(access, columnDim))
      return access;
  return whole;
}

std::optional<SumOfProducts> SumOfProducts::match(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() ||
      !llvm::all_of(
          *op.getBody(),
          [](Operation &nested) { return isMemoryEffectFree(&nested); }) ||
      op.getNumDpsInits() != 1 || op.getNumReductionLoops() == 0 ||
      op.getNumParallelLoops() == 0)
    return std::nullopt;
  unsigned parallelLoops = op.getNumParallelLoops();
  Operation *product = matchProduct(op);
  if (!product ||
      op.getIndexingMapsArray().back() !=
          AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())
              .getMajorSubMap(parallelLoops))
    return std::nullopt;
  std::optional<Factor> lhs = matchFactor(op, product->getOperand(0));
  std::optional<Factor> rhs = matchFactor(op, product->getOperand(1));
  if (!lhs || !rhs)
    return std::nullopt;

  SumOfProducts c;
  c.op = op;
  c.columnDim = parallelLoops - 1;
  if (moves(lhs->data, c.columnDim) && !moves(rhs->data, c.columnDim))
    std::swap(lhs, rhs);
  c.input = *lhs;
  c.weights = *rhs;
  c.initial = findInitial(op, c.columnDim);
  c.loopSizes = getStaticLoopSizes(op);
  if (llvm::is_contained(c.loopSizes, 0))
    return std::nullopt;
  // Weights of static shape are packed by the sizes of the loops that move
  // them.
  if (cast<ShapedType>(c.weights.data.value.getType()).hasStaticShape())
    for (auto [dim, size] : llvm::enumerate(c.loopSizes))
      if (ShapedType::isDynamic(size) && moves(c.weights.data, dim))
        return std::nullopt;
  return c;
}

SmallVector<unsigned> SumOfProducts::getReductionDims() const {
  return llvm::to_vector(llvm::seq<unsigned>(columnDim + 1, loopSizes.size()));
}

bool SumOfProducts::isFloat() const {
  return getElementTypeOrSelf(input.data.value).isF32();
}

bool SumOfProducts::isInputZeroPointPerRow() const {
  return llvm::all_of(input.zeroPoint.indices, [&](AffineExpr index) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    return isa<AffineConstantExpr>(index) ||
           (loop && loop.getPosition() < columnDim &&
            llvm::is_contained(input.data.indices, index));
  });
}

int64_t SumOfProducts::getSize(ArrayRef<unsigned> dims) const {
  SaturatedInteger size = SaturatedInteger::wrap(1);
  for (unsigned dim : dims)
    size = size * SaturatedInteger::wrap(loopSizes[dim]);
  return size.asInteger();
}

std::vector<int64_t> qops::getOffsets(const SumOfProducts &c,
                                      const Access &access,
                                      ArrayRef<unsigned> dims) {
  std::vector<int64_t> offsets = {0};
  for (unsigned dim : dims) {
    int64_t stride = access.indices.empty() ? 0 : getStaticStride(access, dim);
    std::vector<int64_t> longer;
    for (int64_t offset : offsets)
      for (int64_t step : llvm::seq(c.loopSizes[dim]))
        longer.push_back(offset + step * stride);
    offsets = std::move(longer);
  }
  return offsets;
}

Access qops::sumOverReductions(TensorBuilder &b, const SumOfProducts &c,
                               ArrayRef<Value> sizes, const Access &access,
                               function_ref<Value(Value)> term) {
  Access result;
  Sizes resultSizes, reductionSizes;
  Indices replacements(sizes.size()), reductions;
  unsigned loops = 0;
  for (unsigned dim : llvm::seq<unsigned>(sizes.size())) {
    bool isReduction = dim > c.columnDim;
    if (!isReduction && !moves(access, dim))
      continue;
    replacements[dim] = b.getAffineDimExpr(loops++);
    (isReduction ? reductionSizes : resultSizes).push_back(sizes[dim]);
    if (isReduction)
      reductions.push_back(replacements[dim]);
    else
      result.indices.push_back(b.getAffineDimExpr(dim));
  }
  // The second operand is never read; it gives the windows their sizes.
  result.value =
      b.reduce({replaceLoops(access, replacements),
                {b.empty(reductionSizes, b.getI8Type()), reductions}},
               b.each(b.fill(resultSizes, b.i32(0))),
               [&](ValueRange v) { return b.add(v[2], term(v[0])); });
  return result;
}

bool qops::isStaticConstant(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type ? type.hasStaticShape() && ConstantData::of(value)
              : getConstantIntValue(value).has_value();
}

std::vector<int32_t> qops::getZeroPoints(const SumOfProducts &c,
                                         ArrayRef<unsigned> columnDims) {
  const Access &access = c.weights.zeroPoint;
  std::optional<ConstantData> data;
  if (!access.indices.empty())
    data = ConstantData::of(access.value);
  int64_t scalar =
      access.value ? getConstantIntValue(access.value).value_or(0) : 0;
  std::vector<int32_t> zeroPoints;
  for (int64_t offset : getOffsets(c, access, columnDims))
    zeroPoints.push_back(data ? data->getElements<int32_t>()[offset] : scalar);
  return zeroPoints;
}
