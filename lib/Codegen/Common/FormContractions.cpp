//===- FormContractions.cpp - From linalg to the kernel dialect -----------===//
//
// Replaces each sum of products, with the fill that initializes it and the
// elementwise op that reads it, by one `qkernel.contract`.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "LinalgFactors.h"

namespace mlir::qops {
#define GEN_PASS_DEF_FORMCONTRACTIONSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A `linalg.generic` on tensors that adds `input * weights` to its result. The
/// result's loops come first, in order, and none is known to be empty.
struct SumOfProducts {
  linalg::GenericOp op;
  /// The weights are the operand that the column loop indexes, if it indexes
  /// only one.
  Factor input, weights;
  unsigned columnDim;
  SmallVector<int64_t> loopSizes;
};
} // namespace

/// The op whose first two operands the body multiplies, and adds to the output.
static Operation *matchProduct(linalg::GenericOp op) {
  Operation *sum = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  Value carried = op.getRegionOutputArgs().front();
  if (auto fma = dyn_cast_if_present<math::FmaOp>(sum))
    return fma.getC() == carried ? sum : nullptr;
  if (!isa_and_present<arith::AddIOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), carried))
    return nullptr;
  return sum->getOperand(sum->getOperand(0) == carried)
      .getDefiningOp<arith::MulIOp>();
}

static std::optional<SumOfProducts> matchSumOfProducts(linalg::GenericOp op) {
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

  unsigned columnDim = parallelLoops - 1;
  if (moves(lhs->data, columnDim) && !moves(rhs->data, columnDim))
    std::swap(lhs, rhs);
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  if (llvm::is_contained(sizes, 0) || !fixesItsLoops(rhs->data, sizes))
    return std::nullopt;
  return SumOfProducts{op, *lhs, *rhs, columnDim, sizes};
}

/// The accumulators' initial value, looking through a fill or a broadcast.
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

/// The only reader of the sums, if it can run on them in registers; else null.
static linalg::GenericOp findEpilogue(const SumOfProducts &products) {
  Value sums = products.op->getResult(0);
  if (!sums.hasOneUse())
    return {};
  OpOperand &use = *sums.use_begin();
  auto op = dyn_cast<linalg::GenericOp>(use.getOwner());
  if (!op || op->getBlock() != products.op->getBlock() ||
      !op.isDpsInput(&use) || op->getNumResults() != 1 ||
      op.getNumReductionLoops() > 0 ||
      !op.getMatchingIndexingMap(&use).isIdentity() ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      !op.getRegionOutputArgs().front().use_empty())
    return {};
  bool isElementwise =
      llvm::all_of(op.getBody()->without_terminator(), [](Operation &nested) {
        return isa<linalg::IndexOp>(nested) ||
               qkernel::isAllowedInEpilogue(&nested);
      });
  bool readsVectors = llvm::all_of(getAccesses(op), [&](const Access &access) {
    return getElementTypeOrSelf(access.value).isIntOrIndexOrFloat() &&
           isColumnwise(access, products.columnDim);
  });
  return isElementwise && readsVectors ? op : linalg::GenericOp();
}

/// Makes the body of `generic`, which reads `sums`, the epilogue of `op`.
static void copyEpilogue(linalg::GenericOp generic, Value sums,
                         qkernel::ContractOp op) {
  OpBuilder b(op.getContext());
  Block *body = b.createBlock(&op.getEpilogue());
  IRMapping mapping;
  for (bool isSums : {true, false})
    for (auto [input, element] :
         llvm::zip(generic.getInputs(), generic.getRegionInputArgs()))
      if ((input == sums) == isSums)
        mapping.map(element,
                    body->addArgument(element.getType(), element.getLoc()));
  SmallVector<Value> position;
  if (generic.hasIndexSemantics())
    while (position.size() < generic.getNumLoops())
      position.push_back(body->addArgument(b.getIndexType(), generic.getLoc()));
  for (Operation &nested : generic.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(nested))
      mapping.map(index.getResult(), position[index.getDim()]);
    else
      b.clone(nested, mapping);
  }
  Operation *yield = generic.getBody()->getTerminator();
  qkernel::YieldOp::create(b, yield->getLoc(),
                           mapping.lookupOrDefault(yield->getOperand(0)));
}

static qkernel::ContractOp formContraction(const SumOfProducts &products) {
  linalg::GenericOp generic = products.op, epilogue = findEpilogue(products);
  Value sums = generic.getResult(0);
  Value replaced = epilogue ? epilogue.getResult(0) : sums;
  TensorBuilder b(generic.getLoc(), replaced.getDefiningOp());

  size_t rank = products.columnDim + 1, loops = products.loopSizes.size();
  ArrayRef<int64_t> sizes = products.loopSizes;
  SmallVector<Value> dynamicParallel, dynamicReduction;
  for (auto [dim, size] : llvm::enumerate(getLoopSizes(b, generic)))
    if (ShapedType::isDynamic(sizes[dim]))
      (dim < rank ? dynamicParallel : dynamicReduction).push_back(size);
  SmallVector<Access> extras;
  if (epilogue) {
    extras = getAccesses(epilogue);
    extras.pop_back();
    llvm::erase_if(extras,
                   [&](const Access &access) { return access.value == sums; });
  }
  const Factor &x = products.input, &w = products.weights;
  Access initial = findInitial(generic, products.columnDim);
  auto op = qkernel::ContractOp::create(
      b,
      RankedTensorType::get(sizes.take_front(rank),
                            getElementTypeOrSelf(replaced)),
      dynamicParallel, b.getDenseI64ArrayAttr(sizes.take_front(rank)),
      dynamicReduction, b.getDenseI64ArrayAttr(sizes.drop_front(rank)),
      x.data.value, getMapAttr(x.data, loops), x.format, x.zeroPoint.value,
      getMapAttr(x.zeroPoint, loops), w.data.value, w.format, w.zeroPoint.value,
      getMapAttr(w.zeroPoint, loops), getValues(extras),
      getMapsAttr(extras, loops), getMapAttr(w.data, loops), initial.value,
      getMapAttr(initial, loops), /*schedule=*/nullptr, /*number=*/nullptr);
  if (epilogue)
    copyEpilogue(epilogue, sums, op);

  replaced.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(replaced.getType(), op));
  if (epilogue)
    epilogue.erase();
  Operation *fill = generic.getOutputs().front().getDefiningOp();
  generic.erase();
  if (fill && isOpTriviallyDead(fill))
    fill->erase();
  return op;
}

namespace {
struct FormContractionsPass
    : qops::impl::FormContractionsPassBase<FormContractionsPass> {
  void runOnOperation() override {
    uint32_t number = 0;
    SmallVector<linalg::GenericOp> reductions;
    getOperation().walk([&](Operation *op) {
      if (auto formed = dyn_cast<qkernel::ContractOp>(op);
          formed && formed.getNumberAttr())
        number = std::max(number, *formed.getNumber() + 1);
      if (auto generic = dyn_cast<linalg::GenericOp>(op);
          generic && generic.getNumReductionLoops() > 0)
        reductions.push_back(generic);
    });
    for (linalg::GenericOp generic : reductions) {
      std::optional<SumOfProducts> products = matchSumOfProducts(generic);
      if (!products)
        continue;
      bool isFallback = generic->hasAttr(kLongSumFallbackAttrName);
      qkernel::ContractOp op = formContraction(*products);
      if (!isFallback)
        op.setNumber(number++);
    }
  }
};
} // namespace
