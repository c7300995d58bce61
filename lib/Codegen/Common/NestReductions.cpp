//===- NestReductions.cpp - Reductions inside a parallel op ---------------===//
//
// In a pool or a depthwise conv, neighbouring results read neighbouring inputs,
// so each vector lane keeps its own accumulator. Written as a parallel op with
// the reduction inside, such an op fuses with its epilogue like any other, and
// the accumulators stay in registers:
//
//   linalg.generic [parallel, reduction]      linalg.generic [parallel]
//     ins(%x) outs(%initial)             =>     ins(%initial) outs(%empty)
//       ...                                       scf.for ... tensor.extract %x
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Halo.h"
#include "LoopForms.h"
#include "Regions.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qops/Dialect/IR/Constants.h"

namespace mlir::qops {
#define GEN_PASS_DEF_NESTREDUCTIONSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Only a nested reduction can test for padding at each read.
static bool readsHugePadding(linalg::GenericOp op) {
  return llvm::any_of(op.getInputs(), hasHugePadding);
}

static bool shouldNest(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() || op.getNumReductionLoops() == 0 ||
      op.getNumDpsInputs() == 0 || op.getNumDpsInits() == 0)
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  ArrayRef<AffineMap> outputs = ArrayRef(maps).drop_front(op.getNumDpsInputs());
  if (!llvm::all_equal(outputs) || !outputs[0].isProjectedPermutation() ||
      outputs[0].getNumResults() != op.getNumParallelLoops() ||
      outputs[0].getNumResults() == 0 || maps[0].getNumResults() == 0)
    return false;
  bool hasNestedIndex = anyOpIn(op, [&](Operation *nested) {
    return isa<linalg::IndexOp>(nested) && nested->getParentOp() != op;
  });
  return !hasNestedIndex && !isInterleaved(op) &&
         (!runsAcrossLanes(op) || readsHugePadding(op));
}

/// Whether the reduction is long compared with the number of results, and many
/// threads could share each result. A dynamic length counts as long.
static bool isLongAndNarrow(linalg::GenericOp op) {
  constexpr int64_t kLeastLength = 256;
  SaturatedInteger results = SaturatedInteger::wrap(1), length = results;
  for (auto [size, iterator] :
       llvm::zip(getStaticLoopSizes(op), op.getIteratorTypesArray())) {
    SaturatedInteger &count =
        linalg::isParallelIterator(iterator) ? results : length;
    count = count * SaturatedInteger::wrap(size);
  }
  return canCombineInAnyOrder(op) && !results.saturated &&
         (length.saturated ||
          length.asInteger() >=
              std::max(kLeastLength, results.asInteger() / 8));
}

/// `tensor` with dimension `dim` moved to the end. A constant is folded.
static Value moveToEnd(TensorBuilder &b, Value tensor, int64_t dim) {
  auto type = cast<RankedTensorType>(tensor.getType());
  auto permutation = llvm::to_vector(llvm::seq(type.getRank()));
  std::rotate(permutation.begin() + dim, permutation.begin() + dim + 1,
              permutation.end());
  std::optional<ConstantData> data = ConstantData::of(tensor);
  if (!data || !type.hasStaticShape() || type.getNumElements() == 0)
    return b.transpose(tensor, permutation);

  ArrayRef<char> bytes = data->getBytes();
  int64_t size = bytes.size() / type.getNumElements(),
          middle = type.getDimSize(dim);
  int64_t inner =
      ShapedType::getNumElements(type.getShape().drop_front(dim + 1));
  std::vector<char> moved(bytes.size());
  for (int64_t i : llvm::seq(type.getNumElements())) {
    int64_t target = (i / (middle * inner) * inner + i % inner) * middle +
                     i / inner % middle;
    std::memcpy(&moved[target * size], &bytes[i * size], size);
  }
  return b.constantTensor(applyPermutation(type.getShape(), permutation),
                          type.getElementType(), moved, "packed");
}

/// Transposes the inputs that are read many times, such as a depthwise conv's
/// weights, so that they are contiguous along the vectorized loop.
static void alignWithLanes(TensorBuilder &b, linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineExpr lanes = maps.back().getResults().back();
  for (OpOperand *input : op.getDpsInputOperands()) {
    AffineMap &map = maps[input->getOperandNumber()];
    std::optional<unsigned> dim = map.getResultPosition(lanes);
    bool isReused =
        llvm::any_of(maps.back().getResults(), [&](AffineExpr loop) {
          return !map.isFunctionOfDim(cast<AffineDimExpr>(loop).getPosition());
        });
    if (!dim || *dim + 1 == map.getNumResults() || !isReused ||
        input->getOperandNumber() == 0)
      continue;
    input->set(moveToEnd(b, input->get(), *dim));
    map = map.dropResult(*dim).insertResult(lanes, map.getNumResults() - 1);
  }
  op.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
}

static void nest(linalg::GenericOp op) {
  TensorBuilder b(op.getLoc(), op);
  alignWithLanes(b, op);
  Sizes sizes = getLoopSizes(b, op);
  SmallVector<unsigned> reductions;
  op.getReductionDims(reductions);
  SmallVector<Access> initials, outputs;
  for (Value initial : op.getOutputs()) {
    initials.push_back(b.each(initial));
    outputs.push_back(
        b.each(b.empty(b.sizes(initial), getElementTypeOrSelf(initial))));
  }

  SmallVector<Value> position(sizes.size());
  Sizes zeros(reductions.size(), b.index(0));
  op->replaceAllUsesWith(b.generic(initials, outputs, [&](ValueRange elements) {
    AffineMap map = op.getIndexingMapsArray().back();
    for (unsigned dim : llvm::seq(map.getNumResults()))
      position[map.getDimPosition(dim)] = b.position(dim);
    return emitReductionLoops(b, op, position, zeros, pick(sizes, reductions),
                              elements.take_front(initials.size()));
  }));
  op.erase();
}

namespace {
struct NestReductionsPass
    : qops::impl::NestReductionsPassBase<NestReductionsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](linalg::GenericOp op) {
      if (shouldNest(op) &&
          !(keepLong && isLongAndNarrow(op) && !readsHugePadding(op)))
        nest(op);
    });
  }
};
} // namespace
