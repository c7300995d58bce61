//===- QuantizeOps.cpp - Into and out of quantized types ------------------===//

#include "Results.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

static LogicalResult quantizeRows(Evaluator &evaluator, Operation *op,
                                  RowwiseType type) {
  Tensor input = evaluator.get(op->getOperand(0));
  int64_t width = input.getShape().back();
  if (width % type.getCodesPerByte() != 0)
    return evaluator.fail("input has a last dimension of {0}, expected a "
                          "multiple of {1} to fill whole bytes",
                          width, type.getCodesPerByte());
  Parts parts;
  for (Type part : getPartTypes(input.getType().clone(type))) {
    auto shaped = cast<ShapedType>(part);
    FailureOr<Tensor> tensor =
        evaluator.allocate(shaped.getElementType(), shaped.getShape());
    if (failed(tensor))
      return failure();
    parts.push_back(*tensor);
  }

  Rows rows(type, parts);
  for (int64_t row : llvm::seq(rows.getCount())) {
    numerics::RowStatus status =
        rows.quantize(row, input.getElements<float>().data() + row * width);
    if (status != numerics::RowStatus::Ok)
      return evaluator.fail("row {0} has a {1} that is not finite", row,
                            status == numerics::RowStatus::ValueNotFinite
                                ? "value"
                                : "stored scale or bias");
  }
  return evaluator.set(op->getResults(), parts);
}

static LogicalResult dequantizeRows(Evaluator &evaluator, Operation *op,
                                    RowwiseType type) {
  Shape shape = evaluator.getShape(op->getOperand(0));
  FailureOr<Tensor> result =
      evaluator.allocate(Float32Type::get(op->getContext()), shape);
  if (failed(result))
    return failure();
  Rows rows(type, evaluator.getParts(op->getOperand(0)));
  for (int64_t row : llvm::seq(rows.getCount()))
    rows.dequantize(row, result->getMutableElements<float>().data() +
                             row * shape.back());
  return evaluator.set(op->getResults(), *result);
}

/// Quantize, dequantize and requantize are one formula.
static LogicalResult convert(Evaluator &evaluator, Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  if (auto rowwise = dyn_cast<RowwiseType>(getElementTypeOrSelf(result)))
    return quantizeRows(evaluator, op, rowwise);
  if (auto rowwise = dyn_cast<RowwiseType>(getElementTypeOrSelf(source)))
    return dequantizeRows(evaluator, op, rowwise);
  Operand input(evaluator, source);
  return setResult(evaluator, op, input.getShape(),
                   [&](int64_t i, float sy) { return input.rescale(i, sy); });
}

/// Upstream's casts mean ours, and also take scalars.
static LogicalResult convertAsUpstream(Evaluator &evaluator, Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  if (isa<TensorType>(source.getType()))
    return failed(checkOperands(evaluator, op)) ? failure()
                                                : convert(evaluator, op);

  bool quantizes = isa<quant::QuantizeCastOp>(op);
  Quantization q = *Quantization::of((quantizes ? result : source).getType());
  if (failed(Params::check(evaluator, q, {}, {})))
    return failure();
  AffineParams params = Params(q, {}, {}).ofSlice();
  unsigned width = q.is8Bit() ? 8 : 32;
  Bits bits = evaluator.getScalar(source);
  if (quantizes) {
    auto real = static_cast<float>(decodeFloat(bits, source.getType()));
    bits = numerics::quantize(real, params, getCodeRange(q)) &
           llvm::maskTrailingOnes<Bits>(width);
  } else {
    auto code = static_cast<int32_t>(
        q.isSigned() ? llvm::SignExtend64(bits, width) : bits);
    bits = encodeFloat(numerics::rescale(code, params, 1), result.getType());
  }
  evaluator.setScalar(result, bits);
  return success();
}

static LogicalResult choose(Evaluator &evaluator, ChooseParamsOp op) {
  FailureOr<Parts> params = chooseParams(
      evaluator, evaluator.get(op.getInput()), op.getAxis(),
      {op.getStorage() == Storage::I8, op.getSymmetric(), op.getReduceRange()});
  return failed(params) ? failure() : evaluator.set(op->getResults(), *params);
}

/// The results are made of the same parts as the operands.
static LogicalResult regroup(Evaluator &evaluator, Operation *op) {
  FailureOr<Parts> parts = evaluator.flatten(op->getOperands());
  return failed(parts) ? failure() : evaluator.set(op->getResults(), *parts);
}

Outcome reference::evaluateQuantizeOp(Evaluator &evaluator, Operation *op) {
  if (op->hasTrait<QuantizationCast>())
    return convert(evaluator, op);
  if (isa<quant::QuantizeCastOp, quant::DequantizeCastOp>(op))
    return convertAsUpstream(evaluator, op);
  if (auto chooseOp = dyn_cast<ChooseParamsOp>(op))
    return choose(evaluator, chooseOp);
  if (isa<WrapOp, UnwrapOp, quant::StorageCastOp, tensor::CastOp>(op) &&
      isa<TensorType>(op->getResult(0).getType()))
    return regroup(evaluator, op);
  return std::nullopt;
}
