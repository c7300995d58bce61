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

namespace {
/// Adds up the rows that some of a bag's indices name.
class RowSums {
public:
  RowSums(Evaluator &evaluator, EmbeddingBagOp op, int64_t width);

  std::vector<double> addBag(int64_t begin, int64_t end) const;

private:
  void addBlock(int64_t begin, int64_t end, MutableArrayRef<float> sums) const;

  Parts table;
  /// None for a table of floats.
  std::optional<Rows> rows;
  Tensor indices;
  std::optional<Tensor> weights;
  int64_t width;
};
} // namespace

RowSums::RowSums(Evaluator &evaluator, EmbeddingBagOp op, int64_t width)
    : table(evaluator.getParts(op.getTable())),
      indices(evaluator.get(op.getIndices())), width(width) {
  if (auto type =
          dyn_cast<RowwiseType>(op.getTable().getType().getElementType()))
    rows.emplace(type, table);
  if (op.getWeights())
    weights = evaluator.get(op.getWeights());
}

/// Adds the sum of one block to `sums`. Codes and biases are summed apart. A
/// code is summed in its place in the byte, with the bits below it.
void RowSums::addBlock(int64_t begin, int64_t end,
                       MutableArrayRef<float> sums) const {
  int64_t bits = rows ? rows->getBits() : 8;
  std::vector<float> upper(width), lower(width);
  float biases = 0;
  for (int64_t i : llvm::seq(begin, end)) {
    int64_t row = loadInteger(indices, i);
    float weight = weights ? weights->getElements<float>()[i] : 1;
    if (!rows) {
      for (auto [column, sum] : llvm::enumerate(upper)) {
        Bits stored = loadElement(table[0], row * width + int64_t(column));
        sum = std::fma(
            static_cast<float>(decodeFloat(stored, table[0].getElementType())),
            weight, sum);
      }
      continue;
    }
    auto [scale, bias] = rows->getParams(row);
    const uint8_t *codes = rows->getCodes(row);
    biases = std::fma(bias, weight, biases);
    for (int64_t column : llvm::seq(width)) {
      int64_t shift = column * bits % 8;
      auto addLowBits = [&, factor = scale * weight](float &sum, int64_t n) {
        auto low = static_cast<float>(codes[column * bits / 8] % (1 << n));
        sum = std::fma(low, factor, sum);
      };
      addLowBits(upper[column], shift + bits);
      if (shift > 0)
        addLowBits(lower[column], shift);
    }
  }
  for (int64_t column : llvm::seq(width)) {
    auto unit = static_cast<float>(1 << (column * bits % 8));
    sums[column] += (upper[column] - lower[column]) / unit + biases;
  }
}

std::vector<double> RowSums::addBag(int64_t begin, int64_t end) const {
  constexpr int64_t kPartRows = 512;
  int64_t blockRows = rows && rows->getBits() < 8 && !weights ? 32 : 16;
  std::vector<double> totals(width);
  for (int64_t part = begin; part < end; part += kPartRows) {
    std::vector<float> sums(width);
    int64_t partEnd = std::min(part + kPartRows, end);
    for (int64_t block = part; block < partEnd; block += blockRows)
      addBlock(block, std::min(block + blockRows, partEnd), sums);
    for (auto [total, sum] : llvm::zip_equal(totals, sums))
      total += sum;
  }
  return totals;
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
  if (op.getWeights() &&
      failed(evaluator.expectShape("weights",
                                   evaluator.getShape(op.getWeights()), count)))
    return failure();
  auto bags = static_cast<int64_t>(bounds->size()) - 1;
  FailureOr<Tensor> result =
      evaluator.allocate(op.getType().getElementType(), {bags, width});
  if (failed(result) || failed(checkIndices(evaluator, indices, tableShape[0])))
    return failure();

  RowSums rows(evaluator, op, width);
  for (int64_t bag : llvm::seq(bags)) {
    int64_t begin = (*bounds)[bag], end = (*bounds)[bag + 1];
    if (begin == end)
      continue;
    std::vector<double> sums = rows.addBag(begin, end);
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
