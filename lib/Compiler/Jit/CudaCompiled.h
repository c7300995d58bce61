//===- CudaCompiled.h - What tuning needs of the CUDA targets ---*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_JIT_CUDACOMPILED_H
#define QOPS_LIB_COMPILER_JIT_CUDACOMPILED_H

#include "qops/Compiler/Executable.h"
#include "qops/Runtime/Cuda/Driver.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {

llvm::Error toError(const cuda::Failure &failure);

/// That of `cuda` or of `cuda-sim`.
cuda::Driver &getCudaDriver(StringRef target);

/// Also refuses `cuda` on a machine that cannot run it, before any compiling.
llvm::Expected<CudaChip> chooseChip(const CompileOptions &options);

/// Of the device that tuning runs on.
llvm::Expected<std::string> getDeviceName(const CompileOptions &options);

/// Queues `count` calls of a CUDA function, and drops their results. So no
/// event lies between their kernels. Every tensor must be on the device.
llvm::Error queueCalls(const Executable &executable, const Prepared &prepared,
                       ArrayRef<ArrayView> inputs, const Placement &placement,
                       int count);

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_CUDACOMPILED_H
