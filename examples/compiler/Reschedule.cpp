//===- Reschedule.cpp - A pass of our own, on schedules -------------------===//

#include "Reschedule.h"

#include "qops/Dialect/Kernel/Ops.h"

using namespace mlir;

static void reschedule(qkernel::ContractOp op) {
  if (auto direct =
          dyn_cast_if_present<qkernel::DirectAttr>(op.getScheduleAttr()))
    op.setScheduleAttr(direct.withTile(1, direct.getColumns()).withTask(16));
}

namespace {
struct ReschedulePass : PassWrapper<ReschedulePass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReschedulePass)

  void runOnOperation() override { getOperation()->walk(reschedule); }
};
} // namespace

std::unique_ptr<Pass> net::createReschedulePass() {
  return std::make_unique<ReschedulePass>();
}
