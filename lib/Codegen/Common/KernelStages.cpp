//===- KernelStages.cpp - Packing and emitting, on any back end -----------===//

#include "KernelStages.h"

#include "ContractionsToLinalg.h"
#include "LoopInvariants.h"

using namespace mlir;
using namespace mlir::qops;

static qkernel::PackedContractOp
createPackedOp(TensorBuilder &b, qkernel::ContractOp op, const Contraction &c,
               const PackedForm &form, const PackedOperands &packed) {
  unsigned loops = c.loopSizes.size();
  ArrayRef<Access> extras = c.epilogue.inputs;
  SmallVector<int64_t> haloDims, haloSizes, weightsLoops, factorsPerTerm;
  SmallVector<Value> dynamicHaloSizes;
  for (auto [dim, size] : llvm::enumerate(packed.halo.before)) {
    if (!size)
      continue;
    haloDims.push_back(static_cast<int64_t>(dim));
    dispatchIndexOpFoldResult(size, dynamicHaloSizes, haloSizes);
  }
  auto ifHalo = [&](ArrayRef<int64_t> list) {
    return packed.halo.value ? b.getDenseI64ArrayAttr(list) : nullptr;
  };
  for (unsigned dim : llvm::seq(loops))
    if (moves(c.weights.data, dim))
      weightsLoops.push_back(dim);
  SmallVector<Access> factors;
  for (const Term &term : packed.terms) {
    llvm::append_range(factors, term);
    factorsPerTerm.push_back(static_cast<int64_t>(term.size()));
  }
  auto result = qkernel::PackedContractOp::create(
      b, op.getType(), op.getDynamicParallelSizes(), op.getParallelSizesAttr(),
      op.getDynamicReductionSizes(), op.getReductionSizesAttr(),
      packed.input.value, getMapAttr(packed.input, loops), form.input,
      packed.inputZeroPoint.value, getMapAttr(packed.inputZeroPoint, loops),
      packed.weights, form.weights, packed.weightsZeroPoint.value,
      getMapAttr(packed.weightsZeroPoint, loops), getValues(extras),
      getMapsAttr(extras, loops),
      b.getDenseI64ArrayAttr(
          llvm::to_vector_of<int64_t>(packed.contiguousDims)),
      packed.halo.value, dynamicHaloSizes, ifHalo(haloSizes), ifHalo(haloDims),
      form.layout, b.getDenseI64ArrayAttr(weightsLoops), packed.tables,
      getValues(factors), getMapsAttr(factors, loops),
      b.getDenseI64ArrayAttr(factorsPerTerm), op.getScheduleAttr(),
      /*prefetch=*/nullptr, /*output=*/nullptr);
  result->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  result.getEpilogue().takeBody(op.getEpilogue());
  return result;
}

static LogicalResult packContraction(qkernel::ContractOp op,
                                     FamilyLookup lookup) {
  qkernel::ScheduleAttr schedule = op.getScheduleAttr();
  if (!schedule) {
    convertToLinalg(op);
    return success();
  }
  // The pass manager may run with its verifier off.
  if (failed(verifySchedule(op, schedule, lookup)))
    return failure();
  std::unique_ptr<KernelFamily> family = lookup(op, schedule);
  Contraction c(op);
  TensorBuilder b(op.getLoc(), op);
  FailureOr<PackedOperands> packed = family->pack(b, c, schedule);
  if (failed(packed))
    return failure();
  PackedForm form = family->getPackedForm(c, schedule);
  Value result = createPackedOp(b, op, c, form, *packed).getResult();
  op.replaceAllUsesWith(result);
  op.erase();
  return success();
}

LogicalResult qops::packContractions(Operation *root, FamilyLookup lookup,
                                     ReplacedWeights &replaced) {
  WalkResult walk = root->walk([&](qkernel::ContractOp op) {
    Value weights = op.getWeights();
    if (failed(packContraction(op, lookup)))
      return WalkResult::interrupt();
    replaced.erase(weights);
    return WalkResult::advance();
  });
  root->walk([](qkernel::PackedContractOp op) { hoistInvariantOperands(op); });
  return failure(walk.wasInterrupted());
}

static LogicalResult refuseSkippedStage(Operation *op) {
  return op->emitOpError() << "must be "
                           << (isa<qkernel::ContractOp>(op) ? "packed and "
                                                            : "")
                           << "bufferized before this pass";
}

static LogicalResult emitKernel(Operation *op, FamilyLookup lookup) {
  auto packed = dyn_cast<qkernel::PackedContractOp>(op);
  if (!packed || !packed.getOutput())
    return refuseSkippedStage(op);
  qkernel::ScheduleAttr schedule = packed.getSchedule();
  if (failed(verifySchedule(op, schedule, lookup)))
    return failure();
  TensorBuilder b(op->getLoc(), op);
  lookup(op, schedule)
      ->emit(b, Contraction(op), schedule, PackedOperands::of(packed),
             packed.getOutput());
  op->erase();
  return success();
}

LogicalResult qops::emitKernels(Operation *root, FamilyLookup lookup) {
  WalkResult walk = root->walk([&](Operation *op) -> WalkResult {
    if (isa<qkernel::ContractOp, qkernel::PackedContractOp>(op))
      return emitKernel(op, lookup);
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}
