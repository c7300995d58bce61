//===- DirectSchedule.cpp - The tiles of a direct kernel ------------------===//
//
// Every instruction that applies is tried with every tile that fits the
// registers. The estimate of cycles includes the tiles for leftover rows and
// columns.
//
//===----------------------------------------------------------------------===//

#include "DirectSchedule.h"

#include "Codegen/CPU/CostModel.h"
#include "Codegen/Common/Halves.h"

using namespace mlir;
using namespace mlir::qops;

/// Each row of a tile may need an address register.
constexpr int64_t kMaxRows = 8;

/// The registers reserved for loading weights on Arm. With fewer, LLVM spills.
constexpr int64_t kArmWeightRegisters = 4;

/// The registers that an overlapped epilogue needs beside the sums, for its
/// constants and for one run.
constexpr int64_t kEpilogueRegisters = 12;

/// The time of paired products, as a share of that of plain ones: as measured
/// on Zen 1, and where additions take the pipes that multiply.
constexpr double kPairedOnOneMultiplier = 0.86, kPairedOtherwise = 1.35;

/// The cycles to add up the lanes of a row's own pairs.
constexpr double kRowPairCycles = 6;

namespace {
/// The sizes of a matrix product, with an estimate for each `?`.
struct DirectProblem {
  explicit DirectProblem(const MatrixProduct &c)
      : hasStaticRows(!c.isForAnyBatch &&
                      ShapedType::isStatic(c.getSize(c.rowDims))),
        rows(c.estimateRows()), columns(estimate(c.getSize(c.columnDim))),
        tapCount(c.getSize(c.tapDims)),
        contiguousLength(estimate(c.getSize(c.contiguousDims))),
        hasEvenlySpacedRows(findAdjacent(c.input.data, c.rowDims).has_value()) {
  }

  static int64_t estimate(int64_t size) {
    return ShapedType::isStatic(size) ? size : kTypicalDynamicSize;
  }

  bool hasStaticRows;
  int64_t rows, columns, tapCount, contiguousLength;
  bool hasEvenlySpacedRows;
};
} // namespace

std::string DirectSchedule::getName() const {
  std::string name =
      ("contract_" + Twine(rows) + "x" + Twine(getColumns()) + "_" + dot->name)
          .str();
  if (dot->saturates)
    return name + "_by" + std::to_string(groupSize) + (flips ? "_flips" : "");
  if (isPaired)
    return name + "_paired";
  if (overlaps)
    return name + "_overlapped";
  return hasHalfWeights ? name + (areHalvesBFloat ? "_bf16" : "_f16") : name;
}

static int64_t countRegisters(const DirectSchedule &s) {
  // Each row keeps its input in a register, and the weights need a few more.
  if (s.dot->stepsPerLoad > 1)
    return llvm::alignTo(s.rows, s.dot->rows) * (s.vectors + 1) +
           kArmWeightRegisters;
  // One register for the broadcast input, and one for a product or the next
  // input.
  int64_t temporaries = 2;
  if (s.isPaired && s.vectors > 1)
    temporaries += 2;
  // A single row uses each weight once, straight from memory.
  int64_t weights = s.rows == 1 ? 0 : s.vectors * s.getStepsAtOnce();
  return s.rows * s.vectors + weights + temporaries;
}

/// The registers that a tile of a saturating instruction leaves for operands.
static int64_t countSpareRegisters(int64_t registers, int64_t rows,
                                   int64_t vectors, int64_t slots) {
  // The broadcast input, a product, and the ones that widen it. Several vectors
  // share the inputs of a group, and LLVM spills with less room for those.
  int64_t temporaries = 3 + (vectors > 1 ? 2 * (slots - 1) : 0);
  return registers - rows * vectors - temporaries;
}

bool DirectSchedule::fitsRegisters(const CpuTarget &target) const {
  if (!dot->saturates)
    return countRegisters(*this) <= target.vectorRegisters;
  // Pairs of steps are slower with fewer of their operands in registers. Single
  // steps and groups of three can take all from memory.
  int64_t slots = std::min<int64_t>(groupSize, 2);
  int64_t kept =
      rows == 1 || slots == 1 ? 0 : std::max<int64_t>(2 * vectors - 1, 3);
  return countSpareRegisters(target.vectorRegisters, rows, vectors, slots) >=
         kept;
}

