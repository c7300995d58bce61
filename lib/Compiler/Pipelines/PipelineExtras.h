//===- PipelineExtras.h - What only our back ends ask for -------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_PIPELINES_PIPELINEEXTRAS_H
#define QOPS_LIB_COMPILER_PIPELINES_PIPELINEEXTRAS_H

#include "qops/Compiler/Pipelines.h"

namespace mlir::qops {

class TuningFile;

/// These are not options of the public pipeline, whose users could not call
/// the code that they give.
struct CpuExtras {
  /// Times each kernel; see Profile.h.
  bool profile = false;
  /// Add dry runs, and pack large weights in prepare functions; see Library.h.
  bool addDryRuns = false, liftWeights = false;
  /// Without an arena, each temporary can have guard pages; see GuardedHeap.h.
  bool useArena = true;
  /// Pass the values of a failed check to the runtime; see CheckValues.h.
  bool keepCheckValues = false;
  /// Free weights as they are packed. The module must be its context's only
  /// one.
  bool releaseWeights = false;
};

/// As in `CpuExtras`.
struct CudaExtras {
  bool keepCheckValues = false, releaseWeights = false;
  /// Stands for the option `tuning`, whose file may change meanwhile.
  std::shared_ptr<const TuningFile> tuning{};
};

/// `buildQopsToLLVMPipeline`, with extras.
void buildCpuPipeline(OpPassManager &pm, const CpuPipelineOptions &options,
                      const CpuExtras &extras);

/// `buildQopsToNvvmPipeline`, with extras.
void buildCudaPipeline(OpPassManager &pm, const CudaPipelineOptions &options,
                       const CudaExtras &extras);

/// The start of that pipeline, up to contractions with no schedules yet.
void buildGpuContractionsPipeline(OpPassManager &pm,
                                  const CudaPipelineOptions &options);

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_PIPELINES_PIPELINEEXTRAS_H
