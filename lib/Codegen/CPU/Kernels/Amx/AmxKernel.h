//===- AmxKernel.h - The loop nest on AMX tiles -----------------*- C++ -*-===//
//
// See MatrixProduct.h and Panels.h for taps, lines, steps and panels. A tile
// here is an AMX tile register. A block is the rows of one or two tiles, and a
// band is the blocks that stay in the L2 cache while all panels pass over them.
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
// Tiles reach the vector registers only through memory, and the AMX unit would
// idle meanwhile. So each block's epilogue runs during the next block's
// multiplies.
//
// A tile's rows must be evenly spaced, so a tile lies within one line. All
// tiles have the same shape: the last one of a line is shifted back to overlap
// the one before, and some results are stored twice, possibly by two threads.
// That is safe because the result aliases no input.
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
