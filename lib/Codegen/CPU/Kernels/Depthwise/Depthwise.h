//===- Depthwise.h - A conv whose channels stay in their lanes --*- C++ -*-===//
//
// In a depthwise conv each result reads its own channel. With narrow groups it
// reads a few neighbours, which a shuffle within 128 bits can bring. Such a
// conv is seen as depthwise, with the loop over a group's inputs as more taps:
//
//   n  oh  ow   g           oc               kh  kw  ic
//          row  stays at 0  every channel    taps
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISE_H

#include "Codegen/Common/Contraction.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

struct Depthwise : Contraction {
  /// A register of bytes widens to this many of sums, and shuffles stay within
  /// this many bytes.
  static constexpr int64_t kVectors = 4, kHalfBytes = 16;
  /// What a core sustains in this kernel.
  static constexpr int64_t kOpsPerCycle = 3;

  /// None unless `contraction` is such a conv, on integers. Call `use` next.
  static std::optional<Depthwise> match(const Contraction &contraction,
                                        const CpuTarget &target);

  /// Whether `instruction` can sum each channel in a lane of its own.
  static bool canUse(const DotInstruction &instruction);
  void use(const DotInstruction &instruction, const CpuTarget &target);

  /// The loop along a row of pixels.
  unsigned getRowDim() const { return columnDim - (groupSize > 1 ? 2 : 1); }

  int64_t countTaps() const { return getSize(getReductionDims()); }
  /// The dot products that sum them.
  int64_t countSteps() const {
    return llvm::divideCeilSigned(countTaps(), dot->depth);
  }

  /// The channels of a block, if `pixels` share a register.
  int64_t getWidth(int64_t pixels) const {
    return std::min(getSize(columnDim), kVectors * lanes / pixels);
  }
  int64_t countBlocks(int64_t pixels) const {
    return llvm::divideCeilSigned(getSize(columnDim), getWidth(pixels));
  }

  /// The lanes of all the sums of a block.
  int64_t getSlots() const { return kVectors * lanes; }
  /// The byte of an input register that `slot` sums.
  int64_t getByte(int64_t slot) const {
    int64_t vector = slot / lanes, lane = slot % lanes;
    return lane / kVectors * kHalfBytes + vector * kVectors + lane % kVectors;
  }
  /// The first channel of the last block, which may overlap the one before.
  int64_t getLastStart(int64_t pixels) const {
    return getSize(columnDim) - getWidth(pixels);
  }

  /// `access` to a buffer, from the op's loops to these.
  Access mergeGroups(TensorBuilder &b, Access access) const;
  /// `access`, from these loops to the op's.
  Access splitGroups(const Access &access) const;

  /// The vector ops for one pixel, if `pixels` share a register.
  int64_t estimateOps(int64_t pixels) const;

  /// The numbers of pixels that can share a register.
  SmallVector<int64_t> listPixels() const;

  /// Such as "depthwise_9x2_vpdpbusd"; the kernel's symbol.
  std::string getName(int64_t pixels) const;

  /// The channels of a group, in the input and in the result.
  int64_t groupSize = 1;
  const DotInstruction *dot = nullptr;
  int64_t lanes = 0;
  /// Whether the weights of all channels would crowd L1.
  bool hasLargeWeights = false;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISE_H
