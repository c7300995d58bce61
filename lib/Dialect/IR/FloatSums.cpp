//===- FloatSums.cpp - The order of a float sum ---------------------------===//

#include "qops/Dialect/IR/FloatSums.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::qops;

/// The op that gives result `index` its next value, if nothing else reads that
/// or the last one.
static Operation *findUpdate(linalg::LinalgOp op, unsigned index) {
  Value carried = op.getRegionOutputArgs()[index];
  Value next = op.getBlock()->getTerminator()->getOperand(index);
  Operation *update = next.getDefiningOp();
  return next.hasOneUse() && carried.hasOneUse() &&
                 *carried.user_begin() == update
             ? update
             : nullptr;
}

/// Whether each result element has iterations of its own, which do nothing but
/// update it.
static bool isPlainReduction(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() == 0 ||
      op.getRegionOutputArgs().size() != op.getDpsInits().size())
    return false;
  for (auto [index, output] : llvm::enumerate(op.getDpsInitsMutable())) {
    AffineMap map = op.getMatchingIndexingMap(&output);
    if (!findUpdate(op, index) ||
        !map.dropZeroResults().isProjectedPermutation())
      return false;
    for (auto [dim, iterator] : llvm::enumerate(op.getIteratorTypesArray()))
      if (map.isFunctionOfDim(dim) !=
          (iterator == utils::IteratorType::parallel))
        return false;
  }
  return llvm::all_of(
      op.getBlock()->without_terminator(), [](Operation &nested) {
        auto effects = getEffectsRecursively(&nested);
        return effects && llvm::all_of(*effects, [](auto &effect) {
                 return isa<MemoryEffects::Read>(effect.getEffect());
               });
      });
}

/// The map of the input that `value` is, perhaps converted; or null.
static AffineMap getInputMap(linalg::LinalgOp op, Value value) {
  while (isa_and_present<CastOpInterface>(value.getDefiningOp()) &&
         value.getDefiningOp()->getNumOperands() == 1)
    value = value.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock())
    return {};
  return op.getMatchingIndexingMap(op.getMatchingOpOperand(argument));
}

/// Whether `product` multiplies two inputs that are read at different places.
static bool isContraction(linalg::LinalgOp op, arith::MulFOp product) {
  AffineMap lhs = getInputMap(op, product.getLhs());
  AffineMap rhs = getInputMap(op, product.getRhs());
  return lhs && rhs && lhs != rhs && lhs.getNumResults() > 0 &&
         rhs.getNumResults() > 0;
}

/// Whether `op` has no windows, and its last reduction loop runs along the last
/// dimension of an input.
static bool runsAlongRows(linalg::LinalgOp op) {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  AffineExpr last = getAffineDimExpr(dims.back(), op.getContext());
  bool endsInLast = false;
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap map = op.getMatchingIndexingMap(input);
    if (!op.payloadUsesValueFromOperand(input) || map.getNumResults() == 0)
      continue;
    if (!llvm::all_of(map.getResults(),
                      llvm::IsaPred<AffineDimExpr, AffineConstantExpr>))
      return false;
    // The first input that the loop moves decides.
    if (!endsInLast && map.isFunctionOfDim(dims.back()) &&
        map.getResults().back() != last)
      return false;
    endsInLast |= map.getResults().back() == last;
  }
  return endsInLast;
}

std::optional<FloatSum> FloatSum::of(linalg::LinalgOp op, unsigned index) {
  if (!isa<FloatType>(getElementTypeOrSelf(op.getDpsInits()[index])) ||
      !isPlainReduction(op))
    return std::nullopt;
  Operation *update = findUpdate(op, index);
  Value carried = op.getRegionOutputArgs()[index];
  bool isF32 = carried.getType().isF32();
  if (auto fma = dyn_cast<math::FmaOp>(update);
      fma && fma.getC() == carried && isF32)
    return FloatSum{update, fma.getA(), fma.getB()};
  if (!isa<arith::AddFOp, arith::MulFOp>(update))
    return std::nullopt;

  FloatSum sum{update, update->getOperand(update->getOperand(0) == carried)};
  auto product = sum.term.getDefiningOp<arith::MulFOp>();
  if (update->hasAttr(kInterleavedAttrName))
    sum.isInterleaved = true;
  else if (sum.multiplies() || !product || !isContraction(op, product))
    sum.isInterleaved = runsAlongRows(op);
  else if (isF32)
    return FloatSum{update, product.getLhs(), product.getRhs()};
  return sum;
}