int64_t DirectSchedule::countOperandRegisters(int64_t height, int64_t width,
                                              int64_t slots) const {
  return countSpareRegisters(registers, height, width, slots);
}

bool DirectSchedule::canPair(const MatrixProduct &c) const {
  int64_t length = c.getSize(c.contiguousDims);
  return dot->name == "vpmaddwd" && c.tapDims.empty() &&
         c.contiguousDims.size() == 1 &&
         isa<AffineDimExpr>(c.input.data.indices.back()) && length > 0 &&
         length % (2 * dot->depth) == 0;
}

bool DirectSchedule::canOverlap(const MatrixProduct &c,
                                const CpuTarget &target) const {
  int64_t length = c.getSize(c.contiguousDims);
  return c.epilogue && dot->takesBytes() && dot->accumulates &&
         dot->stepsPerLoad == 1 && c.tapDims.empty() &&
         rows * vectors + kEpilogueRegisters <= target.vectorRegisters &&
         rows % getRowsPerEpilogue() == 0 && ShapedType::isStatic(length) &&
         length % dot->depth == 0 &&
         length / dot->depth >= rows / getRowsPerEpilogue();
}

/// What overlapping saves for each vector of results, in cycles. It is negative
/// where the products leave no pipe idle.
static double estimateOverlapGain(const MatrixProduct &c,
                                  const DirectSchedule &s, double steps,
                                  const CpuTarget &target) {
  // On Zen 5 it saves 0.5 cycles of a requantization, which has 8 ops, and 2.5
  // with a residual add, which has 20.
  constexpr double kCyclesPerOp = 0.17, kOverhead = 0.8;
  // A step has room for about this much, in cycles for each vector.
  constexpr double kIdleCyclesPerStep = 0.25;
  // LLVM keeps fewer constants in registers beside more sums than this.
  constexpr int64_t kRoomyTile = 16;
  if (!target.hasSparePipes)
    return -kRequantizeCycles;
  auto ops = static_cast<double>(c.epilogue.body->getOperations().size());
  return std::min(ops * kCyclesPerOp, steps * kIdleCyclesPerStep) - kOverhead -
         (s.rows * s.vectors > kRoomyTile ? 0.5 : 0);
}

/// The steps of a tile, without the extra ones that large weights need under a
/// saturating instruction.
static DirectModel::Steps countPlainSteps(const DirectProblem &p,
                                          const DirectSchedule &s) {
  return {static_cast<double>(
              p.tapCount *
              llvm::divideCeilSigned(p.contiguousLength, s.dot->depth)),
          s.dot->saturates ? 1.0 / static_cast<double>(s.groupSize) : 0};
}

static DirectModel::Steps sampleSteps(const WeightMatrix &weights,
                                      const DirectSchedule &s) {
  constexpr int64_t kSampledInputs = 4096;
  int64_t panels = weights.countPanels(s.getColumns());
  PanelView first = weights.viewPanel(0, s.getColumns());
  int64_t samples =
      std::clamp<int64_t>(kSampledInputs / first.columnStride, 1, panels);
  SafeGroups sample(s.getGrouping());
  for (int64_t i : llvm::seq(samples))
    sample.append(weights.viewPanel(i * panels / samples, s.getColumns()));

  int64_t kinds = qopsCountGroupKinds(sample.grouping);
  double slots = 0, groups = 0, flipped = 0;
  for (int64_t i : llvm::seq(samples * kinds)) {
    QopsGroupKind kind = qopsGetGroupKind(sample.grouping, i % kinds);
    int64_t lines =
        sample.starts[i + 1] - sample.starts[i] - (s.flips && i % kinds == 0);
    int64_t count = lines / (kind.slots + kind.flipped);
    groups += static_cast<double>(count);
    slots += static_cast<double>(count * kind.slots);
    flipped += static_cast<double>(count * kind.flipped);
  }
  return {slots / static_cast<double>(samples), groups / slots,
          flipped / slots};
}

