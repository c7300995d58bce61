//===- Verify.h - qops-run --verify -----------------------------*- C++ -*-===//

#ifndef QOPS_TOOLS_QOPS_RUN_VERIFY_H
#define QOPS_TOOLS_QOPS_RUN_VERIFY_H

#include "qops/Compiler/Executable.h"

namespace mlir::qops {

/// Compares `outputs`, which `options` gave on `inputs`, with the reference's.
/// Prints how well they agree, or fails naming the first op that differs.
///
/// Values must have the same bits, or both be NaN. If there is a `tolerance`,
/// a float that follows from a float sum may be off by that times the tensor's
/// largest value, and an integer by 1.
llvm::Error verifyOutputs(raw_ostream &os, const SourceModule &source,
                          const CompileOptions &options,
                          ArrayRef<ArrayView> inputs,
                          ArrayRef<OwnedArray> outputs,
                          std::optional<double> tolerance);

} // namespace mlir::qops

#endif // QOPS_TOOLS_QOPS_RUN_VERIFY_H
