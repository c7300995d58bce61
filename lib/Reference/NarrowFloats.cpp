//===- NarrowFloats.cpp - Ops on f16 and bf16 tensors ---------------------===//

#include "NarrowFloats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Dialect/IR/Quantization.h"
#include "qops/Numerics/HalfFloats.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

static numerics::HalfFloat getFormat(Type element) {
  return element.isF16() ? numerics::kF16 : numerics::kBF16;
}

FailureOr<Tensor> reference::convertFloats(Evaluator &evaluator,
                                           const Tensor &tensor, Type element) {
  Type source = tensor.getElementType();
  if (source == element)
    return tensor;
  FailureOr<Tensor> result = evaluator.allocate(element, tensor.getShape());
  if (failed(result))
    return failure();
  if (element.isF32())
    llvm::transform(tensor.getElements<uint16_t>(),
                    result->getMutableElements<float>().begin(),
                    [format = getFormat(source)](uint16_t bits) {
                      return format.decode(bits);
                    });
  else
    llvm::transform(
        tensor.getElements<float>(),
        result->getMutableElements<uint16_t>().begin(),
        [format = getFormat(element)](float x) { return format.encode(x); });
  return result;
}

/// Runs a copy of `op` that has `f32` in place of 16-bit floats.
static LogicalResult evaluateInF32(Evaluator &evaluator, Operation *op) {
  Type f32 = Float32Type::get(op->getContext());
  auto inF32 = [&](Value tensor) {
    return cast<ShapedType>(tensor.getType()).clone(f32);
  };
  Block block;
  Operation *copy = op->clone();
  block.push_back(copy);
  Parts operands;
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    FailureOr<Parts> parts = evaluator.flatten(value);
    if (failed(parts))
      return failure();
    Type type = value.getType();
    if (isWidened(operand)) {
      FailureOr<Tensor> wide = convertFloats(evaluator, parts->front(), f32);
      if (failed(wide))
        return failure();
      parts->front() = *wide;
      type = inF32(value);
    }
    copy->setOperand(operand.getOperandNumber(),
                     block.addArgument(type, op->getLoc()));
    llvm::append_range(operands, *parts);
  }
  for (OpResult result : op->getOpResults())
    if (isRounded(result))
      copy->getResult(result.getResultNumber()).setType(inF32(result));

  FailureOr<Parts> results = evaluator.evaluateApart(copy, operands);
  if (failed(results))
    return failure();
  MutableArrayRef<Tensor> parts = *results;
  for (OpResult result : op->getOpResults()) {
    if (isRounded(result)) {
      FailureOr<Tensor> rounded =
          convertFloats(evaluator, parts.front(), getElementTypeOrSelf(result));
      if (failed(rounded))
        return failure();
      parts.front() = *rounded;
    }
    parts = parts.drop_front(getPartTypes(result.getType()).size());
  }
  return evaluator.set(op->getResults(), *results);
}

Outcome reference::evaluateNarrowFloatOp(Evaluator &evaluator, Operation *op) {
  if (convertsFloats(op))
    return evaluateInF32(evaluator, op);
  auto widening = dyn_cast<arith::ExtFOp>(op);
  if (!widening || !isa<TensorType>(widening.getType()) ||
      !isNarrowFloat(widening.getIn().getType()) ||
      !getElementTypeOrSelf(widening.getType()).isF32())
    return std::nullopt;
  FailureOr<Tensor> wide =
      convertFloats(evaluator, evaluator.get(widening.getIn()),
                    getElementTypeOrSelf(widening.getType()));
  return failed(wide) ? failure() : evaluator.set(op->getResults(), *wide);
}
