//===- Evaluator.cpp - The state of one running function ------------------===//

#include "Evaluator.h"

#include "NarrowFloats.h"
#include "Operands.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/SubChannel.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

/// Keeps runaway recursion from overflowing the host's stack.
constexpr unsigned kDeepestCall = 256;

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

LogicalResult Evaluator::failWith(StringRef message) {
  if (!run.error.empty())
    return failure();
  llvm::raw_string_ostream os(run.error);
  os << getLocationPrefix(current->getLoc()) << "'" << current->getName()
     << "' op " << message;
  return failure();
}

LogicalResult Evaluator::expectShape(StringRef subject,
                                     ArrayRef<int64_t> actual,
                                     ArrayRef<int64_t> expected) {
  if (llvm::equal(actual, expected, mayBeEqual))
    return success();
  return fail("{0} has dimensions {1}, expected {2}", subject,
              formatShape(actual), formatShape(expected));
}

FailureOr<Tensor> Evaluator::check(llvm::Expected<Tensor> tensor,
                                   StringRef subject) {
  if (!tensor)
    return fail("{0} {1}", subject, toString(tensor.takeError()));
  return std::move(*tensor);
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

FailureOr<Tensor> Evaluator::allocate(Type elementType,
                                      ArrayRef<int64_t> shape) {
  return check(Tensor::allocate(elementType, shape));
}

FailureOr<Parts> Evaluator::flatten(ValueRange values) {
  Parts parts;
  for (Value value : values) {
    if (isa<TensorType>(value.getType())) {
      llvm::append_range(parts, tensors.at(value));
      continue;
    }
    FailureOr<Tensor> scalar = allocate(value.getType(), {});
    if (failed(scalar))
      return failure();
    storeElement(*scalar, 0, getScalar(value));
    parts.push_back(*scalar);
  }
  return parts;
}

FailureOr<Parts> Evaluator::take(ValueRange values) {
  FailureOr<Parts> parts = flatten(values);
  for (Value value : values)
    if (usesLeft.lookup(value) == 1)
      tensors.erase(value);
  return parts;
}

FailureOr<Tensor> Evaluator::getWritable(Value value) {
  const Tensor &tensor = tensors.at(value).front();
  if (usesLeft.lookup(value) == 1 && tensor.isSoleOwner())
    return tensor;
  return check(tensor.clone());
}

Shape Evaluator::getShape(Value value) const {
  Shape shape(get(value).getShape());
  if (auto rowwise = dyn_cast<RowwiseType>(getElementTypeOrSelf(value)))
    shape.back() =
        (shape.back() - rowwise.getTrailerBytes()) * rowwise.getCodesPerByte();
  if (auto blocked = dyn_cast<BlockedType>(getElementTypeOrSelf(value))) {
    shape.back() = cast<ShapedType>(value.getType())
                       .getDimSize(blocked.getAxis(shape.size()));
    if (blocked.getIsTransposed())
      std::swap(shape[0], shape[1]);
  }
  return shape;
}

int64_t Evaluator::getInteger(OpFoldResult value) const {
  if (auto attribute = dyn_cast<Attribute>(value))
    return cast<IntegerAttr>(attribute).getValue().getSExtValue();
  auto scalar = cast<Value>(value);
  return llvm::SignExtend64(getScalar(scalar), getBitWidth(scalar.getType()));
}

LogicalResult Evaluator::set(ValueRange values, ArrayRef<Tensor> parts,
                             StringRef subject) {
  for (Value value : values) {
    Parts own;
    for (Type type : getPartTypes(value.getType())) {
      FailureOr<Tensor> part =
          check(parts.consume_front().conformTo(type), subject);
      if (failed(part))
        return failure();
      own.push_back(*part);
    }
    if (!isa<TensorType>(value.getType())) {
      setScalar(value, loadElement(own.front(), 0));
      continue;
    }
    tensors[value] = std::move(own);
    if (value.getParentBlock() &&
        !value.isUsedOutsideOfBlock(value.getParentBlock()))
      usesLeft[value] = value.getNumUses();
  }
  return success();
}

LogicalResult Evaluator::setLike(Operation *op, Value model,
                                 const Tensor &elements) {
  Parts parts = getParts(model);
  parts.front() = elements;
  return set(op->getResults(), parts);
}

void Evaluator::release(ValueRange operands) {
  for (Value operand : operands)
    if (auto uses = usesLeft.find(operand);
        uses != usesLeft.end() && --uses->second == 0)
      tensors.erase(operand);
}

//===----------------------------------------------------------------------===//
// Ops, blocks and calls
//===----------------------------------------------------------------------===//

LogicalResult Evaluator::applyKernels(Operation *op,
                                      ArrayRef<ScalarKernel> opKernels) {
  SmallVector<Bits, 3> arguments;
  auto apply = [&](const ScalarKernel &kernel) -> FailureOr<Bits> {
    if (std::optional<Bits> bits = kernel(arguments))
      return *bits;
    return fail("divides by zero");
  };

  if (!isa<TensorType>(op->getResult(0).getType())) {
    for (Value operand : op->getOperands())
      arguments.push_back(getScalar(operand));
    for (auto [result, kernel] : llvm::zip(op->getResults(), opKernels)) {
      FailureOr<Bits> bits = apply(kernel);
      if (failed(bits))
        return failure();
      setScalar(result, *bits);
    }
    return success();
  }

  FailureOr<Parts> operands = flatten(op->getOperands());
  if (failed(operands))
    return failure();
  ArrayRef<int64_t> shape = operands->back().getShape();
  for (auto [value, operand] : llvm::zip(op->getOperands(), *operands))
    if (isa<TensorType>(value.getType()) &&
        failed(expectShape("operand", operand.getShape(), shape)))
      return failure();
  arguments.resize(operands->size());
  for (auto [result, kernel] : llvm::zip(op->getResults(), opKernels)) {
    FailureOr<Tensor> tensor = allocate(getStoredType(result), shape);
    if (failed(tensor))
      return failure();
    for (int64_t i : llvm::seq(tensor->getNumElements())) {
      for (auto [argument, operand] : llvm::zip(arguments, *operands))
        argument = loadElement(operand, operand.getRank() == 0 ? 0 : i);
      FailureOr<Bits> bits = apply(kernel);
      if (failed(bits))
        return failure();
      storeElement(*tensor, i, *bits);
    }
    if (failed(set(result, *tensor)))
      return failure();
  }
  return success();
}

LogicalResult Evaluator::dispatch(Operation *op) {
  if (auto known = kernels.find(op); known != kernels.end())
    return applyKernels(op, known->second);

  for (Type type : op->getResultTypes())
    if (!canHold(type))
      return fail("has a result of type {0}, which the reference cannot hold",
                  type);
  if (llvm::any_of(op->getOperandTypes(), [](Type type) {
        return SubChannelTensor::of(type).has_value();
      }))
    return fail("uses a sub-channel type, expected --qops-pack-sub-channel to "
                "have run");
  if (Outcome outcome = evaluateNarrowFloatOp(*this, op))
    return *outcome;
  if (isa<ComputeOpInterface>(op) && failed(checkOperands(*this, op)))
    return failure();
  for (auto family :
       {evaluateControlFlowOp, evaluateBlockOp, evaluateQuantizeOp,
        evaluateWeightedOp, evaluateElementwiseOp, evaluatePoolOp,
        evaluateShapeOp, evaluateEmbeddingOp, evaluateCacheOp,
        evaluateAttentionOp})
    if (Outcome outcome = family(*this, op))
      return *outcome;

  // The remaining ops see a value as its first part.
  if (!isa<tensor::DimOp>(op) &&
      (llvm::any_of(op->getOperandTypes(), isWrapped) ||
       llvm::any_of(op->getResultTypes(), isWrapped)))
    return fail(
        "cannot use a !qops.dynamic, !qops.rowwise or !qops.blocked tensor");
  for (auto family : {evaluateTensorOp, evaluateLinalgOp})
    if (Outcome outcome = family(*this, op))
      return *outcome;
  SmallVector<ScalarKernel, 1> found = getScalarKernels(op);
  if (found.empty())
    return fail("is not known to the reference interpreter");
  return applyKernels(op, kernels[op] = std::move(found));
}

LogicalResult Evaluator::evaluate(Operation *op) {
  llvm::SaveAndRestore subject(current, op);
  if (failed(dispatch(op)))
    return failure();
  if (run.observer &&
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>)) {
    FailureOr<Parts> results = flatten(op->getResults());
    if (failed(results))
      return failure();
    run.observer(op, *results);
  }
  return success();
}

