//===- Blockwise.h - Blocked products on a GPU ------------------*- C++ -*-===//
//
// A panel has a column for each thread of a warp. So a warp reads each word of
// a panel's columns in one access.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_BLOCKWISE_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_BLOCKWISE_H

#include "Codegen/Common/BlockStages.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

/// The rows of a warp on the tensor cores, and the most of a thread elsewhere.
constexpr int64_t kBlockwiseMmaRows = 32, kBlockwiseSimtRows = 8;
/// The rows of a block that shares floats through shared memory.
constexpr int64_t kBlockwiseTileRows = 64;

/// A `BlockKernelsLookup`.
std::unique_ptr<BlockKernels> lookupGpuBlockKernels(StringRef name,
                                                    Operation *op);

/// A kernel on `dp4a` or `fma`, whose threads each take `height` rows.
void emitBlockwiseSimt(TensorBuilder &b, qkernel::BlockContractOp op,
                       int64_t height);

void emitBlockwiseTiles(TensorBuilder &b, qkernel::BlockContractOp op);

void emitBlockwiseMma(TensorBuilder &b, qkernel::BlockContractOp op,
                      const GpuInstruction &instruction);

/// One element of the result, and what it takes from each block.
struct BlockwiseResult {
  /// The unsigned code that stands for zero in `block`.
  Value loadZero(Value block) const;
  /// What the sum of `block` starts from.
  Value startSum(Value block) const;
  /// What the sum of `block` is multiplied by.
  Value loadFactor(Value block) const;
  Value loadInitial() const;
  /// `row`, or the last one if it lies beyond that.
  Value clampRow() const;
  /// Does nothing for a row or a column beyond the result.
  void store(Value total) const;

  TensorBuilder &b;
  mutable qkernel::BlockContractOp op;
  /// `column` counts within `panel`.
  Value row, panel, column;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_BLOCKWISE_H
