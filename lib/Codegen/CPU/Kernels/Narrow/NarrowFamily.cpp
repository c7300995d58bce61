//===- NarrowFamily.cpp - Kernels with a row in each lane -----------------===//

#include "NarrowKernel.h"

#include "Codegen/CPU/Families.h"
#include "Codegen/Common/Halves.h"

using namespace mlir;
using namespace mlir::qops;

/// More columns fill enough of a direct kernel's lanes.
constexpr int64_t kMostNarrowColumns = 4;

/// Enough chains to hide the latency of a multiply-add behind the shuffles.
constexpr int64_t kMostNarrowVectors = 4;

static bool isNarrow(const MatrixProduct &c) {
  int64_t columns = c.getSize(c.columnDim);
  return c.isFloat() && columns >= 1 && columns <= kMostNarrowColumns &&
         c.tapDims.empty() && !c.rowDims.empty() &&
         findAdjacent(c.input.data, c.rowDims);
}

namespace {
class NarrowFamily : public KernelFamily {
public:
  explicit NarrowFamily(CpuTarget target) : target(std::move(target)) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) override;

  double cycles(const Contraction &c, qkernel::ScheduleAttr schedule) override;

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) override;

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).getName();
  }

  int64_t getTaskStep(const Contraction &,
                      qkernel::ScheduleAttr schedule) override {
    return cast<qkernel::NarrowAttr>(schedule).getRows();
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr) override {
    return getPanelForm(*MatrixProduct::match(c), getPanels(c));
  }

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr) override {
    return packOperands(b, *MatrixProduct::match(c), getPanels(c));
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) override {
    emitNarrowKernel(b, *MatrixProduct::match(c), read(c, schedule), operands,
                     output);
  }

private:
  Panels getPanels(const Contraction &c) const {
    return {target.getDot(DotOperands::F32), c.getSize(c.columnDim), 1};
  }

  double estimateTileCycles(const Contraction &c, int64_t vectors) const;

  NarrowSchedule read(const Contraction &c,
                      qkernel::ScheduleAttr schedule) const {
    auto narrow = cast<qkernel::NarrowAttr>(schedule);
    int64_t rows = narrow.getRows(), lanes = target.getLanes();
    return {lanes, rows, c.getSize(c.columnDim),
            llvm::divideCeilSigned(narrow.getTask(), rows) * rows,
            std::llround(estimateTileCycles(c, rows / lanes))};
  }

  CpuTarget target;
};
} // namespace

double NarrowFamily::estimateTileCycles(const Contraction &c,
                                        int64_t vectors) const {
  int64_t lanes = target.getLanes(), columns = c.getSize(c.columnDim);
  int64_t depth = c.getSize(c.getReductionDims());
  if (ShapedType::isDynamic(depth))
    depth = kTypicalDynamicSize;
  // Two instructions a cycle, and a latency of four.
  auto getStepCycles = [&](int64_t opsToRead) {
    return std::max(static_cast<double>(vectors * (opsToRead + columns)) / 2,
                    4.0);
  };
  // The last values of `k`, and the results, move one lane at a time.
  int64_t rest = depth % lanes;
  return static_cast<double>(depth - rest) *
             getStepCycles(llvm::Log2_64(lanes)) +
         static_cast<double>(rest + columns) * getStepCycles(2 * lanes);
}

SmallVector<qkernel::ScheduleAttr> NarrowFamily::match(const Contraction &c) {
  std::optional<MatrixProduct> product = MatrixProduct::match(c);
  if (!product || !isNarrow(*product) || hasHugePadding(c.input.data.value))
    return {};
  // On SSE2, a direct kernel may need no emulated multiply-add for these.
  if (target.isX86() && !target.has("fma") &&
      holdsOnlyHalves(c.input.data.value, Float16Type::get(c.op->getContext())))
    return {};
  constexpr double kTaskCycles = 4000;
  SmallVector<qkernel::ScheduleAttr> schedules;
  for (int64_t vectors = 1;
       vectors * c.getSize(c.columnDim) <= kMostNarrowVectors; vectors *= 2) {
    int64_t rows = vectors * target.getLanes();
    int64_t tiles =
        std::llround(std::ceil(kTaskCycles / estimateTileCycles(c, vectors)));
    schedules.push_back(qkernel::NarrowAttr::get(
        c.op->getContext(), target.name, rows, tiles * rows));
  }
  return schedules;
}

double NarrowFamily::cycles(const Contraction &c,
                            qkernel::ScheduleAttr schedule) {
  NarrowSchedule s = read(c, schedule);
  int64_t rows = c.getSize(MatrixProduct::match(c)->rowDims);
  if (c.isForAnyBatch || rows < 1)
    rows = s.rows;
  int64_t tiles = rows / s.rows;
  int64_t leftovers = llvm::divideCeilSigned(rows % s.rows, s.lanes);
  return (static_cast<double>(tiles * s.cyclesPerTile) +
          static_cast<double>(leftovers) * estimateTileCycles(c, 1)) /
         static_cast<double>(rows * s.columns);
}

LogicalResult NarrowFamily::verify(const Contraction &c,
                                   qkernel::ScheduleAttr schedule) {
  FailureOr<MatrixProduct> product = MatrixProduct::require(c);
  if (failed(product))
    return failure();
  if (!isNarrow(*product))
    return refuseSchedule(c)
           << "it needs floats, 1 to " << kMostNarrowColumns
           << " columns, and evenly spaced rows without a window";
  int64_t rows = cast<qkernel::NarrowAttr>(schedule).getRows();
  int64_t lanes = target.getLanes();
  if (rows < 1 || rows % lanes != 0 || rows > kMostNarrowVectors * lanes)
    return refuseSchedule(c)
           << "rows is " << rows << ", expected a multiple of " << lanes
           << " up to " << kMostNarrowVectors * lanes;
  return verifyInputRoom(*product, getPanels(c));
}

std::unique_ptr<KernelFamily>
qops::createNarrowFamily(const CpuTarget &target) {
  return std::make_unique<NarrowFamily>(target);
}
