//===- KernelPasses.cpp - Selecting, packing and emitting, on a GPU -------===//

#include "Codegen/Common/KernelStages.h"
#include "Codegen/Common/LoopForms.h"
#include "Codegen/Common/Ranking.h"
#include "Codegen/Common/TargetOption.h"
#include "Families.h"
#include "Kernels/AttentionKernels.h"
#include "Kernels/Blockwise.h"
#include "PassDialects.h"
#include "qops/Dialect/IR/AttributeNames.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUEMITKERNELSPASS
#define GEN_PASS_DEF_GPUPACKOPERANDSPASS
#define GEN_PASS_DEF_GPUSELECTSCHEDULESPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The tensor cores add floats in an order of their own. Where that is allowed
/// and they apply, nothing else is tried.
static void keepOneFloatFamily(SmallVector<RankedSchedule> &ranked,
                               bool reorderSums) {
  auto isMma = [](const RankedSchedule &candidate) {
    return isa<qkernel::MmaAttr>(candidate.schedule);
  };
  bool usesMma = reorderSums && llvm::any_of(ranked, isMma);
  llvm::erase_if(ranked, [&](const RankedSchedule &candidate) {
    return isMma(candidate) != usesMma;
  });
}

/// Lets many threads share a sum that is defined as one chain.
static void allowAnyOrder(linalg::GenericOp op) {
  for (unsigned index : llvm::seq<unsigned>(op.getNumDpsInits()))
    if (auto add = dyn_cast_if_present<arith::AddFOp>(findCombiner(op, index)))
      add.setFastmath(add.getFastmath() | arith::FastMathFlags::reassoc);
}

/// `request` is the function's `qops.schedule`, or null.
static LogicalResult selectSchedule(const Contraction &c, Attribute request,
                                    const KernelFamilies &families,
                                    bool reorderSums) {
  auto op = cast<qkernel::ContractOp>(c.op);
  SmallVector<RankedSchedule> ranked = rankSchedules(families, c);
  if (c.isFloat())
    keepOneFloatFamily(ranked, reorderSums);
  for (const RankedSchedule &candidate : ranked)
    if (!request || !op.getNumberAttr() ||
        request == StringAttr::get(op.getContext(), candidate.getName(c))) {
      op.setScheduleAttr(candidate.schedule);
      return success();
    }
  if (ranked.empty())
    return success();
  return emitError(op.getLoc())
         << kGpuScheduleAttrName << " is " << request
         << ", expected one of, from the best: " << listNames(c, ranked);
}

static WalkResult refuseCpuKernel(scf::ForallOp loop) {
  if (loop->hasAttr(kKernelAttrName))
    return loop.emitOpError(
        "is a kernel for a CPU, but is being compiled for a GPU");
  return WalkResult::advance();
}

namespace {
struct GpuSelectSchedulesPass
    : qops::impl::GpuSelectSchedulesPassBase<GpuSelectSchedulesPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<CudaChip> target = lookupTarget<CudaChip>(chip, function);
    if (failed(target))
      return signalPassFailure();
    auto ops = findUnscheduled(function, target->name, kGpuScheduleAttrName);
    if (failed(ops) || failed(scheduleGpuAttentions(function, *target)) ||
        function.walk(refuseCpuKernel).wasInterrupted() ||
        failed(selectBlockSchedules(function, target->name,
                                    lookupGpuBlockKernels)))
      return signalPassFailure();
    Attribute request = function->removeDiscardableAttr(kGpuScheduleAttrName);
    KernelFamilies families = createGpuFamilies(*target);
    for (qkernel::ContractOp op : *ops) {
      Contraction c(op);
      c.prefersDp4a = dp4a;
      if (failed(selectSchedule(c, request, families, reorderSums)))
        return signalPassFailure();
    }
    if (reorderSums)
      function.walk(allowAnyOrder);
  }
};

struct GpuPackOperandsPass
    : qops::impl::GpuPackOperandsPassBase<GpuPackOperandsPass> {
  using Base::Base;

  void runOnOperation() override {
    ReplacedWeights replaced(getOperation(), releaseWeights);
    if (failed(packContractions(getOperation(), lookupGpuFamily, replaced)) ||
        failed(
            packBlockOperands(getOperation(), lookupGpuBlockKernels, replaced)))
      signalPassFailure();
  }
};

struct GpuEmitKernelsPass
    : qops::impl::GpuEmitKernelsPassBase<GpuEmitKernelsPass> {
  void runOnOperation() override {
    if (failed(emitGpuAttentions(getOperation())) ||
        failed(emitKernels(getOperation(), lookupGpuFamily)) ||
        failed(emitBlockKernels(getOperation(), lookupGpuBlockKernels)))
      signalPassFailure();
  }
};
} // namespace
