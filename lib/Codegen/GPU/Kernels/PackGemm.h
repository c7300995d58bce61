//===- PackGemm.h - A GEMM's operands, ready for a kernel -------*- C++ -*-===//
//
// A kernel loads K in aligned chunks, so each tap's inputs are padded to whole
// chunks. The halo of a conv is not copied: the kernel checks bounds instead.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_PACKGEMM_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_PACKGEMM_H

#include "GemmSchedule.h"

namespace mlir::qops {

/// The input gets the contiguous part of K as its last dimension. For `mma` the
/// weights become `[batch][column][k]`. For the others they are `[batch][k /
/// chunk][column][chunk]` in whole tiles of columns, so that a thread's weights
/// are one access.
PackedOperands packGemm(TensorBuilder &b, const Gemm &gemm,
                        const GemmSchedule &schedule);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_PACKGEMM_H