FailureOr<Parts> Evaluator::evaluateApart(Operation *op,
                                          ArrayRef<Tensor> operands) {
  Evaluator apart(run, op);
  if (failed(apart.set(op->getOperands(), operands)) ||
      failed(apart.dispatch(op)))
    return failure();
  return apart.flatten(op->getResults());
}

LogicalResult Evaluator::evaluateBody(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (failed(evaluate(&op)))
      return failure();
    release(op.getOperands());
  }
  return success();
}

FailureOr<Parts> Evaluator::evaluate(Block &block, Parts arguments) {
  if (failed(set(block.getArguments(), arguments, "argument")))
    return failure();
  arguments.clear();
  if (failed(evaluateBody(block)))
    return failure();
  ValueRange yielded = block.getTerminator()->getOperands();
  FailureOr<Parts> results = flatten(yielded);
  release(yielded);
  return results;
}

FailureOr<Parts> Evaluator::call(func::FuncOp function, Parts arguments) {
  if (function.isExternal())
    return fail("needs the body of @{0}", function.getSymName());
  if (run.callDepth == kDeepestCall)
    return fail("nests calls more than {0} deep", kDeepestCall);
  llvm::SaveAndRestore depth(run.callDepth, run.callDepth + 1);
  Evaluator callee(run, function);
  Block &entry = function.front();
  if (!isa<func::ReturnOp>(entry.back()))
    return Evaluator(run, &entry.back())
        .fail("is not known to the reference interpreter");
  return callee.evaluate(entry, std::move(arguments));
}
