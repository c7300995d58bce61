//===- CudaChip.h - What code generation knows of a GPU ---------*- C++ -*-===//

#ifndef QOPS_TARGET_CUDACHIP_H
#define QOPS_TARGET_CUDACHIP_H

#include "llvm/Support/Error.h"

namespace mlir::qops {

/// The elements that an instruction multiplies. Bytes may be of either sign.
enum class GpuOperands : uint8_t { Bytes, F16, BF16, F32 };

/// `sums[m][n] += sum(x[m][k] * w[n][k])`, for a few of each.
struct GpuInstruction {
  /// Whether a warp runs it together, on the tensor cores; else a thread does.
  bool isMma() const { return rows > 1; }

  llvm::StringLiteral name;
  GpuOperands operands;
  /// The oldest chip that has it.
  int capability;
  int64_t rows, columns, depth;
};

struct CudaChip {
  static constexpr llvm::StringLiteral kDefaultName = "sm_80";
  static constexpr llvm::StringLiteral kTriple = "nvptx64-nvidia-cuda";

  /// Takes `sm_` and a compute capability. A capability that is not in the
  /// table gets the nearest older chip, whose PTX it can run.
  static llvm::Expected<CudaChip> lookup(llvm::StringRef name);

  /// Whether it has `cp.async`, which copies to shared memory without going
  /// through registers.
  bool hasAsyncCopies() const { return capability >= 80; }

  /// The chip's best instruction of that kind; null if it has none.
  const GpuInstruction *getInstruction(GpuOperands operands, bool isMma) const;

  /// The chip's instruction called `name`; null if it has none.
  const GpuInstruction *findInstruction(llvm::StringRef name) const;

  llvm::StringRef name;
  /// Ten times the major version, plus the minor.
  int capability;
  /// The oldest PTX that knows the chip, which old drivers can load too.
  int ptxVersion;
  /// The shared memory of a multiprocessor, and the most that we give a block.
  int64_t sharedBytes, blockSharedBytes;
  /// Figures for a typical board; they only affect the choice of tile sizes.
  /// The rates are per multiprocessor and cycle: 8-bit products on the tensor
  /// cores, and bytes read from the L2 cache.
  int64_t multiprocessors, productsPerCycle, cacheBytesPerCycle;
};

} // namespace mlir::qops

#endif // QOPS_TARGET_CUDACHIP_H
