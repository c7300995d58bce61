//===- InlineProducers.cpp - Computing an element where it is read --------===//
//
// A padded copy and an append to a cache pick their elements by
// `tensor.extract`, which elementwise fusion does not see through. Here the ops
// that make those elements, such as a quantization, a rotary embedding and a
// transpose, move to that read:
//
//   %rows = linalg.generic f(%x)
//   tensor.extract %rows[%i]         =>    f(tensor.extract %x[%i])
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Accesses.h"
#include "Codegen/Common/Regions.h"
#include "PassDialects.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUINLINEPRODUCERSPASS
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

/// Whether `op` computes about one result for each element of `source`, so that
/// few elements would be computed twice.
static bool readsAboutOnce(linalg::GenericOp op, Value source) {
  if (llvm::any_of(op->getUsers(),
                   llvm::IsaPred<bufferization::MaterializeInDestinationOp>))
    return true;
  auto from = cast<ShapedType>(source.getType()),
       to = cast<ShapedType>(op->getResult(0).getType());
  auto countStatic = [](ShapedType type) {
    double elements = 1;
    for (int64_t size : type.getShape())
      elements *= ShapedType::isStatic(size) ? static_cast<double>(size) : 1;
    return elements;
  };
  // The `?`s of both are taken to be about the same sizes, as in a pad.
  return op.getInputs().empty() &&
         from.getNumDynamicDims() == to.getNumDynamicDims() &&
         countStatic(to) <= 2 * countStatic(from);
}

static LogicalResult inlineProducer(linalg::GenericOp consumer,
                                    tensor::ExtractOp read) {
  Value rows = read.getTensor();
  auto merge = rows.getDefiningOp<tensor::CollapseShapeOp>();
  auto producer =
      (merge ? merge.getSrc() : rows).getDefiningOp<linalg::GenericOp>();
  if (!hasOneReader(rows) || read.getIndices().empty() ||
      !canInline(producer) || producer->getBlock() != consumer->getBlock() ||
      !readsAboutOnce(consumer, rows))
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

/// Such as the padded copy of an input whose halo a kernel has taken over. It
/// would count as a reader of its source.
static void eraseIfOnlyMeasured(linalg::GenericOp op) {
  if (op.hasPureTensorSemantics() && isMemoryEffectFree(op) &&
      llvm::all_of(op->getUsers(), llvm::IsaPred<tensor::DimOp>)) {
    op->replaceAllUsesWith(op.getOutputs());
    op.erase();
  }
}

namespace {
struct GpuInlineProducersPass
    : qops::impl::GpuInlineProducersPassBase<GpuInlineProducersPass> {
  void runOnOperation() override {
    getOperation().walk(eraseIfOnlyMeasured);
    // Only ops that the walk has passed are erased.
    getOperation().walk([](linalg::GenericOp consumer) {
      auto inlineOne = [&](tensor::ExtractOp read) {
        return succeeded(inlineProducer(consumer, read))
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      };
      // In a loop, an element may be read many times.
      if (consumer->getNumResults() == 1 &&
          consumer.getNumReductionLoops() == 0 &&
          !anyOpIn(consumer, llvm::IsaPred<LoopLikeOpInterface>))
        while (consumer.walk(inlineOne).wasInterrupted())
          ;
    });
  }
};
} // namespace
