//===- Pipelines.h - The CPU pipeline ---------------------------*- C++ -*-===//
//
// After either pipeline a function takes and returns its boundary tensors as
// dense row-major memrefs, and returns a last `i32` status: 0, or the index of
// a message in the module's `qops.messages`. It never writes to an argument,
// and each result is an allocation of its own that the caller frees. With a
// nonzero status the results are undefined.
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
};

/// qops on tensors to `scf` and `vector` on planned memory.
void buildQopsToVectorPipeline(OpPassManager &pm,
                               const CpuPipelineOptions &options);

/// qops on tensors to the LLVM dialect, calling the qops runtime.
void buildQopsToLLVMPipeline(OpPassManager &pm,
                             const CpuPipelineOptions &options);

} // namespace qops
} // namespace mlir

#endif // QOPS_COMPILER_PIPELINES_H
