//===- Families.cpp - The kinds of kernel for GPUs ------------------------===//
//
// ## GPU kernels
//
// - `mma_128x64x64_4stages` is a conv, FC or matmul on the tensor cores. A
//   block takes 128 rows, 64 columns and 64 bytes of `k` at a time. It needs 16
//   or more input channels in a group. With `_8splits`, eight blocks share `k`,
//   and the last to finish adds their sums.
// - `wgmma_128x256x128_4stages` is the same [on `sm_90a`](#hopper), and
//   `fma_128x64x64_3stages` for floats, in the defined order.
// - `mma_patch_128x64` takes a conv of fewer channels, such as a stem, with one
//   group, 16 or more filters and a window of 4 or more pixels. A block keeps
//   the pixels for 128 rows in shared memory. With up to 128 filters, it also
//   runs the quantization and the layout change before the conv.
// - `dp4a_4x16` takes the other narrow products, and any conv with `--dp4a`.
//   Each thread computes 4 rows by 16 columns. `fma_4x16` is the same for small
//   float products, and for float convs that sum their channels first.
// - `blocks_32x32_mma` and `blocks_64x64_fma` multiply blocked weights by many
//   rows of codes or floats. `blocks_1x32_dp4a` and its kin take a few rows.
// - `map_x16` runs elementwise ops and layout changes, with 16 elements for
//   each thread. `gather_x8` adds a loop, for pools, depthwise convs and
//   embedding bags. A bag has eight rows in flight, and its indices are checked
//   beside its sums. In `scan_gather_x8`, each block first adds up the lengths
//   before its own bags.
// - `reduce_256x4` and `reduce_partials` find ranges and maxima. `reduce_32x1`
//   and `reduce_8x4` add the float sums of a softmax or a norm.
// - `scan` is a running sum. `check` and `scalars` handle run-time parameters,
//   on one thread.
//
// Convs run in NHWC. They run in NCHW4 with `--dp4a`, and where none suits the
// tensor cores or is in NHWC already.
//
// These cases are slow:
//
// - Weights that are neither constant nor prepared are summed on each call if
//   the input has a zero point. They are also repacked, unless they are `[N,
//   K]` or NHWC with a multiple of 16 channels.
// - With `?` rows, `k` is never split, so a fixed batch suits one sample
//   better. Layers whose `k` is split never share a launch.
// - Where the last dimension is `?` or odd, a thread of a `map` or `gather`
//   takes one element.
// - Offsets that jump back and forth can make many bags overlap, and all of
//   them are summed before the error is reported.
// - A float sum that is one chain takes one thread for each of its blocks,
//   unless sums may be reordered.
// - `sin`, `powf` and their kin compute in `f64`, which most consumer GPUs run
//   slowly.
// - The updates of a scatter that add up in one row take one thread for each
//   column.
// - A `linalg` op or a loop with no parallel form runs on one thread, with a
//   warning.
//
// `math.ipowi`, `isinf` and `isnormal`, `arith.remf` on `f64`, calls in a
// `linalg` body and external functions on tensors get an error.
//
//===----------------------------------------------------------------------===//

#include "Families.h"

#include "Codegen/Common/FamilyTable.h"
#include "Codegen/Common/Ranking.h"
#include "Codegen/GPU/Kernels/GemmView.h"
#include "Codegen/GPU/Kernels/PackGemm.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// What the kernels on implicit GEMMs have in common.
class GemmFamily : public KernelFamily {
public:
  explicit GemmFamily(const CudaChip &chip) : chip(chip) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) final {
    std::optional<Gemm> g = Gemm::match(c);
    // Some schedules stage their input in a padded copy.
    if (!g || hasHugePadding(c.input.data.value))
      return {};
    return listSchedules(*g);
  }

  double cycles(const Contraction &c, qkernel::ScheduleAttr schedule) final {
    Gemm g = *Gemm::match(c);
    return estimateCycles(g, *read(g, schedule), chip);
  }

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) final;

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) final {
    return read(*Gemm::match(c), schedule)->getName();
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr schedule) final;

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr schedule) final {
    Gemm g = *Gemm::match(c);
    GemmSchedule s = *read(g, schedule);
    if (!g.holdsOnly(s.instruction->operands))
      return refuseSchedule(c) << s.instruction->name << " needs operands that "
                               << s.element << " is known to hold exactly";
    return packGemm(b, g, s);
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) final {
    Gemm g = *Gemm::match(c);
    GemmSchedule s = *read(g, schedule);
    GemmView view(b, g, s, operands, output);
    emitLaunch(view);
  }