DirectModel::Steps DirectModel::getSteps(const DirectSchedule &s) {
  if (!s.dot->saturates)
    return countPlainSteps(DirectProblem(c), s);
  if (!weights)
    weights = isStaticConstant(c.weights.data.value)
                  ? WeightMatrix(c, *s.dot)
                  : WeightMatrix::getTypical(c, *s.dot);
  auto [entry, isNew] = samples.try_emplace({s.vectors, s.groupSize, s.flips});
  if (isNew)
    entry->second = sampleSteps(*weights, s);
  return entry->second;
}

static bool doWeightsFitL2(const DirectProblem &p, const DirectSchedule &s,
                           const CpuTarget &target) {
  return p.tapCount * p.contiguousLength * p.columns *
             getElementBytes(s.dot->operands) <=
         target.l2Bytes / 2;
}

/// The cycles that a step waits for each vector of weights.
static double estimateFetchCycles(const DirectProblem &p,
                                  const DirectSchedule &s,
                                  const CpuTarget &target) {
  constexpr double kFromL2 = 0.15, kFromHalves = 0.5;
  // Float weights are large, so they come from L2, or else are converted.
  if (s.dot->operands == DotOperands::F32)
    return s.hasHalfWeights ? kFromHalves : kFromL2;
  // With few rows, a Xeon's fills from L2 compete with those from memory.
  constexpr int64_t kFewRows = 64;
  return isLikeXeon(target) && s.dot->accumulates && p.rows <= kFewRows &&
                 !doWeightsFitL2(p, s, target)
             ? kFromL2
             : 0;
}

double DirectModel::estimateCycles(const DirectSchedule &s) {
  DirectProblem p(c);
  Steps steps = getSteps(s);
  auto getPanelCycles = [&](int64_t vectors) {
    auto getStepCycles = [&](int64_t rows) {
      return estimateStepCycles(target, *s.dot, rows, vectors,
                                steps.groupsPerStep, steps.flipsPerStep) +
             estimateFetchCycles(p, s, target) * static_cast<double>(vectors);
    };
    if (!p.hasStaticRows)
      return static_cast<double>(p.rows) / static_cast<double>(s.rows) *
             getStepCycles(s.rows);
    int64_t rest = p.rows % s.rows;
    int64_t tiles = p.rows / s.rows;
    return static_cast<double>(tiles) * getStepCycles(s.rows) +
           (rest ? getStepCycles(rest) : 0);
  };
  int64_t vectors = llvm::divideCeilSigned(p.columns, s.lanes);
  int64_t rest = vectors % s.vectors;
  int64_t fullPanels = vectors / s.vectors;
  auto panels = static_cast<double>(fullPanels);
  double compute = steps.count * (panels * getPanelCycles(s.vectors) +
                                  (rest ? getPanelCycles(rest) : 0));

  if (s.isPaired)
    compute = compute * (target.isEarlyZen ? kPairedOnOneMultiplier
                                           : kPairedOtherwise) +
              static_cast<double>(p.rows) * (kRowPairCycles + steps.count / 4);

  if (!c.isFloat() && !s.dot->accumulates && target.isX86())
    compute += PipeModel::get(target).tileCycles * (panels + (rest > 0)) *
               static_cast<double>(llvm::divideCeilSigned(p.rows, s.rows));

  int64_t offsetBytes = s.dot->saturates ? 2 : 0;
  double bytes =
      steps.count * (1 + steps.flipsPerStep) * (panels + (rest > 0)) *
      static_cast<double>(s.dot->getStepBytes() * s.getColumns() + offsetBytes);
  if (s.hasHalfWeights)
    bytes /= 2;
  compute +=
      static_cast<double>(p.rows * vectors) *
      (kRequantizeCycles -
       (s.overlaps ? estimateOverlapGain(c, s, steps.count, target) : 0));
  return estimateOverlap(compute, estimateStreamCycles(target, bytes)) /
             (static_cast<double>(p.rows) * static_cast<double>(p.columns)) +
         c.estimateNarrowGroupCycles(s.lanes) +
         (c.isFloat()
              ? 0
              : c.estimatePackingCycles(getElementBytes(s.dot->operands)));
}

