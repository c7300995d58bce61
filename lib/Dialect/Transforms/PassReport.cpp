//===- PassReport.cpp - What a graph pass tells its user ------------------===//

#include "PassReport.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;

/// A pass cannot ask its manager whether statistics are on, so this reads the
/// command-line flag.
static bool areStatisticsWanted() {
  auto *flag = static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions().lookup("mlir-pass-statistics"));
  return flag && flag->getValue();
}

PassReport::~PassReport() {
  if (!areStatisticsWanted())
    return;
  llvm::errs() << passName << "\n";
  for (const auto &[statistic, amount] : counts)
    llvm::errs() << llvm::formatv("  (S) {0,4} {1}\n", amount, statistic);
}

void PassReport::remark(Operation *op, const Twine &message) {
  count("ops left alone");
  // `Operation::emitRemark` would also print the op, scales and all.
  if (remarks)
    emitRemark(op->getLoc()) << "'" << op->getName() << "' op " << message;
}

void PassReport::warn(Operation *op, const Twine &message) {
  count("ops left alone");
  emitWarning(op->getLoc()) << "'" << op->getName() << "' op " << message;
}
