//===- CudaModule.h - From qops to PTX and its host code --------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_NATIVE_CUDAMODULE_H
#define QOPS_LIB_COMPILER_NATIVE_CUDAMODULE_H

#include "NativeModule.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

class TuningFile;

struct CudaModule {
  /// Runs the CUDA pipeline; see `CudaPipelineOptions` for the flags. `tuning`
  /// may be null.
  static llvm::Expected<CudaModule>
  lower(SourceModule source, const CudaChip &chip, bool dp4a, bool reorderSums,
        std::shared_ptr<const TuningFile> tuning);

  /// For any CPU of this machine's architecture. It calls the functions of
  /// CudaRuntime/Symbols.h, and has no weights of its own.
  NativeModule host;

  std::string ptx;
  /// The kernels' names, by the numbers that the host code launches.
  std::vector<std::string> kernels;
  /// What `qopsCudaGetConstants` gives a copy of.
  std::vector<char> constants;
  /// What each value of `qopsCudaGetStatus` means.
  std::vector<std::string> deviceMessages;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_NATIVE_CUDAMODULE_H
