//===- WinogradSchedule.cpp - How a Winograd conv is tiled ----------------===//
//
// Larger tiles need fewer multiplies but larger transformed weights, which a
// small image cannot amortize. The cycles of every form are estimated with
// every group size that fits the registers.
//
//===----------------------------------------------------------------------===//

#include "WinogradSchedule.h"

#include "Codegen/CPU/CostModel.h"
#include "Codegen/CPU/Pack/CenteredWeights.h"
#include "Codegen/CPU/Tasks.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::winograd;
using llvm::divideCeilSigned;

/// The bytes of weights that reach a core in a cycle, in a network whose
/// weights are in the L3 cache or in memory. A Xeon gets fewer of those that an
/// earlier layer cannot fetch into its L2 cache.
constexpr double kWeightBytesPerCycle = 8, kXeonWeightBytesPerCycle = 4.5;

/// Loading larger weights is not assumed to overlap with compute. They come
/// from memory at a rate that differs much between machines, and take so much
/// of it that Winograd must win clearly.
constexpr int64_t kMostOverlappedBytes = 6 << 20;

/// A slab's transformed inputs should fit in a part of the L3 cache, yet give
/// tasks to many threads.
constexpr int64_t kSlabBytes = 2 << 20;

/// The limits of a task that keeps its group's inputs. The sums of a larger
/// group would push them out of L1, they must fit the stack, and each thread
/// needs several tasks.
constexpr int64_t kLargestKeptGroup = 8, kMostKeptBytes = 96 << 10,
                  kLeastKeptGroups = 32;

/// Such a task's stores stay in the cache. On Zen 5 that saves over half of the
/// time for its inputs, or 15% of a layer of 32 to 128 channels.
constexpr double kKeptInputsDiscount = 0.5;

/// The cycles for each byte of transformed weights, if they are transformed on
/// each call.
constexpr double kCyclesPerTransformedByte = 0.15;

/// The sums of a run wait on the stack.
constexpr int64_t kMostTilesInRun = 32;

/// Fewer runs than this leave the threads of a large machine idle, which
/// matters once a run takes over about 50 microseconds.
constexpr int64_t kLeastRuns = 16, kShortRunCycles = 160000;

/// The time of paired products, as a share of that of plain ones: on Zen 5, on
/// Zen 3, and on a core whose additions take the pipes that multiply.
constexpr double kPairedWithSparePipes = 0.76, kPairedOnZen3 = 0.9,
                 kPairedWithout = 1.35;

/// The vector ops for each point and vector of inputs that pairing adds to the
/// transform.
constexpr double kPairedInputOps = 4;

std::string WinogradSchedule::getName() const {
  return ("winograd" + Twine(form->tile) + "_" + Twine(groupSize) + "x" +
          Twine(getWidth()) + "_" + dot->name + (isPaired ? "_paired" : ""))
      .str();
}

bool WinogradSchedule::canRun(const Contraction &c, const CpuTarget &target) {
  // A byte minus a zero point of the other signedness can reach 383.
  constexpr int64_t kMostInputs =
      INT32_MAX / (4 * kWinogradTaps * kWinogradTaps * 255 * 383);
  Indices d = TensorBuilder(c.op->getLoc(), c.op).loops(LoopCount);
  return target.getDot(DotOperands::S16)->depth == 2 &&
         c.loopSizes.size() == LoopCount && c.columnDim == Output &&
         c.input.data.indices == Indices{d[Batch], d[Row] + d[TapRow],
                                         d[Column] + d[TapColumn], d[Input]} &&
         c.loopSizes[TapRow] == kWinogradTaps &&
         c.loopSizes[TapColumn] == kWinogradTaps &&
         CenteredWeights::isAvailable(c) && c.loopSizes[Input] <= kMostInputs;
}

bool WinogradSchedule::canPair(const Contraction &c, const CpuTarget &target) {
  return target.has("avx2") && c.loopSizes[Input] > 0 &&
         c.loopSizes[Input] % (2 * target.getLanes()) == 0;
}

static int64_t countMostTilesInRun(const WinogradSchedule &s) {
  return std::min(kMostTilesInRun,
                  kMostScratchBytes /
                      (4 * s.getWidth() * s.form->countHeldPoints()));
}

void WinogradSchedule::setGroupsPerTask(int64_t groups) {
  groupsPerTask = groups;
  keepsInputsInTask &= groups == 1;
  groupsPerRun = prefetches && groups * groupSize <= countMostTilesInRun(*this)
                     ? groups
                     : 1;
}

namespace {
/// The part of a conv that shares its weights, with `?` sizes estimated.
struct SharedWeights {
  int64_t images, height, width, inputs, outputs;
  bool areTransformedOnEachCall;

  int64_t countTiles(const WinogradForm &form) const {
    return images * divideCeilSigned(height, form.tile) *
           divideCeilSigned(width, form.tile);
  }
};
} // namespace

