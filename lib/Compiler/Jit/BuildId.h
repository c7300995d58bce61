//===- BuildId.h - Which build of the compiler is running -------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_JIT_BUILDID_H
#define QOPS_LIB_COMPILER_JIT_BUILDID_H

#include <string>

namespace mlir::qops {

/// Bytes that differ between any two builds of qops, MLIR or LLVM. They come
/// from the code in memory: its files may since have been replaced.
const std::string &getBuildId();

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_BUILDID_H
