//===- Operands.cpp - Quantized operands at run time ----------------------===//

#include "Operands.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

int64_t reference::getRunLength(ArrayRef<int64_t> shape,
                                std::optional<int64_t> axis) {
  return llvm::product_of(shape.drop_front(axis ? *axis + 1 : 0));
}

Params::Params(const Quantization &q, ArrayRef<int64_t> shape,
               ArrayRef<Tensor> dynamic)
    : slices(q.axis ? shape[*q.axis] : 1),
      run(reference::getRunLength(shape, q.axis)) {
  for (auto [i, slice] : llvm::enumerate(slices))
    slice = q.isStatic() ? getAffineParams(q, i)
                         : AffineParams{dynamic[0].getElements<float>()[i],
                                        dynamic[1].getElements<int32_t>()[i]};
}

LogicalResult Params::check(Evaluator &evaluator, const Quantization &q,
                            ArrayRef<int64_t> shape, ArrayRef<Tensor> dynamic) {
  int64_t count = q.axis ? shape[*q.axis] : 1;
  int64_t scales = q.isStatic() ? static_cast<int64_t>(q.scales.size())
                                : dynamic[0].getNumElements();
  int64_t zeroPoints = q.isStatic() ? scales : dynamic[1].getNumElements();
  if (scales != count || zeroPoints != count)
    return evaluator.fail("has {0} scales and {1} zero points for axis {2}, "
                          "whose dimension is {3}",
                          scales, zeroPoints, *q.axis, count);
  Params params(q, shape, dynamic);
  for (auto [scale, zeroPoint] : params.slices) {
    if (!numerics::isValidScale(scale))
      return evaluator.fail("scale is not positive and normal: {0:e}", scale);
    if (zeroPoint < q.min || zeroPoint > q.max)
      return evaluator.fail("zero point beside a scale is {0}, expected {1} "
                            "to {2}",
                            zeroPoint, q.min, q.max);
  }
  return success();
}

Operand::Operand(const Evaluator &evaluator, Value value)
    : data(evaluator.get(value)),
      quantization(Quantization::of(value.getType())) {
  if (quantization)
    params = Params(*quantization, getShape(),
                    ArrayRef<Tensor>(evaluator.getParts(value)).drop_front());
}

Rows::Rows(RowwiseType type, ArrayRef<Tensor> parts)
    : parts(parts), rowBytes(parts.front().getShape().back()),
      codec{type.getBits(), type.isFused(),
            static_cast<size_t>((rowBytes - type.getTrailerBytes()) *
                                type.getCodesPerByte())} {}

int64_t Rows::getCount() const {
  return llvm::product_of(parts.front().getShape().drop_back());
}

int64_t Rows::getParamsOffset(int64_t row) const {
  if (!codec.isFused)
    return row * 2 * static_cast<int64_t>(sizeof(float));
  return row * rowBytes + static_cast<int64_t>(codec.width * codec.bits / 8);
}

numerics::RowStatus Rows::quantize(int64_t row, const float *values) {
  return codec.quantize(
      values,
      parts.front().getMutableElements<uint8_t>().data() + row * rowBytes,
      parts.back().getMutableBytes().data() + getParamsOffset(row));
}

const uint8_t *Rows::getCodes(int64_t row) const {
  return parts.front().getElements<uint8_t>().data() + row * rowBytes;
}

numerics::RowParams Rows::getParams(int64_t row) const {
  return codec.loadParams(parts.back().getBytes().data() +
                          getParamsOffset(row));
}

void Rows::dequantize(int64_t row, float *values) const {
  codec.dequantize(getCodes(row),
                   parts.back().getBytes().data() + getParamsOffset(row),
                   values);
}

static LogicalResult checkRows(Evaluator &evaluator, RowwiseType type,
                               ArrayRef<Tensor> parts) {
  Shape shape(parts.front().getShape());
  if (shape.back() < type.getTrailerBytes())
    return evaluator.fail("has rows whose dimension is {0} bytes, expected at "
                          "least the {1} of a scale and a bias",
                          shape.back(), type.getTrailerBytes());
  shape.back() = 2;
  return type.isFused() ? success()
                        : evaluator.expectShape("the rows' scale and bias",
                                                parts[1].getShape(), shape);
}

static LogicalResult checkBlocks(Evaluator &evaluator, ArrayRef<Tensor> parts) {
  for (const Tensor &parameters : parts.drop_front())
    if (failed(evaluator.expectShape("the rows of scales or zero points",
                                     parameters.getShape().drop_back(),
                                     parts.front().getShape().drop_back())))
      return failure();
  return success();
}

LogicalResult reference::checkOperands(Evaluator &evaluator, Operation *op) {
  for (Value operand : op->getOperands()) {
    Parts parts = evaluator.getParts(operand);
    if (auto rowwise = dyn_cast<RowwiseType>(getElementTypeOrSelf(operand));
        rowwise && failed(checkRows(evaluator, rowwise, parts)))
      return failure();
    if (isa<BlockedType>(getElementTypeOrSelf(operand)) &&
        failed(checkBlocks(evaluator, parts)))
      return failure();
    if (std::optional<Quantization> q = Quantization::of(operand.getType());
        q && failed(Params::check(evaluator, *q, parts.front().getShape(),
                                  ArrayRef(parts).drop_front())))
      return failure();
  }
  return success();
}
