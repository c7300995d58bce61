//===- Folding.h - The steps of --qops-fold-params --------------*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_FOLD_FOLDING_H
#define QOPS_LIB_DIALECT_TRANSFORMS_FOLD_FOLDING_H

#include "Dialect/Transforms/PassReport.h"
#include "Provenance.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qops {

/// One round of every step. Rounds repeat until one changes nothing, and only
/// the rewrites that this last round declined become remarks.
struct FoldRound {
  void didChange(StringRef statistic) {
    report.count(statistic);
    hasChanged = true;
  }

  void decline(Operation *op, const Twine &reason) {
    declined.try_emplace(op, reason.str());
  }

  Provenance &provenance;
  PassReport &report;
  bool hasChanged = false;
  llvm::MapVector<Operation *, std::string> declined = {};
};

// The steps may leave dead ops behind, and make no remarks on those.

/// Replaces ops on constants with their results.
void foldConstants(func::FuncOp function, FoldRound &round);

/// Moves constant parameters into types.
void makeTypesStatic(func::FuncOp function, FoldRound &round);

/// Removes ops that change nothing, or that their producer can do.
void removeRedundantOps(func::FuncOp function, FoldRound &round);

/// Drops a bias of zeros, and makes a float one an integer where that is exact.
void foldBiases(func::FuncOp function, FoldRound &round);

/// Moves the input's zero point into the bias.
void foldZeroPoints(func::FuncOp function, FoldRound &round);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_FOLD_FOLDING_H
