//===- CpuLibrary.h - A module for CPUs, ahead of time ----------*- C++ -*-===//

#ifndef QOPS_COMPILER_CPULIBRARY_H
#define QOPS_COMPILER_CPULIBRARY_H

#include "qops/Compiler/SourceModule.h"

namespace mlir::qops {

/// Every public function, for C.
struct CpuLibrary {
  struct Options {
    /// Of one architecture, in any order. This machine need not run them.
    std::vector<std::string> targets;
    /// Holds the weights packed, however much larger that makes the library.
    bool prepack = false;
  };

  /// Exported names start with `name`. Parameters take theirs from locations,
  /// or else from `text`, which `source` was parsed from.
  static llvm::Expected<CpuLibrary> compile(SourceModule source,
                                            const Options &options,
                                            StringRef name, StringRef text);

  std::string triple;
  /// Together they need only the CPU runtime and the C library.
  std::vector<std::string> objects;
  /// The symbols that the header declares.
  std::vector<std::string> exports;
  std::string header;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_CPULIBRARY_H
