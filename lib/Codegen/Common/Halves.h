//===- Halves.h - Floats that fit 16 bits -----------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_HALVES_H
#define QOPS_LIB_CODEGEN_COMMON_HALVES_H

#include "mlir/IR/Value.h"

namespace mlir::qops {

/// Whether every element of the `f32` `tensor` is known to be exact in `half`.
bool holdsOnlyHalves(Value tensor, Type half);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_HALVES_H
