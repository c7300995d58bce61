//===- ControlFlowOps.cpp - Calls, branches, loops and assertions ---------===//

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "Evaluator.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

// Each of these gives the parts of the op's results.

static FailureOr<Parts> run(Evaluator &evaluator, func::CallOp op) {
  FailureOr<Parts> arguments = evaluator.flatten(op.getOperands());
  if (failed(arguments))
    return failure();
  return evaluator.call(SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                            op, op.getCalleeAttr()),
                        std::move(*arguments));
}

static FailureOr<Parts> run(Evaluator &evaluator, cf::AssertOp op) {
  if (!evaluator.getScalar(op.getArg()))
    return evaluator.fail("failed: {0}", op.getMsg());
  return Parts();
}

static FailureOr<Parts> run(Evaluator &evaluator, AssertOp op) {
  if (evaluator.getScalar(op.getCondition()))
    return Parts();
  return evaluator.fail("failed: {0}",
                        getCheckMessage(op).format([&](Value value) {
                          return evaluator.getScalar(value);
                        }));
}

static FailureOr<Parts> run(Evaluator &evaluator, scf::IfOp op) {
  Region &region = evaluator.getScalar(op.getCondition()) ? op.getThenRegion()
                                                          : op.getElseRegion();
  return region.empty() ? Parts() : evaluator.evaluate(region.front(), {});
}

static FailureOr<Parts> run(Evaluator &evaluator, scf::IndexSwitchOp op) {
  int64_t selector = evaluator.getInteger(op.getArg());
  for (auto [value, region] : llvm::zip(op.getCases(), op.getCaseRegions()))
    if (value == selector)
      return evaluator.evaluate(region.front(), {});
  return evaluator.evaluate(op.getDefaultBlock(), {});
}

static FailureOr<Parts> run(Evaluator &evaluator, scf::ForOp op) {
  // One more bit holds signed and unsigned bounds alike, and a second the step
  // past the end.
  unsigned width = getBitWidth(op.getInductionVar().getType());
  auto widen = [&](Value bound) {
    APInt bits(width, evaluator.getScalar(bound));
    return op.getUnsignedCmp() ? bits.zext(width + 2) : bits.sext(width + 2);
  };
  APInt end = widen(op.getUpperBound()), step = widen(op.getStep());
  if (!step.isStrictlyPositive())
    return evaluator.fail("step is {0}, expected at least 1",
                          step.getSExtValue());

  FailureOr<Parts> carried = evaluator.take(op.getInitArgs());
  for (APInt i = widen(op.getLowerBound()); succeeded(carried) && i.slt(end);
       i += step) {
    evaluator.setScalar(op.getInductionVar(), i.trunc(width).getZExtValue());
    FailureOr<Parts> counter = evaluator.flatten(op.getInductionVar());
    if (failed(counter))
      return failure();
    carried->insert(carried->begin(), counter->front());
    carried = evaluator.evaluate(*op.getBody(), std::move(*carried));
  }
  return carried;
}

static FailureOr<Parts> run(Evaluator &evaluator, scf::WhileOp op) {
  FailureOr<Parts> carried = evaluator.flatten(op.getInits());
  while (succeeded(carried)) {
    carried = evaluator.evaluate(*op.getBeforeBody(), std::move(*carried));
    if (failed(carried))
      break;
    bool continues = loadElement(carried->front(), 0);
    carried->erase(carried->begin());
    if (!continues)
      break;
    carried = evaluator.evaluate(*op.getAfterBody(), std::move(*carried));
  }
  return carried;
}

Outcome reference::evaluateControlFlowOp(Evaluator &evaluator, Operation *op) {
  // One condition picks a whole tensor, whatever the other's shape.
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && isa<TensorType>(select.getType()) &&
      select.getCondition().getType().isInteger(1)) {
    FailureOr<Parts> chosen = evaluator.flatten(
        evaluator.getScalar(select.getCondition()) ? select.getTrueValue()
                                                   : select.getFalseValue());
    return failed(chosen) ? failure()
                          : evaluator.set(op->getResults(), *chosen);
  }
  return TypeSwitch<Operation *, Outcome>(op)
      .Case<func::CallOp, AssertOp, cf::AssertOp, scf::IfOp, scf::IndexSwitchOp,
            scf::ForOp, scf::WhileOp>([&](auto typed) {
        FailureOr<Parts> results = run(evaluator, typed);
        return failed(results) ? failure()
                               : evaluator.set(op->getResults(), *results);
      })
      .Default(Outcome());
}
