//===- AttentionOps.cpp - Attention, and rotary embedding -----------------===//

#include "Operands.h"
#include "qops/Dialect/IR/Attention.h"
#include "qops/Numerics/Math.h"

#include <cfloat>
#include <cmath>

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

static float loadReal(const Tensor &tensor, int64_t position) {
  Type type = tensor.getElementType();
  if (type.isInteger())
    return static_cast<float>(loadInteger(tensor, position));
  return static_cast<float>(decodeFloat(loadElement(tensor, position), type));
}

static void storeReal(Tensor &tensor, int64_t position, float value) {
  storeElement(tensor, position, encodeFloat(value, tensor.getElementType()));
}

/// Checks `value` against `shape`. A static 1 among its first `stretching`
/// dimensions fits any size.
static LogicalResult expectFit(Evaluator &evaluator, StringRef name,
                               Value value, ArrayRef<int64_t> shape,
                               size_t stretching = 0) {
  if (!value)
    return success();
  Shape expected(shape);
  for (size_t dim : llvm::seq(stretching))
    if (cast<ShapedType>(value.getType()).getDimSize(dim) == 1)
      expected[dim] = 1;
  return evaluator.expectShape(name, evaluator.getShape(value), expected);
}

/// The vectors of one head of one sample, one after the other.
static std::vector<float> readHead(Evaluator &evaluator, const Heads &heads,
                                   int64_t sample, int64_t head) {
  Tensor data = evaluator.get(heads.value);
  Tensor scales = heads.scales ? evaluator.get(heads.scales) : data;
  View ofData = View::of(data.getShape()),
       ofScales = View::broadcasting(scales.getShape(), 4);
  std::vector<float> reals;
  for (int64_t position : llvm::seq(data.getShape()[heads.getPositionAxis()]))
    for (int64_t feature : llvm::seq(heads.getWidth())) {
      auto index = heads.arrange(sample, head, position, feature);
      reals.push_back(loadReal(data, ofData.at(index)));
      if (heads.scales)
        reals.back() *= loadReal(scales, ofScales.at(index));
    }
  return reals;
}

static float computeTanh(float x) {
  static const numerics::Formula *formula =
      numerics::findFormula("math.tanh", /*isF64=*/false);
  return llvm::bit_cast<float>(
      static_cast<uint32_t>(formula->evaluate(llvm::bit_cast<uint32_t>(x))));
}

namespace {
/// The softmax of some keys, not yet divided: `m`, `l` and `o` in the formula.
struct Partial {
  explicit Partial(int64_t width) : weighted(width) {}

  Partial(ArrayRef<float> scores, const float *values, int64_t width)
      : weighted(width) {
    for (float score : scores)
      largest = std::fmax(largest, score);
    for (auto [key, score] : llvm::enumerate(scores)) {
      float p = numerics::exp(score - largest);
      total += p;
      for (auto [feature, sum] : llvm::enumerate(weighted))
        sum = std::fma(p, p == 0 ? 0 : values[key * width + feature], sum);
    }
  }

  void merge(const Partial &block) {
    float next = std::fmax(largest, block.largest);
    float a = numerics::exp(largest - next);
    float c = numerics::exp(block.largest - next);
    largest = next;
    total = std::fma(c, block.total, a * total);
    for (auto [sum, added] : llvm::zip(weighted, block.weighted))
      sum = std::fma(c, c == 0 ? 0 : added, a * sum);
  }

  float largest = -FLT_MAX, total = 0;
  std::vector<float> weighted;
};

/// What one query sees: the keys from `first` up to `end`, but for those that
/// its row of the mask hides.
struct Sight {
  int64_t first, end;
  function_ref<float(int64_t)> getMask;
};
} // namespace

static float computeScore(const Attention &a, const float *query,
                          const float *key) {
  float dot = 0;
  for (int64_t feature : llvm::seq(a.keys.getWidth()))
    dot = std::fma(query[feature], key[feature], dot);
  float score = a.scale * dot;
  return a.softcap ? *a.softcap * computeTanh(score / *a.softcap) : score;
}

