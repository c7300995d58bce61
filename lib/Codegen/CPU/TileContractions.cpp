//===- TileContractions.cpp - Contractions to kernels ---------------------===//
//
// Replaces each contraction, with the op that initializes it and the
// elementwise op that reads it, by one kernel: match, schedule, pack, emit.
//
//===----------------------------------------------------------------------===//

#include "../Common/LoadTime.h"
#include "../PassDialects.h"
#include "ContractionKernel.h"
#include "LaneEmitter.h"
#include "TargetOption.h"

namespace mlir::qops {
#define GEN_PASS_DEF_TILECONTRACTIONSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The only reader of the sums, if it can run on them in registers.
static linalg::GenericOp findEpilogue(const Contraction &c) {
  Value sums = c.op->getResult(0);
  if (!sums.hasOneUse())
    return {};
  OpOperand &use = *sums.use_begin();
  auto op = dyn_cast<linalg::GenericOp>(use.getOwner());
  if (!op || op->getBlock() != c.op->getBlock() || !op.isDpsInput(&use) ||
      op->getNumResults() != 1 || op.getNumReductionLoops() > 0 ||
      !op.getMatchingIndexingMap(&use).isIdentity() ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      !op.getRegionOutputArgs().front().use_empty())
    return {};
  // What it reads, it reads through its operands, a vector at a time; and it
  // cannot trap on the lanes that a mask leaves out.
  bool isSelfContained = llvm::none_of(*op.getBody(), [](Operation &nested) {
    return nested.getNumRegions() > 0 || !isPure(&nested) ||
           llvm::any_of(nested.getOperandTypes(), llvm::IsaPred<ShapedType>);
  });
  bool isContiguous = llvm::all_of(getAccesses(op), [&](const Access &access) {
    return isColumnwise(access, c.columnDim);
  });
  return isSelfContained && isContiguous &&
                 LaneEmitter::canEmit(op, c.columnDim)
             ? op
             : linalg::GenericOp();
}

static void tile(Contraction &c, const CpuTarget &target) {
  Value weights = c.weights.data.value;
  c.hasLoadTimeWeights = cast<ShapedType>(weights.getType()).hasStaticShape() &&
                         LoadTimeAnalysis(c.op->getParentOfType<func::FuncOp>())
                             .isLoadTime(weights);
  c.lengthenRun();
  Schedule schedule = chooseSchedule(c, target);
  linalg::GenericOp epilogue = findEpilogue(c);
  Operation *last = epilogue ? epilogue : c.op;

  TensorBuilder b(c.op.getLoc(), last);
  Sizes sizes = getLoopSizes(b, c.op);
  PackedOperands operands = packOperands(b, c, schedule, sizes);
  Value result =
      emitContractionKernel(b, c, schedule, sizes, operands, epilogue);
  Value replaced = last->getResult(0);
  replaced.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(replaced.getType(), result));
  if (epilogue)
    epilogue.erase();
  c.op.erase();
}

namespace {
struct TileContractionsPass
    : qops::impl::TileContractionsPassBase<TileContractionsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> cpu = lookupTarget(target, getOperation());
    if (failed(cpu))
      return signalPassFailure();
    SmallVector<linalg::GenericOp> reductions;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops() > 0 && op->getParentOfType<func::FuncOp>())
        reductions.push_back(op);
    });
    for (linalg::GenericOp op : reductions)
      if (std::optional<Contraction> contraction = Contraction::match(op))
        tile(*contraction, *cpu);
  }
};
} // namespace
