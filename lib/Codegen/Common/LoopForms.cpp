//===- LoopForms.cpp - How a linalg op's loops may be rearranged ----------===//

#include "LoopForms.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "qops/Dialect/IR/FloatSums.h"

using namespace mlir;
using namespace mlir::qops;

static bool canMerge(linalg::GenericOp op, const ReassociationIndices &dims) {
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  if (iterators[dims.front()] != iterators[dims.back()] ||
      !linalg::areDimSequencesPreserved(op.getIndexingMapsArray(), dims))
    return false;
  return llvm::all_of(getAccesses(op), [&](const Access &access) {
    SmallVector<ReassociationIndices> groups;
    for (auto [position, index] : llvm::enumerate(access.indices)) {
      int64_t dim = cast<AffineDimExpr>(index).getPosition();
      if (dim == dims.front() || !llvm::is_contained(dims, dim))
        groups.emplace_back();
      groups.back().push_back(position);
    }
    return groups.size() == access.indices.size() ||
           memref::CollapseShapeOp::isGuaranteedCollapsible(
               cast<MemRefType>(access.value.getType()), groups);
  });
}

static linalg::GenericOp mergeLoops(RewriterBase &rewriter,
                                    linalg::GenericOp op) {
  if (op.hasIndexSemantics() ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isProjectedPermutation(); }))
    return op;
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq<int64_t>(op.getNumLoops())) {
    ReassociationIndices longer =
        groups.empty() ? ReassociationIndices() : groups.back();
    longer.push_back(dim);
    if (!groups.empty() && canMerge(op, longer))
      groups.back() = longer;
    else
      groups.push_back({dim});
  }
  if (groups.size() == op.getNumLoops())
    return op;
  auto merged = linalg::collapseOpIterationDims(op, groups, rewriter);
  if (failed(merged))
    return op;
  rewriter.eraseOp(op);
  return cast<linalg::GenericOp>(merged->collapsedOp.getOperation());
}

void qops::forEachBufferOp(Operation *root,
                           function_ref<void(linalg::GenericOp)> emit) {
  IRRewriter rewriter(root->getContext());
  root->walk([&](memref::CopyOp copy) {
    if (!isa<MemRefType>(copy.getSource().getType()) ||
        !isa<MemRefType>(copy.getTarget().getType()))
      return;
    rewriter.setInsertionPoint(copy);
    linalg::makeMemRefCopyOp(rewriter, copy.getLoc(), copy.getSource(),
                             copy.getTarget());
    rewriter.eraseOp(copy);
  });
  root->walk([&](linalg::LinalgOp source) {
    rewriter.setInsertionPoint(source);
    auto op = dyn_cast<linalg::GenericOp>(source.getOperation());
    if (!op)
      op = linalg::generalizeNamedOp(rewriter, source)
               .value_or(linalg::GenericOp());
    if (!op || !op.hasPureBufferSemantics())
      return;
    rewriter.setInsertionPoint(op);
    op = mergeLoops(rewriter, op);
    emit(op);
    rewriter.eraseOp(op);
  });
  // The loops now have the order, and copied the attribute that asked for it.
  root->walk([](Operation *op) {
    if (isa<arith::AddFOp, arith::MulFOp>(op))
      op->removeDiscardableAttr(kInterleavedAttrName);
  });
}

bool qops::hasIndependentResults(linalg::GenericOp op) {
  SmallVector<Access> accesses = getAccesses(op);
  for (const Access &output : llvm::drop_begin(accesses, op.getNumDpsInputs()))
    for (auto [dim, iterator] : llvm::enumerate(op.getIteratorTypesArray())) {
      AffineExpr loop = getAffineDimExpr(dim, op.getContext());
      if (linalg::isParallelIterator(iterator)
              ? !llvm::is_contained(output.indices, loop)
              : moves(output, dim))
        return false;
    }
  return llvm::all_of(
      op.getBody()->without_terminator(), [](Operation &nested) {
        auto effects = getEffectsRecursively(&nested);
        return effects && llvm::all_of(*effects, [](auto &effect) {
                 return isa<MemoryEffects::Read>(effect.getEffect());
               });
      });
}

