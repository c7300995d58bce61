//===- CommandLine.h - What the compiling tools share -----------*- C++ -*-===//

#ifndef QOPS_COMPILER_COMMANDLINE_H
#define QOPS_COMPILER_COMMANDLINE_H

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"

namespace mlir::qops {

/// The category of a tool's own options, which alone `--help` lists.
llvm::cl::OptionCategory &getToolCategory();

/// Whether the command line has a flag of MLIR's or LLVM's, which watches or
/// changes the compiler.
bool hasUpstreamFlags();

/// The body of `main`: parses the command line, calls `run`, and turns an error
/// into one message and exit code 1. MLIR's flags for printing and timing
/// passes are accepted too.
int runTool(int argc, char **argv, llvm::StringRef overview,
            llvm::function_ref<llvm::Error()> run);

/// Makes `--version` print that of qops too. `runTool` calls this.
void addVersion();

} // namespace mlir::qops

#endif // QOPS_COMPILER_COMMANDLINE_H
