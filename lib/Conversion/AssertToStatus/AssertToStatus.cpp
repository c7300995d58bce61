//===- AssertToStatus.cpp - Failed assertions as a result -----------------===//
//
// What follows a check moves into the branch where it held, and every region on
// the way out yields one more value, the status:
//
//   cf.assert %ok, "bad index"        %r:2 = scf.if %ok {
//   %y = ...                    =>      %y = ...
//   return %y                           scf.yield %y, %c0
//                                     } else {
//                                       scf.yield %undefined, %c1
//                                     }
//                                     return %r#0, %r#1
//
// Later passes take time in proportion to the depth of each op, so a function
// on buffers with many checks branches to one failing exit instead.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "qops/Builders/ScalarBuilder.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/StepAttributes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_ASSERTTOSTATUSPASS
#include "qops/Conversion/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

constexpr size_t kMostNestedGuards = 16;

namespace {
class StatusThreader {
public:
  explicit StatusThreader(ModuleOp module)
      : module(module), symbols(module),
        b(module.getLoc(), module.getContext()) {}

  LogicalResult run();

private:
  bool gainsStatus(StringRef symbol) const {
    auto function = symbols.lookup<func::FuncOp>(symbol);
    return function && !function.isExternal() && !infallible.contains(function);
  }

  bool canFail(Operation *op) const;
  void numberSharedChecks(func::FuncOp function);
  int64_t getStatusOf(Operation *check);
  Value resolveStatus(func::CallOp call);
  void passValues(Operation *check);
  Value getUndefined(Type type);
  void guardRest(Block::iterator first, Value isOk, Value status);
  Block *addFailingExit(Block &block);
  Operation *appendStatusResult(Operation *op);
  FailureOr<Value> threadOp(Operation *op);
  LogicalResult threadBlock(Block &block, Value incoming = {});

  ModuleOp module;
  SymbolTable symbols;
  ScalarBuilder b;
  SmallVector<Attribute> messages;
  /// The first position of each of `messages`.
  DenseMap<Attribute, int64_t> statuses;
  /// The shared functions that need no status.
  DenseSet<Operation *> infallible;
  /// For each of the others, the messages of its checks.
  DenseMap<Operation *, SmallVector<Attribute>> sharedMessages;
  /// The negative statuses of those checks.
  DenseMap<Operation *, int64_t> sharedStatuses;
};

struct AssertToStatusPass
    : qops::impl::AssertToStatusPassBase<AssertToStatusPass> {
  void runOnOperation() override {
    if (failed(convertAssertsToStatus(getOperation())))
      signalPassFailure();
  }
};
} // namespace

