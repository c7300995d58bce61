//===- OrderSums.cpp - Writing down the order of a float sum --------------===//
//
// A sum's order follows from the op as it was written. Later passes rearrange
// operands and merge loops, so they and the back ends go by the body alone:
//
//   math.fma %x, %w, %sum                    a chain of products
//   arith.addf %sum, %t                      a chain
//   arith.addf %sum, %t {qops.interleaved}   partial sums, then a tree
//
// An interleaved sum has one reduction loop, and can be vectorized along it.
//
//===----------------------------------------------------------------------===//

#include "OrderSums.h"

#include "LaneEmitter.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qops/Dialect/IR/FloatSums.h"

using namespace mlir;
using namespace mlir::qops;

/// Copies the body of `op` but for the updates of its results, and the yield.
static IRMapping copyTerms(OpBuilder &b, linalg::GenericOp op,
                           ValueRange inputs) {
  IRMapping mapping;
  mapping.map(op.getRegionInputArgs(), inputs);
  ValueRange yielded = op.getBody()->getTerminator()->getOperands();
  for (Operation &nested : op.getBody()->without_terminator())
    if (llvm::none_of(nested.getResults(), [&](Value result) {
          return llvm::is_contained(yielded, result);
        }))
      b.clone(nested, mapping);
  return mapping;
}

/// An op for each result of `op`, which they replace.
static SmallVector<linalg::GenericOp> separateResults(linalg::GenericOp op) {
  TensorBuilder b(op.getLoc(), op);
  SmallVector<Access> inputs = getAccesses(op);
  SmallVector<Access> outputs(llvm::drop_begin(inputs, op.getNumDpsInputs()));
  inputs.truncate(op.getNumDpsInputs());
  SmallVector<linalg::GenericOp> parts;
  for (unsigned index : llvm::seq(op.getNumResults())) {
    Value result = b.reduce(inputs, outputs[index], [&](ValueRange v) {
      IRMapping mapping = copyTerms(b, op, v.drop_back());
      mapping.map(op.getRegionOutputArgs()[index], v.back());
      Value next = op.getBody()->getTerminator()->getOperand(index);
      b.clone(*next.getDefiningOp(), mapping);
      return mapping.lookup(next);
    });
    op.getResult(index).replaceAllUsesWith(result);
    parts.push_back(result.getDefiningOp<linalg::GenericOp>());
  }
  op.erase();
  return parts;
}

/// Stores the terms of each sum as one row, and then adds up the rows.
static void addStoredTerms(linalg::GenericOp op, const FloatSum &sum) {
  TensorBuilder b(op.getLoc(), op);
  SmallVector<unsigned> dims;
  op.getParallelDims(dims);
  auto rank = static_cast<int64_t>(dims.size());
  op.getReductionDims(dims);
  Access stored = {b.empty(pick(getLoopSizes(b, op), dims), sum.term.getType()),
                   {}};
  Indices newLoops(dims.size());
  for (auto [position, dim] : llvm::enumerate(dims)) {
    stored.indices.push_back(b.getAffineDimExpr(dim));
    newLoops[dim] = b.getAffineDimExpr(position);
  }
  SmallVector<Access> inputs = getAccesses(op);
  Access initial = replaceLoops(inputs.pop_back_val(), newLoops);
  Value rows = b.reduce(inputs, stored, [&](ValueRange v) {
    return copyTerms(b, op, v.drop_back()).lookupOrDefault(sum.term);
  });
  while (cast<ShapedType>(rows.getType()).getRank() > rank + 1)
    rows = b.merge(rows, rank);
  op.getResult(0).replaceAllUsesWith(
      b.reduce(b.each(rows), initial, [&](ValueRange v) {
        Operation *combiner = b.clone(*sum.combiner);
        combiner->setOperands({v[1], v[0]});
        return combiner->getResult(0);
      }));
  op.erase();
}

/// Merges the reduction loops into one, if every operand allows that.
static LogicalResult mergeReductions(linalg::GenericOp op) {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!LaneEmitter::canEmit(op, dims.back()) || op.hasIndexSemantics())
    return failure();
  auto arePermutations = [&](bool allowZeros) {
    return llvm::all_of(maps, [&](AffineMap map) {
      return map.isProjectedPermutation(allowZeros);
    });
  };
  if (dims.size() == 1)
    return success(arePermutations(/*allowZeros=*/true));
  ReassociationIndices group(dims.begin(), dims.end());
  if (!arePermutations(/*allowZeros=*/false) ||
      dims.back() - dims.front() >= dims.size() ||
      !linalg::areDimSequencesPreserved(maps, group))
    return failure();
  IRRewriter rewriter(op);
  auto merged = linalg::collapseOpIterationDims(op, group, rewriter);
  if (succeeded(merged))
    rewriter.replaceOp(op, merged->results);
  return merged;
}

static void order(linalg::GenericOp op, const FloatSum &sum) {
  if (sum.factor && !isa<math::FmaOp>(sum.combiner)) {
    ScalarBuilder b(sum.combiner->getLoc(), sum.combiner);
    sum.combiner->replaceAllUsesWith(math::FmaOp::create(
        b, sum.term, sum.factor, op.getRegionOutputArgs().front()));
    sum.combiner->erase();
  }
  if (!sum.isInterleaved)
    return;
  sum.combiner->setDiscardableAttr(kInterleavedAttrName,
                                   UnitAttr::get(op.getContext()));
  if (op.hasPureTensorSemantics() &&
      !llvm::is_contained(getStaticLoopSizes(op), 0) &&
      failed(mergeReductions(op)))
    addStoredTerms(op, sum);
}

void qops::orderSums(linalg::GenericOp op) {
  auto sums = llvm::map_to_vector(
      llvm::seq<unsigned>(op.getNumDpsInits()),
      [&](unsigned index) { return FloatSum::of(op, index); });
  if (llvm::none_of(sums, [](auto &sum) { return sum.has_value(); }))
    return;
  if (sums.size() == 1)
    return order(op, *sums.front());
  if (!op.hasPureTensorSemantics() ||
      llvm::is_contained(getStaticLoopSizes(op), 0))
    return;
  // Each part reads the same inputs in its body, so it has the same order.
  for (linalg::GenericOp part : separateResults(op))
    if (std::optional<FloatSum> sum = FloatSum::of(part, 0))
      order(part, *sum);
}
