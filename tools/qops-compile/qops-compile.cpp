//===- qops-compile.cpp - Compiles a module ahead of time -----------------===//

#include "qops/Compiler/Assembly.h"
#include "qops/Compiler/CommandLine.h"

using namespace llvm;
using namespace mlir::qops;

static Error compile(StringRef inputPath, StringRef target,
                     StringRef outputPath) {
  if (outputPath != "-" && !outputPath.ends_with(".s"))
    return createStringError(
        "cannot write '" + outputPath +
        "': the only kind of output is assembly, so give "
        "a name that ends in .s, or - for standard output");
  Expected<SourceModule> source = SourceModule::parseFile(inputPath);
  if (!source)
    return source.takeError();
  auto assembly = compileToAssembly(std::move(*source), target);
  if (!assembly)
    return assembly.takeError();
  return writeToOutput(outputPath, [&](raw_ostream &os) {
    os << *assembly;
    return Error::success();
  });
}

int main(int argc, char **argv) {
  cl::cat category(getToolCategory());
  cl::opt<std::string> input(cl::Positional, cl::Required,
                             cl::desc("FILE.mlir"), category);
  cl::opt<std::string> output("o", cl::Required, cl::value_desc("OUT.s"),
                              cl::desc("The file to write, or -"), category);
  cl::opt<std::string> target("target", cl::init("host"),
                              cl::desc("The CPU to generate code for"),
                              category);
  return runTool(argc, argv, "Compiles a qops module to assembly\n",
                 [&] { return compile(input, target, output); });
}
