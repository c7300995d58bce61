//===- CenteredWeights.cpp - Weights minus their zero point ---------------===//

#include "CenteredWeights.h"

using namespace mlir;
using namespace mlir::qops;

int64_t CenteredWeights::countSamples(const Contraction &c) {
  return c.columnDim > 0 && moves(c.weights.data, 0) ? c.loopSizes[0] : 1;
}

bool CenteredWeights::isAvailable(const Contraction &c) {
  AffineExpr column = getAffineDimExpr(c.columnDim, c.op->getContext());
  auto isPerColumn = [&](const Access &access) {
    return access.indices.empty() ? !isa<TensorType>(access.value.getType())
                                  : access.indices == Indices{column};
  };
  // Packing has replaced these operands.
  bool suitsPacking =
      c.isPacked() ||
      (cast<ShapedType>(c.weights.data.value.getType()).hasStaticShape() &&
       (!c.weights.zeroPoint.value || isPerColumn(c.weights.zeroPoint)) &&
       isPerColumn(c.initial));
  return suitsPacking && !c.isFloat() && c.input.zeroPoint.indices.empty() &&
         ShapedType::isStatic(countSamples(c)) &&
         ShapedType::isStatic(c.getSize(c.columnDim)) &&
         ShapedType::isStatic(c.getSize(c.getReductionDims())) &&
         llvm::none_of(
             llvm::seq(std::min(1U, c.columnDim), c.columnDim),
             [&](unsigned dim) { return moves(c.weights.data, dim); });
}

bool CenteredWeights::areConstant(const Contraction &c) {
  Value zeroPoint = c.weights.zeroPoint.value;
  return isStaticConstant(c.weights.data.value) &&
         (!zeroPoint || isStaticConstant(zeroPoint));
}

bool CenteredWeights::fitBytes(const Contraction &c) {
  Value zeroPoint = c.weights.zeroPoint.value;
  return (!zeroPoint || isStaticConstant(zeroPoint)) &&
         llvm::all_of(getZeroPoints(c, c.columnDim), [&](int32_t z) {
           return z == (c.weights.isSigned() ? 0 : 128);
         });
}

CenteredWeights::CenteredWeights(TensorBuilder &b, const Contraction &c)
    : b(b), c(c), filterDims({c.columnDim}) {
  if (c.columnDim > 0 && moves(c.weights.data, 0))
    filterDims.insert(filterDims.begin(), 0);
  SmallVector<unsigned> reductions = c.getReductionDims();
  if (areConstant(c)) {
    data = ConstantData::of(c.weights.data.value);
    filterOffsets = getOffsets(c, c.weights.data, filterDims);
    stepOffsets = getOffsets(c, c.weights.data, reductions);
    zeroPoints = getZeroPoints(c, filterDims);
    return;
  }

  Sizes sizes;
  Indices replacements(c.loopSizes.size(), b.getAffineConstantExpr(0));
  for (unsigned dim : llvm::concat<unsigned>(filterDims, reductions)) {
    replacements[dim] = b.getAffineDimExpr(sizes.size());
    sizes.push_back(b.index(c.loopSizes[dim]));
  }
  Access zeroPoint = c.weights.zeroPoint.value
                         ? replaceLoops(c.weights.zeroPoint, replacements)
                         : Access{b.i32(0), {}};
  Type i16 = b.getI16Type();
  tensor =
      b.map(sizes, i16, {replaceLoops(c.weights.data, replacements), zeroPoint},
            [&](ValueRange v) {
              Value weight = b.convert(v[0], i16, c.weights.isSigned());
              return b.sub(weight, b.convert(v[1], i16));
            });
  tensor = b.reshape(tensor, {c.getSize(filterDims), c.getSize(reductions)});
}

Value CenteredWeights::sumFilters() {
  Type i32 = b.getI32Type();
  int64_t filters = c.getSize(filterDims);
  if (!isConstant())
    return b.reduce(
        b.each(tensor), b.each(b.fill(b.index(filters), b.i32(0))),
        [&](ValueRange v) { return b.add(v[1], b.convert(v[0], i32)); });
  std::vector<uint32_t> totals(filters);
  for (int64_t filter : llvm::seq(filters)) {
    uint32_t total = 0;
    for (int64_t k : llvm::seq<int64_t>(stepOffsets.size()))
      total += get(filter, k);
    totals[filter] = total;
  }
  return b.constantTensor(filters, i32, asBytes(totals), "sums");
}

Access CenteredWeights::getInitialSums(int64_t inputShift) {
  Value zeroPoint = b.add(
      c.input.zeroPoint.value ? c.input.zeroPoint.value : b.i32(0), inputShift);
  Value initial = c.initial.value, sums = sumFilters();
  auto correct = [&](ValueRange v) { return b.sub(v[0], b.mul(v[1], v[2])); };
  AffineExpr column = b.getAffineDimExpr(c.columnDim);
  if (filterDims.size() == 1)
    return {b.mapChannels({initial, sums, zeroPoint}, b.getI32Type(), correct),
            {column}};

  sums = b.reshape(sums, {countSamples(c), c.getSize(c.columnDim)});
  Access perColumn = {initial, {}};
  if (isa<TensorType>(initial.getType()))
    perColumn.indices = {b.getAffineDimExpr(1)};
  Value table = b.map(b.sizes(sums), b.getI32Type(),
                      {perColumn, b.each(sums), {zeroPoint, {}}}, correct);
  return {table, {b.getAffineDimExpr(0), column}};
}