/// A block of rows is reread for every panel, so its inputs and results should
/// stay in L1 if the weights are cheap to read again, and otherwise in L2.
static int64_t chooseRowsPerTask(const DirectProblem &p,
                                 const DirectSchedule &s,
                                 const CpuTarget &target) {
  constexpr int64_t kLeastHalfRows = 48;
  // Neighbouring windows overlap, so each row adds about one tap's inputs.
  int64_t rowBytes = p.contiguousLength * getElementBytes(s.dot->operands);
  int64_t rows =
      doWeightsFitL2(p, s, target)
          ? std::max(target.l1Bytes / 2 / (rowBytes + p.columns), 4 * s.rows)
          : std::max(target.l2Bytes / 2 / rowBytes, 16 * s.rows);
  // The last tile of a task overlaps with nothing.
  constexpr int64_t kLeastOverlappedTiles = 12;
  if (s.overlaps)
    rows = std::max(rows, kLeastOverlappedTiles * s.rows);
  // Each panel has loops of other lengths, which the core first mispredicts.
  constexpr int64_t kLeastGroupedRows = 200;
  if (s.dot->saturates)
    rows =
        std::max(rows, std::min(kLeastGroupedRows, target.l2Bytes / rowBytes));
  if (p.hasStaticRows)
    rows = chooseBlockSize(p.rows, rows, kLeastHalfRows);
  return llvm::alignTo(rows, s.rows);
}

static int64_t estimateTileCycles(const DirectSchedule &s,
                                  const DirectModel::Steps &steps,
                                  const CpuTarget &target) {
  return kFinishCycles * s.rows * s.vectors +
         std::llround(steps.count * estimateStepCycles(target, *s.dot, s.rows,
                                                       s.vectors,
                                                       steps.groupsPerStep,
                                                       steps.flipsPerStep));
}

void qops::completeSchedule(DirectSchedule &s, const MatrixProduct &c,
                            const CpuTarget &target) {
  DirectProblem p(c);
  s.registers = target.vectorRegisters;
  // In a network even small weights have left L2, and a Xeon waits long for
  // them.
  s.prefetches = s.dot->accumulates && s.dot->stepsPerLoad == 1 &&
                 (!doWeightsFitL2(p, s, target) || isLikeXeon(target));
  // A saturating kernel is bound by its instructions, and a prefetch is one.
  if (s.dot->saturates)
    s.prefetches =
        p.tapCount * p.contiguousLength * p.columns >= target.l2Bytes;
  s.waitsForWeights = isLikeXeon(target) && !doWeightsFitL2(p, s, target);
  constexpr int64_t kMostCachedBytes = 12 << 20;
  s.streamsWeights =
      p.rows <= s.rows &&
      p.tapCount * p.contiguousLength * p.columns > kMostCachedBytes;
  if (s.cyclesPerTile == 0)
    s.cyclesPerTile = estimateTileCycles(s, countPlainSteps(p, s), target);
}

/// The group sizes that are worth a pass over some weights, and whether they
/// flip. The longer a column is, the smaller is its typical weight beside its
/// largest, and the more steps fit a group.
static SmallVector<std::pair<int64_t, bool>>
listGroupings(const DirectProblem &p, const DotInstruction &dot) {
  constexpr int64_t kShortColumn = 128, kLongColumn = 512;
  if (!dot.saturates)
    return {{1, false}};
  int64_t length = p.tapCount * p.contiguousLength;
  SmallVector<std::pair<int64_t, bool>> groupings = {{2, true}};
  if (length <= kShortColumn)
    groupings.emplace_back(1, true);
  if (length >= kLongColumn)
    groupings.emplace_back(3, true);
  // A few rows wait for their weights, and masks add to those.
  if (p.rows <= kMaxRows)
    groupings.emplace_back(2, false);
  return groupings;
}

