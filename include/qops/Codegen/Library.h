//===- Library.h - Passes used only for CPU libraries -----------*- C++ -*-===//

#ifndef QOPS_CODEGEN_LIBRARY_H
#define QOPS_CODEGEN_LIBRARY_H

#include "mlir/Pass/Pass.h"

namespace mlir::qops {

/// On a module: for each function, the values of the weights that
/// `createLiftWeightsPass` turned into arguments.
constexpr llvm::StringLiteral kLiftedAttrName = "qops.lifted";

/// Turns the large constant weights of each public function into last arguments
/// that are `qops.constant`. Packed weights can be several times larger, and
/// differ from target to target, so a library holds these and packs on loading.
std::unique_ptr<Pass> createLiftWeightsPass();

inline std::string getDryRunName(StringRef function) {
  return ("qops.dry." + function).str();
}

/// Gives each public function on buffers a "dry run": a copy that reads and
/// writes no data. It checks the same sizes, allocates and frees the same bytes
/// in the same order, and returns the same buffers. A function gets no dry run
/// if any of that depends on data. Both versions pass each allocation to
/// `qopsKeep`, so that no later pass removes one.
std::unique_ptr<Pass> createAddDryRunsPass();

} // namespace mlir::qops

#endif // QOPS_CODEGEN_LIBRARY_H
