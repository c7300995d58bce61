//===- DirectFamily.cpp - Kernels with their sums in registers ------------===//

#include "Codegen/CPU/Families.h"
#include "Codegen/Common/Halves.h"
#include "DirectKernel.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
class DirectFamily : public KernelFamily {
public:
  explicit DirectFamily(CpuTarget target) : target(std::move(target)) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) override {
    std::optional<MatrixProduct> product = MatrixProduct::match(c);
    // The kernel reads its input from a padded copy.
    if (!product || hasHugePadding(c.input.data.value))
      return {};
    if (!model || model->getProduct().op != c.op)
      model.emplace(*product, target);
    model->setForAnyBatch(c.isForAnyBatch);
    SmallVector<qkernel::ScheduleAttr> schedules;
    for (const DirectSchedule &s : model->listSchedules())
      schedules.push_back(qkernel::DirectAttr::get(
          c.op->getContext(), target.name, s.dot->name, s.rows, s.getColumns(),
          s.rowsPerTask, s.groupSize, s.hasHalfWeights, s.cyclesPerTile,
          s.overlaps, s.isPaired, s.flips));
    return schedules;
  }

  double cycles(const Contraction &, qkernel::ScheduleAttr schedule) override {
    return model->estimateCycles(read(schedule));
  }

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) override;

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).getName();
  }

  int64_t getTaskStep(const Contraction &,
                      qkernel::ScheduleAttr schedule) override {
    return cast<qkernel::DirectAttr>(schedule).getRows();
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr schedule) override {
    return getPanelForm(*MatrixProduct::match(c), read(c, schedule));
  }

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr schedule) override {
    MatrixProduct product = *MatrixProduct::match(c);
    DirectSchedule s = read(c, schedule);
    if (s.hasHalfWeights && !WeightMatrix::findHalfType(product))
      return refuseSchedule(c) << "half_weights needs constant weights that "
                                  "f16 or bf16 holds exactly";
    // The weights may have become an argument since the schedule was chosen.
    if (s.dot->name == "mul" &&
        !holdsOnlyHalves(c.input.data.value, b.getF16Type()))
      return refuseSchedule(c) << "mul needs operands that f16 holds exactly";
    if (s.isPaired && !WeightMatrix::isAvailable(product, s.dot->operands))
      return refuseSchedule(c) << "paired steps need constant weights";
    return packOperands(b, product, s);
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) override {
    MatrixProduct product = *MatrixProduct::match(c);
    DirectSchedule s = read(c, schedule);
    completeSchedule(s, product, target);
    emitDirectKernel(b, product, s, operands, output);
  }

private:
  DirectSchedule read(qkernel::ScheduleAttr schedule) const {
    auto direct = cast<qkernel::DirectAttr>(schedule);
    DirectSchedule s{
        {target.findDot(direct.getInstruction()), target.getLanes(),
         direct.getColumns() / target.getLanes(), direct.getGroup()}};
    s.hasHalfWeights = direct.getHalfWeights();
    s.rows = direct.getRows();
    s.rowsPerTask = llvm::divideCeilSigned(direct.getTask(), s.rows) * s.rows;
    s.cyclesPerTile = direct.getTileCycles();
    s.overlaps = direct.getOverlapped();
    s.isPaired = direct.getPaired();
    s.flips = direct.getFlips();
    return s;
  }

  /// Also with the type of half weights, which their values decide.
  DirectSchedule read(const Contraction &c,
                      qkernel::ScheduleAttr schedule) const {
    DirectSchedule s = read(schedule);
    s.areHalvesBFloat =
        s.hasHalfWeights &&
        isa_and_present<BFloat16Type>(
            WeightMatrix::findHalfType(*MatrixProduct::match(c)));
    return s;
  }

  CpuTarget target;
  std::optional<DirectModel> model;
};
} // namespace

LogicalResult DirectFamily::verify(const Contraction &c,
                                   qkernel::ScheduleAttr schedule) {
  auto direct = cast<qkernel::DirectAttr>(schedule);
  FailureOr<MatrixProduct> product = MatrixProduct::require(c);
  if (failed(product))
    return failure();
  const DotInstruction *dot = target.findDot(direct.getInstruction());
  if (!dot || dot->takesTiles() ||
      (dot->operands == DotOperands::F32) != c.isFloat())
    return refuseSchedule(c) << target.name << " has no vector instruction '"
                             << direct.getInstruction() << "' for "
                             << (c.isFloat() ? "floats" : "integers");
  int64_t lanes = target.getLanes(), registers = target.vectorRegisters;
  if (direct.getColumns() < 1 || direct.getColumns() % lanes != 0)
    return refuseSchedule(c) << "columns is " << direct.getColumns()
                             << ", expected a multiple of " << lanes;
  int64_t largestGroup = dot->saturates ? kQopsLargestGroup : 1;
  if (direct.getGroup() < 1 || direct.getGroup() > largestGroup)
    return refuseSchedule(c)
           << "group is " << direct.getGroup() << ", expected at most "
           << largestGroup << " for " << dot->name;
  if (direct.getRows() < 1 || direct.getRows() > registers ||
      direct.getColumns() > registers * lanes ||
      !read(schedule).fitsRegisters(target))
    return refuseSchedule(c) << "a tile of " << direct.getRows() << " by "
                             << direct.getColumns() << " does not fit the "
                             << registers << " registers of " << target.name;
  if (!llvm::isUInt<40>(direct.getTileCycles()))
    return refuseSchedule(c) << "tile_cycles is " << direct.getTileCycles()
                             << ", expected 0 to 2^40";
  if (direct.getOverlapped() && !read(schedule).canOverlap(*product, target))
    return refuseSchedule(c)
           << "overlapped needs vpdpbusd, an epilogue, a k of whole steps "
              "without taps, and a tile that leaves 12 registers free";
  if (direct.getPaired() && !read(schedule).canPair(*product))
    return refuseSchedule(c) << "paired needs vpmaddwd, and a k that has no "
                                "taps and is a static multiple of 4";
  if (direct.getFlips() && !dot->saturates)
    return refuseSchedule(c) << "flips needs vpmaddubsw";
  if (direct.getHalfWeights() && (!c.isFloat() || !target.has("f16c")))
    return refuseSchedule(c)
           << "half_weights needs floats, and a target with f16c";
  if (dot->saturates &&
      ShapedType::isDynamicShape({c.getSize(product->getColumnDims()),
                                  c.getSize(product->contiguousDims)}))
    return refuseSchedule(c) << dot->name << " needs weights of static shape";
  return verifyInputRoom(*product, read(schedule));
}

std::unique_ptr<KernelFamily>
qops::createDirectFamily(const CpuTarget &target) {
  return std::make_unique<DirectFamily>(target);
}
