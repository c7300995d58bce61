//===- OutputNames.h - Names that an output may not have --------*- C++ -*-===//

#ifndef QOPS_FILES_OUTPUTNAMES_H
#define QOPS_FILES_OUTPUTNAMES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace mlir::qops {

/// Refuses a `path` whose extension stands for a well-known format other than
/// that of `extension`, such as ".mlir".
llvm::Error checkExtension(llvm::StringRef path, llvm::StringRef extension);

/// Refuses outputs of which one is an input or another output, by any name.
llvm::Error checkDistinct(llvm::ArrayRef<std::string> outputs,
                          llvm::ArrayRef<std::string> inputs);

} // namespace mlir::qops

#endif // QOPS_FILES_OUTPUTNAMES_H
