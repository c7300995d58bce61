//===- Import.h - Reading a model in MLIR or ONNX ---------------*- C++ -*-===//

#ifndef QOPS_COMPILER_IMPORT_H
#define QOPS_COMPILER_IMPORT_H

#include "qops/Compiler/SourceModule.h"

namespace mlir::qops {

inline bool isOnnx(StringRef path) {
  return path.ends_with_insensitive(".onnx");
}

/// Parses the file at `path`, through qops-import if it is ONNX. Only then may
/// there be `sizes`, each like `batch=1`, to fix symbolic sizes of its inputs.
llvm::Expected<SourceModule> readModel(StringRef path,
                                       ArrayRef<std::string> sizes = {});

} // namespace mlir::qops

#endif // QOPS_COMPILER_IMPORT_H
