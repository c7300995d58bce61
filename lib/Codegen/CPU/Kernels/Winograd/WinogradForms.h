//===- WinogradForms.h - Winograd's algorithm in integers -------*- C++ -*-===//
//
// F(m x m, 3x3) gets a tile of m x m results from (m + 2)^2 products, where the
// direct conv takes 9 m^2. With `d` the inputs under the tile and `g` a filter,
//
//   4 * results = A (sum over channels of (G g G') .* (B d B') ./ (n n')) A'
//
// All values are integers, and both operands of a product fit 16 bits. The
// divisors `n` are odd, so they have inverses modulo 2^32. The factor of 4 has
// none: the results are exact as long as four times a result fits 32 bits.
//
// F(4x4) evaluates at 0, 1, -1, 2, -1/2 and infinity. The usual -2 in place of
// -1/2 would make that factor 64.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADFORMS_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADFORMS_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// The height and width of a filter.
constexpr int64_t kWinogradTaps = 3;

struct WinogradForm {
  static ArrayRef<WinogradForm> getAll();

  /// The side of a tile of inputs, or of products.
  int64_t getSide() const { return tile + kWinogradTaps - 1; }
  int64_t getPoints() const { return getSide() * getSide(); }
  /// The most sums of a tile that are held, if each row of points is
  /// transformed as soon as it is summed.
  int64_t countHeldPoints() const { return (getSide() - 1) * tile + getSide(); }

  /// The inverse, modulo 2^32, of the divisor of each point's product.
  SmallVector<int32_t> getInverses() const;

  using Transform = SmallVector<Value> (*)(ScalarBuilder &, ArrayRef<Value>);

  /// The side of a tile of results.
  int64_t tile;
  /// These multiply a column vector by `B` and by `A`.
  Transform transformInputs, transformSums;
  /// `G`, row by row, and `n`.
  ArrayRef<int16_t> weightTransform, divisors;
  /// The vector ops to transform one tile, for a vector of input channels and
  /// for a vector of output channels.
  double inputOps, resultOps;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADFORMS_H
