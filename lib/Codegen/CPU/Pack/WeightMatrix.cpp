//===- WeightMatrix.cpp - Constant weights, as an instruction wants them --===//

#include "WeightMatrix.h"

#include "Codegen/Common/Halves.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Dialect/IR/NarrowFloats.h"

#include <numeric>
#include <random>

using namespace mlir;
using namespace mlir::qops;

/// Up to this size the whole matrix is gathered, and only once.
constexpr int64_t kMostHeldBytes = 4 << 20;

bool WeightMatrix::isAvailable(const MatrixProduct &c, DotOperands operands) {
  Value zeroPoint = c.weights.zeroPoint.value;
  return isStaticConstant(c.weights.data.value) &&
         (!zeroPoint || operands != DotOperands::S16 ||
          isStaticConstant(zeroPoint));
}

WeightMatrix::WeightMatrix(const MatrixProduct &c, int64_t batches,
                           int64_t columns, const DotInstruction &dot,
                           int64_t stepsAtOnce)
    : dot(&dot), batches(batches), columns(columns),
      tapCount(c.getSize(c.tapDims)),
      contiguousLength(c.getSize(c.contiguousDims)),
      steps(tapCount * stepsAtOnce *
            llvm::divideCeilSigned(contiguousLength, stepsAtOnce * dot.depth)) {
}

WeightMatrix WeightMatrix::getTypical(const MatrixProduct &c,
                                      const DotInstruction &dot) {
  constexpr int64_t kColumns = 96;
  WeightMatrix matrix(c, 1, std::min(c.getSize(c.columnDim), kColumns), dot);
  matrix.held.count = matrix.columns;
  matrix.held.words.resize(matrix.columns * matrix.getColumnBytes());
  auto *next = reinterpret_cast<int8_t *>(matrix.held.words.data());
  // A fixed seed, so that the chosen schedule is reproducible.
  std::minstd_rand random; // NOLINT(bugprone-random-generator-seed)
  std::vector<double> column(kSlotInputs * matrix.steps);
  for (int64_t i = 0; i < matrix.columns; ++i) {
    // A logistic distribution has the heavy tails of trained weights. Each
    // column is scaled to peak at 127.
    double peak = 0;
    for (double &weight : column) {
      double uniform =
          static_cast<double>(random()) / std::minstd_rand::modulus;
      weight = std::log(uniform / (1 - uniform));
      peak = std::max(peak, std::abs(weight));
    }
    for (double weight : column)
      *next++ = static_cast<int8_t>(std::lround(weight / peak * INT8_MAX));
  }
  return matrix;
}

Type WeightMatrix::findHalfType(const MatrixProduct &c) {
  Value weights = c.weights.data.value;
  if (isNarrowFloat(weights.getType()))
    return getElementTypeOrSelf(weights);
  if (!c.isFloat() || !isStaticConstant(weights))
    return {};
  Builder b(c.op);
  for (Type half : {b.getF16Type(), b.getBF16Type()})
    if (holdsOnlyHalves(weights, half))
      return half;
  return {};
}

/// Whether there are zero points to subtract, and every weight minus its zero
/// point is the sum of two signed bytes.
static bool canCenter(const MatrixProduct &c) {
  Value zeroPoint = c.weights.zeroPoint.value;
  if (!zeroPoint || !isStaticConstant(zeroPoint))
    return false;
  int32_t middle = c.weights.isSigned() ? 0 : 128;
  int32_t farthest = 0;
  for (int32_t z : getZeroPoints(c, c.getColumnDims()))
    farthest = std::max(farthest, std::abs(z - middle));
  return farthest > 0 && farthest <= INT8_MAX;
}

WeightMatrix::WeightMatrix(const MatrixProduct &c, const DotInstruction &dot,
                           int64_t stepsAtOnce)
    : WeightMatrix(c, c.getSize(c.getBatchDims()), c.getSize(c.columnDim), dot,
                   stepsAtOnce) {
  SmallVector<unsigned> columnDims = c.getColumnDims();
  const Access &access = c.weights.data;
  std::vector<int64_t> starts = getOffsets(c, access, columnDims);
  std::vector<int64_t> taps = getOffsets(c, access, c.tapDims);
  std::vector<int64_t> contiguousOffsets =
      getOffsets(c, access, c.contiguousDims);
  bool isDense = llvm::equal(contiguousOffsets, llvm::seq(contiguousLength));
  int64_t stepsPerTap = steps / tapCount;

  auto data = std::make_shared<ConstantData>(*ConstantData::of(access.value));
  auto gatherWith = [&](auto source, auto convert) -> Gather {
    using Element = decltype(convert(source[0], 0));
    // `data` keeps `source` alive.
    return [data, source, convert, starts, taps, contiguousOffsets, isDense,
            elements = std::vector<Element>(stepsPerTap * dot.depth)](
               int64_t column, char *words) mutable {
      for (int64_t tap : taps) {
        const auto *first = source.data() + starts[column] + tap;
        auto read = [&](auto weight) { return convert(weight, column); };
        if (isDense)
          std::transform(first, first + contiguousOffsets.size(),
                         elements.begin(), read);
        else
          llvm::transform(contiguousOffsets, elements.begin(),
                          [&](int64_t offset) { return read(first[offset]); });
        words = llvm::copy(asBytes(elements), words);
      }
    };
  };
  ArrayRef<uint8_t> bytes = data->getElements<uint8_t>();
  auto makeCenterer = [&] {
    return [isSigned = c.weights.isSigned(),
            zeroPoints = getZeroPoints(c, columnDims)](uint8_t w,
                                                       size_t column) -> int {
      return (isSigned ? static_cast<int8_t>(w) : w) - zeroPoints[column];
    };
  };
  if (dot.operands == DotOperands::F32) {
    gather = gatherWith(data->getElements<float>(),
                        [](float w, size_t) { return w; });
  } else if (dot.saturates && canCenter(c)) {
    auto gatherPart = [&](bool isExcess) {
      return gatherWith(
          bytes, [isExcess, center = makeCenterer()](uint8_t w, size_t column) {
            int whole = center(w, column);
            int byte = std::clamp(whole, INT8_MIN, INT8_MAX);
            return static_cast<int8_t>(isExcess ? whole - byte : byte);
          });
    };
    gatherExcess = gatherPart(/*isExcess=*/true);
    gather = gatherPart(/*isExcess=*/false);
  } else if (dot.takesBytes()) {
    uint8_t flip = c.weights.isSigned() == dot.areWeightsSigned() ? 0 : 0x80;
    gather = gatherWith(
        bytes, [flip](uint8_t w, size_t) -> uint8_t { return w ^ flip; });
  } else {
    gather = gatherWith(
        bytes, [center = makeCenterer()](uint8_t w, size_t column) -> int16_t {
          return center(w, column);
        });
  }
}

