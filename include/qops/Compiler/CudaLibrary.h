//===- CudaLibrary.h - A module for a GPU, ahead of time --------*- C++ -*-===//

#ifndef QOPS_COMPILER_CUDALIBRARY_H
#define QOPS_COMPILER_CUDALIBRARY_H

#include "qops/Compiler/SourceModule.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

/// The kernels of every public function. `CompileOptions` describes the flags.
llvm::Expected<std::string> compileToPtx(SourceModule source,
                                         const CudaChip &chip, bool dp4a,
                                         bool reorderSums = false,
                                         StringRef tuning = {});

/// Every public function, for C.
struct CudaLibrary {
  /// Exported names start with `name`. Parameters take theirs from locations,
  /// or else from `text`, which `source` was parsed from.
  static llvm::Expected<CudaLibrary>
  compile(SourceModule source, const CudaChip &chip, bool dp4a, StringRef name,
          StringRef text, bool reorderSums = false, StringRef tuning = {});

  /// Needs only the CUDA runtime and the C library.
  std::string object;
  std::string header;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_CUDALIBRARY_H
