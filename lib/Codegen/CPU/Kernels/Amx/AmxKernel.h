//===- AmxKernel.h - The loop nest on AMX tiles -----------------*- C++ -*-===//
//
//   for each outer position, band of rows and group of panels:    a task
//     for each block of rows in the band:                         on any thread
//       for each panel in the group:
//         sums, tiles = tiles, 0
//         for each step:
//           tiles += x[block, step] * w[panel, step]
//           store epilogue(a few rows of sums + terms)
//     finish the last tiles
//
// Tiles reach the vector registers only through memory, and the multiplier
// would idle meanwhile. So the sums of each block are finished during the next.
//
// A tile's rows must be evenly spaced, so it lies within a line. All have one
// shape: the last of a line moves back, and some results are stored twice,
// even by two threads. That is safe because the result is a buffer of its own.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXKERNEL_H

#include "AmxSchedule.h"

namespace mlir::qops {

void emitAmxKernel(TensorBuilder &b, const MatrixProduct &c,
                   const AmxSchedule &schedule, const PackedOperands &operands,
                   Value output);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_AMX_AMXKERNEL_H
