//===- MatrixProduct.h - A contraction as a matrix product ------*- C++ -*-===//
//
// Conv, FC and matmul are one computation once their loops are sorted by which
// operand they move. For a grouped NHWC conv:
//
//   n          g        oh  ow     oc        kh        kw  ic
//   outer      outer    rows       column    taps      run
//
// Rows move only the input, and the column only the weights. The run is the
// part of the reduction that is contiguous in the input, so that no im2col is
// needed: a row of the matrix is a few runs, one for each tap.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_MATRIXPRODUCT_H
#define QOPS_LIB_CODEGEN_CPU_MATRIXPRODUCT_H

#include "Codegen/Common/Contraction.h"

namespace mlir::qops {

struct MatrixProduct : Contraction {
  explicit MatrixProduct(const Contraction &c) : Contraction(c) {}

  /// None unless the loops of `c` sort as above.
  static std::optional<MatrixProduct> match(const Contraction &c);

  /// The same, for a schedule that needs it; with an error if there is none.
  static FailureOr<MatrixProduct> require(const Contraction &c);

  /// The outer loops that move the weights.
  SmallVector<unsigned> getBatchDims() const;

  /// Those and the column: the loops that pick a column of the weights.
  SmallVector<unsigned> getColumnDims() const;

  /// The last row loops, along which rows are evenly spaced in the input. One
  /// pass through them is a line.
  ArrayRef<unsigned> getLineDims() const;

  /// What an element of the result costs extra if a conv's groups are narrower
  /// than `lanes`. Each group is then a pass over the input that uses a few
  /// bytes of each cache line, at about a cycle for each tap.
  double estimateNarrowGroupCycles(int64_t lanes) const;

  SmallVector<unsigned> outerDims, rowDims, tapDims, contiguousDims;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_MATRIXPRODUCT_H
