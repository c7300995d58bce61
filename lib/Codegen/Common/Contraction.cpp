//===- Contraction.cpp - A contraction op, as kernels see it --------------===//

#include "Contraction.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

static Access makeAccess(Value value, std::optional<AffineMap> map) {
  return {value, map ? Indices(map->getResults()) : Indices()};
}

static SmallVector<Access> makeAccesses(ValueRange values, ArrayAttr maps) {
  return llvm::map_to_vector(llvm::seq(values.size()), [&](size_t index) {
    return makeAccess(values[index],
                      cast<AffineMapAttr>(maps[index]).getValue());
  });
}

template <typename Op>
static void readCommonParts(Contraction &c, Op op) {
  c.input = {makeAccess(op.getInput(), op.getInputMap()), op.getInputFormat(),
             makeAccess(op.getInputZeroPoint(), op.getInputZeroPointMap())};
  c.weights = {
      {op.getWeights(), {}},
      op.getWeightsFormat(),
      makeAccess(op.getWeightsZeroPoint(), op.getWeightsZeroPointMap())};
  if (!op.getEpilogue().empty())
    c.epilogue = {
        &op.getEpilogue().front(),
        makeAccesses(op.getEpilogueInputs(), op.getEpilogueMapsAttr())};
  c.columnDim = op.getParallelSizes().size() - 1;
  llvm::append_range(c.loopSizes, op.getParallelSizes());
  llvm::append_range(c.loopSizes, op.getReductionSizes());
  llvm::append_range(c.dynamicSizes, op.getDynamicParallelSizes());
  llvm::append_range(c.dynamicSizes, op.getDynamicReductionSizes());
}

/// Removes the positive constant that `index` adds, and returns it; or 0.
static int64_t takeOffset(AffineExpr &index) {
  auto sum = dyn_cast<AffineBinaryOpExpr>(index);
  if (!sum || sum.getKind() != AffineExprKind::Add)
    return 0;
  auto offset = dyn_cast<AffineConstantExpr>(sum.getRHS());
  if (!offset || offset.getValue() < 0)
    return 0;
  index = sum.getLHS();
  return offset.getValue();
}

Contraction::Contraction(Operation *op) : op(op) {
  if (auto packed = dyn_cast<qkernel::PackedContractOp>(op)) {
    readCommonParts(*this, packed);
    if (!input.data.indices.empty())
      inputOffset = takeOffset(input.data.indices.back());
    for (int64_t dim : packed.getWeightsLoops())
      weights.data.indices.push_back(getAffineDimExpr(dim, op->getContext()));
    return;
  }
  auto plain = cast<qkernel::ContractOp>(op);
  readCommonParts(*this, plain);
  weights.data = makeAccess(plain.getWeights(), plain.getWeightsMap());
  initial = makeAccess(plain.getInitial(), plain.getInitialMap());
}

PackedOperands PackedOperands::of(qkernel::PackedContractOp op) {
  Contraction c(op);
  PackedOperands operands;
  operands.input = c.input.data;
  operands.halo.value = op.getHaloValue();
  operands.halo.before.resize(c.input.data.indices.size());
  if (operands.halo.value)
    for (auto [dim, size] :
         llvm::zip(*op.getHaloDims(),
                   getMixedValues(*op.getHaloSizes(), op.getDynamicHaloSizes(),
                                  op.getContext())))
      operands.halo.before[dim] = size;
  llvm::append_range(operands.contiguousDims, op.getContiguousLoops());
  operands.weights = op.getWeights();
  operands.tables = op.getTables();
  SmallVector<Access> factors =
      makeAccesses(op.getInitial(), op.getInitialMaps());
  const Access *next = factors.begin();
  for (int64_t count : op.getFactorsPerTerm()) {
    operands.terms.emplace_back(next, next + count);
    next += count;
  }
  operands.inputZeroPoint = c.input.zeroPoint;
  operands.weightsZeroPoint = c.weights.zeroPoint;
  return operands;
}

Sizes Contraction::getSizes(OpBuilder &b) const {
  return getValueOrCreateConstantIndexOp(
      b, op->getLoc(), getMixedValues(loopSizes, dynamicSizes, b.getContext()));
}

SmallVector<unsigned> Contraction::getReductionDims() const {
  return llvm::to_vector(llvm::seq<unsigned>(columnDim + 1, loopSizes.size()));
}

bool Contraction::isInputZeroPointPerRow() const {
  return llvm::all_of(input.zeroPoint.indices, [&](AffineExpr index) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    return isa<AffineConstantExpr>(index) ||
           (loop && loop.getPosition() < columnDim &&
            llvm::is_contained(input.data.indices, index));
  });
}

int64_t Contraction::getSize(ArrayRef<unsigned> dims) const {
  SaturatedInteger size = SaturatedInteger::wrap(1);
  for (unsigned dim : dims)
    size = size * SaturatedInteger::wrap(loopSizes[dim]);
  return size.asInteger();
}

std::vector<int64_t> qops::getOffsets(const Contraction &c,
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

Access qops::sumOverReductions(TensorBuilder &b, const Contraction &c,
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
  // The second operand is never read; it gives the reduction loops their sizes.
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

std::vector<int32_t> qops::getZeroPoints(const Contraction &c,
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