protected:
  virtual SmallVector<qkernel::ScheduleAttr> listSchedules(const Gemm &g) = 0;
  /// None if there is no such kernel for `g`.
  virtual std::optional<GemmSchedule> read(const Gemm &g,
                                           qkernel::ScheduleAttr schedule) = 0;
  virtual void emitLaunch(GemmView &view) = 0;

  /// The instruction called `name`. Null unless the chip has it, `isMma`
  /// matches, and it takes the operands of `g`.
  const GpuInstruction *findInstruction(const Gemm &g, StringRef name,
                                        bool isMma) const {
    const GpuInstruction *found = chip.findInstruction(name);
    bool suits = found && found->isMma() == isMma &&
                 (found->operands != GpuOperands::Bytes) == g.isFloat();
    return suits ? found : nullptr;
  }

  qkernel::ScheduleAttr describeMma(const Gemm &g,
                                    const GemmSchedule &s) const {
    return qkernel::MmaAttr::get(
        g.op->getContext(), chip.name, s.instruction->name, s.tile.rows,
        s.tile.columns, s.depthBytes, s.stages, s.splits);
  }
  SmallVector<qkernel::ScheduleAttr>
  describeAll(const Gemm &g, ArrayRef<GemmSchedule> all) const {
    return llvm::map_to_vector(
        all, [&](const GemmSchedule &s) { return describeMma(g, s); });
  }

  CudaChip chip;
};

class MmaFamily : public GemmFamily {
public:
  using GemmFamily::GemmFamily;

private:
  SmallVector<qkernel::ScheduleAttr> listSchedules(const Gemm &g) override {
    SmallVector<qkernel::ScheduleAttr> schedules;
    const GpuInstruction *mma = chooseMma(g, chip);
    if (!mma)
      return schedules;
    // `wgmma` leaves only what it cannot do: to split K. Weights that are
    // packed once must suit every batch size, and so get one family.
    bool hasWgmma = !listWgmmaSchedules(g, chip).empty();
    if (hasWgmma && (g.hasLoadTimeWeights || g.willLiftWeights))
      return schedules;
    for (const GemmSchedule &s : listMmaSchedules(g, chip, *mma))
      if (!hasWgmma || s.splits > 1)
        schedules.push_back(describeMma(g, s));
    return schedules;
  }

  std::optional<GemmSchedule> read(const Gemm &g,
                                   qkernel::ScheduleAttr schedule) override {
    auto mma = cast<qkernel::MmaAttr>(schedule);
    const GpuInstruction *instruction =
        findInstruction(g, mma.getInstruction(), /*isMma=*/true);
    if (!instruction)
      return std::nullopt;
    return getMmaSchedule(g, chip, *instruction,
                          {mma.getRows(), mma.getColumns()}, mma.getDepth(),
                          mma.getStages(), mma.getSplits());
  }

  void emitLaunch(GemmView &view) override { emitMmaKernel(view, chip); }
};

class WgmmaFamily : public GemmFamily {
public:
  using GemmFamily::GemmFamily;

  static bool owns(qkernel::ScheduleAttr schedule) {
    auto mma = dyn_cast<qkernel::MmaAttr>(schedule);
    return mma && mma.getInstruction() == kWgmmaName;
  }

private:
  SmallVector<qkernel::ScheduleAttr> listSchedules(const Gemm &g) override {
    SmallVector<qkernel::ScheduleAttr> schedules;
    if (chooseMma(g, chip))
      for (const GemmSchedule &s : listWgmmaSchedules(g, chip))
        schedules.push_back(describeMma(g, s));
    return schedules;
  }

