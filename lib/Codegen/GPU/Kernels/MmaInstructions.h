//===- MmaInstructions.h - A warp's 16 x 8 x 32 product ---------*- C++ -*-===//
//
// In bytes, the fragments of `i8`, `f16` and `bf16` are laid out alike. Thread
// `4 * g + t` has a word from byte `4 * t` of each half of `k`:
//
//   input     row g, row g + 8 of the first half; the same of the second
//   weights   column g of the first half; of the second
//   sums      row g, columns 2t and 2t + 1; the same of row g + 8
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_MMAINSTRUCTIONS_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_MMAINSTRUCTIONS_H

#include "qops/Builders/ScalarBuilder.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

constexpr int64_t kMmaRows = 16, kMmaColumns = 8, kMmaDepthBytes = 32;

/// Whether the bytes of each operand are signed.
struct ByteSigns {
  bool input, weights;
};

/// Adds the product to the four `sums`, with as many `instruction`s as that
/// takes. Each word is an `i32`, or a vector of elements.
void emitMma(ScalarBuilder &b, const GpuInstruction &instruction,
             ByteSigns signs, ArrayRef<Value> input, ArrayRef<Value> weights,
             MutableArrayRef<Value> sums);

/// `sum` plus the products of the four bytes of two `i32`s, in one thread.
Value emitDp4a(ScalarBuilder &b, ByteSigns signs, Value input, Value weights,
               Value sum);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_MMAINSTRUCTIONS_H
