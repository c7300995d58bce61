//===- ReciprocalDivision.h - Rounding x / s by multiplying -----*- C++ -*-===//
//
// A division takes several times as long as a multiply, but multiplying by the
// reciprocal can round differently near a tie. However, `x / s` lies between `x
// * r1` and `x * r2`, for reciprocals that are a little too small and too
// large. If both round to the same integer, so does the quotient. For about one
// vector in 400, and for any with a NaN, they do not, and the code falls back
// to dividing.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_RECIPROCALDIVISION_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_RECIPROCALDIVISION_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// `x / s` with NaN taken as zero, for a vector `x` and one `s`.
struct Quotient {
  static std::optional<Quotient> match(ScalarBuilder &b, Value value);

  /// `x / s`, rounded to nearest even, plus `offset`, in registers of `lanes`.
  /// It is not clamped: an infinity gives some large integer of its sign.
  /// `divide` emits the fallback.
  SmallVector<Value> round(ScalarBuilder &b, int64_t lanes, Value offset,
                           function_ref<SmallVector<Value>()> divide) const;

  Value x, s;
  /// The ops that compute it, in order.
  SmallVector<Operation *> ops;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_RECIPROCALDIVISION_H
