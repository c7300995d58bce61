//===- MatrixProduct.h - A contraction as a matrix product ------*- C++ -*-===//
//
// Conv, FC and matmul are one computation once their loops are classified by
// which operand they index. For a grouped NHWC conv:
//
//   n          g        oh  ow     oc        kh        kw  ic
//   outer      outer    rows       column    taps      contiguous
//
// Row loops index the input but not the weights, and the column loop the
// reverse. The reduction loops together are the K dimension. Its contiguous
// part is adjacent in the input, and a tap is one position of the other
// reduction loops. So no im2col is needed: a row of the matrix is read in
// place, one tap's inputs at a time.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_MATRIXPRODUCT_H
#define QOPS_LIB_CODEGEN_CPU_MATRIXPRODUCT_H

#include "Codegen/Common/Contraction.h"

namespace mlir::qops {

struct MatrixProduct : Contraction {
  explicit MatrixProduct(const Contraction &c) : Contraction(c) {}

  /// None unless the loops of `c` can be classified as above.
  static std::optional<MatrixProduct> match(const Contraction &c);

  /// The same, for a schedule that needs it; with an error if there is none.
  static FailureOr<MatrixProduct> require(const Contraction &c);

  /// The outer loops that index the weights.
  SmallVector<unsigned> getBatchDims() const;

  /// Those and the column: the loops that pick a column of the weights.
  SmallVector<unsigned> getColumnDims() const;

  /// The innermost row loops, along which rows are evenly spaced in the input.
  /// A line is the rows of one pass through them, such as one row of an image.
  ArrayRef<unsigned> getLineDims() const;

  /// What an element of the result costs extra if a conv's groups are narrower
  /// than `lanes`. Each group is then a pass over the input that uses a few
  /// bytes of each cache line, and stores part of a vector for each pixel.
  double estimateNarrowGroupCycles(int64_t lanes) const;

  /// The rows, or a typical count for a `?`.
  int64_t estimateRows() const;

  /// Whether the weights are packed as often as the kernel runs.
  bool packsOnEachCall() const;

  /// What that costs for an element of the result, if a packed weight has
  /// `weightBytes`.
  double estimatePackingCycles(int64_t weightBytes) const;

  SmallVector<unsigned> outerDims, rowDims, tapDims, contiguousDims;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_MATRIXPRODUCT_H
