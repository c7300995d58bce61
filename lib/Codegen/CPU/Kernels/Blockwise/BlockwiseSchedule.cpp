//===- BlockwiseSchedule.cpp - Tiles for a blocked product ----------------===//

#include "BlockwiseSchedule.h"

#include "BlockwiseKernel.h"
#include "Codegen/Common/TargetOption.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;

std::string qops::getKernelName(qkernel::BlockwiseAttr schedule) {
  return llvm::formatv("blocks_{0}x{1}_{2}", schedule.getRows(),
                       schedule.getColumns(), schedule.getInstruction());
}

/// Whether the vector instruction `dot` gives the sums of `op` exactly.
static bool canMultiply(const DotInstruction &dot,
                        qkernel::BlockContractOp op) {
  if (op.hasFloatInput())
    return dot.operands == DotOperands::F32 && dot.name != "mul";
  // The weights are the unsigned operand, which `usdot` cannot take by column.
  if (dot.operands == DotOperands::U8S8)
    return dot.stepsPerLoad == 1 && (!dot.saturates || op.getBits() < 8);
  return dot.rows == 1 && (dot.operands == DotOperands::S8S8 ||
                           dot.operands == DotOperands::S16);
}

namespace {
class CpuBlockKernels : public BlockKernels {
public:
  explicit CpuBlockKernels(CpuTarget target) : target(std::move(target)) {}

  qkernel::BlockwiseAttr select(qkernel::BlockContractOp op) final;
  FailureOr<BlockForm> getForm(qkernel::BlockContractOp op) final;

  void emit(TensorBuilder &b, qkernel::BlockContractOp op) final {
    emitBlockwiseKernel(b, op, getSchedule(op));
  }

private:
  const DotInstruction *findBestDot(qkernel::BlockContractOp op) const;
  BlockwiseSchedule getSchedule(qkernel::BlockContractOp op) const;

  CpuTarget target;
};
} // namespace

const DotInstruction *
CpuBlockKernels::findBestDot(qkernel::BlockContractOp op) const {
  for (DotOperands operands : {DotOperands::U8S8, DotOperands::S8S8,
                               DotOperands::S16, DotOperands::F32})
    for (const DotInstruction *dot : target.getDots(operands))
      if (canMultiply(*dot, op))
        return dot;
  llvm_unreachable("every target multiplies floats and 16-bit integers");
}

/// The rows of a tile that is `vectors` wide.
static int64_t countTileRows(const CpuTarget &target, const DotInstruction &dot,
                             int64_t vectors) {
  constexpr int64_t kMostRows = 8;
  // Each vector of columns needs a register for a word and one for its codes,
  // and a saturating instruction holds the codes of a whole group of steps.
  int64_t spare = dot.saturates ? 2 + kSaturatingSteps : 4 + 2 * vectors;
  // Totals that do not fit wait on the stack, which is aligned for 16 bytes
  // alone. That costs a quarter of the speed where integer blocks end so often.
  bool holdsTotals = dot.takesBytes() && target.vectorBits > 128;
  int64_t perRow = (holdsTotals ? 2 : 1) * vectors + (dot.stepsPerLoad > 1);
  return std::min((target.vectorRegisters - spare) / perRow, kMostRows);
}

qkernel::BlockwiseAttr CpuBlockKernels::select(qkernel::BlockContractOp op) {
  const DotInstruction *dot = findBestDot(op);
  int64_t vectors = dot->saturates ? 1 : dot->stepsPerLoad > 1 ? 4 : 2;
  int64_t rows = countTileRows(target, *dot, vectors);
  if (const DotInstruction *tiles = target.getTileDot(DotOperands::S8S8);
      tiles && !op.hasFloatInput())
    std::tie(dot, rows) = std::pair(tiles, 2 * kTileRows);

  // A task's rows stay in the L2 cache while all panels pass over them.
  constexpr int64_t kMostTaskRows = 96;
  int64_t rowBytes =
      op.getBlocks() * op.getBlock() * getElementBytes(dot->operands);
  int64_t task = std::min(target.l2Bytes / 2 / rowBytes, kMostTaskRows);
  return qkernel::BlockwiseAttr::get(op.getContext(), target.name, dot->name,
                                     rows, vectors * target.getLanes(),
                                     std::max<int64_t>(task / rows, 1) * rows);
}

BlockwiseSchedule
CpuBlockKernels::getSchedule(qkernel::BlockContractOp op) const {
  qkernel::BlockwiseAttr attr = op.getScheduleAttr();
  const DotInstruction *dot = target.findDot(attr.getInstruction());
  int64_t lanes = target.getLanes();
  return {dot->takesTiles() ? findBestDot(op) : dot,
          dot->takesTiles() ? dot : nullptr,
          lanes,
          attr.getColumns() / lanes,
          attr.getRows(),
          attr.getTask()};
}

FailureOr<BlockForm> CpuBlockKernels::getForm(qkernel::BlockContractOp op) {
  qkernel::BlockwiseAttr attr = op.getScheduleAttr();
  auto refuse = [&] {
    return op.emitOpError() << "has the schedule " << attr << ", ";
  };
  const DotInstruction *dot = target.findDot(attr.getInstruction());
  bool takesTiles =
      dot && dot == target.getTileDot(DotOperands::S8S8) && !op.hasFloatInput();
  if (!dot || !(takesTiles || canMultiply(*dot, op)))
    return refuse() << "whose instruction cannot run it on " << target.name;
  int64_t lanes = target.getLanes(), rows = attr.getRows(),
          columns = attr.getColumns();
  if (takesTiles && (rows != 2 * kTileRows || columns != 2 * lanes))
    return refuse() << "expected " << 2 * kTileRows << " rows and " << 2 * lanes
                    << " columns";
  if (!takesTiles && (rows < 1 || columns < 1 || columns % lanes != 0 ||
                      rows > target.vectorRegisters / (columns / lanes)))
    return refuse() << "expected a tile of whole vectors of " << lanes
                    << " that fits " << target.vectorRegisters << " registers";
  constexpr int64_t kLargestTask = 1 << 20;
  if (attr.getTask() < 1 || attr.getTask() > kLargestTask ||
      attr.getTask() % rows != 0)
    return refuse() << "expected a task of whole tiles, and at most "
                    << kLargestTask << " rows";
  return BlockForm{columns, dot->depth};
}

std::unique_ptr<BlockKernels> qops::lookupCpuBlockKernels(StringRef name,
                                                          Operation *op) {
  FailureOr<CpuTarget> target = lookupTarget<CpuTarget>(name, op);
  return failed(target) ? nullptr
                        : std::make_unique<CpuBlockKernels>(std::move(*target));
}
