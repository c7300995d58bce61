//===- Contraction.h - A linalg op as a matrix product ----------*- C++ -*-===//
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

#ifndef QOPS_LIB_CODEGEN_CPU_CONTRACTION_H
#define QOPS_LIB_CODEGEN_CPU_CONTRACTION_H

#include "../Common/Accesses.h"

namespace mlir::qops {

/// One side of the product: `f32`, or `extend(byte) - zeroPoint`.
struct Factor {
  Access data;
  bool isSigned = true;
  /// An `i32` scalar or tensor; null for none.
  Access zeroPoint;
};

struct Contraction {
  /// None unless `op` is a sum of products whose loops sort as above.
  static std::optional<Contraction> match(linalg::GenericOp op);

  bool isFloat() const;

  /// The static size of a loop, or of several together; or dynamic.
  int64_t getSize(ArrayRef<unsigned> dims) const;

  /// The outer loops that move the weights.
  SmallVector<unsigned> getBatchDims() const;

  /// Lets the run take in the taps that continue it in the input.
  void lengthenRun();

  linalg::GenericOp op;
  Factor input, weights;
  SmallVector<unsigned> outerDims, rowDims, tapDims, runDims;
  unsigned columnDim = 0;
  SmallVector<int64_t> loopSizes;
  /// Whether the weights are packed once, by a prepare function.
  bool hasLoadTimeWeights = false;
};

/// The values at `dims`.
Sizes pick(ArrayRef<Value> values, ArrayRef<unsigned> dims);

/// How far a step of loop `dim` moves each of the linear `indices`.
SmallVector<int64_t> getCoefficients(ArrayRef<AffineExpr> indices,
                                     unsigned dim);

/// How many elements a step of loop `dim` moves `access` in a dense row-major
/// tensor; dynamic where that depends on a `?`.
int64_t getStaticStride(const Access &access, unsigned dim);

/// The same, as a value.
Value getStride(TensorBuilder &b, const Access &access, unsigned dim);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_CONTRACTION_H
