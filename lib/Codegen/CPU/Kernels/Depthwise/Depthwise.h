//===- Depthwise.h - A conv with one channel in each lane -------*- C++ -*-===//
//
// In a depthwise conv, each output channel reads only its own input channel. In
// a conv with narrow groups it reads a few neighbouring channels, which a
// shuffle within 128 bits can bring to its lane. Such a conv is treated as
// depthwise, with the loop over a group's inputs as more taps (positions in the
// filter window):
//
//   n  oh  ow   g           oc               kh  kw  ic
//          row  stays at 0  every channel    taps
//
// A block is the channels that are computed together, in four accumulator
// vectors. A slot is one lane of those four.
//
// `vpmaddubsw` saturates on whole weights, so for it they are split as `base *
// high + low`. Each part is summed over many taps in 16 bits, and one
// `vpmaddwd` joins the two. That takes half the shuffles of widening the input.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISE_H

#include "Codegen/Common/Contraction.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

struct Depthwise : Contraction {
  /// One register of bytes widens to `kVectors` accumulator vectors. Shuffles
  /// stay within `kHalfBytes` bytes.
  static constexpr int64_t kVectors = 4, kHalfBytes = 16;
  /// The vector ops per cycle that a core sustains in this kernel.
  static constexpr int64_t kOpsPerCycle = 3;
  /// The parts of a weight that is split by 16 are at most 8 in size, so the
  /// products of this many taps fit 16 bits.
  static constexpr int64_t kMostSplitTaps = 16;

  /// None unless `contraction` is such a conv, on integers. Call `use` next.
  static std::optional<Depthwise> match(const Contraction &contraction,
                                        const CpuTarget &target);

  /// Whether `instruction` can sum each channel in a lane of its own.
  bool canUse(const DotInstruction &instruction) const;
  void use(const DotInstruction &instruction, const CpuTarget &target);

  /// The loop along a row of pixels.
  unsigned getRowDim() const { return columnDim - (groupSize > 1 ? 2 : 1); }

  int64_t countTaps() const { return getSize(getReductionDims()); }
  bool splitsWeights() const { return dot->saturates; }
  /// Up to 8 taps can be split by 8, with low parts of one sign. That leaves
  /// room in their sum for one more whole weight, of the other sign.
  bool keepsLastTapWhole() const {
    return countTaps() % 2 == 1 && countTaps() <= 9;
  }
  int64_t getSplitBase() const { return keepsLastTapWhole() ? 8 : 16; }
  int64_t getTapsPerStep() const { return splitsWeights() ? 2 : dot->depth; }
  /// The dot-product instructions that it takes to sum the taps.
  int64_t countSteps() const {
    return llvm::divideCeilSigned(countTaps(), getTapsPerStep());
  }

  /// The channels of a block, if `pixels` share a register.
  int64_t getWidth(int64_t pixels) const {
    return std::min(getSize(columnDim), kVectors * lanes / pixels);
  }
  int64_t countBlocks(int64_t pixels) const {
    return llvm::divideCeilSigned(getSize(columnDim), getWidth(pixels));
  }

  /// The number of slots: the lanes of all the accumulators of a block.
  int64_t getSlots() const { return kVectors * lanes; }
  /// The byte of an input register that `slot` accumulates.
  int64_t getByte(int64_t slot) const {
    int64_t vector = slot / lanes, lane = slot % lanes;
    return lane / kVectors * kHalfBytes + vector * kVectors + lane % kVectors;
  }
  /// The first channel of the last block, which may overlap the one before.
  int64_t getLastStart(int64_t pixels) const {
    return getSize(columnDim) - getWidth(pixels);
  }

  /// Rewrites `access` to a buffer from the op's loops to the merged loops
  /// above.
  Access mergeGroups(TensorBuilder &b, Access access) const;
  /// Rewrites `access` from the merged loops to the op's.
  Access splitGroups(const Access &access) const;

  /// The vector ops for one pixel, if `pixels` share a register.
  int64_t estimateOps(int64_t pixels) const;

  /// The numbers of pixels that can share a register.
  SmallVector<int64_t> listPixels() const;

  /// Such as "depthwise_9x2_vpdpbusd"; the kernel's symbol.
  std::string getName(int64_t pixels) const;

  /// The channels of a group, in the input and in the result.
  int64_t groupSize = 1;
  /// `joining` is for the parts of split weights.
  const DotInstruction *dot = nullptr, *joining = nullptr;
  int64_t lanes = 0;
  /// Whether the weights of all channels take more than half of the L1 cache.
  bool hasLargeWeights = false;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISE_H
