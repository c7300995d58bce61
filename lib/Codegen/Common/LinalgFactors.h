//===- LinalgFactors.h - The factors in a linalg body -----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LINALGFACTORS_H
#define QOPS_LIB_CODEGEN_COMMON_LINALGFACTORS_H

#include "Contraction.h"

namespace mlir::qops {

/// Matches `value`, in the body of `op`, as a factor: an `f32`, or a byte that
/// is extended to `i32` and may have a zero point subtracted. None if it is
/// neither.
std::optional<Factor> matchFactor(linalg::GenericOp op, Value value);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LINALGFACTORS_H
