//===- LoadTime.cpp - What is known once the weights are loaded -----------===//

#include "LoadTime.h"

#include "Regions.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

LoadTimeAnalysis::LoadTimeAnalysis(func::FuncOp function) {
  if (function.isExternal() || !function.isPublic())
    return;
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), kConstantAttrName))
      loadTime.insert(argument);
  if (!loadTime.empty())
    visit(function.front(), /*isConditional=*/false);
}

static bool isMovable(Operation *op) {
  return !op->hasTrait<OpTrait::IsTerminator>() &&
         llvm::none_of(op->getResultTypes(),
                       llvm::IsaPred<BaseMemRefType, VectorType>) &&
         (isMemoryEffectFree(op) || isCheck(op));
}

/// Whether `op` is a `tensor.extract` whose indices are zeros or induction
/// variables that provably stay in bounds.
static bool readsWithinBounds(Operation *op) {
  auto read = dyn_cast<tensor::ExtractOp>(op);
  return read &&
         llvm::equal(read.getIndices(), read.getTensor().getType().getShape(),
                     [](Value index, int64_t size) {
                       scf::ForOp loop = scf::getForInductionVarOwner(index);
                       return loop ? isZeroInteger(loop.getLowerBound()) &&
                                         isConstantIntValue(
                                             loop.getUpperBound(), size)
                                   : isZeroInteger(index) && size > 0;
                     });
}

bool qops::needsNoCheck(Operation *op) {
  auto isDynamic = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped && !shaped.hasStaticShape();
  };
  auto isUnsafe = [&](Operation *nested) {
    auto isVariableIndex = [](Value value) {
      return value.getType().isIndex() && !getConstantIntValue(value);
    };
    bool touchesTensor =
        llvm::any_of(nested->getOperandTypes(), llvm::IsaPred<TensorType>);
    return isCheck(nested) || isa<arith::DivSIOp, arith::RemSIOp>(nested) ||
           llvm::any_of(nested->getOperandTypes(), isDynamic) ||
           llvm::any_of(nested->getResultTypes(), isDynamic) ||
           (touchesTensor && !readsWithinBounds(nested) &&
            llvm::any_of(nested->getOperands(), isVariableIndex));
  };
  return op->hasAttr(kInBoundsAttrName) || !anyOpIn(op, isUnsafe);
}

void LoadTimeAnalysis::visit(Block &block, bool isConditional) {
  for (Operation &op : block) {
    SetVector<Value> used = getValuesUsedBy(&op);
    // A check may move ahead of other checks, but not out of conditional code.
    bool mayMove = !isConditional && (!followsCheck || isCheck(&op));
    bool isKnown =
        isMovable(&op) &&
        llvm::all_of(used,
                     [&](Value value) {
                       return compileTime.contains(value) || isLoadTime(value);
                     }) &&
        (mayMove || needsNoCheck(&op));
    if (!isKnown) {
      followsCheck |= isCheck(&op);
      if (isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::IndexSwitchOp>(op))
        for (Region &region : op.getRegions())
          for (Block &nested : region)
            visit(nested, /*isConditional=*/true);
    } else if (isCheck(&op) || llvm::any_of(used, [&](Value value) {
                 return isLoadTime(value);
               })) {
      loadTime.insert_range(op.getResults());
      ops.push_back(&op);
    } else {
      compileTime.insert_range(op.getResults());
    }
  }
}
