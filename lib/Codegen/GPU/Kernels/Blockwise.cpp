//===- Blockwise.cpp - Blocked products on a GPU --------------------------===//

#include "Blockwise.h"

#include "Codegen/Common/BlockWords.h"
#include "Codegen/Common/TargetOption.h"
#include "Codegen/GPU/Launches.h"
#include "MmaInstructions.h"

using namespace mlir;
using namespace mlir::qops;

Value BlockwiseResult::clampRow() const {
  return b.min(row, b.add(b.size(op.getOutput(), 0), -1));
}

Value BlockwiseResult::loadZero(Value block) const {
  if (!op.getZeroPoints())
    return b.i32(getMiddleCode(op));
  return getZeroCodes(b, op,
                      memref::LoadOp::create(b, op.getZeroPoints(),
                                             ValueRange{panel, block, column}));
}

Value BlockwiseResult::startSum(Value block) const {
  if (op.hasFloatInput())
    return b.f32(0);
  Value offset =
      memref::LoadOp::create(b, op.getOffsets(), ValueRange{clampRow(), block});
  return op.getZeroPoints() ? b.mul(offset, loadZero(block)) : offset;
}

Value BlockwiseResult::loadFactor(Value block) const {
  Value scale = b.toF32(memref::LoadOp::create(
      b, op.getScales(), ValueRange{panel, block, column}));
  if (op.hasFloatInput())
    return scale;
  return b.mul(memref::LoadOp::create(b, op.getInputScales(),
                                      ValueRange{clampRow(), block}),
               scale);
}

Value BlockwiseResult::loadInitial() const {
  if (!op.getInitial())
    return b.f32(0);
  return memref::LoadOp::create(b, op.getInitial(),
                                b.min(b.add(b.mul(panel, kWarpThreads), column),
                                      b.index(op.getColumns() - 1)));
}

void BlockwiseResult::store(Value total) const {
  Value position = b.add(b.mul(panel, kWarpThreads), column);
  b.when(b.both(b.less(row, b.size(op.getOutput(), 0)),
                b.less(position, b.index(op.getColumns()))),
         [&] {
           memref::StoreOp::create(b, total, op.getOutput(),
                                   ValueRange{row, position});
         });
}

namespace {
class GpuBlockKernels : public BlockKernels {
public:
  explicit GpuBlockKernels(const CudaChip &chip) : chip(chip) {}

  qkernel::BlockwiseAttr select(qkernel::BlockContractOp op) final {
    bool isMma = !op.hasFloatInput() && op.getBlock() % kMmaDepthBytes == 0;
    return getSchedule(op, isMma);
  }

  FailureOr<BlockForm> getForm(qkernel::BlockContractOp op) final;
  void emit(TensorBuilder &b, qkernel::BlockContractOp op) final;

private:
  qkernel::BlockwiseAttr getSchedule(qkernel::BlockContractOp op,
                                     bool isMma) const;

  CudaChip chip;
};
} // namespace

qkernel::BlockwiseAttr GpuBlockKernels::getSchedule(qkernel::BlockContractOp op,
                                                    bool isMma) const {
  const GpuInstruction *instruction = chip.getInstruction(
      op.hasFloatInput() ? GpuOperands::F32 : GpuOperands::Bytes, isMma);
  return qkernel::BlockwiseAttr::get(
      op.getContext(), chip.name, instruction->name,
      isMma ? kBlockwiseMmaRows : kBlockwiseSimtRows, kWarpThreads, /*task=*/0);
}

FailureOr<BlockForm> GpuBlockKernels::getForm(qkernel::BlockContractOp op) {
  qkernel::BlockwiseAttr best = select(op), plain = getSchedule(op, false);
  if (op.getScheduleAttr() == best || op.getScheduleAttr() == plain)
    return BlockForm{kWarpThreads, op.hasFloatInput() ? 1 : 4};
  InFlightDiagnostic error = op.emitOpError();
  error << "has the schedule " << op.getScheduleAttr() << ", expected " << best;
  return best == plain ? error : error << " or " << plain;
}

void GpuBlockKernels::emit(TensorBuilder &b, qkernel::BlockContractOp op) {
  // With fewer rows, as in decoding, a tile would be mostly empty, and too few
  // warps would read the weights.
  constexpr int64_t kManyRows = 5;
  const GpuInstruction &instruction =
      *chip.findInstruction(op.getScheduleAttr().getInstruction());
  Value rows = b.size(op.getOutput(), 0);
  std::optional<int64_t> known = getConstantIntValue(rows);
  if (known == 0)
    return;
  if (!known || *known < kManyRows)
    b.when(b.less(rows, b.index(kManyRows)),
           [&] { emitBlockwiseSimt(b, op, known.value_or(1)); });
  if (!known || *known >= kManyRows)
    b.when(b.lessEqual(b.index(kManyRows), rows), [&] {
      if (instruction.isMma())
        emitBlockwiseMma(b, op, instruction);
      else
        emitBlockwiseSimt(b, op, kBlockwiseSimtRows);
    });
}

std::unique_ptr<BlockKernels> qops::lookupGpuBlockKernels(StringRef name,
                                                          Operation *op) {
  FailureOr<CudaChip> chip = lookupTarget<CudaChip>(name, op);
  return failed(chip) ? nullptr : std::make_unique<GpuBlockKernels>(*chip);
}
