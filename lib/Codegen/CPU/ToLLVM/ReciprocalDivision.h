//===- ReciprocalDivision.h - Rounding x / s by multiplying -----*- C++ -*-===//
//
// A division takes several times as long as a product, and a product with the
// reciprocal rounds otherwise near a tie. But `x / s` lies between `x * r1` and
// `x * r2`, for reciprocals that are a little too small and too large. Where
// both round to the same integer, so does the quotient. For about one vector in
// 400, and for any with a NaN, they do not, and the division is done after all.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_RECIPROCALDIVISION_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_RECIPROCALDIVISION_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// `x / s` with NaN taken as zero, for a vector `x` and one `s`.
struct Quotient {
  static std::optional<Quotient> match(ScalarBuilder &b, Value value);

  /// `rne(x / s) + offset` in registers of `lanes`, unbounded: an infinity
  /// gives some large integer of its sign. `divide` is for where that is
  /// uncertain.
  SmallVector<Value> round(ScalarBuilder &b, int64_t lanes, Value offset,
                           function_ref<SmallVector<Value>()> divide) const;

  Value x, s;
  /// The ops that compute it, in order.
  SmallVector<Operation *> ops;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_RECIPROCALDIVISION_H
