//===- Layer.cpp - A contraction, as selection and tuning see it ----------===//

#include "Layer.h"

#include "Families.h"
#include "Kernels/GemmSchedule.h"
#include "RowRanges.h"
#include "qops/Dialect/IR/Constants.h"

#include <map>

using namespace mlir;
using namespace mlir::qops;

/// Where the ranges of `?` rows end. A layer takes the first two that it can
/// reach. They are the same for all layers, so that neighbours choose alike and
/// can share a launch.
constexpr int64_t kRowLimits[] = {64, 1024, 16384};
constexpr size_t kMostLimits = 2;
/// A range spans a factor of 16, so its geometric middle is this far from
/// either end.
constexpr int64_t kToMiddle = 4;
/// A range gets a kernel of its own only if the next one's is this much slower.
constexpr double kWorthAKernel = 1.1;

/// The tensor cores add floats in an order of their own. Where that is allowed
/// and they apply, nothing else is tried.
static void keepOneFloatFamily(SmallVector<RankedSchedule> &ranked,
                               bool reorderSums) {
  auto isMma = [](const RankedSchedule &candidate) {
    return usesTensorCores(candidate.schedule);
  };
  bool usesMma = reorderSums && llvm::any_of(ranked, isMma);
  llvm::erase_if(ranked, [&](const RankedSchedule &candidate) {
    return isMma(candidate) != usesMma;
  });
}

GpuLayer::GpuLayer(Gemm g, const Options &options, bool isPrepared)
    : gemm(std::move(g)), options(options), isPrepared(isPrepared),
      families(createGpuFamilies(options.chip)) {
  gemm.prefersDp4a = options.dp4a;
  schedules = rankSchedules(families, gemm);
  if (gemm.isFloat())
    keepOneFloatFamily(schedules, options.reorderSums);
}

std::optional<GpuLayer> GpuLayer::match(qkernel::ContractOp op,
                                        const Options &options,
                                        const LoadTimeAnalysis &loadTime) {
  Contraction c(op);
  std::optional<Gemm> g =
      findObstacle(c).empty() ? Gemm::match(c) : std::nullopt;
  if (!g)
    return std::nullopt;
  GpuLayer layer(*g, options, loadTime.isLoadTime(op.getWeights()));
  if (layer.schedules.empty())
    return std::nullopt;
  return layer;
}

/// The product of the static row loops, which the rows are a multiple of.
static int64_t getRowUnit(const Gemm &g) {
  int64_t unit = g.getSize(llvm::filter_to_vector(g.rowDims, [&](unsigned dim) {
    return ShapedType::isStatic(g.loopSizes[dim]);
  }));
  return std::max<int64_t>(unit, 1);
}

/// The `?` row loops share the rows about evenly.
SmallVector<int64_t> GpuLayer::getSample(int64_t rows) const {
  SmallVector<int64_t> sizes = gemm.loopSizes;
  auto unknown = llvm::filter_to_vector(gemm.rowDims, [&](unsigned dim) {
    return ShapedType::isDynamic(sizes[dim]);
  });
  int64_t left = std::max<int64_t>(rows / getRowUnit(gemm), 1);
  for (auto [done, dim] : llvm::enumerate(unknown)) {
    size_t sharers = unknown.size() - done;
    sizes[dim] =
        sharers == 1 ? left : int64_t{1} << (llvm::Log2_64(left) / sharers);
    left /= sizes[dim];
  }
  llvm::replace(sizes, ShapedType::kDynamic, kTypicalDynamicSize);
  return sizes;
}

SmallVector<RowRange> GpuLayer::getRanges() const {
  SmallVector<RowRange> ranges;
  int64_t below = 0;
  if (ShapedType::isDynamic(gemm.getSize(gemm.rowDims)))
    for (int64_t limit : kRowLimits) {
      if (limit < getRowUnit(gemm) || ranges.size() == kMostLimits)
        continue;
      ranges.push_back({below + 1, limit, getSample(limit / kToMiddle)});
      below = limit;
    }
  ranges.push_back({below + 1, INT64_MAX, getSample(below * kToMiddle)});
  std::reverse(ranges.begin(), ranges.end());
  return ranges;
}

void GpuLayer::keepSharing(SmallVector<RankedSchedule> &ranked,
                           qkernel::ScheduleAttr larger) const {
  if (!larger)
    return;
  PackedForm form =
      lookupGpuFamily(gemm.op, larger)->getPackedForm(gemm, larger);
  llvm::erase_if(ranked, [&](const RankedSchedule &candidate) {
    return !canShareOperands(
        candidate.family->getPackedForm(gemm, candidate.schedule), form);
  });
}

/// Sorts by the cycles in a typical call of `range`. `favoured` goes first if
/// it is nearly as fast as the best.
static void sortForRange(SmallVector<RankedSchedule> &ranked, const Gemm &g,
                         const RowRange &range,
                         qkernel::ScheduleAttr favoured) {
  if (ShapedType::isStatic(g.getSize(g.rowDims)))
    return;
  Contraction typical = g;
  for (unsigned dim : g.rowDims)
    typical.loopSizes[dim] = range.sample[dim];
  std::multimap<double, RankedSchedule> sorted;
  for (const RankedSchedule &candidate : ranked)
    sorted.emplace(candidate.family->cycles(typical, candidate.schedule) /
                       (candidate.schedule == favoured ? kWorthAKernel : 1),
                   candidate);
  ranked = llvm::to_vector(llvm::make_second_range(sorted));
}

