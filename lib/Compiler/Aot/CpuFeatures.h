//===- CpuFeatures.h - How a library detects a CPU's features ---*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_AOT_CPUFEATURES_H
#define QOPS_LIB_COMPILER_AOT_CPUFEATURES_H

#include "qops/Runtime/Cpu/Library.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::qops {

/// By LLVM's name for it; null if the table lacks it.
const QopsFeatureDescription *findCpuFeature(llvm::StringRef name);

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_AOT_CPUFEATURES_H
