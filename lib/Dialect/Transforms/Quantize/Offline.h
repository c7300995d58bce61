//===- Offline.h - Quantizing constants at compile time ---------*- C++ -*-===//
//
// These take an `f32` constant whose values are all finite.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_OFFLINE_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_OFFLINE_H

#include "qops/Dialect/IR/Ops.h"
#include "qops/Numerics/Affine.h"

namespace mlir::qops {

/// Weights are symmetric: a zero point on them costs a sum over the input.
constexpr numerics::Scheme kWeightScheme = {/*isSigned=*/true,
                                            /*isSymmetric=*/true};
/// Unsigned activations are what x86's dot products take.
constexpr numerics::Scheme kActivationScheme = {};

/// The quantization that covers each of `ranges`: one, or one for each slice
/// along `axis`.
Quantization chooseQuantization(MLIRContext *context,
                                ArrayRef<numerics::RealRange> ranges,
                                numerics::Scheme scheme,
                                std::optional<int64_t> axis = std::nullopt);

Value quantizeConstant(ImplicitLocOpBuilder &b, Value constant,
                       numerics::Scheme scheme, std::optional<int64_t> axis);

/// Null if a row's scale or bias is not finite in the format of `rows`.
Value quantizeTable(ImplicitLocOpBuilder &b, Value constant, RowwiseType rows);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_OFFLINE_H
