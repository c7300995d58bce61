//===- FreeBuffers.cpp - Freeing each buffer after its last use -----------===//
//
// Upstream's deallocation can follow a buffer through any control flow, but
// takes a dozen passes, and some grow with the square of a function. In most
// modules it is plain who owns each buffer:
//
//   %a = alloc                 %a = alloc
//   %v = subview %a     =>     %v = subview %a
//   (last use of %v)           (last use of %v)
//                              dealloc %a
//
// Only the other modules go to upstream.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "mlir/Conversion/BufferizationToMemRef/BufferizationToMemRef.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "qops/Builders/ScalarBuilder.h"

#include <deque>

namespace mlir::qops {
#define GEN_PASS_DEF_FREEBUFFERSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static bool isBuffer(Value value) {
  return isa<BaseMemRefType>(value.getType());
}

namespace {
/// A buffer that must be freed: an allocation, or the result of an `scf.if`
/// that has taken one over from a branch.
struct Owner {
  Value buffer;
  /// The last op of its block that uses it; null once it has been taken over.
  Operation *lastUse;
  /// If only one branch yields a new buffer: whether that is the first.
  std::optional<bool> onlyIf;
};

class Lifetimes {
public:
  /// Fails unless it is known now who frees each buffer of `function`.
  LogicalResult add(func::FuncOp function);

  void insertDeallocations();

private:
  LogicalResult add(Block &block);
  LogicalResult add(Operation *op);
  LogicalResult addBranchResult(scf::IfOp branch, OpResult result);
  void addOwner(Value buffer, std::optional<bool> onlyIf = std::nullopt);
  void addAlias(Value alias, Value buffer);
  bool mayBeOwnedBy(Block *block, Value buffer) const;

  /// Takes the duty to free `buffer` from `block`, if it is surely there.
  LogicalResult takeFrom(Block *block, Value buffer);

  std::deque<Owner> owners;
  /// The owners whose memory a buffer may be. Null stands for memory that is
  /// not this function's to free.
  DenseMap<Value, SmallVector<Owner *, 1>> sources;
};
} // namespace

void Lifetimes::addOwner(Value buffer, std::optional<bool> onlyIf) {
  owners.push_back({buffer, buffer.getDefiningOp(), onlyIf});
  sources[buffer].push_back(&owners.back());
}

void Lifetimes::addAlias(Value alias, Value buffer) {
  for (Owner *owner : sources.lookup(buffer))
    if (!llvm::is_contained(sources[alias], owner))
      sources[alias].push_back(owner);
}

bool Lifetimes::mayBeOwnedBy(Block *block, Value buffer) const {
  return llvm::any_of(sources.lookup(buffer), [&](Owner *owner) {
    return owner && owner->buffer.getParentBlock() == block;
  });
}

LogicalResult Lifetimes::takeFrom(Block *block, Value buffer) {
  ArrayRef<Owner *> found = sources[buffer];
  return success(found.size() == 1 && mayBeOwnedBy(block, buffer) &&
                 !found.front()->onlyIf &&
                 std::exchange(found.front()->lastUse, nullptr));
}

LogicalResult Lifetimes::addBranchResult(scf::IfOp branch, OpResult result) {
  SmallVector<bool> newSides;
  for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()}) {
    Value buffer = yield.getOperand(result.getResultNumber());
    if (!mayBeOwnedBy(yield->getBlock(), buffer))
      addAlias(result, buffer);
    else if (succeeded(takeFrom(yield->getBlock(), buffer)))
      newSides.push_back(yield == branch.thenYield());
    else
      return failure();
  }
  if (!newSides.empty())
    addOwner(result, newSides.size() == 1 ? std::optional(newSides.front())
                                          : std::nullopt);
  return success();
}

LogicalResult Lifetimes::add(Operation *op) {
  for (Region &region : op->getRegions())
    if (!region.empty() && (!region.hasOneBlock() ||
                            llvm::any_of(region.getArguments(), isBuffer) ||
                            failed(add(region.front()))))
      return failure();
  if (hasEffect<MemoryEffects::Free>(op))
    return failure();
  for (Value operand : llvm::make_filter_range(op->getOperands(), isBuffer))
    for (Owner *owner : sources.lookup(operand))
      if (owner)
        owner->lastUse =
            owner->buffer.getParentBlock()->findAncestorOpInBlock(*op);

  for (OpResult result : llvm::make_filter_range(op->getResults(), isBuffer)) {
    if (isa<memref::AllocOp>(op)) {
      addOwner(result);
    } else if (isa<memref::AllocaOp, memref::GetGlobalOp>(op)) {
      sources[result] = {nullptr};
    } else if (auto view = dyn_cast<ViewLikeOpInterface>(op)) {
      addAlias(result, view.getViewSource());
    } else if (auto choice = dyn_cast<arith::SelectOp>(op)) {
      addAlias(result, choice.getTrueValue());
      addAlias(result, choice.getFalseValue());
    } else if (auto branch = dyn_cast<scf::IfOp>(op);
               !branch || failed(addBranchResult(branch, result))) {
      return failure();
    }
  }
  return success();
}

LogicalResult Lifetimes::add(Block &block) {
  return success(
      llvm::all_of(block, [&](Operation &op) { return succeeded(add(&op)); }));
}

LogicalResult Lifetimes::add(func::FuncOp function) {
  if (function.isExternal())
    return success();
  for (Value argument : function.getArguments())
    sources[argument] = {nullptr};
  if (!function.getBody().hasOneBlock() || failed(add(function.front())))
    return failure();
  return success(llvm::all_of(
      function.front().getTerminator()->getOperands(), [&](Value result) {
        return !isBuffer(result) ||
               succeeded(takeFrom(&function.front(), result));
      }));
}

void Lifetimes::insertDeallocations() {
  for (auto [buffer, lastUse, onlyIf] : llvm::reverse(owners)) {
    if (!lastUse)
      continue;
    ScalarBuilder b(buffer.getLoc(), lastUse);
    if (!lastUse->hasTrait<OpTrait::IsTerminator>())
      b.setInsertionPointAfter(lastUse);
    if (onlyIf) {
      Value isNew = buffer.getDefiningOp<scf::IfOp>().getCondition();
      if (!*onlyIf)
        isNew = b.equal(isNew, b.boolean(false));
      b.setInsertionPointToStart(scf::IfOp::create(b, isNew).thenBlock());
    }
    memref::DeallocOp::create(b, buffer);
  }
}

static OpPassManager getUpstreamSteps() {
  OpPassManager steps(ModuleOp::getOperationName());
  bufferization::buildBufferDeallocationPipeline(steps);
  steps.addNestedPass<func::FuncOp>(
      bufferization::createOptimizeAllocationLivenessPass());
  steps.addPass(createConvertBufferizationToMemRefPass());
  return steps;
}

namespace {
struct FreeBuffersPass : qops::impl::FreeBuffersPassBase<FreeBuffersPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    getUpstreamSteps().getDependentDialects(registry);
  }

  void runOnOperation() override {
    Lifetimes lifetimes;
    if (llvm::all_of(getOperation().getOps<func::FuncOp>(),
                     [&](func::FuncOp function) {
                       return succeeded(lifetimes.add(function));
                     }))
      return lifetimes.insertDeallocations();
    OpPassManager steps = getUpstreamSteps();
    if (failed(runPipeline(steps, getOperation())))
      signalPassFailure();
  }
};
} // namespace
