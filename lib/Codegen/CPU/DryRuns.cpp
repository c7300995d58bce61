//===- DryRuns.cpp - A function's allocations, without its work -----------===//
//
// In a copy of the function, what is read from memory becomes an unknown value,
// and what is written is dropped, as are the checks of unknown values:
//
//   %n = dim %x                      %n = dim %x
//   assert %n > 0                    assert %n > 0
//   %y = alloc(%n)            =>     %y = alloc(%n)
//   assert (load %scale) > 0         return %y
//   forall { ... store %y }
//   return %y
//
// The copy is kept if no unknown value outlives the removal of dead code.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/DeallocHelper.h"
#include "Codegen/Common/Regions.h"
#include "Codegen/PassDialects.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qops/Codegen/Library.h"
#include "qops/Dialect/IR/Checks.h"

using namespace mlir;
using namespace mlir::qops;

constexpr StringLiteral kKeepName = "qopsKeep";

using UnknownOp = UnrealizedConversionCastOp;

static bool isUnknown(Operation *op) {
  return isa<UnknownOp>(op) && op->getNumOperands() == 0;
}

/// Keeps each allocation from being removed, and drops its alignment padding so
/// that it asks for its exact size: only then can a result be known to fit the
/// caller's memory. The runtime aligns the buffers itself.
static void pinAllocations(func::FuncOp function) {
  function.walk([](memref::AllocOp op) {
    op.setAlignment(1);
    ImplicitLocOpBuilder b(op.getLoc(), op->getBlock(), ++op->getIterator());
    Value address = memref::ExtractAlignedPointerAsIndexOp::create(b, op);
    func::CallOp::create(b, kKeepName, TypeRange(), address);
  });
}

static bool takesTable(OpOperand &use) {
  auto reshape = dyn_cast<memref::ReshapeOp>(use.getOwner());
  return reshape ? &use == &reshape.getShapeMutable()
                 : callsDeallocHelper(use.getOwner());
}

/// The uses that access the contents of `buffer`, looking through casts.
static SmallVector<OpOperand *> getContentUses(Value buffer) {
  SmallVector<OpOperand *> accesses;
  for (OpOperand &use : buffer.getUses()) {
    if (auto cast = dyn_cast<memref::CastOp>(use.getOwner()))
      accesses.append(getContentUses(cast));
    else if (!isa<memref::DeallocOp, memref::ExtractAlignedPointerAsIndexOp>(
                 use.getOwner()))
      accesses.push_back(&use);
  }
  return accesses;
}

/// A reshape's sizes and the deallocation helper's addresses are passed in
/// small buffers, which a dry run must keep. Moves those to the stack, and
/// returns the ops that use them.
static DenseSet<Operation *> moveTablesToStack(func::FuncOp function) {
  DenseSet<Operation *> users;
  function.walk([&](Operation *op) {
    if (!isa<memref::AllocOp, memref::ViewOp>(op))
      return;
    auto type = cast<MemRefType>(op->getResult(0).getType());
    SmallVector<OpOperand *> accesses = getContentUses(op->getResult(0));
    auto isPlain = [](OpOperand *use) {
      return takesTable(*use) ||
             isa<memref::LoadOp, memref::StoreOp>(use->getOwner());
    };
    if (!type.hasStaticShape() || !llvm::all_of(accesses, isPlain) ||
        llvm::none_of(llvm::make_pointee_range(accesses), takesTable))
      return;
    auto b =
        ImplicitLocOpBuilder::atBlockBegin(op->getLoc(), &function.front());
    Value table = memref::AllocaOp::create(b, type);
    for (OpOperand *use : accesses) {
      use->set(b.createOrFold<memref::CastOp>(use->get().getType(), table));
      users.insert(use->getOwner());
    }
  });
  return users;
}

static bool touchesData(Operation *op) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return call.getCallee() != kKeepName;
  if (op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
      op->hasTrait<OpTrait::IsTerminator>() || isCheck(op) ||
      isa<memref::AllocOp, memref::AllocaOp, memref::DeallocOp, func::FuncOp>(
          op))
    return false;
  return isa<memref::ReshapeOp>(op) || !isMemoryEffectFree(op);
}

