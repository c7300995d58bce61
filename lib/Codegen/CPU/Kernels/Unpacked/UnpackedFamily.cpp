//===- UnpackedFamily.cpp - Kernels that do not pack their weights --------===//

#include "UnpackedKernel.h"

#include "Codegen/CPU/CostModel.h"
#include "Codegen/CPU/Families.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"

using namespace mlir;
using namespace mlir::qops;

/// With fewer lanes, a vector of `k` is too short to pay for adding them up.
constexpr int64_t kLeastUnpackedLanes = 8;

/// Whether the weights lie as `[batches..., column, taps..., contiguous...]`.
static bool liesByColumn(const MatrixProduct &c) {
  SmallVector<unsigned> dims;
  auto type = cast<ShapedType>(c.weights.data.value.getType());
  for (auto [index, size] :
       llvm::zip(c.weights.data.indices, type.getShape())) {
    if (size == 1)
      continue;
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop || c.loopSizes[loop.getPosition()] != size)
      return false;
    dims.push_back(loop.getPosition());
  }
  return llvm::is_sorted(dims);
}

static bool canRunUnpacked(const MatrixProduct &c, int64_t depth) {
  return !c.isFloat() && c.getSize(c.columnDim) > 0 &&
         c.getSize(c.contiguousDims) >= depth &&
         c.input.zeroPoint.indices.empty() && (c.isPacked() || liesByColumn(c));
}

namespace {
class UnpackedFamily : public KernelFamily {
public:
  explicit UnpackedFamily(CpuTarget target) : target(std::move(target)) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) override;

  double cycles(const Contraction &c, qkernel::ScheduleAttr schedule) override;

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) override;

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).getName();
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr schedule) override;

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr schedule) override {
    return packOnlyInput(b, *MatrixProduct::match(c), *read(c, schedule).dot);
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) override {
    emitUnpackedKernel(b, *MatrixProduct::match(c), read(c, schedule), operands,
                       output);
  }

private:
  /// Each row has its sums and its input in registers. The row of ones, the
  /// weights and a product take the rest.
  int64_t getMostRows() const { return target.vectorRegisters / 8; }

  double estimateTileCycles(const Contraction &c, const UnpackedSchedule &s,
                            int64_t rows) const;
  UnpackedSchedule read(const Contraction &c,
                        qkernel::ScheduleAttr schedule) const;

  CpuTarget target;
};
} // namespace

SmallVector<qkernel::ScheduleAttr> UnpackedFamily::match(const Contraction &c) {
  std::optional<MatrixProduct> product = MatrixProduct::match(c);
  if (!product || c.isFloat() || !product->packsOnEachCall() ||
      target.getLanes() < kLeastUnpackedLanes ||
      hasHugePadding(c.input.data.value))
    return {};
  const DotInstruction *dot = target.getDot(DotOperands::U8S8);
  if (dot->saturates)
    dot = target.getDot(DotOperands::S16);
  if (!canRunUnpacked(*product, target.getLanes() * dot->depth))
    return {};
  constexpr int64_t kRowsPerTask = 64;
  return {qkernel::UnpackedAttr::get(c.op->getContext(), target.name, dot->name,
                                     getMostRows(), kRowsPerTask)};
}

double UnpackedFamily::estimateTileCycles(const Contraction &c,
                                          const UnpackedSchedule &s,
                                          int64_t rows) const {
  constexpr double kOpsToAddLanes = 14;
  MatrixProduct product = *MatrixProduct::match(c);
  auto steps = static_cast<double>(
      c.getSize(product.tapDims) *
      llvm::divideCeilSigned(c.getSize(product.contiguousDims), s.getDepth()));
  // Whole vectors of both operands come from L1, and often from L2.
  constexpr double kLoadPenalty = 1.1;
  double opsPerCycle = PipeModel::get(target).opsPerCycle;
  double widening =
      s.dot->takesBytes() ? 0 : UnpackedSchedule::kColumns / opsPerCycle;
  double step =
      estimateStepCycles(target, *s.dot, rows, UnpackedSchedule::kColumns);
  return steps * (step + widening) * kLoadPenalty +
         static_cast<double>(rows) * kOpsToAddLanes / opsPerCycle;
}

