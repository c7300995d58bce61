//===- QuantizeOps.cpp - Lowering into and out of quantized types ---------===//

#include "Blocks.h"
#include "Output.h"
#include "Rows.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qops;

/// `qops.quantize` and `quant.qcast`.
static Parts lowerQuantize(OpLowering &b, Operation *op) {
  Value x = b.read(op->getOperand(0)).data;
  Type element = getElementTypeOrSelf(op->getResult(0));
  if (auto rowwise = dyn_cast<RowwiseType>(element))
    return quantizeRows(b, b.refine(x, b.getResultSizes(b.sizes(x))), rowwise);
  if (isBlocked(element))
    return quantizeBlocks(b, x);

  Output output(b, b.sizes(x));
  x = b.refine(x, output.getSizes());
  if (isa<DynamicType>(element) && op->getNumOperands() == 1)
    return output.finish(x);
  return output.compute({b.each(x), output.readScale()}, /*mayBeNaN=*/true,
                        [&](ValueRange v) { return b.div(v[0], v[1]); });
}

static Parts lowerRowDequantize(OpLowering &b, Value input) {
  RowReader rows(b, input);
  Sizes sizes = b.getResultSizes(rows.getSizes());
  return {b.map(sizes, b.getF32Type(), {}, [&](ValueRange) {
    SmallVector<Value> position;
    for (int64_t dim : llvm::seq<int64_t>(sizes.size()))
      position.push_back(b.position(dim));
    return rows.read(ValueRange(position).drop_back(), position.back());
  })};
}

/// `qops.requantize`; and `qops.dequantize` and `quant.dcast`, where `sy` is 1.
static Parts lowerRequantize(OpLowering &b, Operation *op) {
  Value input = op->getOperand(0);
  if (isa<RowwiseType>(getElementTypeOrSelf(input)))
    return lowerRowDequantize(b, input);
  if (isBlocked(input.getType()))
    return {dequantizeBlocks(b, input)};

  Operand x = b.read(input);
  Output output(b, b.sizes(x.data));
  Access data = b.each(b.refine(x.data, output.getSizes()));
  // With sizes that only the result knows, the parameters' can be refined too.
  auto along = [&](Value parameter) {
    if (isa<TensorType>(parameter.getType()))
      parameter = b.refine(parameter, output.getSizes()[*x.quantization->axis]);
    return x.at(parameter, data.indices);
  };
  Access scale = along(x.scale), resultScale = output.readScale();
  bool isPerTensor = scale.indices.empty() && resultScale.indices.empty();
  if (isPerTensor) {
    scale.value = b.div(scale.value, resultScale.value);
    resultScale.value = b.f32(1);
  }
  return output.compute({data, along(x.zeroPoint), scale, resultScale},
                        !isPerTensor || !isFiniteConstant(scale.value),
                        [&](ValueRange v) {
                          Value q = b.center(v[0], v[1], *x.quantization);
                          return b.mul(q, b.div(v[2], v[3]));
                        });
}

static Parts lowerChooseParams(OpLowering &b, ChooseParamsOp op) {
  return chooseParams(
      b, b.read(op.getInput()).data,
      {*op.getStorage(), op.getAxis(), op.getSymmetric(), op.getReduceRange()});
}

/// Ops that only rename parts: `wrap`, `unwrap`, `quant.scast`, `tensor.cast`.
static Parts forwardParts(OpLowering &b, Operation *op) {
  Parts parts;
  for (Value operand : op->getOperands())
    llvm::append_range(parts, b.getParts(operand));
  return parts;
}

static Parts lowerDim(OpLowering &b, tensor::DimOp op) {
  Value data = b.getParts(op.getSource())[0];
  Value dim = b.getParts(op.getIndex())[0];
  if (auto blocked =
          dyn_cast<BlockedType>(op.getSource().getType().getElementType())) {
    TensorType source = op.getSource().getType();
    int64_t axis = blocked.getAxis(source.getRank());
    Value isBlockedAxis = b.equal(dim, b.index(axis));
    Value rows = b.createOrFold<tensor::DimOp>(
        data, blocked.getIsTransposed() ? b.index(0) : dim);
    return {b.select(isBlockedAxis, b.index(source.getDimSize(axis)), rows)};
  }
  Value size = b.createOrFold<tensor::DimOp>(data, dim);
  auto type = dyn_cast<RowwiseType>(op.getSource().getType().getElementType());
  if (!type)
    return {size};
  Value codeBytes = b.add(size, -type.getTrailerBytes());
  Value width = b.mul(b.max(codeBytes, b.index(0)), type.getCodesPerByte());
  Value isLast = b.equal(dim, b.index(op.getSource().getType().getRank() - 1));
  return {b.select(isLast, width, size)};
}

void qops::addQuantizeLowerings(LoweringPatterns &patterns) {
  patterns.add<QuantizeOp>(lowerQuantize);
  patterns.add<quant::QuantizeCastOp>(lowerQuantize);
  patterns.add<RequantizeOp>(lowerRequantize);
  patterns.add<DequantizeOp>(lowerRequantize);
  patterns.add<quant::DequantizeCastOp>(lowerRequantize);
  patterns.add<ChooseParamsOp>(lowerChooseParams);
  patterns.add<WrapOp>(forwardParts);
  patterns.add<UnwrapOp>(forwardParts);
  patterns.add<quant::StorageCastOp>(forwardParts);
  patterns.add<tensor::CastOp>(forwardParts);
  patterns.add<tensor::DimOp>(lowerDim);
}
