//===- RowRanges.cpp - Several kernels for a GEMM with `?` rows -----------===//

#include "RowRanges.h"

#include "Families.h"
#include "Kernels/Gemm.h"

using namespace mlir;
using namespace mlir::qops;

constexpr StringLiteral kFewRowsAttrName = "qkernel.few_rows";
constexpr StringLiteral kUpToKey = "up_to", kScheduleKey = "schedule";

void qops::setFewRowsSchedules(Operation *op,
                               ArrayRef<FewRowsSchedule> schedules) {
  op->removeDiscardableAttr(kFewRowsAttrName);
  if (schedules.empty())
    return;
  Builder b(op->getContext());
  SmallVector<Attribute> entries;
  for (const auto &[upTo, schedule] : schedules)
    entries.push_back(b.getDictionaryAttr(
        {b.getNamedAttr(kUpToKey, b.getI64IntegerAttr(upTo)),
         b.getNamedAttr(kScheduleKey, schedule)}));
  op->setDiscardableAttr(kFewRowsAttrName, b.getArrayAttr(entries));
}

static FailureOr<SmallVector<FewRowsSchedule>>
readFewRowsSchedules(Operation *op) {
  SmallVector<FewRowsSchedule> schedules;
  Attribute attribute = op->getDiscardableAttr(kFewRowsAttrName);
  if (!attribute)
    return schedules;
  auto refuse = [&](Attribute culprit) {
    return op->emitOpError()
           << "has " << culprit << " in " << kFewRowsAttrName
           << ", expected a list of {up_to = ROWS, schedule = ...} with "
              "ascending, positive numbers of rows";
  };
  auto entries = dyn_cast<ArrayAttr>(attribute);
  if (!entries)
    return refuse(attribute);
  for (Attribute entry : entries) {
    auto fields = dyn_cast<DictionaryAttr>(entry);
    if (!fields || fields.size() != 2)
      return refuse(entry);
    auto upTo = fields.getAs<IntegerAttr>(kUpToKey);
    auto schedule = fields.getAs<qkernel::ScheduleAttr>(kScheduleKey);
    if (!schedule || !upTo || !upTo.getType().isSignlessInteger(64) ||
        upTo.getInt() <= (schedules.empty() ? 0 : schedules.back().upTo))
      return refuse(entry);
    schedules.push_back({upTo.getInt(), schedule});
  }
  return schedules;
}

bool qops::canShareOperands(const PackedForm &lhs, const PackedForm &rhs) {
  return lhs.input == rhs.input && lhs.weights == rhs.weights &&
         lhs.layout == rhs.layout && lhs.weightCount == rhs.weightCount;
}

LogicalResult qops::verifyGpuSchedules(Operation *op,
                                       qkernel::ScheduleAttr schedule) {
  FailureOr<SmallVector<FewRowsSchedule>> others = readFewRowsSchedules(op);
  if (failed(others) || failed(verifySchedule(op, schedule, lookupGpuFamily)))
    return failure();
  auto getForm = [&](qkernel::ScheduleAttr own) {
    return lookupGpuFamily(op, own)->getPackedForm(Contraction(op), own);
  };
  for (const auto &[upTo, other] : *others) {
    if (failed(verifySchedule(op, other, lookupGpuFamily)))
      return failure();
    if (other.getTarget() != schedule.getTarget() ||
        !canShareOperands(getForm(other), getForm(schedule)))
      return op->emitOpError()
             << "has " << other << " for up to " << upTo
             << " rows, expected one with the target and the packed operands "
                "of "
             << schedule << "; change or remove " << kFewRowsAttrName;
  }
  return success();
}

static LogicalResult branchOnRows(qkernel::PackedContractOp op) {
  // The pass manager may run with its verifier off.
  if (failed(verifyGpuSchedules(op, op.getSchedule())))
    return failure();
  SmallVector<FewRowsSchedule> schedules = *readFewRowsSchedules(op);
  op->removeDiscardableAttr(kFewRowsAttrName);
  schedules.push_back({INT64_MAX, op.getSchedule()});

  ScalarBuilder b(op.getLoc(), op);
  Gemm g = *Gemm::match(Contraction(op));
  Value rows = b.product(pick(g.getSizes(b), g.rowDims));
  // The branches are not nested, so that merging can join the launches that
  // neighbouring layers make under the same condition.
  Value isAbove = b.boolean(true);
  for (const FewRowsSchedule &range : schedules) {
    Value limit = b.index(range.upTo);
    b.when(range.upTo == INT64_MAX ? isAbove
                                   : b.both(b.lessEqual(rows, limit), isAbove),
           [&] {
             cast<qkernel::PackedContractOp>(b.clone(*op))
                 .setScheduleAttr(range.schedule);
           });
    isAbove = b.less(limit, rows);
  }
  op.erase();
  return success();
}

LogicalResult qops::branchOnRows(Operation *root) {
  WalkResult walk = root->walk([](qkernel::PackedContractOp op) -> WalkResult {
    if (!op.getOutput() || !op->hasAttr(kFewRowsAttrName))
      return WalkResult::advance();
    return ::branchOnRows(op);
  });
  return failure(walk.wasInterrupted());
}