  std::optional<GemmSchedule> read(const Gemm &g,
                                   qkernel::ScheduleAttr schedule) override {
    auto mma = cast<qkernel::MmaAttr>(schedule);
    if (mma.getSplits() != 1)
      return std::nullopt;
    return getWgmmaSchedule(g, chip, {mma.getRows(), mma.getColumns()},
                            mma.getDepth(), mma.getStages());
  }

  void emitLaunch(GemmView &view) override { emitWgmmaKernel(view); }
};

class PatchFamily : public GemmFamily {
public:
  using GemmFamily::GemmFamily;

  static bool owns(qkernel::ScheduleAttr schedule) {
    auto mma = dyn_cast<qkernel::MmaAttr>(schedule);
    return mma && mma.getDepth() == kWordBytes;
  }

private:
  SmallVector<qkernel::ScheduleAttr> listSchedules(const Gemm &g) override {
    return describeAll(g, listPatchSchedules(g, chip));
  }

  std::optional<GemmSchedule> read(const Gemm &g,
                                   qkernel::ScheduleAttr schedule) override {
    auto mma = cast<qkernel::MmaAttr>(schedule);
    const GpuInstruction *instruction =
        findInstruction(g, mma.getInstruction(), /*isMma=*/true);
    if (!instruction || mma.getStages() != 1 || mma.getSplits() != 1)
      return std::nullopt;
    return getPatchSchedule(g, *instruction, {mma.getRows(), mma.getColumns()});
  }

  void emitLaunch(GemmView &view) override { emitPatchKernel(view, chip); }
};

class FmaFamily : public GemmFamily {
public:
  using GemmFamily::GemmFamily;

  static bool owns(qkernel::ScheduleAttr schedule) {
    return isa<qkernel::MmaAttr>(schedule) && !usesTensorCores(schedule);
  }

private:
  SmallVector<qkernel::ScheduleAttr> listSchedules(const Gemm &g) override {
    return describeAll(g, listFmaSchedules(g, chip));
  }

  std::optional<GemmSchedule> read(const Gemm &g,
                                   qkernel::ScheduleAttr schedule) override {
    auto mma = cast<qkernel::MmaAttr>(schedule);
    if (mma.getSplits() != 1)
      return std::nullopt;
    return getFmaSchedule(g, chip, {mma.getRows(), mma.getColumns()},
                          mma.getDepth(), mma.getStages());
  }

  void emitLaunch(GemmView &view) override { emitFmaKernel(view, chip); }
};

class SimtFamily : public GemmFamily {
public:
  using GemmFamily::GemmFamily;

private:
  SmallVector<qkernel::ScheduleAttr> listSchedules(const Gemm &g) override {
    SmallVector<qkernel::ScheduleAttr> schedules;
    const GpuInstruction *instruction = chip.getInstruction(
        g.isFloat() ? GpuOperands::F32 : GpuOperands::Bytes, /*isMma=*/false);
    if (g.isFloat() ||
        (!chooseMma(g, chip) && listPatchSchedules(g, chip).empty()))
      for (const GemmSchedule &s : listSimtSchedules(g, *instruction))
        schedules.push_back(qkernel::SimtAttr::get(
            g.op->getContext(), chip.name, instruction->name, s.tile.rows,
            s.tile.columns));
    return schedules;
  }

  std::optional<GemmSchedule> read(const Gemm &g,
                                   qkernel::ScheduleAttr schedule) override {
    auto simt = cast<qkernel::SimtAttr>(schedule);
    if (const GpuInstruction *instruction =
            findInstruction(g, simt.getInstruction(), /*isMma=*/false))
      for (const GemmSchedule &s : listSimtSchedules(g, *instruction))
        if (s.tile.rows == simt.getRows() &&
            s.tile.columns == simt.getColumns())
          return s;
    return std::nullopt;
  }

  void emitLaunch(GemmView &view) override { emitSimtKernel(view); }
};
} // namespace

