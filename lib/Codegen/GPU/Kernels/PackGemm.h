//===- PackGemm.h - A GEMM's operands, ready for a kernel -------*- C++ -*-===//
//
// A kernel moves `k` in aligned chunks, so each run is padded to whole ones.
// The halo of a conv is not copied: the kernel tests for it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_PACKGEMM_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_PACKGEMM_H

#include "GemmSchedule.h"

namespace mlir::qops {

/// The input gets the run as its last index. For `mma` the weights become
/// `[batch][column][k]`. For the others they are
/// `[batch][k / chunk][column][chunk]` in whole tiles of columns, so that a
/// thread's weights are one access.
PackedOperands packGemm(TensorBuilder &b, const Gemm &gemm,
                        const GemmSchedule &schedule);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_PACKGEMM_H