static std::vector<float> attend(const Attention &a, const float *query,
                                 ArrayRef<float> keys, ArrayRef<float> values,
                                 const Sight &sight,
                                 std::optional<float> sink) {
  int64_t depth = a.keys.getWidth(), width = a.values.getWidth();
  Partial all(width);
  if (sink) {
    all.largest = std::fmax(all.largest, *sink);
    all.total = numerics::exp(*sink - all.largest);
  }
  for (int64_t start = 0; start < sight.end; start += kKeyBlock) {
    SmallVector<float, kKeyBlock> scores;
    for (int64_t key :
         llvm::seq(start, std::min(start + kKeyBlock, sight.end))) {
      float mask = key < sight.first ? -INFINITY : sight.getMask(key);
      scores.push_back(mask == -INFINITY
                           ? mask
                           : computeScore(a, query, &keys[key * depth]) + mask);
    }
    all.merge(Partial(scores, &values[start * width], width));
  }
  for (float &sum : all.weighted)
    sum = all.total == 0 ? 0 : (sum + 0.0F) / all.total;
  return all.weighted;
}

static LogicalResult checkAttention(Evaluator &evaluator, const Attention &a,
                                    int64_t batch, int64_t queries,
                                    int64_t keys) {
  auto fits = [&](StringRef name, StringRef scalesName, const Heads &x) {
    auto shape = x.arrange(batch, x.getCount(), keys, x.getWidth());
    return succeeded(expectFit(evaluator, name, x.value, shape)) &&
           succeeded(expectFit(evaluator, scalesName, x.scales, shape, 4));
  };
  int64_t heads = a.queries.getCount();
  if (!fits("keys", "key_scales", a.keys) ||
      !fits("values", "value_scales", a.values) ||
      failed(expectFit(evaluator, "mask", a.mask, {batch, heads, queries, keys},
                       4)) ||
      failed(expectFit(evaluator, "lengths", a.lengths, batch)) ||
      failed(expectFit(evaluator, "offsets", a.offsets, batch)) ||
      failed(expectFit(evaluator, "sinks", a.sinks, heads)))
    return failure();
  for (int64_t sample : llvm::seq(a.lengths ? batch : 0))
    if (int64_t length = loadInteger(evaluator.get(a.lengths), sample);
        length < 0 || length > keys)
      return evaluator.fail("length {0} is outside 0 to the {1} keys", length,
                            keys);
  return success();
}

static LogicalResult evaluateAttention(Evaluator &evaluator, AttentionOp op) {
  Attention a = Attention::of(op, op.getResult());
  Shape shape = evaluator.getShape(a.queries.value);
  int64_t batch = shape[0], queries = shape[a.queries.getPositionAxis()];
  int64_t keys = evaluator.getShape(a.keys.value)[a.keys.getPositionAxis()];
  if (failed(checkAttention(evaluator, a, batch, queries, keys)))
    return failure();
  FailureOr<Tensor> result =
      evaluator.allocate(op.getType().getElementType(),
                         a.result.arrange(batch, a.result.getCount(), queries,
                                          a.result.getWidth()));
  if (failed(result))
    return failure();

  View ofResult = View::of(result->getShape());
  Tensor mask = a.mask ? evaluator.get(a.mask) : Tensor();
  View ofMask = View::broadcasting(mask.getShape(), 4);
  forEachIndex({batch, a.queries.getCount()}, [&](ArrayRef<int64_t> index) {
    int64_t sample = index[0], head = index[1];
    auto readOr = [&](Value numbers, int64_t otherwise) {
      return numbers ? loadInteger(evaluator.get(numbers), sample) : otherwise;
    };
    int64_t length = readOr(a.lengths, keys);
    int64_t offset = std::clamp(readOr(a.offsets, length - queries),
                                -kLargestOffset, kLargestOffset);
    std::optional<float> sink;
    if (a.sinks)
      sink = loadReal(evaluator.get(a.sinks), head);
    auto q = readHead(evaluator, a.queries, sample, head);
    auto k = readHead(evaluator, a.keys, sample, head / a.getGroupSize());
    auto v = readHead(evaluator, a.values, sample, head / a.getGroupSize());
    for (int64_t i : llvm::seq(queries)) {
      auto getMask = [&](int64_t key) -> float {
        if (!a.mask)
          return 0;
        int64_t position = ofMask.at({sample, head, i, key});
        if (mask.getElementType().isInteger())
          return loadElement(mask, position) != 0 ? 0 : -INFINITY;
        return loadReal(mask, position);
      };
      int64_t next = offset + i + 1;
      Sight sight{a.window ? next - *a.window : 0,
                  a.isCausal ? std::min(next, length) : length, getMask};
      std::vector<float> y =
          attend(a, &q[i * a.queries.getWidth()], k, v, sight, sink);
      int64_t first =
          ofResult.at(a.result.arrange<int64_t>(sample, head, i, 0));
      for (auto [feature, real] : llvm::enumerate(y))
        storeReal(*result, first + static_cast<int64_t>(feature), real);
    }
  });
  return evaluator.set(op.getResult(), *result);
}

