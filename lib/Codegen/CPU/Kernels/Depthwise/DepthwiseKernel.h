//===- DepthwiseKernel.h - A depthwise conv ---------------------*- C++ -*-===//
//
// Each channel has its own filter, so the elements that a dot product sums in
// one lane are taps: four bytes, or two 16-bit values. One register for each
// tap is interleaved within 128-bit halves, which needs only the cheapest
// shuffles but permutes the channels. The weights and the epilogue's operands
// are permuted to match, and narrowing the results to bytes restores the order.
// On Arm a lane takes one tap, so the channels stay in order. If the channels
// would leave much of a register empty, neighbouring pixels share it. For two
// pixels, a and b, in 256 bits:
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
