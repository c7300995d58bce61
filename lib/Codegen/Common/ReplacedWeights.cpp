//===- ReplacedWeights.cpp - Weights that have been packed ----------------===//

#include "ReplacedWeights.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/StepAttributes.h"
#include "qops/Dialect/IR/UnusedBlobs.h"

using namespace mlir;
using namespace mlir::qops;

/// Only a search of the module shows that no other op holds the same bytes, so
/// this many are freed at a time.
constexpr size_t kBytesPerSearch = 16 << 20;

ReplacedWeights::ReplacedWeights(ModuleOp module, bool releasesBytes)
    : module(module),
      // A foreign op is out of the module meanwhile, and may hold any bytes.
      releasesBytes(releasesBytes &&
                    llvm::none_of(module.getOps(), [](Operation &op) {
                      return op.hasAttr(kForeignAttrName);
                    })) {}

void ReplacedWeights::erase(Value weights) {
  Operation *op = weights.getDefiningOp();
  if (!op || !op->use_empty())
    return;
  if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)) {
    Value source = op->getOperand(0);
    op->erase();
    return erase(source);
  }
  Attribute constant;
  if (!matchPattern(op, m_Constant(&constant)))
    return;
  op->erase();
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    erasedBytes += resource.getData().size();
  if (releasesBytes && erasedBytes >= kBytesPerSearch) {
    releaseUnusedBlobs(module);
    erasedBytes = 0;
  }
}
