//===- WinogradKernel.h - A 3x3 conv in fewer products ----------*- C++ -*-===//
//
// A tile is a square of result pixels, and a point one element of a transformed
// tile; see WinogradForms.h. A group is the tiles whose accumulators are in
// registers together, and a slab the tiles whose inputs are transformed at
// once. A panel is the weights of two or four vectors of output channels.
//
//   for each sample with weights of its own, and each slab of tiles:
//     for each tile:                                            a task
//       transform its inputs
//     for each block of groups, and each panel:                 a task
//       for each group of tiles in the block:                   on any thread
//         for each row of points:
//           for each point:  sum its products over the inputs   in registers
//           for each tile:   transform that row of sums
//         for each tile:  transform the columns, store epilogue(results)
//
// With small weights and a large image, a slab is one group, and all of it is
// one task.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADKERNEL_H

#include "WinogradSchedule.h"

namespace mlir::qops {

void emitWinogradKernels(TensorBuilder &b, const Contraction &c,
                         const WinogradSchedule &schedule,
                         const PackedOperands &operands, Value output);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADKERNEL_H
