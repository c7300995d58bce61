//===- CheckSizes.h - The first step of every pipeline ----------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_PIPELINES_CHECKSIZES_H
#define QOPS_LIB_COMPILER_PIPELINES_CHECKSIZES_H

#include "mlir/Pass/Pass.h"

namespace mlir::qops {

/// Holds upstream's ops to the limits of `Limits.h`, as the verifier does ours,
/// so that no later pass overflows on a size or runs out of memory for one.
std::unique_ptr<Pass> createCheckSizesPass();

std::unique_ptr<Pass> createCheckCastsPass();

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_PIPELINES_CHECKSIZES_H