SmallVector<RankedSchedule> GpuLayer::rank(const RowRange &range,
                                           qkernel::ScheduleAttr larger) const {
  SmallVector<RankedSchedule> ranked = schedules;
  keepSharing(ranked, larger);
  sortForRange(ranked, gemm, range, larger);
  return ranked;
}

static bool isWgmma(const RankedSchedule &candidate) {
  auto mma = dyn_cast<qkernel::MmaAttr>(candidate.schedule);
  return mma && mma.getInstruction() == kWgmmaName;
}

/// The parts of `k` that are summed apart.
static std::pair<int64_t, int64_t> getOrderOfSum(qkernel::ScheduleAttr attr) {
  auto mma = dyn_cast<qkernel::MmaAttr>(attr);
  if (!mma || mma.getSplits() == 1)
    return {1, 0};
  return {mma.getSplits(), mma.getDepth()};
}

SmallVector<RankedSchedule>
GpuLayer::rankForTuning(const RowRange &range,
                        qkernel::ScheduleAttr larger) const {
  SmallVector<RankedSchedule> ranked = rank(range, larger);
  if (gemm.isFloat()) {
    auto order = getOrderOfSum(schedules.front().schedule);
    llvm::erase_if(ranked, [&](const RankedSchedule &candidate) {
      return getOrderOfSum(candidate.schedule) != order;
    });
  }
  if (llvm::none_of(schedules, isWgmma))
    return ranked;

  // The model always prefers `wgmma`, which a measurement need not.
  SmallVector<RankedSchedule> older;
  KernelFamilies olderFamilies = createGpuFamilies(
      llvm::cantFail(CudaChip::lookup(options.chip.name.drop_back())));
  for (const RankedSchedule &candidate : rankSchedules(olderFamilies, gemm)) {
    auto mma = dyn_cast<qkernel::MmaAttr>(candidate.schedule);
    if (!mma)
      continue;
    qkernel::ScheduleAttr own = qkernel::MmaAttr::get(
        mma.getContext(), options.chip.name, mma.getInstruction(),
        mma.getRows(), mma.getColumns(), mma.getDepth(), mma.getStages(),
        mma.getSplits());
    if (llvm::any_of(schedules, [&](const RankedSchedule &listed) {
          return listed.schedule == own;
        }))
      continue;
    if (!mmaFamily)
      mmaFamily = lookupGpuFamily(gemm.op, own);
    older.push_back({mmaFamily.get(), own});
  }
  keepSharing(older, larger);
  sortForRange(older, gemm, range, larger);
  ranked.append(older);
  return ranked;
}

static void printSizes(raw_ostream &os, ArrayRef<int64_t> sizes) {
  if (sizes.empty())
    os << '1';
  llvm::interleave(
      sizes, os,
      [&](int64_t size) {
        os << (ShapedType::isDynamic(size) ? "?" : std::to_string(size));
      },
      "x");
}

std::string GpuLayer::describe(const RowRange &range) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto printLoops = [&](StringRef label, ArrayRef<unsigned> dims) {
    os << label << ' ';
    printSizes(os, llvm::map_to_vector(dims, [&](unsigned dim) {
                 return gemm.loopSizes[dim];
               }));
  };
  printLoops("rows", gemm.rowDims);
  if (range.last != INT64_MAX)
    os << " (" << range.first << " to " << range.last << ')';
  else if (range.first > 1)
    os << " (over " << range.first - 1 << ')';
  printLoops(", columns", gemm.columnDims);
  printLoops(", k", gemm.getReductionDims());
  if (!gemm.batchDims.empty())
    printLoops(", batches", gemm.batchDims);

  // The input's shape shows a conv's stride and dilation, if it is static.
  if (ShapedType::isDynamic(gemm.getSize(gemm.rowDims)))
    for (AffineExpr index : gemm.input.data.indices)
      index.walk([&](AffineExpr part) {
        if (part.getKind() == AffineExprKind::Mul)
          os << ", " << part;
      });
  Value input = gemm.input.data.value, weights = gemm.weights.data.value;
  os << (findUniformPad(input) ? ", padded " : ", ")
     << gemm.input.format.getNumber() << ' ';
  printSizes(os, cast<ShapedType>(input.getType()).getShape());
  os << " by "
     << (ConstantData::of(weights) ? ""
         : isPrepared              ? "prepared "
                                   : "varying ")
     << gemm.weights.format.getNumber()
     << (gemm.weights.zeroPoint.value ? " with a zero point" : "");
  for (const Access &extra : gemm.epilogue.inputs)
    if (llvm::any_of(gemm.rowDims,
                     [&](unsigned dim) { return moves(extra, dim); }))
      os << " and " << getElementTypeOrSelf(extra.value);
  os << " to " << getElementTypeOrSelf(gemm.op->getResult(0));

  bool isMma = usesTensorCores(schedules.front().schedule);
  if (gemm.isFloat() == isMma)
    os << (isMma ? ", in any order" : ", on dp4a");
  return text;
}

const RankedSchedule *qops::findByName(const Contraction &c,
                                       ArrayRef<RankedSchedule> ranked,
                                       StringRef name) {
  const auto *found = llvm::find_if(ranked, [&](const auto &candidate) {
    return candidate.getName(c) == name;
  });
  return found == ranked.end() ? nullptr : found;
}