Operation *qops::findCombiner(linalg::GenericOp op, unsigned index) {
  SmallVector<Operation *> combiners;
  if (!matchReduction(op.getRegionOutputArgs(), index, combiners) ||
      combiners.size() != 1 || !linalg::getCombinerOpKind(combiners[0]))
    return nullptr;
  return combiners[0];
}

static bool dependsOnOrder(Operation *combiner) {
  return isa<arith::AddFOp, arith::MulFOp>(combiner) &&
         !bitEnumContainsAll(cast<arith::ArithFastMathInterface>(combiner)
                                 .getFastMathFlagsAttr()
                                 .getValue(),
                             arith::FastMathFlags::reassoc);
}

bool qops::canCombineInAnyOrder(linalg::GenericOp op) {
  return op.getNumReductionLoops() > 0 &&
         llvm::all_of(llvm::seq<unsigned>(op.getNumDpsInits()),
                      [&](unsigned index) {
                        Operation *combiner = findCombiner(op, index);
                        return combiner && !dependsOnOrder(combiner);
                      });
}

bool qops::isInterleaved(linalg::GenericOp op) {
  if (op.getNumReductionLoops() != 1 || op.getNumDpsInits() != 1)
    return false;
  std::optional<FloatSum> sum = FloatSum::of(op, 0);
  return sum && sum->combiner->hasAttr(kInterleavedAttrName);
}

std::optional<unsigned> qops::findReducedLanes(linalg::GenericOp op) {
  ArrayRef<AffineExpr> indices = op.getIndexingMapsArray().front().getResults();
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  if (isInterleaved(op) || (!indices.empty() && canCombineInAnyOrder(op) &&
                            indices.back().isFunctionOfDim(dims.back())))
    return dims.back();
  return std::nullopt;
}

bool qops::runsAcrossLanes(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!findReducedLanes(op))
    return false;
  if (maps.back().getNumResults() == 0 || isInterleaved(op))
    return true;
  auto last = dyn_cast<AffineDimExpr>(maps.back().getResults().back());
  return !last ||
         !maps.front().getResults().back().isFunctionOfDim(last.getPosition());
}

Value qops::getPartialStart(ScalarBuilder &b, Operation *combiner,
                            Value initial) {
  // A minimum or a maximum is unchanged by repeating its initial value.
  if (!isa<arith::AddIOp, arith::AddFOp, arith::MulIOp, arith::MulFOp,
           arith::XOrIOp>(combiner))
    return initial;
  return b.like(initial, isa<arith::MulIOp, arith::MulFOp>(combiner));
}

/// One iteration of the body of `op`, at `position`.
static SmallVector<Value> emitIteration(TensorBuilder &b, linalg::GenericOp op,
                                        ArrayRef<Value> position,
                                        ValueRange carried) {
  IRMapping mapping;
  mapping.map(op.getRegionOutputArgs(), carried);
  for (auto [argument, access] :
       llvm::zip(op.getRegionInputArgs(), getAccesses(op)))
    if (!argument.use_empty())
      mapping.map(argument, readElement(b, access, position));
  for (Operation &nested : op.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(nested)) {
      mapping.map(index.getResult(), position[index.getDim()]);
      continue;
    }
    b.clone(nested, mapping)->walk([&](linalg::IndexOp index) {
      index.replaceAllUsesWith(position[index.getDim()]);
      index.erase();
    });
  }
  return llvm::map_to_vector(
      op.getBody()->getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

SmallVector<Value>
qops::emitReductionLoops(TensorBuilder &b, linalg::GenericOp op,
                         SmallVector<Value> position, ArrayRef<Value> begins,
                         ArrayRef<Value> ends, ValueRange initial) {
  if (begins.empty())
    return emitIteration(b, op, position, initial);
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  return b.loop(begins.front(), ends.front(), 1, initial,
                [&](Value step, ValueRange carried) {
                  position[dims[dims.size() - begins.size()]] = step;
                  return emitReductionLoops(b, op, position,
                                            begins.drop_front(),
                                            ends.drop_front(), carried);
                });
}
