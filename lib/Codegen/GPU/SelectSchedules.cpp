//===- SelectSchedules.cpp - Choosing each contraction's kernels ----------===//
//
// A function's request comes first, then the tuning file, then the cost model.
//
//===----------------------------------------------------------------------===//

#include "SelectSchedules.h"

#include "Codegen/Common/LoopForms.h"
#include "Codegen/Common/TargetOption.h"
#include "Kernels/AttentionKernels.h"
#include "Kernels/Blockwise.h"
#include "Layer.h"
#include "PassDialects.h"
#include "RowRanges.h"
#include "qops/Dialect/IR/AttributeNames.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUSELECTSCHEDULESPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Lets many threads share a sum that is defined as one chain.
static void allowAnyOrder(linalg::GenericOp op) {
  for (unsigned index : llvm::seq<unsigned>(op.getNumDpsInits()))
    if (auto add = dyn_cast_if_present<arith::AddFOp>(findCombiner(op, index)))
      add.setFastmath(add.getFastmath() | arith::FastMathFlags::reassoc);
}

static WalkResult refuseCpuKernel(scf::ForallOp loop) {
  if (loop->hasAttr(kKernelAttrName))
    return loop.emitOpError(
        "is a kernel for a CPU, but is being compiled for a GPU");
  return WalkResult::advance();
}

/// `request` is the function's `qops.schedule`, which holds for any rows.
static LogicalResult followRequest(qkernel::ContractOp op,
                                   const GpuLayer &layer, Attribute request) {
  SmallVector<RankedSchedule> ranked =
      layer.rank(layer.getRanges().front(), /*larger=*/nullptr);
  auto name = dyn_cast<StringAttr>(request);
  const RankedSchedule *found =
      name ? findByName(layer.getGemm(), ranked, name) : nullptr;
  if (!found)
    return emitError(op.getLoc()) << kGpuScheduleAttrName << " is " << request
                                  << ", expected one of, from the best: "
                                  << listNames(layer.getGemm(), ranked);
  op.setScheduleAttr(found->schedule);
  setFewRowsSchedules(op, {});
  return success();
}

namespace {
/// Chooses for the layers of one function.
class Selector {
public:
  /// `tuning` may be null.
  Selector(const TuningFile *tuning, StringRef chip, MLIRContext *context)
      : tuning(tuning), chip(chip), context(context) {}

  void select(qkernel::ContractOp op, const GpuLayer &layer);

  /// Says how many layers the tuning file lacks, if any.
  void remarkOnUntuned() const;

private:
  qkernel::ScheduleAttr choose(const GpuLayer &layer, const RowRange &range,
                               qkernel::ScheduleAttr larger);
  Location locate(unsigned line) const {
    return FileLineColLoc::get(context, tuning->getPath(), line, 1);
  }

  const TuningFile *tuning;
  StringRef chip;
  MLIRContext *context;
  llvm::StringSet<> seen;
  SmallVector<std::string> untuned;
  bool usesSimulated = false;
};
} // namespace

qkernel::ScheduleAttr Selector::choose(const GpuLayer &layer,
                                       const RowRange &range,
                                       qkernel::ScheduleAttr larger) {
  if (!tuning)
    return layer.rank(range, larger).front().schedule;
  SmallVector<RankedSchedule> ranked = layer.rankForTuning(range, larger);
  std::string key = layer.describe(range);
  bool isNew = seen.insert(key).second;
  const TuningFile::Choice *choice = tuning->find(chip, key);
  if (!choice) {
    if (isNew)
      untuned.push_back(key);
  } else if (const RankedSchedule *found =
                 findByName(layer.getGemm(), ranked, choice->schedule)) {
    if (choice->isSimulated() && !std::exchange(usesSimulated, true))
      emitRemark(locate(choice->line))
          << "this schedule was timed in the simulator, which says nothing of "
             "a GPU; --tune on a GPU replaces such lines";
    return found->schedule;
  } else if (isNew) {
    emitWarning(locate(choice->line))
        << choice->schedule << " is no schedule of this layer, which takes "
        << ranked.front().getName(layer.getGemm())
        << " instead; tune again to replace it";
  }
  return ranked.front().schedule;
}

void Selector::select(qkernel::ContractOp op, const GpuLayer &layer) {
  SmallVector<FewRowsSchedule> fewer;
  qkernel::ScheduleAttr larger;
  for (const RowRange &range : layer.getRanges()) {
    qkernel::ScheduleAttr schedule = choose(layer, range, larger);
    if (!larger)
      op.setScheduleAttr(schedule);
    else if (schedule != larger)
      fewer.insert(fewer.begin(), {range.last, schedule});
    larger = schedule;
  }
  setFewRowsSchedules(op, fewer);
}

void Selector::remarkOnUntuned() const {
  if (untuned.empty())
    return;
  SmallVector<StringRef> chips = tuning->getChips();
  if (!chips.empty() && !llvm::is_contained(chips, chip))
    emitWarning(locate(/*line=*/0))
        << "this file is for " << llvm::join(chips, " and ") << ", not " << chip
        << ", so the cost model chooses every schedule; give the chip "
        << chips.front() << " to use it";
  else
    emitRemark(locate(/*line=*/0))
        << "this file lacks " << untuned.size() << " of " << seen.size()
        << " layers, which the cost model chooses for; the first has "
        << untuned.front();
}

namespace {
struct GpuSelectSchedulesPass
    : qops::impl::GpuSelectSchedulesPassBase<GpuSelectSchedulesPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    if (!tuningFile)
      if (llvm::Error error = TuningFile::open(tuning).moveInto(tuningFile))
        return emitError(UnknownLoc::get(context), toString(std::move(error)));
    return success();
  }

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
    LoadTimeAnalysis loadTime(function);
    Selector selector(tuningFile.get(), target->name, &getContext());
    for (qkernel::ContractOp op : *ops) {
      std::optional<GpuLayer> layer =
          GpuLayer::match(op, {*target, dp4a, reorderSums}, loadTime);
      if (!layer)
        continue;
      if (!request || !op.getNumberAttr())
        selector.select(op, *layer);
      else if (failed(followRequest(op, *layer, request)))
        return signalPassFailure();
    }
    selector.remarkOnUntuned();
    if (reorderSums)
      function.walk(allowAnyOrder);
  }

  std::shared_ptr<const TuningFile> tuningFile;
};
} // namespace

std::unique_ptr<Pass>
qops::createGpuSelectSchedulesPass(GpuSelectSchedulesPassOptions options,
                                   std::shared_ptr<const TuningFile> tuning) {
  auto pass = std::make_unique<GpuSelectSchedulesPass>(std::move(options));
  pass->tuningFile = std::move(tuning);
  return pass;
}
