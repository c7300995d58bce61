//===- Gemm.h - A sum of products as an implicit GEMM -----------*- C++ -*-===//
//
// The loops are sorted by which side they move. For a grouped conv:
//
//            batch   rows       columns     taps        run
//   NHWC     g       n  oh ow   oc          kh kw       ic
//   NCHW4    g       n  oh ow   oc/4 oc%4   ic/4 kh kw  ic%4
//
// Each kind is flattened, which gives `result[row, column]` as the sum over
// `input[row, k] * weights[column, k]`. The input is never laid out so: a row
// is a run of neighbouring elements for each tap, read where it is.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_GEMM_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_GEMM_H

#include "Codegen/Common/Contraction.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

struct Gemm : Contraction {
  explicit Gemm(const Contraction &c) : Contraction(c) {}

  /// None unless the loops of `c` sort as above.
  static std::optional<Gemm> match(const Contraction &c);

  /// Whether the input and the weights are known to hold only what `operands`
  /// can represent.
  bool holdsOnly(GpuOperands operands) const;

  SmallVector<unsigned> batchDims, rowDims, columnDims, tapDims;
  unsigned contiguousDim = 0;
  /// The index of the input that the run is, alone or inside a group.
  unsigned contiguousIndex = 0;
};

Type getElementType(MLIRContext *context, GpuOperands operands);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_GEMM_H
