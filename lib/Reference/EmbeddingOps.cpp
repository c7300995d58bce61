//===- EmbeddingOps.cpp - Table lookups -----------------------------------===//

#include "Operands.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

static LogicalResult checkIndices(Evaluator &evaluator, const Tensor &indices,
                                  int64_t rows) {
  for (int64_t i : llvm::seq(indices.getNumElements()))
    if (int64_t row = loadInteger(indices, i); row < 0 || row >= rows)
      return evaluator.fail("index {0} is outside the table's {1} rows", row,
                            rows);
  return success();
}

static LogicalResult gather(Evaluator &evaluator, GatherOp op) {
  Parts parts = evaluator.getParts(op.getTable());
  Tensor indices = evaluator.get(op.getIndices());
  int64_t rows = parts.front().getShape()[0];
  if (failed(checkIndices(evaluator, indices, rows)))
    return failure();

  for (Tensor &part : parts) {
    // The scale and the zero point of a dynamic table belong to every row.
    if (part.getRank() == 0)
      continue;
    Shape shape(indices.getShape());
    llvm::append_range(shape, part.getShape().drop_front());
    FailureOr<Tensor> picked = evaluator.allocate(part.getElementType(), shape);
    if (failed(picked))
      return failure();
    for (int64_t i : llvm::seq(indices.getNumElements())) {
      size_t width = part.getBytes().size() / rows;
      llvm::copy(part.getBytes().slice(loadInteger(indices, i) * width, width),
                 picked->getMutableBytes().begin() + i * width);
    }
    part = *picked;
  }
  return evaluator.set(op.getResult(), parts);
}

/// Where among `count` indices each bag starts, and last where the final one
/// ends.
using Bounds = std::vector<int64_t>;

static FailureOr<Bounds> fromLengths(Evaluator &evaluator,
                                     const Tensor &lengths, int64_t count) {
  Bounds bounds = {0};
  for (int64_t bag : llvm::seq(lengths.getNumElements())) {
    int64_t length = loadInteger(lengths, bag), left = count - bounds.back();
    if (length < 0 || length > left)
      return evaluator.fail("length of bag {0} is {1}, expected 0 to the {2} "
                            "indices that are left",
                            bag, length, left);
    bounds.push_back(bounds.back() + length);
  }
  if (bounds.back() != count)
    return evaluator.fail("lengths add up to {0}, expected the {1} indices",
                          bounds.back(), count);
  return bounds;
}

static FailureOr<Bounds> fromOffsets(Evaluator &evaluator,
                                     const Tensor &offsets, int64_t count) {
  Bounds bounds;
  for (int64_t bag : llvm::seq(offsets.getNumElements())) {
    int64_t offset = loadInteger(offsets, bag);
    int64_t low = bag == 0 ? 0 : bounds.back(), high = bag == 0 ? 0 : count;
    if (offset < low || offset > high)
      return evaluator.fail("offset of bag {0} is {1}, expected {2} to {3}",
                            bag, offset, low, high);
    bounds.push_back(offset);
  }
  if (bounds.empty() && count != 0)
    return evaluator.fail("has no offsets for its {0} indices", count);
  bounds.push_back(count);
  return bounds;
}

static LogicalResult sumBags(Evaluator &evaluator, EmbeddingBagOp op) {
  Tensor indices = evaluator.get(op.getIndices());
  Shape tableShape = evaluator.getShape(op.getTable());
  int64_t count = indices.getNumElements(), width = tableShape[1];
  FailureOr<Bounds> bounds =
      op.getLengths()
          ? fromLengths(evaluator, evaluator.get(op.getLengths()), count)
          : fromOffsets(evaluator, evaluator.get(op.getOffsets()), count);
  if (failed(bounds))
    return failure();
  std::optional<Tensor> weights;
  if (op.getWeights()) {
    weights = evaluator.get(op.getWeights());
    if (failed(evaluator.expectShape("weights", weights->getShape(), count)))
      return failure();
  }
  auto bags = static_cast<int64_t>(bounds->size()) - 1;
  FailureOr<Tensor> result =
      evaluator.allocate(op.getType().getElementType(), {bags, width});
  if (failed(result) || failed(checkIndices(evaluator, indices, tableShape[0])))
    return failure();

  Parts table = evaluator.getParts(op.getTable());
  std::optional<Rows> rows;
  if (auto type =
          dyn_cast<RowwiseType>(op.getTable().getType().getElementType()))
    rows.emplace(type, table);
  for (int64_t bag : llvm::seq(bags)) {
    int64_t begin = (*bounds)[bag], end = (*bounds)[bag + 1];
    if (begin == end)
      continue;
    std::vector<double> sums(width);
    std::vector<float> row(width);
    for (int64_t i : llvm::seq(begin, end)) {
      int64_t index = loadInteger(indices, i);
      if (rows)
        rows->dequantize(index, row.data());
      else
        row = table[0].getElements<float>().slice(index * width, width);
      double weight = weights ? weights->getElements<float>()[i] : 1;
      for (auto [sum, value] : llvm::zip(sums, row))
        sum += weight * value;
    }
    auto divisor =
        static_cast<float>(op.getMode() == BagMode::Mean ? end - begin : 1);
    for (auto [column, sum] : llvm::enumerate(sums))
      result->getMutableElements<float>()[bag * width + column] =
          static_cast<float>(sum) / divisor;
  }
  return evaluator.set(op.getResult(), *result);
}

Outcome reference::evaluateEmbeddingOp(Evaluator &evaluator, Operation *op) {
  if (auto gatherOp = dyn_cast<GatherOp>(op))
    return gather(evaluator, gatherOp);
  if (auto bagOp = dyn_cast<EmbeddingBagOp>(op))
    return sumBags(evaluator, bagOp);
  return std::nullopt;
}
