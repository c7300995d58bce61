//===- SelectSchedules.cpp - A schedule for each contraction --------------===//

#include "Codegen/Common/LoadTime.h"
#include "Codegen/Common/Ranking.h"
#include "Codegen/Common/TargetOption.h"
#include "Families.h"
#include "Kernels/Attention/AttentionKernels.h"
#include "Kernels/Blockwise/BlockwiseSchedule.h"
#include "LiftWeights.h"
#include "PassDialects.h"
#include "SecondKernels.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

namespace mlir::qops {
#define GEN_PASS_DEF_CPUSELECTSCHEDULESPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Removes `qops.cpu_schedule` from `function`, and returns its request for
/// each numbered contraction, or one request for all. An empty request leaves
/// the choice to the cost model.
static FailureOr<SmallVector<StringRef>> takeRequests(func::FuncOp function) {
  size_t count = 0;
  function.walk([&](qkernel::ContractOp op) {
    if (std::optional<uint32_t> number = op.getNumber())
      count = std::max<size_t>(count, *number + 1);
  });
  Attribute attribute = function->removeDiscardableAttr(kCpuScheduleAttrName);
  auto each = dyn_cast_if_present<ArrayAttr>(attribute);
  if (each && each.size() == count &&
      llvm::all_of(each, llvm::IsaPred<StringAttr>))
    return llvm::to_vector(each.getAsValueRange<StringAttr>());
  if (auto all = dyn_cast_if_present<StringAttr>(attribute); all || !attribute)
    return SmallVector<StringRef>{all ? all.getValue() : ""};
  return emitError(function.getLoc())
         << kCpuScheduleAttrName << " is " << attribute
         << ", expected a string, or a list of " << count
         << ": one for each contraction";
}

/// The schedule in `ranked` that `request` names, with the task size that it
/// asks for; or else an error that lists them all.
static FailureOr<RankedSchedule> followRequest(const Contraction &c,
                                               StringRef request,
                                               ArrayRef<RankedSchedule> ranked,
                                               const CpuTarget &target) {
  auto refuse = [&] {
    return emitError(c.op->getLoc())
           << kCpuScheduleAttrName << " is '" << request << "', ";
  };
  if (ranked.empty())
    return refuse() << "but this runs as plain vector loops";
  auto [symbol, size] = request.split('/');
  // A profile numbers the kernels of one name.
  auto [stem, number] = symbol.rsplit('_');
  StringRef name = llvm::all_of(number, llvm::isDigit) ? stem : symbol;
  const auto *found =
      llvm::find_if(ranked, [&](const RankedSchedule &candidate) {
        return name.empty() || candidate.getName(c) == name;
      });
  if (found == ranked.end())
    return refuse() << "expected for " << target.name
                    << " one of, from the best: " << listNames(c, ranked);
  RankedSchedule choice = *found;
  if (!request.contains('/'))
    return choice;
  if (choice.schedule.getTask() == 0)
    return refuse() << "but " << choice.getName(c) << " takes no task size";
  constexpr int64_t kLargestTask = 1 << 20;
  int64_t task = 0, step = choice.family->getTaskStep(c, choice.schedule);
  if (size.getAsInteger(10, task) || task < 1 || task > kLargestTask)
    return refuse() << "expected a task size from 1 to " << kLargestTask;
  choice.schedule = cast<qkernel::ScheduleAttr>(
      choice.schedule.withTask(llvm::divideCeilSigned(task, step) * step));
  return choice;
}

/// The direct schedules that a function's layers have taken, by their sizes.
using EarlierChoices =
    std::map<SmallVector<int64_t>, SmallVector<qkernel::DirectAttr>>;

/// Under a saturating instruction the estimates depend on the weights. So that
/// layers of one shape share their code, they take one schedule if it is nearly
/// the best for each.
static void preferEarlier(const Contraction &c,
                          MutableArrayRef<RankedSchedule> ranked,
                          EarlierChoices &choices) {
  constexpr double kWorthAKernel = 1.03;
  auto best = dyn_cast<qkernel::DirectAttr>(ranked.front().schedule);
  if (!best || best.getTileCycles() == 0 || c.hasLoadTimeWeights)
    return;
  auto getTile = [](qkernel::DirectAttr s) {
    return std::tuple(s.getInstruction(), s.getRows(), s.getColumns(),
                      s.getTask(), s.getGroup(), s.getFlips());
  };
  double limit = kWorthAKernel * ranked.front().family->cycles(c, best);
  SmallVector<qkernel::DirectAttr> &earlier = choices[c.loopSizes];
  for (const RankedSchedule &candidate : ranked) {
    auto own = dyn_cast<qkernel::DirectAttr>(candidate.schedule);
    if (!own || candidate.family->cycles(c, own) > limit)
      break;
    for (qkernel::DirectAttr other : earlier)
      if (getTile(other) == getTile(own)) {
        ranked.front() = {candidate.family, other};
        return;
      }
  }
  earlier.push_back(best);
}

namespace {
struct CpuSelectSchedulesPass
    : qops::impl::CpuSelectSchedulesPassBase<CpuSelectSchedulesPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<CpuTarget> cpu = lookupTarget<CpuTarget>(target, function);
    if (failed(cpu))
      return signalPassFailure();
    auto ops = findUnscheduled(function, cpu->name, kCpuScheduleAttrName);
    FailureOr<SmallVector<StringRef>> requests = takeRequests(function);
    if (failed(ops) || failed(requests) ||
        failed(scheduleCpuAttentions(function, *cpu)) ||
        failed(
            selectBlockSchedules(function, cpu->name, lookupCpuBlockKernels)))
      return signalPassFailure();
    LoadTimeAnalysis analysis(function);
    EarlierChoices earlier;
    for (qkernel::ContractOp op : *ops) {
      Contraction c(op);
      c.hasLoadTimeWeights = analysis.isLoadTime(op.getWeights()) &&
                             op.getWeights().getType().hasStaticShape();
      c.willLiftWeights = liftWeights && isWorthLifting(op.getWeights());
      StringRef request;
      if (std::optional<uint32_t> number = op.getNumber())
        request = (*requests)[requests->size() == 1 ? 0 : *number];
      if (failed(select(c, request, *cpu, earlier)))
        return signalPassFailure();
    }
  }

  LogicalResult select(const Contraction &c, StringRef request,
                       const CpuTarget &cpu, EarlierChoices &earlier) {
    auto op = cast<qkernel::ContractOp>(c.op);
    bool isListed = remarks && op.getNumberAttr();
    KernelFamilies families = createCpuFamilies(cpu);
    SmallVector<RankedSchedule> ranked = rankSchedules(families, c);
    if (ranked.empty() && request.empty()) {
      if (isListed)
        emitRemark(op.getLoc()) << "no schedule: runs as plain vector loops";
      return success();
    }
    if (request.empty())
      preferEarlier(c, ranked, earlier);
    FailureOr<RankedSchedule> choice = followRequest(c, request, ranked, cpu);
    if (failed(choice))
      return failure();
    op.setScheduleAttr(choice->schedule);
    int64_t task = choice->schedule.getTask();
    if (isListed)
      emitRemark(op.getLoc())
          << "schedule \"" << choice->getName(c)
          << (task ? "/" + std::to_string(task) : "") << '"';
    if (request.empty())
      addSecondKernel(c, ranked, cpu);
    return success();
  }
};
} // namespace
