//===- Convolutions.cpp - TOSA convs in the forms that kernels take -------===//

#include "Steps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

void qops::widenWeights(Operation *conv) {
  // Each kind has the input, weights, bias, and the two zero points.
  for (OpOperand *operand : {&conv->getOpOperand(1), &conv->getOpOperand(4)}) {
    Value narrow = operand->get();
    if (!getElementTypeOrSelf(narrow).isInteger(4))
      continue;
    ImplicitLocOpBuilder b(conv->getLoc(), conv);
    operand->set(b.createOrFold<arith::ExtSIOp>(
        cast<ShapedType>(narrow.getType()).clone(b.getI8Type()), narrow));
  }
}

/// `image` with each channel `count` times in a row.
static Value repeatChannels(TensorBuilder &b, Value image, int64_t count) {
  if (count == 1)
    return image;
  Sizes sizes = b.sizes(image);
  sizes.push_back(b.index(count));
  return b.merge(b.map(sizes, getElementTypeOrSelf(image), b.each(image),
                       [](ValueRange v) { return v[0]; }),
                 3);
}

/// Upstream gives the sums a dimension for the multiplier, and adds the bias
/// after a reshape. That keeps the bias and the rescale out of the kernel.
void qops::lowerDepthwise(tosa::DepthwiseConv2DOp op) {
  auto filter = cast<RankedTensorType>(op.getWeight().getType());
  auto type = cast<RankedTensorType>(op.getType());
  Type element = type.getElementType();
  if (!filter.hasStaticShape() || !(element.isInteger(32) || element.isF32()))
    return;
  TensorBuilder b(op.getLoc(), op);
  ArrayRef<int64_t> pad = op.getPad(), strides = op.getStride();
  Value inputZero = b.extract(op.getInputZp(), b.index(0));
  Value input = repeatChannels(b, op.getInput(), filter.getDimSize(3));
  Value weights = b.merge(op.getWeight(), 2), none = b.index(0);
  input = b.pad(input, {none, b.index(pad[0]), b.index(pad[2]), none},
                {none, b.index(pad[1]), b.index(pad[3]), none}, inputZero);

  Sizes sizes = b.sizes(input);
  sizes[3] = b.size(weights, 2);
  for (int64_t i : {0, 1}) {
    int64_t reach = (filter.getDimSize(i) - 1) * op.getDilation()[i];
    sizes[i + 1] =
        b.ceilDiv(b.max(b.add(sizes[i + 1], -reach), none), strides[i]);
  }
  bool hasOneBias = cast<ShapedType>(op.getBias().getType()).getDimSize(0) == 1;
  Value bias = hasOneBias ? b.fill(sizes, b.extract(op.getBias(), b.index(0)))
                          : b.map(sizes, element,
                                  Access{op.getBias(), {b.getAffineDimExpr(3)}},
                                  [](ValueRange v) { return v[0]; });

  Attribute steps = b.getI64TensorAttr(strides);
  Attribute dilations = b.getI64TensorAttr(op.getDilation());
  Operation *conv = nullptr;
  if (element.isF32()) {
    conv = linalg::DepthwiseConv2DNhwcHwcOp::create(
        b, bias.getType(), ValueRange{input, weights}, bias, steps, dilations);
  } else {
    Value zx = b.convert(inputZero, element);
    Value zw = b.convert(b.extract(op.getWeightZp(), b.index(0)), element);
    conv = linalg::DepthwiseConv2DNhwcHwcQOp::create(
        b, bias.getType(), ValueRange{input, weights, zx, zw}, bias, steps,
        dilations);
  }
  replaceTosaOp(op, conv->getResult(0));
}
