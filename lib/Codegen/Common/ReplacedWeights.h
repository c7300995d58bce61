//===- ReplacedWeights.h - Weights that have been packed --------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_REPLACEDWEIGHTS_H
#define QOPS_LIB_CODEGEN_COMMON_REPLACEDWEIGHTS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qops {

/// Gets rid of the originals while a pass packs weights, so that a model is
/// never in memory in both forms.
class ReplacedWeights {
public:
  /// `releasesBytes` is the pass's option `release-weights`.
  ReplacedWeights(ModuleOp module, bool releasesBytes);

  /// Erases the constant that `weights` is or is a view of, if nothing uses it.
  void erase(Value weights);

private:
  ModuleOp module;
  bool releasesBytes;
  size_t erasedBytes = 0;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_REPLACEDWEIGHTS_H
