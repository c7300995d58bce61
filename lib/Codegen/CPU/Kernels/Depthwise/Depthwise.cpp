//===- Depthwise.cpp - A conv with one channel in each lane ---------------===//

#include "Depthwise.h"

#include "Codegen/CPU/Pack/CenteredWeights.h"
#include "Codegen/Common/Epilogue.h"

using namespace mlir;
using namespace mlir::qops;

/// These bound the code size: the taps are unrolled, once for interior windows
/// and once for those at a border.
constexpr int64_t kMostTaps = 49, kMostGroupedTaps = 9 * 16;

/// `access` with the loop over groups replaced by 0.
static Access dropGroups(const Contraction &c, const Access &access) {
  Indices loops = TensorBuilder(c.op->getLoc(), c.op).loops(c.loopSizes.size());
  loops[c.columnDim - 1] = getAffineConstantExpr(0, c.op->getContext());
  return replaceLoops(access, loops);
}

/// Whether `access` is the same for every channel, or else has a dimension that
/// is indexed by exactly `group * size + inner`. `inner` is the loop within a
/// group.
static bool isIndexedByChannel(const Contraction &c, const Access &access,
                               unsigned inner) {
  unsigned groupDim = c.columnDim - 1;
  AffineExpr group = getAffineDimExpr(groupDim, c.op->getContext());
  AffineExpr channel =
      group * c.loopSizes[inner] + getAffineDimExpr(inner, c.op->getContext());
  for (auto [dim, index] : llvm::enumerate(access.indices))
    if ((index.isFunctionOfDim(groupDim) || index.isFunctionOfDim(inner)) &&
        (index != channel ||
         cast<ShapedType>(access.value.getType()).getDimSize(dim) !=
             c.getSize({groupDim, inner})))
      return false;
  return true;
}

static bool hasNarrowGroups(const Contraction &c, const CpuTarget &target) {
  unsigned groupDim = c.columnDim - 1, inputDim = c.loopSizes.size() - 1;
  int64_t size = c.loopSizes[c.columnDim];
  // Groups as wide as a vector already fill the registers of a direct kernel.
  if (c.columnDim < 2 || !target.isX86() || size < 2 ||
      size >= target.getLanes() || Depthwise::kHalfBytes % size != 0 ||
      size != c.loopSizes[inputDim] ||
      ShapedType::isDynamic(c.loopSizes[groupDim]) ||
      moves(c.input.data, c.columnDim) ||
      !c.input.data.indices.back().isFunctionOfDim(inputDim) ||
      !stepsByOne(c.input.data, inputDim) ||
      !isIndexedByChannel(c, c.input.data, inputDim))
    return false;
  auto isPerChannel = [&](const Access &access) {
    return isIndexedByChannel(c, access, c.columnDim);
  };
  auto isMergeable = [&](const Access &access) {
    return isPerChannel(access) ||
           findAdjacent(access, {groupDim, c.columnDim});
  };
  if (c.epilogue.takesPosition() ||
      !llvm::all_of(c.epilogue.inputs, isMergeable))
    return false;
  if (auto packed = dyn_cast<qkernel::PackedContractOp>(c.op))
    return isMergeable(PackedOperands::of(packed).terms[0][0]);
  return llvm::all_of(ArrayRef{c.weights.data, c.weights.zeroPoint, c.initial},
                      isPerChannel);
}

static void mergeChannels(Depthwise &c) {
  c.groupSize = c.loopSizes[c.columnDim];
  c.loopSizes[c.columnDim] *= std::exchange(c.loopSizes[c.columnDim - 1], 1);
  c.input.data.indices.back() =
      getAffineDimExpr(c.columnDim, c.op->getContext());
  for (Access *access : {&c.weights.data, &c.weights.zeroPoint, &c.initial})
    *access = dropGroups(c, *access);
}

std::optional<Depthwise> Depthwise::match(const Contraction &contraction,
                                          const CpuTarget &target) {
  Depthwise c{contraction};
  if (hasNarrowGroups(c, target))
    mergeChannels(c);
  const Access &x = c.input.data;
  if (c.columnDim == 0 ||
      x.indices.back() != getAffineDimExpr(c.columnDim, c.op->getContext()) ||
      !stepsByOne(x, c.columnDim) || !CenteredWeights::isAvailable(c) ||
      c.countTaps() > (c.groupSize > 1 ? kMostGroupedTaps : kMostTaps) ||
      c.getSize(c.columnDim) < kHalfBytes / 2)
    return std::nullopt;

  return c;
}

bool Depthwise::canUse(const DotInstruction &instruction) const {
  return instruction.operands == DotOperands::S16 ||
         (instruction.operands == DotOperands::U8S8 &&
          (!instruction.saturates || groupSize == 1) &&
          !instruction.takesTiles() && instruction.stepsPerLoad == 1);
}

void Depthwise::use(const DotInstruction &instruction,
                    const CpuTarget &target) {
  dot = &instruction;
  joining = target.getDot(DotOperands::S16);
  lanes = target.getLanes();
  hasLargeWeights = getSize(columnDim) * countSteps() * dot->getStepBytes() >
                    target.l1Bytes / 2;
}

Access Depthwise::splitGroups(const Access &access) const {
  if (groupSize == 1)
    return access;
  Indices loops = TensorBuilder(op->getLoc(), op).loops(loopSizes.size());
  loops[columnDim] = loops[columnDim - 1] * groupSize + loops[columnDim];
  return replaceLoops(access, loops);
}

Access Depthwise::mergeGroups(TensorBuilder &b, Access access) const {
  if (groupSize == 1)
    return access;
  mergeRows(b, access, {columnDim - 1, columnDim},
            b.getAffineDimExpr(columnDim));
  return dropGroups(*this, access);
}

int64_t Depthwise::estimateOps(int64_t pixels) const {
  // Each vector takes one or two shuffles, a product and perhaps a sum.
  int64_t stepOps = dot->accumulates ? 11 : splitsWeights() ? 10 : 14;
  int64_t joinOps =
      splitsWeights()
          ? 2 * kVectors * llvm::divideCeilSigned(countTaps(), kMostSplitTaps)
          : 0;
  constexpr int64_t kRequantizeOps = 5 * kVectors;
  // Each further pixel costs an insert for each tap, and one extract. So does
  // each further power-of-two piece of the width, at a higher cost.
  constexpr int64_t kPieceOps = 3;
  int64_t moves =
      pixels - 1 + kPieceOps * (llvm::popcount<uint64_t>(getWidth(pixels)) - 1);
  int64_t blockOps = countSteps() * stepOps + joinOps + kRequantizeOps +
                     moves * (countTaps() / groupSize + 1);
  return blockOps * countBlocks(pixels) / pixels;
}

SmallVector<int64_t> Depthwise::listPixels() const {
  SmallVector<int64_t> counts = {1};
  int64_t length = getSize(getRowDim()), bytes = kVectors * lanes;
  if (moves(weights.data, getRowDim()))
    return counts;
  if (ShapedType::isDynamic(length))
    length = kTypicalDynamicSize;
  for (int64_t pixels = 2; pixels <= std::min(bytes / kHalfBytes, length);
       pixels *= 2)
    if (getSize(columnDim) >= bytes / pixels)
      counts.push_back(pixels);
  return counts;
}

std::string Depthwise::getName(int64_t pixels) const {
  return (Twine(groupSize > 1 ? "grouped_" : "depthwise_") +
          Twine(countTaps()) + "x" + Twine(pixels) + "_" + dot->name)
      .str();
}
