//===- FloatMatrix.cpp - Scans of a layer's float weights -----------------===//

#include "qops/Numerics/FloatMatrix.h"

#include <algorithm>
#include <cmath>

using namespace mlir::qops::numerics;

bool FloatMatrix::operator==(const FloatMatrix &other) const {
  if (rows != other.rows || depth != other.depth)
    return false;
  if (isTransposed == other.isTransposed)
    return std::equal(values, values + rows * depth, other.values);
  const float *byRows = isTransposed ? other.values : values;
  const float *byColumns = isTransposed ? values : other.values;
  for (size_t row = 0; row < rows; ++row)
    for (size_t k = 0; k < depth; ++k)
      if (byRows[row * depth + k] != byColumns[k * rows + row])
        return false;
  return true;
}

bool FloatMatrix::isFinite() const {
  return std::all_of(values, values + rows * depth,
                     [](float value) { return std::isfinite(value); });
}

std::vector<float> FloatMatrix::findMagnitudes() const {
  std::vector<float> largest(rows);
  const float *value = values;
  for (size_t i = 0; i < (isTransposed ? depth : rows); ++i)
    for (size_t j = 0; j < (isTransposed ? rows : depth); ++j) {
      float &ofRow = largest[isTransposed ? j : i];
      ofRow = std::max(ofRow, std::abs(*value++));
    }
  return largest;
}
