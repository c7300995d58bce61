//===- ElementwiseOps.cpp - Relu and add ----------------------------------===//

#include "Results.h"
#include "Shapes.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

static LogicalResult relu(Evaluator &evaluator, ReluOp op) {
  Operand input(evaluator, op.getInput());
  FailureOr<Tensor> result =
      evaluator.allocate(input.data.getElementType(), input.getShape());
  if (failed(result))
    return failure();
  for (int64_t i : llvm::seq(result->getNumElements())) {
    if (input.isFloat())
      result->getMutableElements<float>()[i] =
          activate(input.getReal(i), Activation::Relu);
    else
      storeElement(
          *result, i,
          std::max(input.getCode(i), input.params.ofSlice().zeroPoint));
  }
  return evaluator.setLike(op, op.getInput(), *result);
}

static LogicalResult add(Evaluator &evaluator, AddOp op) {
  FailureOr<Shape> shape = broadcast(evaluator, op.getLhs(), op.getRhs());
  if (failed(shape))
    return failure();
  Operand a(evaluator, op.getLhs()), b(evaluator, op.getRhs());
  View inA = View::broadcasting(a.getShape(), shape->size());
  View inB = View::broadcasting(b.getShape(), shape->size());
  AffineParams ofA = a.params.ofSlice();
  return setResult(evaluator, op, *shape, [&](int64_t position, float sy) {
    int64_t i = inA.atOrdinal(position, *shape);
    int64_t j = inB.atOrdinal(position, *shape);
    if (a.isFloat())
      return a.getReal(i) + b.getReal(j);
    return std::fma(static_cast<float>(a.getCode(i) - ofA.zeroPoint),
                    ofA.scale / sy, b.rescale(j, sy));
  });
}

Outcome reference::evaluateElementwiseOp(Evaluator &evaluator, Operation *op) {
  if (auto reluOp = dyn_cast<ReluOp>(op))
    return relu(evaluator, reluOp);
  if (auto addOp = dyn_cast<AddOp>(op))
    return add(evaluator, addOp);
  return std::nullopt;
}