double UnpackedFamily::cycles(const Contraction &c,
                              qkernel::ScheduleAttr schedule) {
  UnpackedSchedule s = read(c, schedule);
  int64_t rows = MatrixProduct::match(c)->estimateRows();
  int64_t rest = (rows - 1) % s.rows + 1, tiles = (rows - rest) / s.rows;
  double compute =
      (static_cast<double>(tiles) * estimateTileCycles(c, s, s.rows) +
       estimateTileCycles(c, s, rest + s.dot->takesBytes())) /
      UnpackedSchedule::kColumns;
  auto columns = static_cast<double>(c.getSize(c.columnDim));
  double bytes = static_cast<double>(c.getSize(c.getReductionDims())) * columns;
  return estimateOverlap(compute,
                         estimateStreamCycles(target, bytes) / columns) /
             static_cast<double>(rows) +
         kRequantizeCycles / static_cast<double>(s.lanes);
}

LogicalResult UnpackedFamily::verify(const Contraction &c,
                                     qkernel::ScheduleAttr schedule) {
  auto unpacked = cast<qkernel::UnpackedAttr>(schedule);
  FailureOr<MatrixProduct> product = MatrixProduct::require(c);
  if (failed(product))
    return failure();
  const DotInstruction *dot = target.findDot(unpacked.getInstruction());
  if (!dot || dot->saturates || dot->takesTiles() ||
      dot->operands == DotOperands::F32 ||
      target.getLanes() < kLeastUnpackedLanes)
    return refuseSchedule(c)
           << target.name << " has no instruction '"
           << unpacked.getInstruction() << "' for unpacked weights";
  int64_t depth = target.getLanes() * dot->depth;
  if (!canRunUnpacked(*product, depth) ||
      (c.isPacked() && c.weights.zeroPoint.value))
    return refuseSchedule(c)
           << "it needs integers, one zero point for the input, and "
              "weights of static shape that lie by column, with "
           << depth << " or more contiguous values of k";
  if (unpacked.getRows() < 1 || unpacked.getRows() > getMostRows())
    return refuseSchedule(c) << "rows is " << unpacked.getRows()
                             << ", expected 1 to " << getMostRows();
  return success();
}

PackedForm UnpackedFamily::getPackedForm(const Contraction &c,
                                         qkernel::ScheduleAttr schedule) {
  const DotInstruction &dot = *read(c, schedule).dot;
  Builder b(c.op);
  PackedForm form;
  form.input = qkernel::FormatAttr::get(getElementType(b, dot.operands),
                                        dot.isInputSigned());
  form.weights = qkernel::FormatAttr::get(b.getI8Type(), c.weights.isSigned());
  form.layout = getLayout(c, qkernel::LayoutKind::Columns, {1});
  SmallVector<unsigned> dims = MatrixProduct::match(c)->getColumnDims();
  llvm::append_range(dims, c.getReductionDims());
  form.weightCount = c.getSize(dims);
  form.takesTerms = true;
  form.takesZeroPoints = dot.takesBytes();
  return form;
}

UnpackedSchedule UnpackedFamily::read(const Contraction &c,
                                      qkernel::ScheduleAttr schedule) const {
  auto unpacked = cast<qkernel::UnpackedAttr>(schedule);
  UnpackedSchedule s = {
      target.findDot(unpacked.getInstruction()), target.getLanes(),
      unpacked.getRows(),
      std::min(unpacked.getTask(), UnpackedSchedule::kMostRowsPerTask)};
  s.cyclesPerTile = std::llround(estimateTileCycles(c, s, s.rows));
  return s;
}

std::unique_ptr<KernelFamily>
qops::createUnpackedFamily(const CpuTarget &target) {
  return std::make_unique<UnpackedFamily>(target);
}
