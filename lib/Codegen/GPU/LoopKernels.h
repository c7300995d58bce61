//===- LoopKernels.h - Kernels for what is not a matrix product -*- C++ -*-===//
//
// Each takes an op on buffers, and emits launches in front of it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_LOOPKERNELS_H
#define QOPS_LIB_CODEGEN_GPU_LOOPKERNELS_H

#include "Codegen/Common/Accesses.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qops {

/// Each thread computes a few results. `op` must have independent results.
void emitMapKernel(TensorBuilder &b, linalg::GenericOp op);

/// Many threads for each result. `op` must have independent results, which
/// are interleaved or can be combined in any order, and can be shuffled.
void emitReductionKernels(TensorBuilder &b, linalg::GenericOp op);

/// Replaces `loop` by a kernel of one block, if its only loop-carried
/// dependences are integer sums and logical ands.
LogicalResult replaceByScanKernel(scf::ForOp loop);

/// Replaces `loop` by kernels, if each step updates only one row of a buffer.
LogicalResult replaceByScatterKernels(scf::ForOp loop);

/// The vector width along loop `dim`, for accesses of up to `bytes`. Unless the
/// op has no other loop, the width divides the loop's size, which keeps each
/// row aligned.
int64_t chooseWidth(linalg::GenericOp op, unsigned dim, int64_t bytes);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_LOOPKERNELS_H
