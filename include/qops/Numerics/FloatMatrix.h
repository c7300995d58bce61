//===- FloatMatrix.h - Scans of a layer's float weights ---------*- C++ -*-===//

#ifndef QOPS_NUMERICS_FLOATMATRIX_H
#define QOPS_NUMERICS_FLOATMATRIX_H

#include <cstddef>
#include <vector>

namespace mlir::qops::numerics {

/// A view of `rows` rows of `depth` floats.
struct FloatMatrix {
  bool operator==(const FloatMatrix &other) const;

  bool isFinite() const;

  /// The largest magnitude in each row.
  std::vector<float> findMagnitudes() const;

  const float *values;
  size_t rows, depth;
  /// Whether `values` holds the columns one after the other.
  bool isTransposed;
};

} // namespace mlir::qops::numerics

#endif // QOPS_NUMERICS_FLOATMATRIX_H
