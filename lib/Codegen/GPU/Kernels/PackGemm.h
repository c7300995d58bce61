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

/// The input gets the contiguous part of K as its last dimension. For a kernel
/// with stages the weights become `[batch][column][k]`. For the others they are
/// `[batch][k / chunk][column][chunk]` in whole tiles of columns, so that a
/// thread's weights are one access.
///
/// TMA cannot reorder columns, so for `wgmma` they are packed in whole groups
/// of `4 * span`, where line `8 * j + 2 * t + e` is column `span * t + 2 * j +
/// e`. Thread `t` of a row then has `span` consecutive results.
PackedOperands packGemm(TensorBuilder &b, const Gemm &gemm,
                        const GemmSchedule &schedule);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_PACKGEMM_H
