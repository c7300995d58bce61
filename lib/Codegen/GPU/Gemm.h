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

#ifndef QOPS_LIB_CODEGEN_GPU_GEMM_H
#define QOPS_LIB_CODEGEN_GPU_GEMM_H

#include "Codegen/Common/SumOfProducts.h"

namespace mlir::qops {

struct Gemm : SumOfProducts {
  explicit Gemm(const SumOfProducts &products) : SumOfProducts(products) {}

  /// None unless the loops of `op` sort as above.
  static std::optional<Gemm> match(linalg::GenericOp op);

  SmallVector<unsigned> batchDims, rowDims, columnDims, tapDims;
  unsigned runDim = 0;
  /// The index of the input that the run is, alone or inside a group.
  unsigned runIndex = 0;
  /// The narrowest type that is known to hold both sides exactly: `i8`, `f16`,
  /// `bf16` or `f32`.
  Type element;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_GEMM_H
