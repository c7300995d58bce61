//===- WideMath.h - Functions of f32, computed in f64 -----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_WIDEMATH_H
#define QOPS_LIB_CODEGEN_COMMON_WIDEMATH_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::qops {

/// Expands powers, `arith.remf`, and the trigonometric and hyperbolic functions
/// and their inverses, on `f32` and narrower floats.
void populateWideMathPatterns(RewritePatternSet &patterns);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_WIDEMATH_H
