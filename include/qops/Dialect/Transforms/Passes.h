//===- Passes.h - The graph passes ------------------------------*- C++ -*-===//
//
// Passes from qops to qops. Each works alone on any valid module and is
// idempotent. Passes.td shows them at work.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_TRANSFORMS_PASSES_H
#define QOPS_DIALECT_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "qops/Dialect/IR/Types.h"

namespace mlir::qops {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "qops/Dialect/Transforms/Passes.h.inc"

} // namespace mlir::qops

#endif // QOPS_DIALECT_TRANSFORMS_PASSES_H
