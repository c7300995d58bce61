//===- PoolOps.cpp - Max and average pooling ------------------------------===//

#include "OpVerifier.h"

using namespace mlir;
using namespace mlir::qops;

template <typename PoolOp>
static LogicalResult verifyWindows(PoolOp op) {
  OpVerifier check(op);
  if (!check.isSizeList("kernel", op.getKernel(), 2, 1) ||
      !check.hasWindowAttributes(op))
    return failure();
  for (const WindowAxis &axis : op.getWindow())
    if (int64_t padding = std::max(axis.padBefore, axis.padAfter);
        padding >= axis.getExtent())
      return op.emitOpError()
             << "padding is " << padding << ", expected less than the window's "
             << axis.getExtent();
  ArrayRef<int64_t> shape = op.getInput().getType().getShape();
  return success(check.hasWindowedResult(
      shape[0], ImageAxes::of(op.getLayout()).getChannels(shape)));
}

Window MaxPool2DOp::getWindow() {
  return getWindowOf(*this, getKernel(), getCeilMode());
}

LogicalResult MaxPool2DOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput());
  return success(
      check.hasElements(input, kFloat | kQuantized8) &&
      check.isImage(input, getLayout()) &&
      check.hasElementType(check.result(), input.type.getElementType()) &&
      succeeded(verifyWindows(*this)));
}

Window AvgPool2DOp::getWindow() {
  if (!getGlobal())
    return getWindowOf(*this, getKernel(), getCeilMode());
  auto [height, width] = ImageAxes::of(getLayout()).spatial;
  ArrayRef<int64_t> shape = getInput().getType().getShape();
  return {WindowAxis{shape[height]}, WindowAxis{shape[width]}};
}

LogicalResult AvgPool2DOp::verify() {
  OpVerifier check(*this);
  Named input("input", getInput());
  if (!check.areFloatOrQuantized(input) || !check.isImage(input, getLayout()) ||
      !check.hasQuantizedResult(kFloat | kQuantized8))
    return failure();
  if (!getGlobal())
    return verifyWindows(*this);

  const SmallVector<int64_t> ones(2, 1), zeros(4, 0);
  if (!getKernel().empty() || !getStrides().equals(ones) ||
      !getDilations().equals(ones) || !getPadding().equals(zeros))
    return emitOpError() << "is global, expected no kernel, strides, padding "
                            "or dilations";
  ImageAxes axes = ImageAxes::of(getLayout());
  ArrayRef<int64_t> shape = input.type.getShape();
  return success(
      check.hasShape(check.result(),
                     axes.getShape(shape[0], axes.getChannels(shape), {1, 1})));
}