LogicalResult GemmFamily::verify(const Contraction &c,
                                 qkernel::ScheduleAttr schedule) {
  std::optional<Gemm> g = Gemm::match(c);
  if (!g)
    return refuseSchedule(c)
           << "its loops do not sort into batches, rows, columns and k";
  std::optional<GemmSchedule> s = read(*g, schedule);
  if (!s) {
    InFlightDiagnostic error =
        refuseSchedule(c)
        << chip.name << " has no such instruction or tile for these operands";
    KernelFamilies families = createGpuFamilies(chip);
    if (SmallVector<RankedSchedule> ranked = rankSchedules(families, c);
        !ranked.empty())
      error.attachNote(c.op->getLoc())
          << "one that fits is " << ranked.front().schedule;
    return error;
  }
  auto packed = dyn_cast<qkernel::PackedContractOp>(c.op);
  if (!packed)
    return success();
  int64_t length =
      cast<ShapedType>(c.input.data.value.getType()).getShape().back();
  if (g->contiguousIndex + 1 != c.input.data.indices.size() ||
      packed.getContiguousLoops() != ArrayRef<int64_t>{g->contiguousDim} ||
      (ShapedType::isStatic(length) && length % s->getChunk() != 0))
    return refuseSchedule(c) << "the input's last index must be its contiguous "
                                "loop, in whole chunks of "
                             << s->getChunk();
  return success();
}

PackedForm GemmFamily::getPackedForm(const Contraction &c,
                                     qkernel::ScheduleAttr schedule) {
  Gemm g = *Gemm::match(c);
  GemmSchedule s = *read(g, schedule);
  PackedForm form;
  form.input = qkernel::FormatAttr::get(s.element, c.input.isSigned());
  form.weights = qkernel::FormatAttr::get(s.element, c.weights.isSigned());
  bool isStaged = !s.readsWords();
  form.layout = isStaged
                    ? getLayout(c, qkernel::LayoutKind::Columns, s.getChunk())
                    : getLayout(c, qkernel::LayoutKind::Interleaved,
                                {s.tile.columns, s.getChunk()});
  if (s.isWgmma())
    form.layout =
        getLayout(c, qkernel::LayoutKind::Columns, {s.getChunk(), s.span});
  int64_t batches = g.getSize(g.batchDims), columns = g.getSize(g.columnDims),
          contiguousLength = g.getSize(g.contiguousDim);
  if (ShapedType::isStaticShape({batches, columns, contiguousLength}))
    form.weightCount =
        batches *
        llvm::alignTo(columns, isStaged ? s.getColumnGroup() : s.tile.columns) *
        g.getSize(g.tapDims) * llvm::alignTo(contiguousLength, s.getChunk());
  form.takesHalo = form.takesZeroPoints = form.takesTerms = true;
  return form;
}

template <typename Family>
static std::unique_ptr<KernelFamily> createFamily(const CudaChip &chip) {
  return std::make_unique<Family>(chip);
}

constexpr FamilyRow<CudaChip> kGpuFamilies[] = {
    {WgmmaFamily::owns, createFamily<WgmmaFamily>},
    {FmaFamily::owns, createFamily<FmaFamily>},
    {PatchFamily::owns, createFamily<PatchFamily>},
    {isScheduleOf<qkernel::MmaAttr>, createFamily<MmaFamily>},
    {isScheduleOf<qkernel::SimtAttr>, createFamily<SimtFamily>}};

bool qops::usesTensorCores(qkernel::ScheduleAttr schedule) {
  auto mma = dyn_cast<qkernel::MmaAttr>(schedule);
  return mma && mma.getInstruction() != "fma";
}

KernelFamilies qops::createGpuFamilies(const CudaChip &chip) {
  return createFamilies<CudaChip>(kGpuFamilies, chip);
}

std::unique_ptr<KernelFamily>
qops::lookupGpuFamily(Operation *op, qkernel::ScheduleAttr schedule) {
  return lookupFamily<CudaChip>(kGpuFamilies, "a GPU", op, schedule);
}
