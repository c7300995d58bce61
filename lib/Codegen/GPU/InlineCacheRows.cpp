//===- InlineCacheRows.cpp - New rows go straight into their cache --------===//
//
// An append picks each element of the cache's tail from the new rows, whose
// place may differ from sample to sample. So it reads them by `tensor.extract`,
// which elementwise fusion does not see through. Here the ops that make the
// rows, such as a rotary embedding and a transpose, move to that read:
//
//   %rows = linalg.generic f(%x)
//   tensor.extract %rows[%i]         =>    f(tensor.extract %x[%i])
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Accesses.h"
#include "Codegen/Common/Regions.h"
#include "PassDialects.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUINLINECACHEROWSPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static bool hasOneReader(Value tensor) {
  return llvm::count_if(tensor.getUsers(), [](Operation *user) {
           return !isa<tensor::DimOp>(user);
         }) == 1;
}

/// Whether `value` may be part of a cache, which changes in place.
static bool mayShowCache(Value value) {
  Operation *op = value.getDefiningOp();
  return op && isa<TensorType>(value.getType()) &&
         (isa<bufferization::ToTensorOp>(op) ||
          isa<RegionBranchOpInterface>(op) ||
          (isa<tensor::TensorDialect>(op->getDialect()) &&
           llvm::any_of(op->getOperands(), mayShowCache)));
}

static bool canInline(linalg::GenericOp op) {
  return op && op->getNumResults() == 1 && hasOneReader(op->getResult(0)) &&
         op.getIndexingMapsArray().back().isIdentity() &&
         op.getRegionOutputArgs().front().use_empty() &&
         llvm::all_of(op.getIndexingMapsArray(),
                      [](AffineMap map) {
                        return map.isProjectedPermutation(
                            /*allowZeroInResults=*/true);
                      }) &&
         llvm::all_of(op.getBody()->getOperations(),
                      [](Operation &nested) {
                        return nested.getNumRegions() == 0 &&
                               isMemoryEffectFree(&nested);
                      }) &&
         llvm::none_of(getValuesUsedBy(op), mayShowCache);
}

static Value computeAt(TensorBuilder &b, linalg::GenericOp op,
                       ArrayRef<Value> position) {
  IRMapping mapping;
  for (auto [argument, access] :
       llvm::zip(op.getRegionInputArgs(), getAccesses(op)))
    mapping.map(argument, readElement(b, access, position));
  for (Operation &nested : op.getBody()->without_terminator())
    if (auto index = dyn_cast<linalg::IndexOp>(nested))
      mapping.map(index.getResult(), position[index.getDim()]);
    else
      b.clone(nested, mapping);
  return mapping.lookupOrDefault(op.getBody()->getTerminator()->getOperand(0));
}

static LogicalResult inlineProducer(tensor::ExtractOp read) {
  Value rows = read.getTensor();
  auto merge = rows.getDefiningOp<tensor::CollapseShapeOp>();
  auto producer =
      (merge ? merge.getSrc() : rows).getDefiningOp<linalg::GenericOp>();
  if (!hasOneReader(rows) || read.getIndices().empty() || !canInline(producer))
    return failure();

  TensorBuilder b(producer.getLoc(), read);
  Value empty = producer.getOutputs().front();
  SmallVector<Value> position = read.getIndices();
  if (merge) {
    position.clear();
    for (auto [index, dims] :
         llvm::zip_equal(read.getIndices(), merge.getReassociationIndices())) {
      Sizes sizes = llvm::map_to_vector(
          dims, [&](int64_t dim) { return b.size(empty, dim); });
      position.append(b.delinearize(index, sizes));
    }
  }
  read.replaceAllUsesWith(computeAt(b, producer, position));
  read.erase();
  // Only its sizes are still asked for.
  producer->replaceAllUsesWith(ValueRange(empty));
  producer.erase();
  return success();
}

namespace {
struct GpuInlineCacheRowsPass
    : qops::impl::GpuInlineCacheRowsPassBase<GpuInlineCacheRowsPass> {
  void runOnOperation() override {
    getOperation().walk([](bufferization::MaterializeInDestinationOp write) {
      auto append = write.getSource().getDefiningOp<linalg::GenericOp>();
      auto inlineOne = [&](tensor::ExtractOp read) {
        return succeeded(inlineProducer(read)) ? WalkResult::interrupt()
                                               : WalkResult::advance();
      };
      // In a loop, an element may be read many times.
      if (append && append.getNumReductionLoops() == 0 &&
          !anyOpIn(append, llvm::IsaPred<LoopLikeOpInterface>))
        while (append.walk(inlineOne).wasInterrupted())
          ;
    });
  }
};
} // namespace
