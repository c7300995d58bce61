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
    if (op.hasFloatInput())
      return getSchedule(op, kBlockwiseTileRows);
    return getSchedule(op, op.getBlock() % kMmaDepthBytes == 0
                               ? kBlockwiseMmaRows
                               : kBlockwiseSimtRows);
  }

  FailureOr<BlockForm> getForm(qkernel::BlockContractOp op) final;
  void emit(TensorBuilder &b, qkernel::BlockContractOp op) final;

private:
  qkernel::BlockwiseAttr getSchedule(qkernel::BlockContractOp op,
                                     int64_t rows) const;

  CudaChip chip;
};
} // namespace

qkernel::BlockwiseAttr GpuBlockKernels::getSchedule(qkernel::BlockContractOp op,
                                                    int64_t rows) const {
  const GpuInstruction *instruction = chip.getInstruction(
      op.hasFloatInput() ? GpuOperands::F32 : GpuOperands::Bytes,
      /*isMma=*/rows == kBlockwiseMmaRows);
  return qkernel::BlockwiseAttr::get(op.getContext(), chip.name,
                                     instruction->name, rows, kWarpThreads,
                                     /*task=*/0);
}

FailureOr<BlockForm> GpuBlockKernels::getForm(qkernel::BlockContractOp op) {
  qkernel::BlockwiseAttr best = select(op),
                         plain = getSchedule(op, kBlockwiseSimtRows);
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
  auto whenRows = [&](int64_t first, int64_t end, function_ref<void()> body) {
    if (known && (*known < first || *known >= end))
      return;
    Value isEnough = b.lessEqual(b.index(first), rows);
    b.when(end == INT64_MAX ? isEnough
                            : b.both(isEnough, b.less(rows, b.index(end))),
           body);
  };
  // Half a tile is the least that is worth one.
  bool hasTiles = op.getScheduleAttr().getRows() == kBlockwiseTileRows;
  int64_t tiledRows = hasTiles ? kBlockwiseTileRows / 2 : INT64_MAX;
  whenRows(1, kManyRows, [&] { emitBlockwiseSimt(b, op, known.value_or(1)); });
  whenRows(kManyRows, tiledRows, [&] {
    if (instruction.isMma())
      emitBlockwiseMma(b, op, instruction);
    else
      emitBlockwiseSimt(b, op, kBlockwiseSimtRows);
  });
  if (hasTiles)
    whenRows(tiledRows, INT64_MAX, [&] { emitBlockwiseTiles(b, op); });
}

std::unique_ptr<BlockKernels> qops::lookupGpuBlockKernels(StringRef name,
                                                          Operation *op) {
  FailureOr<CudaChip> chip = lookupTarget<CudaChip>(name, op);
  return failed(chip) ? nullptr : std::make_unique<GpuBlockKernels>(*chip);
}
