//===- Tuner.h - Letting a GPU choose its schedules -------------*- C++ -*-===//

#ifndef QOPS_COMPILER_TUNER_H
#define QOPS_COMPILER_TUNER_H

#include "qops/Compiler/CompileOptions.h"
#include "qops/Compiler/SourceModule.h"

namespace mlir::qops {

/// Times the best few schedules of each layer of `source` that the tuning file
/// of `options` lacks, and adds the fastest to that file, a layer at a time. It
/// reports its progress on standard error.
llvm::Error tuneLayers(const SourceModule &source, CompileOptions options);

} // namespace mlir::qops

#endif // QOPS_COMPILER_TUNER_H
