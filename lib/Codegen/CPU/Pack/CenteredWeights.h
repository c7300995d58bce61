//===- CenteredWeights.h - Weights minus their zero point -------*- C++ -*-===//
//
// The Winograd and depthwise kernels do not subtract the input's zero point.
// Their accumulators start from `initial - zx * sum(w - zw)` instead.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACK_CENTEREDWEIGHTS_H
#define QOPS_LIB_CODEGEN_CPU_PACK_CENTEREDWEIGHTS_H

#include "Codegen/Common/Contraction.h"
#include "qops/Dialect/IR/Constants.h"

namespace mlir::qops {

/// A filter is the weights of one column of one sample. `filter` counts through
/// all samples, and `k` through all reduction loops.
class CenteredWeights {
public:
  /// Whether `c` is on integers, its weights are indexed only by its first
  /// loop, its column loop and its reduction loops, all of static size, and its
  /// zero points and initial value vary at most by column.
  static bool isAvailable(const Contraction &c);

  /// Whether the weights and their zero points are compile-time constants.
  static bool areConstant(const Contraction &c);

  /// Whether every possible weight, minus its zero point, fits a signed byte.
  static bool fitBytes(const Contraction &c);

  /// The size of the first loop if it indexes the weights, and otherwise 1.
  static int64_t countSamples(const Contraction &c);

  CenteredWeights(TensorBuilder &b, const Contraction &c);

  bool isConstant() const { return data.has_value(); }

  /// One centered weight. Only for constant weights.
  int16_t get(int64_t filter, int64_t k) const {
    uint8_t byte =
        data->getElements<uint8_t>()[filterOffsets[filter] + stepOffsets[k]];
    return static_cast<int16_t>((isSigned ? static_cast<int8_t>(byte) : byte) -
                                zeroPoints[filter]);
  }

  /// The centered weights as `[filter][k]`, in `i16`. Only if not constant.
  Value getTensor() const { return tensor; }

  /// The accumulators' initial value, if the kernel adds `inputShift` to each
  /// input.
  Access getInitialSums(int64_t inputShift);

private:
  /// `sum(w - zw)` of each filter.
  Value sumFilters();

  TensorBuilder &b;
  const Contraction &c;
  /// Asking the type would take longer than all else in `get`.
  const bool isSigned = c.weights.isSigned();
  SmallVector<unsigned> filterDims;
  std::optional<ConstantData> data;
  std::vector<int64_t> filterOffsets, stepOffsets;
  std::vector<int32_t> zeroPoints;
  Value tensor;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_CENTEREDWEIGHTS_H
