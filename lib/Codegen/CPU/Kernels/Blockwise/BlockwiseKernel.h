//===- BlockwiseKernel.h - The loop nest of a blocked product ---*- C++ -*-===//
//
//   for each band of rows, and panel of columns:          a task
//     for each tile of rows in the band:
//       for each block:
//         sums = what the zero points add
//         for each word:
//           sums += x[rows, word] * unpack(w[panel, word])
//         totals = fma(sums, scales, totals)
//
// Weights are unpacked once for each tile, and never stored.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_BLOCKWISEKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_BLOCKWISEKERNEL_H

#include "BlockwiseSchedule.h"

namespace mlir::qops {

/// The steps of `vpmaddubsw` that are added in 16 bits: 8 * 2 * 15 * 128 fits.
constexpr int64_t kSaturatingSteps = 8;

void emitBlockwiseKernel(TensorBuilder &b, qkernel::BlockContractOp op,
                         const BlockwiseSchedule &schedule);

/// Computes `schedule.rows` rows of `panel` on AMX tiles.
void emitBlockwiseAmxTile(TensorBuilder &b, qkernel::BlockContractOp op,
                          const BlockwiseSchedule &schedule, Value panel,
                          Value firstRow);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_BLOCKWISEKERNEL_H
