//===- ExpandMath.h - Functions as plain arithmetic -------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_EXPANDMATH_H
#define QOPS_LIB_CODEGEN_COMMON_EXPANDMATH_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// The formula for the op `name`, such as `math.exp`, of an `f32` or a vector
/// of them. It is for kernels, which are emitted after `--qops-expand-math`.
Value emitFunction(ScalarBuilder &b, StringRef name, Value x);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_EXPANDMATH_H
