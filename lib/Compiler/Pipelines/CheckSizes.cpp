//===- CheckSizes.cpp - The first steps of each pipeline ------------------===//

#include "CheckSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Limits.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/Ops.h"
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

/// Upstream trusts a cast that makes a `?` static, and so reads out of bounds
/// if it is wrong. This checks the size, and takes a slice in its place.
static void checkCast(tensor::CastOp op) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(op.getType());
  if (!from || !to || from.getEncoding() || to.getEncoding() ||
      !from.getElementType().isIntOrIndexOrFloat() ||
      tensor::preservesStaticInformation(to, from) ||
      llvm::is_contained(to.getShape(), 0))
    return;
  TensorBuilder b(op.getLoc(), op);
  Sizes sizes = b.sizes(op.getSource());
  for (auto [dim, size, expected] : llvm::enumerate(sizes, to.getShape())) {
    if (ShapedType::isDynamic(expected) || getConstantIntValue(size))
      continue;
    AssertOp::create(b, b.equal(size, b.index(expected)),
                     CheckMessage::escape(getLocationPrefix(op.getLoc())) +
                         ("'tensor.cast' op source dimension " + Twine(dim) +
                          " is {0}, expected " + Twine(expected))
                             .str(),
                     size);
    size = b.index(expected);
  }
  op.getSourceMutable().assign(b.slice(op.getSource(), sizes));
}

namespace {
struct CheckCastsPass : PassWrapper<CheckCastsPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckCastsPass)

  StringRef getArgument() const override { return "qops-check-casts"; }
  StringRef getDescription() const override {
    return "Check at run time each size that a tensor.cast makes static";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, QopsDialect>();
  }

  void runOnOperation() override { getOperation()->walk(checkCast); }
};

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

std::unique_ptr<Pass> qops::createCheckCastsPass() {
  return std::make_unique<CheckCastsPass>();
}

std::unique_ptr<Pass> qops::createCheckSizesPass() {
  return std::make_unique<CheckSizesPass>();
}
