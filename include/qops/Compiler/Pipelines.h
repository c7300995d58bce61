//===- Pipelines.h - The CPU and CUDA pipelines -----------------*- C++ -*-===//
//
// The two that stop at kernels leave tensors, and any other takes their result.
// After any other, a function takes and returns its boundary tensors as
// dense row-major memrefs, and returns a last `i32` status: 0, or the index of
// a message in the module's `qops.messages`. It never writes to an argument,
// and each result is an allocation of its own that the caller frees. With a
// nonzero status the results are undefined. For CUDA, the memrefs are in device
// memory.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_COMPILER_PIPELINES_H
#define QOPS_COMPILER_PIPELINES_H

#include "mlir/Pass/PassOptions.h"

namespace mlir {
class OpPassManager;

namespace qops {

struct CpuPipelineOptions : PassPipelineOptions<CpuPipelineOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("The CPU to generate code for"),
                             llvm::cl::init("host")};
  Option<bool> emulate{
      *this, "emulate",
      llvm::cl::desc("Keep the target's schedules but spell its instructions "
                     "in portable arithmetic, to test them on any machine"),
      llvm::cl::init(false)};
  Option<bool> remarks{*this, "remarks",
                       llvm::cl::desc("Print the schedule of each contraction"),
                       llvm::cl::init(false)};
};

struct CudaPipelineOptions : PassPipelineOptions<CudaPipelineOptions> {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU to generate code for"),
                           llvm::cl::init("sm_80")};
  Option<bool> dp4a{
      *this, "dp4a",
      llvm::cl::desc("Run every quantized conv on NCHW4 and dp4a"),
      llvm::cl::init(false)};
  Option<bool> reorderSums{
      *this, "reorder-sums",
      llvm::cl::desc(
          "Allow float sums in any order, and so on the tensor cores"),
      llvm::cl::init(false)};
  Option<std::string> tuning{
      *this, "tuning",
      llvm::cl::desc("A file of the schedules that a GPU has chosen")};
};

/// A front end's TOSA or linalg to qops, where it is quantized. Every other
/// pipeline starts with this one.
void buildQopsFromUpstreamPipeline(OpPassManager &pm);

/// qops on tensors to linalg and `qkernel.contract`s, with their schedules.
void buildQopsToCpuKernelsPipeline(OpPassManager &pm,
                                   const CpuPipelineOptions &options);
void buildQopsToGpuKernelsPipeline(OpPassManager &pm,
                                   const CudaPipelineOptions &options);

/// qops on tensors to `scf` and `vector` on planned memory.
void buildQopsToVectorPipeline(OpPassManager &pm,
                               const CpuPipelineOptions &options);

/// qops on tensors to the LLVM dialect, calling the qops runtime.
void buildQopsToLLVMPipeline(OpPassManager &pm,
                             const CpuPipelineOptions &options);

/// qops on tensors to a `gpu.module`, and host code that launches its kernels.
void buildQopsToGpuPipeline(OpPassManager &pm,
                            const CudaPipelineOptions &options);

/// qops on tensors to kernels in NVVM, and host code in the LLVM dialect that
/// calls the qops CUDA runtime.
void buildQopsToNvvmPipeline(OpPassManager &pm,
                             const CudaPipelineOptions &options);

} // namespace qops
} // namespace mlir

#endif // QOPS_COMPILER_PIPELINES_H
