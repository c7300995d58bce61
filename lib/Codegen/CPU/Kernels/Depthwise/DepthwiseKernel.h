//===- DepthwiseKernel.h - A depthwise conv ---------------------*- C++ -*-===//
//
// Each channel has a filter of its own, so the elements of a lane are taps:
// four bytes, or two in 16 bits. A register from each is interleaved within
// 128-bit halves, which takes the cheapest shuffles. The weights and the
// epilogue's operands are put in the order that this leaves, and narrowing the
// results to bytes undoes it. Arm's lanes take one tap each, which leaves the
// channels in order. Where the channels would leave much of a register empty,
// neighbouring pixels share it. For two pixels, a and b, in 256 bits:
//
//   input bytes   a0 ... a15  b0 ... b15
//   sums          [a0-3 b0-3] [a4-7 b4-7] [a8-11 b8-11] [a12-15 b12-15]
//
// With groups, the elements of a lane are inputs of its channel's group.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISEKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISEKERNEL_H

#include "Depthwise.h"

namespace mlir::qops {

void emitDepthwiseKernel(TensorBuilder &b, const Depthwise &c, int64_t pixels,
                         const PackedOperands &operands, Value output);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DEPTHWISE_DEPTHWISEKERNEL_H
