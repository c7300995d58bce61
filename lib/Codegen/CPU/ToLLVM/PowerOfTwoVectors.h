//===- PowerOfTwoVectors.h - Splitting other lengths ------------*- C++ -*-===//
//
// LLVM keeps a vector whose length is no power of two in scalars wherever it
// crosses from one block to the next, which makes a loop many times slower. So
// it crosses in pieces: 48 lanes as 32 and 16.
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
