//===- Interpreter.cpp - The reference interpreter ------------------------===//

#include "qops/Reference/Interpreter.h"

#include "Evaluator.h"
#include "qops/Dialect/IR/Quantization.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

static LogicalResult checkArguments(Evaluator &evaluator, TypeRange types,
                                    ArrayRef<Tensor> arguments) {
  SmallVector<Type> parts;
  for (Type type : types) {
    if (!canHold(type))
      return evaluator.fail("takes a {0}, which the reference cannot hold",
                            type);
    llvm::append_range(parts, getPartTypes(type));
  }
  if (arguments.size() != parts.size())
    return evaluator.fail("is given {0} inputs, expected {1}", arguments.size(),
                          parts.size());
  for (auto [i, argument, type] : llvm::enumerate(arguments, parts))
    if (llvm::Error error = argument.conformTo(type).takeError())
      return evaluator.fail("input {0} {1}", i, toString(std::move(error)));
  return success();
}

/// Checks `arguments`, runs `body`, and parts the results from the arguments,
/// the IR's constants and each other.
static llvm::Expected<Parts>
runOn(Operation *op, TypeRange types, ArrayRef<Tensor> arguments,
      OpObserver observer, function_ref<FailureOr<Parts>(Evaluator &)> body) {
  Run run{observer, /*error=*/{}};
  FailureOr<Parts> results = failure();
  if (Evaluator evaluator(run, op);
      succeeded(checkArguments(evaluator, types, arguments)))
    results = body(evaluator);
  if (failed(results))
    return llvm::createStringError(run.error);
  for (Tensor &result : *results)
    if (!result.isSoleOwner())
      if (llvm::Error error = result.clone().moveInto(result))
        return llvm::createStringError("a result " +
                                       toString(std::move(error)));
  return std::move(*results);
}

llvm::Expected<SmallVector<Tensor>> qops::interpret(func::FuncOp function,
                                                    ArrayRef<Tensor> arguments,
                                                    OpObserver observer) {
  return runOn(function, function.getArgumentTypes(), arguments, observer,
               [&](Evaluator &evaluator) {
                 return evaluator.call(function, Parts(arguments));
               });
}

llvm::Expected<SmallVector<Tensor>> qops::evaluate(Operation *op,
                                                   ArrayRef<Tensor> operands) {
  return runOn(op, op->getOperandTypes(), operands, /*observer=*/nullptr,
               [&](Evaluator &evaluator) -> FailureOr<Parts> {
                 if (failed(evaluator.set(op->getOperands(), operands)) ||
                     failed(evaluator.evaluate(op)))
                   return failure();
                 return evaluator.flatten(op->getResults());
               });
}