/// Completes `s` from its form and group size, and returns its cycles.
static double complete(WinogradSchedule &s, const SharedWeights &p,
                       const CpuTarget &target) {
  const WinogradForm &form = *s.form;
  int64_t tiles = p.countTiles(form),
          groups = divideCeilSigned(tiles, s.groupSize);
  int64_t panels = divideCeilSigned(p.outputs, s.getWidth());
  int64_t steps = form.getPoints() * divideCeilSigned(p.inputs, 2);
  int64_t groupBytes = 4 * steps * s.groupSize,
          weightBytes = 4 * steps * panels * s.getWidth();

  // A task's tiles are reread for every panel, so they should stay in L2,
  // unless the weights are too large to be read again for so few tiles.
  int64_t most = std::max<int64_t>(
      std::min(weightBytes / 2, target.l2Bytes) / groupBytes, 1);
  // A wide panel that would crowd L2 is read once for a whole run.
  bool needsRuns = s.vectors == WinogradGroup::kWideVectors &&
                   weightBytes / panels > target.l2Bytes / 2;
  if (needsRuns)
    most = std::clamp<int64_t>(countMostTilesInRun(s) / s.groupSize, 1, most);
  s.groupsPerTask = chooseBlockSize(groups, most, /*leastHalf=*/2);
  s.groupsPerSlab = std::max(kSlabBytes / groupBytes, s.groupsPerTask);

  // On a large image with few channels, the weights are cheaper to read again
  // for each group than a slab is to write out and read back.
  s.keepsInputsInTask =
      s.groupSize <= kLargestKeptGroup && groups >= kLeastKeptGroups &&
      groupBytes <= kMostKeptBytes && 8 * weightBytes <= 5 * target.l2Bytes &&
      3 * weightBytes <= groups * groupBytes;
  if (s.keepsInputsInTask)
    s.groupsPerTask = 1;

  s.prefetches = weightBytes > target.l2Bytes / 2 && s.groupsPerTask > 1;
  s.setGroupsPerTask(s.groupsPerTask);

  double opsPerCycle = PipeModel::get(target).opsPerCycle;
  double pairOps =
      s.isPaired ? kPairedInputOps * static_cast<double>(form.getPoints()) : 0;
  s.inputCycles = std::llround((form.inputOps + pairOps) / opsPerCycle);
  bool isZen3 =
      target.hasSparePipes && !target.isEarlyZen && !s.dot->accumulates;
  double pace = !s.isPaired            ? 1
                : isZen3               ? kPairedOnZen3
                : target.hasSparePipes ? kPairedWithSparePipes
                                       : kPairedWithout;
  auto vectors = static_cast<double>(s.groupSize * s.vectors);
  s.groupCycles = std::llround(
      pace * static_cast<double>(steps) *
          estimateStepCycles(target, *s.dot, s.groupSize, s.vectors) +
      vectors * form.resultOps / opsPerCycle);
  auto bytes = static_cast<double>(weightBytes);
  WinogradCosts &costs = s.costs;
  costs.perGroup = static_cast<double>(s.groupCycles * panels);
  costs.perTile =
      static_cast<double>(divideCeilSigned(p.inputs, s.getInputWidth()) *
                          s.inputCycles) *
      (s.keepsInputsInTask ? kKeptInputsDiscount : 1);
  bool isSlow = isLikeXeon(target) && 2 * weightBytes > 3 * target.l2Bytes;
  costs.loading =
      bytes / (isSlow ? kXeonWeightBytesPerCycle : kWeightBytesPerCycle);
  costs.transforming =
      p.areTransformedOnEachCall ? bytes * kCyclesPerTransformedByte : 0;
  costs.overlaps = s.prefetches && weightBytes <= kMostOverlappedBytes;
  double products = costs.perGroup * static_cast<double>(groups);
  if (needsRuns && s.groupsPerRun * s.groupCycles > kShortRunCycles &&
      divideCeilSigned(groups, s.groupsPerRun) * panels < kLeastRuns)
    products *= 2;
  return (costs.overlaps ? estimateOverlap(products, costs.loading)
                         : products + costs.loading) +
         costs.perTile * static_cast<double>(tiles) + costs.transforming;
}

int64_t WinogradGroup::getLargestSize(const CpuTarget &target) const {
  // Each step that is under way takes a register for each vector of weights,
  // and two temporaries.
  return (target.vectorRegisters - (isPaired ? 2 : 1) * (vectors + 2)) /
         vectors;
}

WinogradSchedule WinogradSchedule::get(const Contraction &c,
                                       const CpuTarget &target,
                                       const WinogradForm &form,
                                       WinogradGroup group) {
  auto estimate = [&](Loop dim, int64_t typical) {
    return ShapedType::isStatic(c.loopSizes[dim]) ? c.loopSizes[dim] : typical;
  };
  SharedWeights p = {
      c.isForAnyBatch || moves(c.weights.data, Batch) ? 1 : estimate(Batch, 1),
      estimate(Row, kTypicalDynamicSize),
      estimate(Column, kTypicalDynamicSize),
      c.loopSizes[Input],
      c.loopSizes[Output],
      !c.hasLoadTimeWeights && !CenteredWeights::areConstant(c)};
  WinogradSchedule s = {group, &form, target.getDot(DotOperands::S16),
                        target.getLanes()};
  // An image of unknown size leaves half a group idle, and may have few tiles.
  constexpr double kFewTiles = 64;
  double idle = ShapedType::isDynamic(c.getSize({Row, Column}))
                    ? static_cast<double>(s.groupSize) / 2 / kFewTiles
                    : 0;
  s.cyclesPerElement =
      complete(s, p, target) * (1 + idle) /
          (static_cast<double>(p.images * p.height * p.width) *
           static_cast<double>(p.outputs)) +
      kRequantizeCycles / static_cast<double>(std::min(s.lanes, p.outputs));
  return s;
}
