//===- PipelineText.cpp - Parsing a pass pipeline -------------------------===//

#include "PipelineText.h"

#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassRegistry.h"
#include "qops/Compiler/Registration.h"
#include "llvm/Support/MemoryBuffer.h"

#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;

/// What the process writes to standard error while `work` runs.
static std::string captureStandardError(function_ref<void()> work) {
  static std::mutex mutex;
  std::scoped_lock<std::mutex> lock(mutex);
  int original = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  int file = original < 0 ? -1 : memfd_create("qops", MFD_CLOEXEC);
  bool isCaptured = file >= 0 && dup2(file, STDERR_FILENO) >= 0;
  work();
  std::string text;
  if (isCaptured) {
    dup2(original, STDERR_FILENO);
    if (auto contents = llvm::MemoryBuffer::getOpenFile(file, "", -1))
      text = (*contents)->getBuffer();
  }
  for (int descriptor : {original, file})
    if (descriptor >= 0)
      close(descriptor);
  return text;
}

llvm::Error qops::addTextualPipeline(OpPassManager &passes,
                                     StringRef pipeline) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    registerAllPasses();
    registerPasses();
  });

  // Taken literally, that anchor would run the passes on inner modules only.
  pipeline = pipeline.trim();
  if (pipeline.ends_with(")") && pipeline.consume_front("builtin.module("))
    pipeline = pipeline.drop_back();

  std::string problem;
  llvm::raw_string_ostream os(problem);
  bool isParsed = false;
  // LLVM's option parsers say what is wrong with a value there, and nowhere
  // else.
  std::string printed = captureStandardError(
      [&] { isParsed = succeeded(parsePassPipeline(pipeline, passes, os)); });
  if (isParsed) {
    // There was no error, so another thread wrote this text.
    llvm::errs() << printed;
    return llvm::Error::success();
  }
  // They begin with the name of the program, which may be empty.
  StringRef cause = printed;
  if (size_t start = cause.find("for the -"); start != StringRef::npos)
    cause = cause.substr(start);
  return llvm::createStringError("bad pass pipeline: " + cause +
                                 StringRef(problem).trim());
}
