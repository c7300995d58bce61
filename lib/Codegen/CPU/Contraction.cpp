//===- Contraction.cpp - A linalg.generic seen as a matrix product --------===//

#include "Contraction.h"

#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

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

/// Where `value` of the body of `op` comes from: an input, or outside.
static std::optional<Access> getSource(linalg::GenericOp op, Value value) {
  if (value.getParentBlock() != op.getBody())
    return Access{value, {}};
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getArgNumber() >= op.getNumDpsInputs())
    return std::nullopt;
  Access access = getAccesses(op)[argument.getArgNumber()];
  bool isLinear = llvm::all_of(access.indices, [](AffineExpr index) {
    return getCoefficient(index, 0).has_value();
  });
  return isLinear ? std::optional(access) : std::nullopt;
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

static std::optional<Factor> matchFactor(linalg::GenericOp op, Value value) {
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

/// Whether `dim` moves just one index of `access`, one element a step.
static bool stepsByOne(const Access &access, unsigned dim) {
  return llvm::sum_of(getCoefficients(access.indices, dim)) == 1;
}

static bool sortLoops(Contraction &c, unsigned parallelLoops) {
  const Access &x = c.input.data, &w = c.weights.data;
  for (unsigned dim : llvm::seq<unsigned>(parallelLoops, c.loopSizes.size())) {
    if (!stepsByOne(w, dim) || moves(c.weights.zeroPoint, dim))
      return false;
    c.tapDims.push_back(dim);
  }
  c.runDims = {c.tapDims.pop_back_val()};
  if (moves(x, c.columnDim) || !stepsByOne(w, c.columnDim) ||
      !stepsByOne(x, c.runDims[0]) ||
      !x.indices.back().isFunctionOfDim(c.runDims[0]) ||
      !c.input.zeroPoint.indices.empty() ||
      ShapedType::isDynamic(c.getSize(c.tapDims)))
    return false;

  // The rows are the last stretch of loops that leave the weights alone.
  for (unsigned dim : llvm::reverse(llvm::seq(c.columnDim))) {
    if (moves(c.weights.zeroPoint, dim) && !moves(w, dim))
      return false;
    bool isRow =
        !moves(w, dim) && (c.rowDims.empty() || c.rowDims.front() == dim + 1);
    SmallVector<unsigned> &dims = isRow ? c.rowDims : c.outerDims;
    dims.insert(dims.begin(), dim);
  }
  return true;
}

std::optional<Contraction> Contraction::match(linalg::GenericOp op) {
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

  Contraction c;
  c.op = op;
  c.columnDim = parallelLoops - 1;
  if (moves(lhs->data, c.columnDim))
    std::swap(lhs, rhs);
  c.input = *lhs;
  c.weights = *rhs;
  c.loopSizes = getStaticLoopSizes(op);
  if (llvm::is_contained(c.loopSizes, 0) || !sortLoops(c, parallelLoops))
    return std::nullopt;
  return c;
}

bool Contraction::isFloat() const {
  return getElementTypeOrSelf(input.data.value).isF32();
}

int64_t Contraction::getSize(ArrayRef<unsigned> dims) const {
  SaturatedInteger size = SaturatedInteger::wrap(1);
  for (unsigned dim : dims)
    size = size * SaturatedInteger::wrap(loopSizes[dim]);
  return size.asInteger();
}

SmallVector<unsigned> Contraction::getBatchDims() const {
  return llvm::filter_to_vector(
      outerDims, [&](unsigned dim) { return moves(weights.data, dim); });
}

void Contraction::lengthenRun() {
  llvm::erase_if(tapDims, [&](unsigned dim) { return loopSizes[dim] == 1; });
  while (!tapDims.empty() && ShapedType::isStatic(getSize(runDims)) &&
         getStaticStride(input.data, tapDims.back()) == getSize(runDims))
    runDims.insert(runDims.begin(), tapDims.pop_back_val());
}
