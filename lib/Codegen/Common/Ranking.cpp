//===- Ranking.cpp - All schedules of a contraction, in order -------------===//

#include "Ranking.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace mlir;
using namespace mlir::qops;

/// Schedules with equal cycles stay in the order in which they were listed.
static SmallVector<RankedSchedule> rankByCycles(const KernelFamilies &families,
                                                const Contraction &c) {
  std::multimap<double, RankedSchedule> ranked;
  for (const std::unique_ptr<KernelFamily> &family : families)
    for (qkernel::ScheduleAttr schedule : family->match(c))
      ranked.insert({family->cycles(c, schedule), {family.get(), schedule}});
  return llvm::to_vector(llvm::make_second_range(ranked));
}

SmallVector<RankedSchedule> qops::rankSchedules(const KernelFamilies &families,
                                                const Contraction &c) {
  if (!findObstacle(c).empty())
    return {};
  SmallVector<RankedSchedule> ranked = rankByCycles(families, c);
  if (!c.hasLoadTimeWeights || ranked.empty())
    return ranked;
  auto getWeightsForm = [&](const RankedSchedule &candidate) {
    PackedForm form = candidate.family->getPackedForm(c, candidate.schedule);
    return std::pair(form.weights, form.layout);
  };
  Contraction anyBatch = c;
  anyBatch.isForAnyBatch = true;
  auto shared = getWeightsForm(rankByCycles(families, anyBatch).front());
  SmallVector<RankedSchedule> sharing, others;
  for (const RankedSchedule &candidate : ranked)
    (getWeightsForm(candidate) == shared ? sharing : others)
        .push_back(candidate);
  sharing.append(others);
  return sharing;
}

std::string qops::listNames(const Contraction &c,
                            ArrayRef<RankedSchedule> ranked) {
  return llvm::join(llvm::map_range(ranked,
                                    [&](const RankedSchedule &candidate) {
                                      return candidate.getName(c);
                                    }),
                    " ");
}

FailureOr<SmallVector<qkernel::ContractOp>>
qops::findUnscheduled(func::FuncOp function, StringRef target,
                      StringRef requestName) {
  std::multimap<std::optional<uint32_t>, qkernel::ContractOp> found;
  WalkResult search = function.walk([&](Operation *op) -> WalkResult {
    qkernel::ScheduleAttr schedule;
    if (auto packed = dyn_cast<qkernel::PackedContractOp>(op))
      schedule = packed.getSchedule();
    if (auto plain = dyn_cast<qkernel::ContractOp>(op)) {
      schedule = plain.getScheduleAttr();
      if (!schedule)
        found.emplace(plain.getNumber(), plain);
    }
    if (schedule && function->hasAttr(requestName))
      return op->emitOpError()
             << "has a schedule, so its function's " << requestName
             << " would be ignored; remove one of them";
    if (!schedule || schedule.getTarget() == target)
      return WalkResult::advance();
    return op->emitOpError() << "has a schedule for " << schedule.getTarget()
                             << ", but is being compiled for " << target;
  });
  if (search.wasInterrupted())
    return failure();
  return llvm::to_vector(llvm::make_second_range(found));
}
