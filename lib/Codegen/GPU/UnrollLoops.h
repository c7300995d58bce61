//===- UnrollLoops.h - Several loads in flight ------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_UNROLLLOOPS_H
#define QOPS_LIB_CODEGEN_GPU_UNROLLLOOPS_H

#include "mlir/IR/Operation.h"

namespace mlir::qops {

/// Unrolls the innermost loops under `root`, which is a launch or in one, so
/// that the loads of several steps are in flight together.
void unrollLoops(Operation *root);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_UNROLLLOOPS_H