bool StatusThreader::canFail(Operation *op) const {
  return op
      ->walk([&](Operation *nested) {
        auto call = dyn_cast<func::CallOp>(nested);
        return isCheck(nested) || (call && gainsStatus(call.getCallee()))
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

void StatusThreader::numberSharedChecks(func::FuncOp function) {
  if (!canFail(function))
    infallible.insert(function);
  function.walk([&](Operation *op) {
    if (!isCheck(op))
      return;
    SmallVector<Attribute> &own = sharedMessages[function];
    own.push_back(b.getStringAttr(getCheckMessage(op).text));
    sharedStatuses[op] = -static_cast<int64_t>(own.size());
  });
}

int64_t StatusThreader::getStatusOf(Operation *check) {
  if (int64_t status = sharedStatuses.lookup(check))
    return status;
  Attribute message = b.getStringAttr(getCheckMessage(check).text);
  auto [entry, isNew] = statuses.try_emplace(message, messages.size());
  if (isNew)
    messages.push_back(message);
  return entry->second;
}

/// The status that `call` has returned, as a position among all messages.
Value StatusThreader::resolveStatus(func::CallOp call) {
  Value status = call.getResults().back();
  auto found = sharedMessages.find(symbols.lookup(call.getCallee()));
  if (found == sharedMessages.end())
    return status;
  ArrayRef<Attribute> texts = found->second;
  auto given = dyn_cast_if_present<ArrayAttr>(
      call->removeDiscardableAttr(kCheckMessagesAttrName));
  if (given && given.size() == texts.size())
    texts = given.getValue();
  Value last = b.i32(static_cast<int64_t>(messages.size()) - 1);
  llvm::append_range(messages, texts);
  return b.select(b.less(status, b.i32(0)), b.sub(last, status), status);
}

/// Hands the runtime the values of the message, if `check` fails.
void StatusThreader::passValues(Operation *check) {
  constexpr StringLiteral kCallee = "qopsSetCheckValues";
  CheckMessage message = getCheckMessage(check);
  if (message.values.empty())
    return;
  b.when(b.equal(check->getOperand(0), b.boolean(false)), [&] {
    SmallVector<Value> words = emitCheckValues(b, message);
    if (!symbols.lookup(kCallee)) {
      auto callee = func::FuncOp::create(
          module.getLoc(), kCallee,
          b.getFunctionType(ValueRange(words).getTypes(), {}));
      callee.setPrivate();
      symbols.insert(callee);
    }
    func::CallOp::create(b, kCallee, TypeRange(), words);
  });
}

/// Bufferization knows `tensor.empty`, but not a poison tensor.
Value StatusThreader::getUndefined(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor::EmptyOp::create(
        b, tensor, SmallVector<Value>(tensor.getNumDynamicDims(), b.index(0)));
  if (type.isIntOrIndexOrFloat())
    return b.constant(type, 0);
  return ub::PoisonOp::create(b, type);
}

/// Runs the ops from `first` to the terminator only if `isOk`. The terminator's
/// last operand, the status, is otherwise `status`.
void StatusThreader::guardRest(Block::iterator first, Value isOk,
                               Value status) {
  Block *block = first->getBlock();
  Operation *terminator = block->getTerminator();
  auto guard = scf::IfOp::create(b, terminator->getOperandTypes(), isOk,
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  guard.thenBlock()->getOperations().splice(guard.thenBlock()->end(),
                                            block->getOperations(), first,
                                            terminator->getIterator());
  b.setInsertionPointToEnd(guard.thenBlock());
  scf::YieldOp::create(b, terminator->getOperands());

  // A value from before the check is as good as any, and a loop's bufferization
  // wants its own. The condition of an `scf.while` must become false.
  b.setInsertionPointToEnd(guard.elseBlock());
  SmallVector<Value> onFailure;
  for (OpOperand &operand : terminator->getOpOperands().drop_back()) {
    auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
    onFailure.push_back(loop ? loop.getRegionIterArg(operand.getOperandNumber())
                             : getUndefined(operand.get().getType()));
  }
  onFailure.push_back(status);
  scf::YieldOp::create(b, onFailure);
  terminator->setOperands(guard.getResults());
}

/// A block that returns its argument as the status of `block`'s function.
Block *StatusThreader::addFailingExit(Block &block) {
  Block *exit = b.createBlock(block.getParent(), block.getParent()->end(),
                              b.getI32Type(), b.getLoc());
  SmallVector<Value> results;
  for (Value result : block.getTerminator()->getOperands().drop_back())
    results.push_back(getUndefined(result.getType()));
  results.push_back(exit->getArgument(0));
  func::ReturnOp::create(b, results);
  return exit;
}

static bool isFunctionOnBuffers(Block &block) {
  return isa<func::FuncOp>(block.getParentOp()) &&
         llvm::none_of(block, [](Operation &op) {
           return llvm::any_of(op.getOperandTypes(), llvm::IsaPred<TensorType>);
         });
}

/// Rebuilds `op` with one more result. A loop also carries it, from 0.
Operation *StatusThreader::appendStatusResult(Operation *op) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  state.addTypes(b.getI32Type());
  bool isLoop = isa<scf::ForOp, scf::WhileOp>(op);
  if (isLoop)
    state.addOperands(b.i32(0));
  for (Region &region : op->getRegions()) {
    if (region.empty())
      scf::IfOp::ensureTerminator(region, b, op->getLoc());
    if (isLoop)
      region.addArgument(b.getI32Type(), op->getLoc());
    state.addRegion()->takeBody(region);
  }
  Operation *extended = b.create(state);
  op->replaceAllUsesWith(extended->getResults().drop_back());
  op->erase();
  return extended;
}

/// Returns the status of `op`, a call or an op with regions.
FailureOr<Value> StatusThreader::threadOp(Operation *op) {
  if (!isa<func::CallOp, scf::ForOp, scf::WhileOp, scf::IfOp,
           scf::IndexSwitchOp, scf::ExecuteRegionOp>(op))
    return op->emitOpError() << "holds a run-time check, but cannot pass a "
                                "status on; expected sequential scf ops";
  op = appendStatusResult(op);
  for (Region &region : op->getRegions()) {
    // An `scf.for` cannot stop early, so it idles through what is left.
    Value incoming =
        isa<scf::ForOp>(op) ? region.getArguments().back() : Value();
    if (auto loop = dyn_cast<scf::WhileOp>(op);
        loop && &region == &loop.getBefore())
      incoming = region.getArguments().back();
    if (!region.hasOneBlock())
      return op->emitOpError() << "holds a run-time check among several "
                                  "blocks; expected structured control flow";
    if (failed(threadBlock(region.front(), incoming)))
      return failure();
  }
  return op->getResults().back();
}

/// Makes the terminator pass on the block's status. With `incoming`, the block
/// does nothing unless that is 0.
LogicalResult StatusThreader::threadBlock(Block &block, Value incoming) {
  Operation *terminator = block.getTerminator();
  b.setLoc(terminator->getLoc());
  b.setInsertionPoint(terminator);
  terminator->insertOperands(terminator->getNumOperands(), b.i32(0));

  SmallVector<Operation *> fallible;
  for (Operation &op : block)
    if (canFail(&op))
      fallible.push_back(&op);
  // Statuses are numbered in program order, but guards nest from the inside.
  for (Operation *op : fallible)
    if (isCheck(op))
      getStatusOf(op);

  Block *exit =
      fallible.size() > kMostNestedGuards && isFunctionOnBuffers(block)
          ? addFailingExit(block)
          : nullptr;
  auto guard = [&](Block::iterator rest, Value isOk, Value status) {
    if (!exit)
      return guardRest(rest, isOk, status);
    Block *onSuccess = block.splitBlock(rest);
    b.setInsertionPointToEnd(&block);
    cf::CondBranchOp::create(b, isOk, onSuccess, ValueRange(), exit, status);
  };
  for (Operation *op : llvm::reverse(fallible)) {
    Block::iterator rest = std::next(op->getIterator());
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    if (isCheck(op)) {
      passValues(op);
      guard(rest, op->getOperand(0), b.i32(getStatusOf(op)));
      sharedStatuses.erase(op);
      op->erase();
      continue;
    }
    FailureOr<Value> status = threadOp(op);
    if (failed(status))
      return failure();
    b.setInsertionPoint(&block, rest);
    Value isOk = b.equal(*status, b.i32(0));
    auto call = status->getDefiningOp<func::CallOp>();
    guard(rest, isOk, call ? resolveStatus(call) : *status);
  }
  if (incoming) {
    Block::iterator first = block.begin();
    b.setInsertionPoint(&block, first);
    guardRest(first, b.equal(incoming, b.i32(0)), incoming);
  }
  return success();
}

LogicalResult StatusThreader::run() {
  if (module->hasAttr(kMessagesAttrName))
    return module.emitError() << "this module already returns statuses; lower "
                                 "it with errors=assert to compile it further";
  messages.push_back(b.getStringAttr("success"));
  statuses.try_emplace(messages.front(), 0);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPrivate() && function->hasAttr(kSharedAttrName))
      numberSharedChecks(function);
  WalkResult escapes = module.walk([&](func::ConstantOp op) {
    return gainsStatus(op.getValue())
               ? WalkResult(op.emitOpError() << "takes the address of a "
                                                "function that gains a status")
               : WalkResult::advance();
  });
  if (escapes.wasInterrupted())
    return failure();

  for (auto function : module.getOps<func::FuncOp>()) {
    if (!gainsStatus(function.getName()))
      continue;
    for (Block *original :
         llvm::to_vector(llvm::make_pointer_range(function.getBody()))) {
      Block &block = *original;
      if (isa<func::ReturnOp>(block.getTerminator())) {
        if (failed(threadBlock(block)))
          return failure();
      } else if (llvm::any_of(block,
                              [&](Operation &op) { return canFail(&op); })) {
        return block.getTerminator()->emitOpError()
               << "follows a run-time check; expected structured control flow";
      }
    }
    if (failed(function.insertResult(function.getNumResults(), b.getI32Type(),
                                     {})))
      return failure();
  }
  module->setAttr(kMessagesAttrName, b.getArrayAttr(messages));
  return success();
}

LogicalResult qops::convertAssertsToStatus(ModuleOp module) {
  return StatusThreader(module).run();
}
