//===- PipelineText.h - Parsing a pass pipeline -----------------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_SOURCE_PIPELINETEXT_H
#define QOPS_LIB_COMPILER_SOURCE_PIPELINETEXT_H

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Error.h"

namespace mlir::qops {

/// Adds passes, ours or upstream's, that are written as for `--pass-pipeline`.
llvm::Error addTextualPipeline(OpPassManager &passes, StringRef pipeline);

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_SOURCE_PIPELINETEXT_H
