//===- Gemm.h - A sum of products as an implicit GEMM -----------*- C++ -*-===//
//
// The loops are classified by which operand they index. For a grouped conv:
//
//            batch   rows       columns     taps        contiguous
//   NHWC     g       n  oh ow   oc          kh kw       ic
//   NCHW4    g       n  oh ow   oc/4 oc%4   ic/4 kh kw  ic%4
//
// Each class is flattened, which gives `result[row, column]` as the sum over
// `input[row, k] * weights[column, k]`. The input is never copied into that
// layout. A tap is one position of the tap loops, and a row is read in place:
// for each tap, the elements of the contiguous part of K.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_GEMM_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_GEMM_H

#include "Codegen/Common/Contraction.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

struct Gemm : Contraction {
  explicit Gemm(const Contraction &c) : Contraction(c) {}

  /// None unless the loops of `c` can be classified as above.
  static std::optional<Gemm> match(const Contraction &c);

  /// Whether the input and the weights are known to hold only what `operands`
  /// can represent.
  bool holdsOnly(GpuOperands operands) const;

  SmallVector<unsigned> batchDims, rowDims, columnDims, tapDims;
  unsigned contiguousDim = 0;
  /// The input's index that holds the contiguous loop, alone or as `group *
  /// size + loop`.
  unsigned contiguousIndex = 0;
};

Type getElementType(MLIRContext *context, GpuOperands operands);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_GEMM_H
