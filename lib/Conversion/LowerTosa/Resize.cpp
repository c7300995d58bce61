//===- Resize.cpp - TOSA's resize of integers -----------------------------===//
//
// Upstream rounds a position towards zero, and so is wrong where the offset is
// negative, as it is for half-pixel centers.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The two pixels around a position, and their weights. Those add up to the
/// scale's numerator.
struct Neighbours {
  Value getNearest(TensorBuilder &b) const {
    return b.select(b.less(weights[1], weights[0]), indices[0], indices[1]);
  }

  std::array<Value, 2> indices, weights;
};
} // namespace

static Neighbours findNeighbours(TensorBuilder &b, Value output, Value size,
                                 int64_t numerator, int64_t denominator,
                                 int64_t offset) {
  // A position is never a whole pixel before the image, so from there on the
  // division rounds down.
  Value position = b.add(b.mul(output, denominator), offset + numerator);
  Value next = b.div(position, numerator), last = b.add(size, -1);
  Value fraction = b.sub(position, b.mul(next, numerator));
  return {{b.min(b.max(b.add(next, -1), b.index(0)), last), b.min(next, last)},
          {b.sub(b.index(numerator), fraction), fraction}};
}

LogicalResult qops::lowerResize(tosa::ResizeOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  Type element = type.getElementType();
  SmallVector<int64_t> scale, offset, border;
  if (!isa<IntegerType>(element) ||
      !tosa::getConstShapeValues(op.getScale().getDefiningOp(), scale) ||
      !tosa::getConstShapeValues(op.getOffset().getDefiningOp(), offset) ||
      !tosa::getConstShapeValues(op.getBorder().getDefiningOp(), border))
    return success();
  TensorBuilder b(op.getLoc(), op);
  Value image = op.getInput();
  Sizes input = b.sizes(image), sizes = input;
  for (int64_t i : {0, 1}) {
    if (offset[i] < -scale[2 * i])
      return op.emitOpError() << "has the offset " << offset[i]
                              << ", expected at least " << -scale[2 * i];
    Value span = b.add(b.mul(b.add(input[i + 1], -1), scale[2 * i]),
                       border[i] - offset[i] + scale[2 * i + 1]);
    sizes[i + 1] = type.isDynamicDim(i + 1)
                       ? b.div(b.max(span, b.index(0)), scale[2 * i + 1])
                       : b.index(type.getDimSize(i + 1));
  }

  replaceTosaOp(op, b.map(sizes, element, {}, [&](ValueRange) {
    auto around = [&](int64_t i) {
      return findNeighbours(b, b.position(i + 1), input[i + 1], scale[2 * i],
                            scale[2 * i + 1], offset[i]);
    };
    Neighbours rows = around(0), columns = around(1);
    auto read = [&](Value row, Value column) {
      return b.convert(
          b.extract(image, {b.position(0), row, column, b.position(3)}),
          element);
    };
    if (op.getMode() == tosa::ResizeMode::NEAREST_NEIGHBOR) {
      Value row = rows.getNearest(b);
      return read(row, columns.getNearest(b));
    }
    Value sum = b.constant(element, 0);
    for (size_t i : {0, 1})
      for (size_t j : {0, 1}) {
        Value weight =
            b.convert(b.mul(rows.weights[i], columns.weights[j]), element);
        sum = b.add(sum,
                    b.mul(read(rows.indices[i], columns.indices[j]), weight));
      }
    return sum;
  }));
  return success();
}
