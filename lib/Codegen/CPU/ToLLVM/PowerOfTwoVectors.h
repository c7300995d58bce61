//===- PowerOfTwoVectors.h - Splitting other lengths ------------*- C++ -*-===//
//
// LLVM scalarizes a vector whose length is not a power of two wherever it is
// live across basic blocks, which makes a loop many times slower. So such a
// value is passed in pieces: 48 lanes as 32 and 16.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_POWEROFTWOVECTORS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_POWEROFTWOVECTORS_H

#include "mlir/IR/Operation.h"

namespace mlir::qops {

/// Splits each such result of an `scf.for` or `scf.if` under `root`.
LogicalResult splitIntoPowersOfTwo(Operation *root);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_POWEROFTWOVECTORS_H
