//===- CenteredWeights.h - Weights less their zero point --------*- C++ -*-===//
//
// A 16-bit kernel leaves the input's zero point in, and starts its sums from
// `initial - zx * sum(w - zw)`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACK_CENTEREDWEIGHTS_H
#define QOPS_LIB_CODEGEN_CPU_PACK_CENTEREDWEIGHTS_H

#include "Codegen/Common/Contraction.h"
#include "qops/Dialect/IR/Constants.h"

namespace mlir::qops {

/// A filter is a column of one sample, counted through all samples, and `k`
/// counts through the reductions.
class CenteredWeights {
public:
  /// Whether `c` is on integers, its weights move only with its first and last
  /// loops and its reductions, whose sizes are static, and its zero points and
  /// initial sums are one for each column at most.
  static bool isAvailable(const Contraction &c);

  /// Whether the weights and their zero points are known now.
  static bool areConstant(const Contraction &c);

  /// Whether any weights, less their zero points, fit signed bytes.
  static bool fitBytes(const Contraction &c);

  /// The size of the first loop if it moves the weights, and else 1.
  static int64_t countSamples(const Contraction &c);

  CenteredWeights(TensorBuilder &b, const Contraction &c);

  bool isConstant() const { return data.has_value(); }

  /// Of constant weights.
  int16_t get(int64_t filter, int64_t k) const {
    uint8_t byte =
        data->getElements<uint8_t>()[filterOffsets[filter] + stepOffsets[k]];
    return static_cast<int16_t>(c.weights.extend(byte) - zeroPoints[filter]);
  }

  /// Of any others: `[filter][k]`, in `i16`.
  Value getTensor() const { return tensor; }

  /// What the sums start from, if the kernel adds `inputShift` to
  /// each input.
  Access getInitialSums(int64_t inputShift);

private:
  /// `sum(w - zw)` of each filter.
  Value sumFilters();

  TensorBuilder &b;
  const Contraction &c;
  SmallVector<unsigned> filterDims;
  std::optional<ConstantData> data;
  std::vector<int64_t> filterOffsets, stepOffsets;
  std::vector<int32_t> zeroPoints;
  Value tensor;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_CENTEREDWEIGHTS_H
