//===- DirectKernel.h - The register-blocked loop nest ----------*- C++ -*-===//
//
// See MatrixProduct.h and Panels.h for rows, steps and panels. A tile is the
// block of accumulators ("sums") that the micro-kernel keeps in registers.
//
//   for each outer position, block of rows and panel:      a task
//     for each tile of rows in the block:                  on any thread
//       sums = terms                                       rows x vectors
//       for each step:  sums += dot(x[row, step], w[panel, step])
//       store epilogue(sums)
//
// The accumulators never reach memory. Leftover rows and columns get smaller
// tiles of their own. Columns that fill part of a vector may get a mask on the
// terms and the epilogue, so the loop over K has no mask and no branch.
//
// Where the products keep only half of a core's vector pipes busy, a schedule
// can overlap them with the epilogue. A tile's sums then wait on the stack, and
// the next tile finishes one row of them after each few of its own steps.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTKERNEL_H

#include "Codegen/CPU/Pack/PackOperands.h"
#include "DirectSchedule.h"

namespace mlir::qops {

void emitDirectKernel(TensorBuilder &b, const MatrixProduct &c,
                      const DirectSchedule &schedule,
                      const PackedOperands &operands, Value output);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTKERNEL_H
