//===- Passes.h - Conversions out of qops -----------------------*- C++ -*-===//

#ifndef QOPS_CONVERSION_PASSES_H
#define QOPS_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "qops/Dialect/IR/StepAttributes.h"

namespace mlir::qops {

/// How lowered code reports what only the data can show to be wrong.
enum class ErrorMode { Assert, Values, Status, None };

/// The module attribute that holds the message of each status.
constexpr StringLiteral kMessagesAttrName = "qops.messages";

/// The work of `--qops-assert-to-status`.
LogicalResult convertAssertsToStatus(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qops/Conversion/Passes.h.inc"

} // namespace mlir::qops

#endif // QOPS_CONVERSION_PASSES_H
