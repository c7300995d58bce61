//===- CheckSizes.cpp - The first step of every pipeline ------------------===//

#include "CheckSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/Limits.h"
#include "qops/Reference/Tensor.h"

using namespace mlir;
using namespace mlir::qops;

static bool haveCountableElements(ValueRange values) {
  return llvm::all_of(values, [](Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return !type || succeeded(verifyElementCount(type.getShape(), [&] {
      return emitError(value.getLoc()) << "a tensor ";
    }));
  });
}

static bool canBeExpanded(arith::ConstantOp op) {
  if (op->use_empty() ||
      !isa<SplatElementsAttr, SparseElementsAttr>(op.getValue()))
    return true;
  auto type = cast<ShapedType>(op.getType());
  size_t width =
      std::max<size_t>(Tensor::getElementSize(type.getElementType()), 1);
  if (type.getNumElements() * width <= kLargestSplatBytes)
    return true;
  op.emitOpError() << "would expand to a " << type << ", expected at most "
                   << (kLargestSplatBytes >> 30) << " GiB; use linalg.fill";
  return false;
}

/// Upstream takes a padding of -2^63 for a `?`, and looks for its operand.
static bool hasItsOperands(tensor::PadOp op) {
  auto isComplete = [](ArrayRef<int64_t> sizes, ValueRange operands) {
    return llvm::count_if(sizes, ShapedType::isDynamic) == llvm::size(operands);
  };
  if (isComplete(op.getStaticLow(), op.getLow()) &&
      isComplete(op.getStaticHigh(), op.getHigh()))
    return true;
  emitError(op.getLoc()) << "a padding is " << ShapedType::kDynamic
                         << ", expected a size";
  return false;
}

namespace {
struct CheckSizesPass : PassWrapper<CheckSizesPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckSizesPass)

  StringRef getArgument() const override { return "qops-check-sizes"; }
  StringRef getDescription() const override {
    return "Refuse tensors that are too large to compile";
  }

  void runOnOperation() override {
    auto isInBounds = [](Operation &op) {
      auto constant = dyn_cast<arith::ConstantOp>(op);
      auto pad = dyn_cast<tensor::PadOp>(op);
      return haveCountableElements(op.getResults()) &&
             (!pad || hasItsOperands(pad)) &&
             (!constant || canBeExpanded(constant));
    };
    WalkResult search = getOperation()->walk([&](Block *block) -> WalkResult {
      return success(haveCountableElements(block->getArguments()) &&
                     llvm::all_of(*block, isInBounds));
    });
    if (search.wasInterrupted())
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace

std::unique_ptr<Pass> qops::createCheckSizesPass() {
  return std::make_unique<CheckSizesPass>();
}
