//===- Verify.h - qops-run --verify -----------------------------*- C++ -*-===//

#ifndef QOPS_TOOLS_QOPS_RUN_VERIFY_H
#define QOPS_TOOLS_QOPS_RUN_VERIFY_H

#include "qops/Compiler/Executable.h"

namespace mlir::qops {

/// Compares `outputs`, which `options` gave on `inputs`, with the reference's.
/// Prints how well they agree, or fails naming the first op that differs.
///
/// Values must be equal, unless they follow from a float sum. Then a float may
/// be off by `tolerance` times the tensor's largest value, and an integer by 1.
llvm::Error verifyOutputs(raw_ostream &os, const SourceModule &source,
                          const CompileOptions &options,
                          ArrayRef<ArrayView> inputs,
                          ArrayRef<OwnedArray> outputs, double tolerance);

} // namespace mlir::qops

#endif // QOPS_TOOLS_QOPS_RUN_VERIFY_H