static LogicalResult checkRotary(Evaluator &evaluator, RotaryOp op,
                                 int64_t batch, int64_t length) {
  Shape table = evaluator.getShape(op.getCos());
  if (!op.getPositions()) {
    int64_t expected[] = {batch, length, table.back()};
    if (failed(expectFit(evaluator, "cos", op.getCos(), expected, 1)))
      return failure();
    return expectFit(evaluator, "sin", op.getSin(), expected, 1);
  }
  if (failed(expectFit(evaluator, "sin", op.getSin(), table)) ||
      failed(expectFit(evaluator, "positions", op.getPositions(),
                       {batch, length}, 1)))
    return failure();
  Tensor positions = evaluator.get(op.getPositions());
  for (int64_t i : llvm::seq(positions.getNumElements()))
    if (int64_t row = loadInteger(positions, i); row < 0 || row >= table[0])
      return evaluator.fail("index {0} is outside the table's {1} rows", row,
                            table[0]);
  return success();
}

static LogicalResult evaluateRotary(Evaluator &evaluator, RotaryOp op) {
  Tensor input = evaluator.get(op.getInput());
  ArrayRef<int64_t> shape = input.getShape();
  size_t positionAxis = 3 - op.getHeadAxis();
  if (failed(checkRotary(evaluator, op, shape[0], shape[positionAxis])))
    return failure();
  FailureOr<Tensor> result =
      evaluator.allocate(op.getType().getElementType(), shape);
  if (failed(result))
    return failure();

  int64_t pairs = op.getCos().getType().getShape().back(), first = 0;
  forEachIndex(shape.drop_back(), [&](ArrayRef<int64_t> index) {
    auto getToken = [&](const Tensor &tensor) {
      int64_t sample = tensor.getShape()[0] == 1 ? 0 : index[0];
      return sample * shape[positionAxis] + index[positionAxis];
    };
    auto lookUp = [&](Value value, int64_t pair) {
      Tensor table = evaluator.get(value);
      if (!op.getPositions())
        return loadReal(table, getToken(table) * pairs + pair);
      Tensor positions = evaluator.get(op.getPositions());
      return loadReal(
          table, loadInteger(positions, getToken(positions)) * pairs + pair);
    };
    for (int64_t pair : llvm::seq(pairs)) {
      int64_t i = first + (op.getInterleaved() ? 2 * pair : pair);
      int64_t j = i + (op.getInterleaved() ? 1 : pairs);
      float x = loadReal(input, i), y = loadReal(input, j);
      float cos = lookUp(op.getCos(), pair), sin = lookUp(op.getSin(), pair);
      storeReal(*result, i, x * cos - y * sin);
      storeReal(*result, j, y * cos + x * sin);
    }
    for (int64_t i : llvm::seq(first + 2 * pairs, first + shape.back()))
      storeReal(*result, i, loadReal(input, i));
    first += shape.back();
  });
  return evaluator.set(op.getResult(), *result);
}

Outcome reference::evaluateAttentionOp(Evaluator &evaluator, Operation *op) {
  if (auto attention = dyn_cast<AttentionOp>(op))
    return evaluateAttention(evaluator, attention);
  if (auto rotary = dyn_cast<RotaryOp>(op))
    return evaluateRotary(evaluator, rotary);
  return std::nullopt;
}
