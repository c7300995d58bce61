//===- CommandLine.cpp - What the compiling tools share -------------------===//

#include "qops/Compiler/CommandLine.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/Timing.h"
#include "qops/Files/AtomicFile.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

#include <csignal>

using namespace llvm;

cl::OptionCategory &mlir::qops::getToolCategory() {
  static cl::OptionCategory category("qops options");
  return category;
}

bool mlir::qops::hasUpstreamFlags() {
  return any_of(cl::getRegisteredOptions(), [](const auto &entry) {
    return entry.second->getNumOccurrences() != 0 &&
           !is_contained(entry.second->Categories, &getToolCategory());
  });
}

/// LLVM would keep the last value, and drop the others without a word.
static Error refuseRepeatedFlags() {
  for (const auto &[name, option] : cl::getRegisteredOptions())
    if (option->getNumOccurrences() > 1 &&
        option->getNumOccurrencesFlag() != cl::ZeroOrMore &&
        option->getValueExpectedFlag() == cl::ValueRequired &&
        is_contained(option->Categories, &mlir::qops::getToolCategory()))
      return createStringError((name.size() == 1 ? "-" : "--") + name +
                               " is given more than once");
  return Error::success();
}

void mlir::qops::addVersion() {
  cl::AddExtraVersionPrinter(
      [](raw_ostream &os) { os << "qops version " QOPS_VERSION "\n"; });
}

int mlir::qops::runTool(int argc, char **argv, StringRef overview,
                        function_ref<Error()> run) {
  InitLLVM init(argc, argv);
  // A file that outgrows its limit is then a failed write, and not a crash.
  std::signal(SIGXFSZ, SIG_IGN);
  registerAsmPrinterCLOptions();
  registerPassManagerCLOptions();
  registerDefaultTimingManagerCLOptions();
  cl::HideUnrelatedOptions(getToolCategory());
  addVersion();
  cl::ParseCommandLineOptions(argc, argv, overview);
  Error error = refuseRepeatedFlags();
  if (!error)
    error = run();
  error = joinErrors(std::move(error), flushStandardOutput());
  if (!error)
    return 0;
  WithColor::error(errs(), sys::path::filename(argv[0]))
      << toString(std::move(error)) << '\n';
  return 1;
}
