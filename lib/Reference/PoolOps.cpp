//===- PoolOps.cpp - Max and average pooling ------------------------------===//

#include "FloatSums.h"
#include "Images.h"
#include "Results.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

namespace {
/// The windows of a pool, one for each position in its result.
class Windows {
public:
  static FailureOr<Windows> of(Evaluator &evaluator, WindowOpInterface op);

  ArrayRef<int64_t> getResultShape() const { return resultShape; }

  Blocks getBlocks() const {
    return Blocks({axes[0].kernel, axes[1].kernel}, kPlainBlockTerms);
  }

  /// Visits the position of each input element in a window, and its tap.
  template <typename Visitor>
  void forEachElement(int64_t window, const Visitor &visit) const {
    Taps rows = getTaps(window, 0, false), columns = getTaps(window, 1, false);
    int64_t plane = planes.atOrdinal(window, resultShape);
    for (int64_t row : rows.getIndices())
      for (int64_t column : columns.getIndices())
        visit(plane + rows.locate(row) * strides[0] +
                  columns.locate(column) * strides[1],
              row * axes[1].kernel + column);
  }

  int64_t count(int64_t window, bool withPadding) const {
    return getTaps(window, 0, withPadding).getCount() *
           getTaps(window, 1, withPadding).getCount();
  }

private:
  Taps getTaps(int64_t window, size_t i, bool withPadding) const {
    int64_t dim = spatial[i];
    int64_t index = window / getRunLength(resultShape, dim) % resultShape[dim];
    return {axes[i], index, withPadding ? -axes[i].padBefore : 0,
            sizes[i] + (withPadding ? axes[i].padAfter : 0)};
  }

  Window axes;
  Shape resultShape;
  /// From an index of the result to the top left of its channel in the input.
  View planes;
  /// The input's height and width: their dimensions, sizes and strides.
  std::array<int64_t, 2> spatial = {}, sizes = {}, strides = {};
};
} // namespace

FailureOr<Windows> Windows::of(Evaluator &evaluator, WindowOpInterface op) {
  Shape shape = evaluator.getShape(op->getOperand(0));
  if (failed(checkImage(evaluator, shape, op.getLayout())))
    return failure();
  auto average = dyn_cast<AvgPool2DOp>(*op);
  bool isGlobal = average && average.getGlobal();

  Windows windows;
  windows.axes = op.getWindow();
  FailureOr<std::array<int64_t, 2>> counts =
      isGlobal ? std::array<int64_t, 2>{1, 1}
               : countWindows(evaluator, shape, op.getLayout(), windows.axes);
  if (failed(counts))
    return failure();
  windows.spatial = ImageAxes::of(op.getLayout()).spatial;
  windows.resultShape = shape;
  windows.planes = View::of(shape);
  for (auto [i, dim] : llvm::enumerate(windows.spatial)) {
    windows.resultShape[dim] = (*counts)[i];
    windows.sizes[i] = shape[dim];
    windows.strides[i] = std::exchange(windows.planes.strides[dim], 0);
    if (isGlobal)
      windows.axes[i].kernel = shape[dim];
  }
  return windows;
}

static LogicalResult maxPool(Evaluator &evaluator, MaxPool2DOp op,
                             const Windows &windows) {
  Operand input(evaluator, op.getInput());
  FailureOr<Tensor> result =
      evaluator.allocate(input.data.getElementType(), windows.getResultShape());
  if (failed(result))
    return failure();
  for (int64_t window : llvm::seq(result->getNumElements())) {
    if (input.isFloat()) {
      float largest = -INFINITY;
      windows.forEachElement(window, [&](int64_t i, int64_t) {
        largest = numerics::maximum(largest, input.getReal(i));
      });
      result->getMutableElements<float>()[window] = largest;
    } else {
      int32_t largest = getCodeRange(*input.quantization).min;
      windows.forEachElement(window, [&](int64_t i, int64_t) {
        largest = std::max(largest, input.getCode(i));
      });
      storeElement(*result, window, largest);
    }
  }
  return evaluator.setLike(op, op.getInput(), *result);
}

static LogicalResult averagePool(Evaluator &evaluator, AvgPool2DOp op,
                                 const Windows &windows) {
  Operand input(evaluator, op.getInput());
  AffineParams params = input.params.ofSlice();
  return setResult(
      evaluator, op, windows.getResultShape(), [&](int64_t window, float sy) {
        auto count =
            static_cast<float>(windows.count(window, op.getCountPadding()));
        if (input.isFloat()) {
          Chain sum(windows.getBlocks(), 0);
          windows.forEachElement(window, [&](int64_t i, int64_t tap) {
            sum.add(tap, input.getReal(i));
          });
          return sum.get() / count;
        }
        int64_t sum = 0;
        windows.forEachElement(window, [&](int64_t i, int64_t) {
          sum += input.getCode(i) - params.zeroPoint;
        });
        return static_cast<float>(sum) * (params.scale / (sy * count));
      });
}

Outcome reference::evaluatePoolOp(Evaluator &evaluator, Operation *op) {
  if (!isa<MaxPool2DOp, AvgPool2DOp>(op))
    return std::nullopt;
  FailureOr<Windows> windows =
      Windows::of(evaluator, cast<WindowOpInterface>(op));
  if (failed(windows))
    return failure();
  if (auto average = dyn_cast<AvgPool2DOp>(op))
    return averagePool(evaluator, average, *windows);
  return maxPool(evaluator, cast<MaxPool2DOp>(op), *windows);
}
