//===- KernelFamily.cpp - What every schedule must satisfy ----------------===//

#include "KernelFamily.h"

using namespace mlir;
using namespace mlir::qops;

qkernel::LayoutAttr qops::getLayout(const Contraction &c,
                                    qkernel::LayoutKind kind,
                                    ArrayRef<int64_t> sizes) {
  return qkernel::LayoutAttr::get(c.op->getContext(), kind, sizes);
}

InFlightDiagnostic qops::refuseSchedule(const Contraction &c) {
  return c.op->emitOpError("cannot take its schedule: ");
}

StringRef qops::findObstacle(const Contraction &c) {
  for (const Factor &factor : {c.input, c.weights}) {
    Type storage = factor.format.getStorageType();
    if (!c.isPacked() && !storage.isF32() && !storage.isInteger(8))
      return "kernels take only bytes and f32";
    if (factor.data.indices.empty() || !isLinear(factor.data) ||
        !isLinear(factor.zeroPoint))
      return "each index of the input, the weights and their zero points must "
             "be a sum of loops times positive constants";
    if (Value zeroPoint = factor.zeroPoint.value;
        zeroPoint && factor.zeroPoint.indices.empty() &&
        isa<ShapedType>(zeroPoint.getType()))
      return "a single zero point must be a scalar";
  }
  if (!c.isPacked() && !fixesItsLoops(c.weights.data, c.loopSizes))
    return "a loop that moves weights of static shape must have a static size";

  SmallVector<Access> perResult = c.epilogue.inputs;
  llvm::append_values(perResult, c.initial, c.weights.zeroPoint);
  if (auto packed = dyn_cast<qkernel::PackedContractOp>(c.op))
    for (const Term &term : PackedOperands::of(packed).terms)
      llvm::append_range(perResult, term);
  if (Block *body = c.epilogue.body;
      body &&
      !isLaidOutAsInVectors(body->getTerminator()->getOperand(0).getType()))
    return "an element of the result must be a power of two of bytes";
  if (!llvm::all_of(perResult, [&](const Access &access) {
        return isColumnwise(access, c.columnDim);
      }))
    return "the initial value, the weights' zero point and the epilogue's "
           "inputs must be contiguous or "
           "the same along the columns";
  return "";
}

static LogicalResult verifyPackedForm(const Contraction &c,
                                      const PackedForm &form) {
  auto op = cast<qkernel::PackedContractOp>(c.op);
  for (auto [role, actual, needed] :
       {std::tuple<StringRef, Attribute, Attribute>("input", c.input.format,
                                                    form.input),
        {"weights", c.weights.format, form.weights},
        {"weights", op.getWeightsLayout(), form.layout}})
    if (actual != needed)
      return refuseSchedule(c)
             << "it needs the " << role << " packed as " << needed << ", not "
             << actual << "; make this change before packing";
  auto weights = cast<ShapedType>(op.getWeights().getType());
  if (weights.hasStaticShape() && ShapedType::isStatic(form.weightCount) &&
      weights.getNumElements() != form.weightCount)
    return refuseSchedule(c)
           << "it reads " << form.weightCount
           << " packed weights, and there are " << weights.getNumElements();
  auto isTable = [](Type type) {
    auto table = cast<ShapedType>(type);
    return table.getRank() == 1 && table.getElementType().isSignlessInteger();
  };
  if (op.getTables().size() != form.tables ||
      !llvm::all_of(op.getTables().getTypes(), isTable))
    return refuseSchedule(c)
           << "it takes " << form.tables << " tables, each a list of integers";
  if (op.getHaloValue() && !form.takesHalo)
    return refuseSchedule(c) << "its kernel takes no halo";
  if ((c.input.zeroPoint.value || c.weights.zeroPoint.value) &&
      !form.takesZeroPoints)
    return refuseSchedule(c) << "its kernel takes no zero point once packed";
  if (c.inputOffset != 0 && !form.takesOffset)
    return refuseSchedule(c) << "its kernel takes no offset into the input";
  if (op.getInitial().size() > 1 && !form.takesTerms)
    return refuseSchedule(c) << "its kernel starts from a single factor";
  return success();
}

LogicalResult qops::verifySchedule(Operation *op,
                                   qkernel::ScheduleAttr schedule,
                                   FamilyLookup lookup) {
  std::unique_ptr<KernelFamily> family = lookup(op, schedule);
  if (!family)
    return failure();
  Contraction c(op);
  if (StringRef obstacle = findObstacle(c); !obstacle.empty())
    return refuseSchedule(c) << obstacle;
  bool hasTasks = schedule.withTask(0) != schedule.withTask(1);
  if (hasTasks && (schedule.getTask() < 1 || schedule.getTask() > INT32_MAX))
    return refuseSchedule(c) << "task is " << schedule.getTask()
                             << ", expected 1 to " << INT32_MAX;
  if (failed(family->verify(c, schedule)))
    return failure();
  return c.isPacked() ? verifyPackedForm(c, family->getPackedForm(c, schedule))
                      : success();
}
