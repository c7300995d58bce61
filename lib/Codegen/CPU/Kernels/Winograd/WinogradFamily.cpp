//===- WinogradFamily.cpp - 3x3 convs in fewer products -------------------===//

#include "Codegen/CPU/Families.h"
#include "Codegen/CPU/Kernels/PairedProducts.h"
#include "WinogradKernel.h"
#include "WinogradWeights.h"

using namespace mlir;
using namespace mlir::qops;

/// Null if there is none for tiles of that side.
static const WinogradForm *findForm(int64_t tile) {
  for (const WinogradForm &form : WinogradForm::getAll())
    if (form.tile == tile)
      return &form;
  return nullptr;
}

namespace {
class WinogradFamily : public KernelFamily {
public:
  explicit WinogradFamily(CpuTarget target) : target(std::move(target)) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) override {
    // With a huge padding, most input tiles would be transformed for nothing.
    if (!WinogradSchedule::canRun(c, target) ||
        hasHugePadding(c.input.data.value))
      return {};
    SmallVector<qkernel::ScheduleAttr> schedules;
    auto addGroups = [&](const WinogradForm &form, WinogradGroup group) {
      for (group.groupSize = 1; group.groupSize <= group.getLargestSize(target);
           ++group.groupSize)
        schedules.push_back(qkernel::WinogradAttr::get(
            c.op->getContext(), target.name, form.tile, group.groupSize,
            group.vectors * target.getLanes(),
            group.groupSize *
                WinogradSchedule::get(c, target, form, group).groupsPerTask,
            group.isPaired));
    };
    for (const WinogradForm &form : WinogradForm::getAll()) {
      addGroups(form, {0, WinogradGroup::kNarrowVectors, /*isPaired=*/false});
      if (WinogradSchedule::canPair(c, target))
        addGroups(form, {0, WinogradGroup::kNarrowVectors, /*isPaired=*/true});
      if (target.vectorRegisters > 16)
        addGroups(form, {0, WinogradGroup::kWideVectors, /*isPaired=*/false});
    }
    return schedules;
  }

  double cycles(const Contraction &c, qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).cyclesPerElement;
  }

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) override {
    auto winograd = cast<qkernel::WinogradAttr>(schedule);
    if (!WinogradSchedule::canRun(c, target))
      return refuseSchedule(c)
             << "Winograd needs x86, and an integer 3x3 conv in NHWC with "
                "at most 610 input channels, and no stride, dilation or groups";
    if (!findForm(winograd.getTile()))
      return refuseSchedule(c)
             << "tile is " << winograd.getTile() << ", expected 2 or 4";
    if (winograd.getPaired() && !WinogradSchedule::canPair(c, target))
      return refuseSchedule(c) << "paired needs AVX2, and a multiple of "
                               << 2 * target.getLanes() << " input channels";
    int64_t narrow = WinogradGroup::kNarrowVectors * target.getLanes(),
            wide = WinogradGroup::kWideVectors * target.getLanes();
    if (winograd.getColumns() != narrow && winograd.getColumns() != wide)
      return refuseSchedule(c) << "columns is " << winograd.getColumns()
                               << ", expected " << narrow << " or " << wide;
    int64_t most = WinogradGroup::of(winograd, target).getLargestSize(target);
    if (winograd.getRows() < 1 || winograd.getRows() > most)
      return refuseSchedule(c)
             << "rows is " << winograd.getRows() << ", expected 1 to " << most;
    return success();
  }

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).getName();
  }

  int64_t getTaskStep(const Contraction &,
                      qkernel::ScheduleAttr schedule) override {
    return cast<qkernel::WinogradAttr>(schedule).getRows();
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr schedule) override {
    WinogradSchedule s = read(c, schedule);
    Builder b(c.op);
    PackedForm form;
    form.input = qkernel::FormatAttr::get(b.getI8Type(), c.input.isSigned());
    form.weights = qkernel::FormatAttr::get(b.getI16Type(), /*isSigned=*/true);
    SmallVector<int64_t> sizes = {s.form->tile, s.getWidth()};
    if (s.isPaired) {
      sizes.push_back(2);
      form.tables = 1;
    }
    form.layout = getLayout(c, qkernel::LayoutKind::Winograd, sizes);
    form.weightCount =
        CenteredWeights::countSamples(c) * s.form->getPoints() *
        llvm::alignTo(c.loopSizes[winograd::Output], s.getWidth()) *
        llvm::alignTo(c.loopSizes[winograd::Input], 2);
    form.takesHalo = true;
    return form;
  }

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr schedule) override {
    PackedOperands packed;
    packed.input = c.input.data;
    packed.halo = takeHalo(packed.input.value, packed.input.indices.size() - 1);
    CenteredWeights centered(b, c);
    WinogradSchedule s = read(c, schedule);
    packed.weights = packWinogradWeights(b, c, centered, s);
    if (s.isPaired)
      packed.tables = {sumWeightPairs(
          b, packed.weights, c.loopSizes[winograd::Input], s.getWidth())};
    packed.terms = {{centered.getInitialSums(/*inputShift=*/0)}};
    return packed;
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) override {
    emitWinogradKernels(b, c, read(c, schedule), operands, output);
  }

private:
  WinogradSchedule read(const Contraction &c,
                        qkernel::ScheduleAttr schedule) const {
    auto winograd = cast<qkernel::WinogradAttr>(schedule);
    WinogradSchedule s =
        WinogradSchedule::get(c, target, *findForm(winograd.getTile()),
                              WinogradGroup::of(winograd, target));
    s.setGroupsPerTask(llvm::divideCeilSigned(winograd.getTask(), s.groupSize));
    return s;
  }

  CpuTarget target;
};
} // namespace

std::unique_ptr<KernelFamily>
qops::createWinogradFamily(const CpuTarget &target) {
  return std::make_unique<WinogradFamily>(target);
}