void DirectModel::addTiles(const DotInstruction &dot,
                           SmallVector<DirectSchedule> &all) {
  DirectProblem p(c);
  // With one or two rows, it takes more accumulators to hide the latency.
  int64_t maxVectors = std::min<int64_t>(
      (dot.accumulates || dot.stepsPerLoad > 1) && p.rows <= 2 ? 8 : 4,
      llvm::divideCeilSigned(p.columns, target.getLanes()));
  // Evenly spaced rows share one address register. More rows amortize the table
  // lookup of each step's input offset, as long as they stay in L1.
  constexpr int64_t kMaxGroupedRows = 10;
  int64_t maxRows = kMaxRows;
  if (dot.saturates && p.hasEvenlySpacedRows)
    maxRows = std::clamp(target.l1Bytes / 2 / p.contiguousLength, kMaxRows,
                         kMaxGroupedRows);
  DirectSchedule s{{&dot, target.getLanes()}};
  bool pairs = s.canPair(c) && !c.willLiftWeights &&
               WeightMatrix::isAvailable(c, dot.operands);
  for (auto [groupSize, flips] : listGroupings(p, dot)) {
    s.groupSize = groupSize;
    s.flips = flips;
    // A wider panel forms fewer groups, which only a few rows make up for, and
    // trying it takes a pass over some weights.
    bool isNarrow = groupSize > 1 && p.rows > kMaxRows && p.hasStaticRows;
    int64_t widest = isNarrow ? std::min<int64_t>(maxVectors, 2) : maxVectors;
    for (s.vectors = 1; s.vectors <= widest; ++s.vectors)
      for (s.rows = 1;
           s.rows <= std::min(maxRows, p.rows) && s.fitsRegisters(target);
           ++s.rows) {
        s.rowsPerTask = chooseRowsPerTask(p, s, target);
        if (dot.saturates)
          s.cyclesPerTile = estimateTileCycles(s, getSteps(s), target);
        all.push_back(s);
        DirectSchedule paired = s;
        paired.isPaired = true;
        if (pairs && paired.fitsRegisters(target))
          all.push_back(paired);
        if (p.rows < 2 * s.rows || !s.canOverlap(c, target))
          continue;
        DirectSchedule &overlapped = all.emplace_back(s);
        overlapped.overlaps = true;
        overlapped.rowsPerTask = chooseRowsPerTask(p, overlapped, target);
      }
  }
}

/// Picks the signedness of the 8-bit instruction that leaves the least work
/// outside the kernel. Changing the input's signedness costs a pass over it,
/// and so does summing its rows, which weights with a non-zero zero point need.
static DotOperands chooseByteOperands(const MatrixProduct &c,
                                      const CpuTarget &target) {
  Value zeroPoint = c.weights.zeroPoint.value;
  APInt constant;
  bool areSymmetric = zeroPoint &&
                      matchPattern(zeroPoint, m_ConstantInt(&constant)) &&
                      constant == 128;
  if (!c.input.isSigned() && !c.weights.isSigned() && !areSymmetric &&
      target.getDot(DotOperands::U8U8))
    return DotOperands::U8U8;
  bool prefersSigned = c.input.isSigned() || !target.getDot(DotOperands::U8S8);
  return prefersSigned && target.getDot(DotOperands::S8S8) ? DotOperands::S8S8
                                                           : DotOperands::U8S8;
}

SmallVector<DirectSchedule> DirectModel::listSchedules() {
  SmallVector<DirectSchedule> all;
  const DotInstruction *bytes =
      c.isFloat() ? nullptr : target.getDot(chooseByteOperands(c, target));
  if (bytes && !bytes->saturates) {
    for (const DotInstruction *dot : target.getDots(bytes->operands))
      if (!dot->saturates)
        addTiles(*dot, all);
    return all;
  }
  const DotInstruction *dot =
      target.getDot(c.isFloat() ? DotOperands::F32 : DotOperands::S16);
  // The product of two `f16` is exact, which saves emulating `fma`.
  Type half = Float16Type::get(c.op->getContext());
  if (c.isFloat() && !dot->accumulates &&
      holdsOnlyHalves(c.input.data.value, half) &&
      holdsOnlyHalves(c.weights.data.value, half))
    dot = target.findDot("mul");
  addTiles(*dot, all);
  if (target.has("f16c") && !c.willLiftWeights && WeightMatrix::findHalfType(c))
    for (DirectSchedule s : SmallVector<DirectSchedule>(all)) {
      s.hasHalfWeights = true;
      all.push_back(s);
    }
  // Sorting weights into groups that cannot saturate is too slow to repeat on
  // each call.
  if (bytes && (isStaticConstant(c.weights.data.value) || c.hasLoadTimeWeights))
    addTiles(*bytes, all);
  return all;
}
