//===- qops-opt.cpp - mlir-opt with the qops dialect and passes -----------===//
//
// ## `qops-opt`
//
// This is `mlir-opt` with the qops dialect, [passes](#passes) and
// [pipelines](#pipelines). It takes all the same flags, such as
// `--pass-pipeline`, `--emit-bytecode`, `--split-input-file` and
// `--verify-diagnostics`.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qops/Compiler/CommandLine.h"
#include "qops/Compiler/Registration.h"
#include "qops/Files/AtomicFile.h"
#include "qops/Files/OutputNames.h"
#include "qops/Files/Text.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

#include <csignal>

using namespace llvm;

/// Upstream's driver takes no byte order mark.
static Expected<std::unique_ptr<MemoryBuffer>> readFile(StringRef path) {
  std::string problem, storage;
  std::unique_ptr<MemoryBuffer> file = mlir::openInputFile(path, &problem);
  if (!file)
    return createStringError(problem);
  StringRef name = file->getBufferIdentifier();
  Expected<StringRef> text =
      mlir::qops::decodeText(file->getBuffer(), name, storage);
  if (!text)
    return text.takeError();
  if (text->data() == file->getBufferStart())
    return file;
  return MemoryBuffer::getMemBufferCopy(*text, name);
}

/// Prints the error, if there is one, and gives the exit code.
static int finish(Error error) {
  int code = error ? EXIT_FAILURE : EXIT_SUCCESS;
  logAllUnhandledErrors(std::move(error), errs(), "error: ");
  return code;
}

extern "C" int qopsOptMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::qops::registerEverything(registry);
  // Tests mix our passes with upstream ones, as they would in mlir-opt.
  mlir::registerAllPasses();
  mlir::qops::addVersion();
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "qops optimizer driver\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses() ||
      (input == "-" && output == "-" && sys::Process::StandardInIsUserInput()))
    return mlir::asMainReturnCode(
        mlir::MlirOptMain(argc, argv, input, output, registry));

  InitLLVM crashHandlers(argc, argv);
  // A file that outgrows its limit is then a failed write, and not a crash.
  std::signal(SIGXFSZ, SIG_IGN);
  if (Error error = mlir::qops::checkExtension(
          output, config.shouldEmitBytecode() ? ".mlirbc" : ".mlir"))
    return finish(std::move(error));
  Expected<std::unique_ptr<MemoryBuffer>> source = readFile(input);
  if (!source)
    return finish(source.takeError());
  // Upstream's driver deletes the output file when a pass fails, even if that
  // is also the input. So the result is kept until it is whole.
  std::string result;
  raw_string_ostream kept(result);
  raw_ostream &os = output == "-" ? static_cast<raw_ostream &>(outs()) : kept;
  if (mlir::failed(mlir::MlirOptMain(os, std::move(*source), registry, config)))
    return EXIT_FAILURE;
  if (output == "-")
    return finish(mlir::qops::flushStandardOutput());
  return finish(mlir::qops::writeFileOrDevice(
      output, [&](raw_ostream &file) { file << result; }));
}
