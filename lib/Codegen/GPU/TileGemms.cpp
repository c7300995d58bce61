//===- TileGemms.cpp - Contractions to kernels ----------------------------===//
//
// Replaces each contraction, with the op that initializes it and the
// elementwise op that reads it, by one kernel: match, schedule, prepare, emit.
// Where blocks split `k`, an op that adds their sums is left for that epilogue
// to fuse with.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/TargetOption.h"
#include "GemmView.h"
#include "PassDialects.h"
#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUTILEGEMMSPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static FailureOr<GemmSchedule> chooseSchedule(const Gemm &g,
                                              const CudaChip &chip, bool dp4a) {
  SmallVector<GemmSchedule> ranked = rankSchedules(g, chip, dp4a);
  Attribute wanted =
      g.op->getParentOfType<func::FuncOp>()->getAttr(kGpuScheduleAttrName);
  for (const GemmSchedule &schedule : ranked)
    if (!wanted || g.op->hasAttr(kSumBlockAttrName) ||
        wanted == StringAttr::get(g.op->getContext(), schedule.getName()))
      return schedule;
  return emitError(g.op->getLoc())
         << kGpuScheduleAttrName << " is " << wanted
         << ", expected one of, from the best: "
         << llvm::join(
                llvm::map_range(ranked, std::mem_fn(&GemmSchedule::getName)),
                " ");
}

static Value addSplits(TensorBuilder &b, Value partials) {
  Sizes sizes = b.sizes(partials);
  Access each = b.each(partials);
  std::rotate(each.indices.begin(), each.indices.end() - 1, each.indices.end());
  Value zeros = b.fill(ArrayRef(sizes).drop_front(),
                       b.constant(getElementTypeOrSelf(partials), 0));
  return b.reduce(each, b.each(zeros),
                  [&](ValueRange v) { return b.add(v[1], v[0]); });
}

static void tile(const Gemm &g, const GemmSchedule &schedule,
                 const CudaChip &chip) {
  linalg::GenericOp epilogue =
      schedule.splits == 1 ? findEpilogue(g) : linalg::GenericOp();
  TensorBuilder b(g.op->getLoc(), epilogue ? epilogue : g.op);
  Sizes sizes = getLoopSizes(b, g.op);
  GemmOperands operands = prepareOperands(b, g, schedule, sizes);
  GemmView view(b, g, schedule, sizes, operands, epilogue);
  if (schedule.instruction == GemmSchedule::Instruction::Mma)
    emitMmaKernel(view, chip);
  else
    emitDirectKernel(view);
  Value result = b.adoptBuffer(view.result);
  replaceWithKernel(b, g, epilogue,
                    schedule.splits == 1 ? result : addSplits(b, result));
}

namespace {
struct GpuTileGemmsPass : qops::impl::GpuTileGemmsPassBase<GpuTileGemmsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CudaChip> target = lookupTarget<CudaChip>(chip, getOperation());
    if (failed(target))
      return signalPassFailure();
    SmallVector<linalg::GenericOp> reductions;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops() > 0 && op->getParentOfType<func::FuncOp>())
        reductions.push_back(op);
    });
    for (linalg::GenericOp op : reductions) {
      std::optional<Gemm> gemm = Gemm::match(op);
      if (!gemm)
        continue;
      FailureOr<GemmSchedule> schedule = chooseSchedule(*gemm, *target, dp4a);
      if (failed(schedule))
        return signalPassFailure();
      tile(*gemm, *schedule, *target);
    }
  }
};
} // namespace
