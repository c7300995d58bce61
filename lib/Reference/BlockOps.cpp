//===- BlockOps.cpp - Ops on blocked tensors ------------------------------===//

#include "Results.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Reference/BlockRows.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

static BlockedType getBlockedType(Value value) {
  return dyn_cast<BlockedType>(getElementTypeOrSelf(value));
}

static BlockRows getRows(Evaluator &evaluator, Value value) {
  BlockedType type = getBlockedType(value);
  Shape shape = evaluator.getShape(value);
  return {type, shape[type.getAxis(shape.size())], evaluator.getParts(value)};
}

static LogicalResult quantizeBlocks(Evaluator &evaluator, QuantizeOp op) {
  Tensor input = evaluator.get(op.getInput());
  if (failed(evaluator.expectShape("result", input.getShape(),
                                   op.getType().getShape())))
    return failure();
  llvm::Expected<BlockRows> rows =
      BlockRows::allocate(op.getType().clone(input.getShape()));
  if (!rows)
    return evaluator.check(rows.takeError());
  for (int64_t row : llvm::seq(input.getNumElements() ? rows->getCount() : 0))
    rows->quantize(row, input.getElements<float>(),
                   &numerics::BlockCodec::choose);
  return evaluator.set(op.getResult(), rows->getParts());
}

static LogicalResult dequantizeBlocks(Evaluator &evaluator, DequantizeOp op) {
  FailureOr<Tensor> result = evaluator.allocate(
      op.getType().getElementType(), evaluator.getShape(op.getInput()));
  if (failed(result))
    return failure();
  BlockRows rows = getRows(evaluator, op.getInput());
  for (int64_t row : llvm::seq(result->getNumElements() ? rows.getCount() : 0))
    rows.dequantize(row, result->getMutableElements<float>());
  return evaluator.set(op.getResult(), *result);
}

static LogicalResult transposeBlocks(Evaluator &evaluator, TransposeOp op) {
  return evaluator.set(op.getResult(), evaluator.getParts(op.getInput()));
}

namespace {
/// One row of a blocked operand, unpacked.
struct CenteredRow {
  CenteredRow(const BlockRows &rows, int64_t row)
      : codes(rows.getPaddedDepth()) {
    rows.center(row, codes);
    for (int64_t block : llvm::seq(rows.getBlocks()))
      scales.push_back(rows.getParams(row, block).scale);
  }

  std::vector<int16_t> codes;
  std::vector<float> scales;
};
} // namespace

static float addProducts(float y, ArrayRef<float> x, const CenteredRow &w,
                         size_t blockSize) {
  for (auto [block, scale] : llvm::enumerate(w.scales)) {
    float t = 0;
    size_t first = block * blockSize;
    for (size_t k : llvm::seq(first, std::min(first + blockSize, x.size())))
      t = std::fma(x[k], static_cast<float>(w.codes[k]), t);
    y = std::fma(t, scale, y);
  }
  return y;
}

static float addProducts(float y, const CenteredRow &x, const CenteredRow &w,
                         size_t blockSize) {
  for (auto [block, scale] : llvm::enumerate(w.scales)) {
    const int16_t *first = &x.codes[block * blockSize];
    int32_t t = std::inner_product(first, first + blockSize,
                                   &w.codes[block * blockSize], 0);
    y = std::fma(static_cast<float>(t), x.scales[block] * scale, y);
  }
  return y;
}

static LogicalResult multiplyBlocks(Evaluator &evaluator,
                                    WeightedOpInterface op) {
  BlockRows weights = getRows(evaluator, op.getWeights());
  int64_t columns = weights.getCount(), depth = op.getDepth();
  int64_t blockSize = getBlockedType(op.getWeights()).getBlockSize();
  Shape shape = evaluator.getShape(op.getInput());
  if (shape.back() != depth)
    return evaluator.fail("input and weights disagree in the dimension that is "
                          "summed: {0} and {1}",
                          shape.back(), depth);
  std::optional<Tensor> bias;
  if (op.getBias())
    bias = evaluator.get(op.getBias());
  if (bias && failed(evaluator.expectShape("bias", bias->getShape(), columns)))
    return failure();
  shape.back() = columns;
  FailureOr<Tensor> result =
      evaluator.allocate(op.getResultType().getElementType(), shape);
  if (failed(result))
    return failure();

  int64_t rows = columns == 0 ? 0 : result->getNumElements() / columns;
  std::vector<CenteredRow> codes;
  Tensor reals = evaluator.get(op.getInput());
  if (getBlockedType(op.getInput())) {
    BlockRows input = getRows(evaluator, op.getInput());
    for (int64_t row : llvm::seq(rows))
      codes.emplace_back(input, row);
  }
  for (int64_t column : llvm::seq(rows == 0 ? 0 : columns)) {
    CenteredRow w(weights, column);
    float start = bias ? bias->getElements<float>()[column] : 0;
    for (int64_t row : llvm::seq(rows)) {
      float y =
          codes.empty()
              ? addProducts(
                    start, reals.getElements<float>().slice(row * depth, depth),
                    w, blockSize)
              : addProducts(start, codes[row], w, blockSize);
      result->getMutableElements<float>()[row * columns + column] =
          activate(y, op.getActivation());
    }
  }
  return evaluator.set(op->getResults(), *result);
}

Outcome reference::evaluateBlockOp(Evaluator &evaluator, Operation *op) {
  if (auto weighted = dyn_cast<WeightedOpInterface>(op);
      weighted && getBlockedType(weighted.getWeights()))
    return multiplyBlocks(evaluator, weighted);
  if (isa<QuantizeOp>(op) && getBlockedType(op->getResult(0)))
    return quantizeBlocks(evaluator, cast<QuantizeOp>(op));
  if (isa<DequantizeOp>(op) && getBlockedType(op->getOperand(0)))
    return dequantizeBlocks(evaluator, cast<DequantizeOp>(op));
  if (isa<TransposeOp>(op) && getBlockedType(op->getOperand(0)))
    return transposeBlocks(evaluator, cast<TransposeOp>(op));
  return std::nullopt;
}