static void forgetData(func::FuncOp function) {
  DenseSet<Operation *> kept = moveTablesToStack(function);
  function.walk([&](Operation *op) {
    if (!touchesData(op) || kept.contains(op))
      return;
    OpBuilder b(op);
    if (op->getNumResults() != 0)
      op->replaceAllUsesWith(UnknownOp::create(
          b, op->getLoc(), op->getResultTypes(), ValueRange()));
    op->erase();
  });
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    OpBuilder b(result.getOwner());
    Type type = result.get().getType();
    if (type.isIntOrIndexOrFloat())
      result.set(
          arith::ConstantOp::create(b, function.getLoc(), b.getZeroAttr(type)));
  }
}

/// Erases the checks that depend on an unknown value, or that are in a loop
/// that allocates nothing.
static void dropDataChecks(func::FuncOp function) {
  DenseSet<Value> unknown;
  auto isKnown = [&](auto values) {
    return llvm::none_of(values,
                         [&](Value value) { return unknown.contains(value); });
  };
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == function ||
        (isKnown(getValuesUsedBy(op)) && !anyOpIn(op, isUnknown)))
      return;
    unknown.insert_range(op->getResults());
    for (Region &region : op->getRegions())
      unknown.insert_range(region.getArguments());
  });
  function.walk([&](Operation *op) {
    if (!isCheck(op))
      return;
    bool stays = isKnown(op->getOperands());
    for (Operation *parent = op->getParentOp(); parent != function;
         parent = parent->getParentOp())
      stays &= isKnown(parent->getOperands()) &&
               (isa<scf::IfOp>(parent) ||
                anyOpIn(parent, llvm::IsaPred<memref::AllocOp>));
    if (!stays)
      op->erase();
  });
}

/// Null if `function` cannot have a dry run.
static OwningOpRef<func::FuncOp>
createDryRun(func::FuncOp function, const SymbolTable &symbols,
             const FrozenRewritePatternSet &patterns) {
  // A function that could not be inlined has allocations of its own. A shared
  // kernel has none.
  if (!function.getBody().hasOneBlock() ||
      anyOpIn(function, [&](Operation *op) {
        auto call = dyn_cast<func::CallOp>(op);
        auto callee = call ? symbols.lookup<func::FuncOp>(call.getCallee())
                           : func::FuncOp();
        return callee && !callee.isExternal() &&
               !callee->hasAttr(kSharedAttrName) && !callsDeallocHelper(op);
      }))
    return nullptr;
  OwningOpRef<func::FuncOp> dry = function.clone();
  dry->setName(getDryRunName(function.getName()));
  forgetData(*dry);
  (void)applyPatternsGreedily(dry->getBody(), patterns);
  dropDataChecks(*dry);
  (void)applyPatternsGreedily(dry->getBody(), patterns);
  return anyOpIn(*dry, isUnknown) ? nullptr : std::move(dry);
}

namespace {
struct AddDryRunsPass : PassWrapper<AddDryRunsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AddDryRunsPass)

  void runOnOperation() override {
    ModuleOp module = getOperation();
    MLIRContext *context = &getContext();
    // These patterns remove unused results of loops and branches.
    RewritePatternSet patterns(context);
    scf::ForOp::getCanonicalizationPatterns(patterns, context);
    scf::IfOp::getCanonicalizationPatterns(patterns, context);
    scf::WhileOp::getCanonicalizationPatterns(patterns, context);
    FrozenRewritePatternSet frozen(std::move(patterns));

    SymbolTable symbols(module);
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    Builder b(context);
    auto keep = func::FuncOp::create(module.getLoc(), kKeepName,
                                     b.getFunctionType(b.getIndexType(), {}));
    keep.setPrivate();
    symbols.insert(keep);
    for (func::FuncOp function : functions) {
      pinAllocations(function);
      if (function.isPublic())
        if (auto dry = createDryRun(function, symbols, frozen))
          symbols.insert(dry.release());
    }
  }
};
} // namespace

std::unique_ptr<Pass> qops::createAddDryRunsPass() {
  return std::make_unique<AddDryRunsPass>();
}