int64_t WeightMatrix::hold(int64_t first, int64_t count) const {
  int64_t columnBytes = getColumnBytes();
  if (first < held.first || first + count > held.first + held.count) {
    bool holdsAll = batches * columns * columnBytes <= kMostHeldBytes;
    held.first = holdsAll ? 0 : first;
    held.count = holdsAll ? batches * columns : count;
    auto fill = [&](const Gather &with, std::vector<char> &words) {
      words.resize(held.count * columnBytes);
      for (int64_t column : llvm::seq(held.count))
        with(held.first + column, words.data() + column * columnBytes);
    };
    fill(gather, held.words);
    if (isCentered())
      fill(gatherExcess, held.excess);
  }
  return (first - held.first) * columnBytes;
}

int64_t WeightMatrix::countPanels(int64_t width) const {
  return batches * llvm::divideCeilSigned(columns, width);
}

PanelView WeightMatrix::viewPanel(int64_t panel, int64_t width) const {
  int64_t perBatch = llvm::divideCeilSigned(columns, width);
  int64_t first = panel % perBatch * width;
  int64_t count = std::min(width, columns - first);
  int64_t columnBytes = getColumnBytes();
  int64_t start = hold(panel / perBatch * columns + first, count);
  return {reinterpret_cast<const int8_t *>(&held.words[start]),
          count,
          columnBytes,
          tapCount,
          columnBytes / tapCount,
          std::max(contiguousLength, kSlotInputs),
          isCentered() ? reinterpret_cast<const int8_t *>(&held.excess[start])
                       : nullptr};
}

SmallVector<PanelView> WeightMatrix::viewPanels(int64_t first,
                                                int64_t width) const {
  int64_t perBatch = llvm::divideCeilSigned(columns, width),
          column = first % perBatch * width;
  int64_t count = std::clamp<int64_t>(
      kMostHeldBytes / (width * std::max<int64_t>(getColumnBytes(), 1)), 1,
      perBatch - first % perBatch);
  hold(first / perBatch * columns + column,
       std::min(count * width, columns - column));
  return llvm::map_to_vector(
      llvm::seq(first, first + count),
      [&](int64_t panel) { return viewPanel(panel, width); });
}

std::vector<char> WeightMatrix::getPanel(int64_t panel, int64_t width) const {
  PanelView view = viewPanel(panel, width);
  std::vector<char> result(width * view.columnStride);
  // A size that is known at compile time makes each copy one move.
  auto transpose = [&](auto word) {
    for (int64_t column : llvm::seq(view.columns))
      for (int64_t step = 0; step < steps; ++step)
        std::memcpy(&result[(step * width + column) * sizeof(word)],
                    view.data + (column * steps + step) * sizeof(word),
                    sizeof(word));
  };
  if (dot->getStepBytes() == sizeof(uint16_t))
    transpose(uint16_t());
  else if (dot->getStepBytes() == sizeof(uint32_t))
    transpose(uint32_t());
  else
    transpose(uint64_t());
  return result;
}

std::vector<int32_t> WeightMatrix::getColumnSums() const {
  std::vector<int32_t> sums(batches * columns);
  int64_t count = steps * dot->depth;
  auto addUp = [&](const auto *first) {
    return static_cast<int32_t>(
        std::accumulate(first, first + count, int64_t(0)));
  };
  for (auto [column, sum] : llvm::enumerate(sums)) {
    int64_t start = hold(static_cast<int64_t>(column), 1);
    const char *first = &held.words[start];
    sum = dot->areWeightsSigned()
              ? addUp(reinterpret_cast<const int8_t *>(first))
              : addUp(reinterpret_cast<const uint8_t *>(first));
    if (isCentered())
      sum += addUp(reinterpret_cast<const int8_t *>(&held.excess[start]));
  }
  return sums;
}

std::vector<int32_t> WeightMatrix::getColumnPairs() const {
  std::vector<int32_t> sums(batches * columns);
  int64_t half = steps * dot->depth / 2;
  for (auto [column, sum] : llvm::enumerate(sums)) {
    int64_t start = hold(static_cast<int64_t>(column), 1);
    const auto *first = reinterpret_cast<const int16_t *>(&held.words[start]);
    sum = static_cast<int32_t>(
        -std::inner_product(first, first + half, first + half, int64_t(0)));
  }
  return sums;
}
