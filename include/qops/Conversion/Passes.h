//===- Passes.h - Conversions out of qops -----------------------*- C++ -*-===//

#ifndef QOPS_CONVERSION_PASSES_H
#define QOPS_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::qops {

/// How lowered code reports what only the data can show to be wrong.
enum class ErrorMode { Assert, Values, Status, None };

/// The module attribute that holds the message of each status.
constexpr StringLiteral kMessagesAttrName = "qops.messages";

/// Marks a `linalg.generic` that sums `x - zx` or `(x - zx) * (w - zw)`, whose
/// zero points lie in the range of their bytes, so that the differences fit 16
/// bits.
constexpr StringLiteral kByteZeroPointsAttrName = "qops.byte_zero_points";

/// The work of `--qops-assert-to-status`.
LogicalResult convertAssertsToStatus(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qops/Conversion/Passes.h.inc"

} // namespace mlir::qops

#endif // QOPS_CONVERSION_PASSES_H
