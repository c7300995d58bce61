//===- LineKernel.cpp - A conv that skips its padding ---------------------===//

#include "LineKernel.h"

#include "Codegen/CPU/Kernels/PanelPrefetcher.h"
#include "Codegen/CPU/Kernels/ResultWriter.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

WindowAxis::Taps WindowAxis::listTaps(int64_t first, int64_t count) const {
  Taps inside;
  for (int64_t result : llvm::seq(first, std::min(first + count, results)))
    for (int64_t tap : llvm::seq(taps))
      if (isInside(result, tap))
        inside[locate(result, tap)].emplace_back(result, tap);
  return inside;
}

namespace {
/// What a task computes.
struct Line {
  Value panel, image, number;
  /// The last panel may have fewer than the schedule.
  int64_t vectors;
};

class LineEmitter {
public:
  LineEmitter(TensorBuilder &b, const LineConv &c, const LineSchedule &s,
              const PackedOperands &operands, Value output)
      : b(b), c(c), s(s), sizes(c.getSizes(b)), channels(c.loopSizes.back()),
        steps(channels / s.dot->depth), input(operands.input.value),
        weights(getFlatView(b, operands.weights)),
        writer(b, c, sizes, operands.terms, output) {}

  void emit();

private:
  /// `[pixel][vector]`.
  using Sums = SmallVector<Value>;

  void emitLine(const Line &line);
  Sums emitTile(const Line &line, int64_t tile);
  Sums emitStep(const Line &line, int64_t firstPixel, Value row, Value k,
                Value firstStep, ValueRange sums);
  PanelPrefetcher startPrefetching(const Line &line, int64_t tile, Value tapRow,
                                   Value firstStep);
  int64_t countTiles() const {
    return llvm::divideCeilSigned(c.width.results, s.rows);
  }

  TensorBuilder &b;
  const LineConv &c;
  const LineSchedule &s;
  Sizes sizes;
  int64_t channels, steps;
  Value input, weights;
  ResultWriter writer;
};
} // namespace

/// Step `k` of each tap in a row of the window, whose weights start at
/// `firstStep`. `row` is a flat view of the image's row under it.
LineEmitter::Sums LineEmitter::emitStep(const Line &line, int64_t firstPixel,
                                        Value row, Value k, Value firstStep,
                                        ValueRange sums) {
  int64_t depth = s.dot->depth, vectorSize = s.lanes * depth;
  auto load = [&](Value buffer, int64_t count, Value offset) -> Value {
    return vector::LoadOp::create(b, VectorType::get(count, b.getI8Type()),
                                  buffer, offset);
  };
  Value xs = b.mul(k, depth),
        ws = b.mul(b.add(firstStep, k), s.vectors * vectorSize);
  SmallVector<Value> w;
  for (int64_t tap : llvm::seq(c.width.taps))
    for (int64_t v : llvm::seq(line.vectors))
      w.push_back(load(weights, vectorSize,
                       b.add(ws, (tap * steps * s.vectors + v) * vectorSize)));
  Sums next(sums);
  for (const auto &[position, taps] : c.width.listTaps(firstPixel, s.rows)) {
    Value x = load(row, depth, b.add(xs, position * channels));
    for (auto [pixel, tap] : taps)
      for (int64_t v : llvm::seq(line.vectors)) {
        Value &sum = next[(pixel - firstPixel) * line.vectors + v];
        sum = emitDot(b, *s.dot, x, w[tap * line.vectors + v], sum);
      }
  }
  return next;
}

/// The tiles that do not skip a row of the window share the prefetching of that
/// row in the next panel.
PanelPrefetcher LineEmitter::startPrefetching(const Line &line, int64_t tile,
                                              Value tapRow, Value firstStep) {
  const WindowAxis &height = c.height;
  int64_t lines = height.results, rowSteps = c.width.taps * steps;
  for (int64_t tap : llvm::seq(height.taps))
    lines = std::min<int64_t>(
        lines, llvm::count_if(llvm::seq(height.results), [&](int64_t result) {
          return height.isInside(result, tap);
        }));
  Value above = b.sub(b.index(height.before), b.mul(tapRow, height.dilation));
  Value skipped = b.ceilDiv(b.max(above, b.index(0)), height.stride);
  return {b,
          weights,
          s.getColumns() * s.dot->depth,
          firstStep,
          b.add(firstStep, rowSteps),
          b.add(firstStep, height.taps * rowSteps),
          b.add(b.mul(b.sub(line.number, skipped), countTiles()), tile),
          std::max<int64_t>(lines, 1) * countTiles()};
}

LineEmitter::Sums LineEmitter::emitTile(const Line &line, int64_t tile) {
  int64_t firstPixel = tile * s.rows;
  Sums sums(std::min(s.rows, c.width.results - firstPixel) * line.vectors,
            b.constant(VectorType::get(s.lanes, b.getI32Type()), 0));
  int64_t rowSteps = c.width.taps * steps, rowSize = c.width.size * channels;
  Value top = b.add(b.mul(line.number, c.height.stride), -c.height.before);
  return b.loop(
      b.index(0), b.index(c.height.taps), 1, sums,
      [&](Value tapRow, ValueRange carried) {
        Value y = b.add(top, b.mul(tapRow, c.height.dilation));
        Value isInside = b.isWithin(y, b.index(c.height.size));
        Value number = b.add(b.mul(line.image, c.height.size),
                             b.select(isInside, y, b.index(0)));
        Value row =
            getFlatView(b, input, b.mul(number, rowSize), b.index(rowSize));
        Value firstStep =
            b.mul(b.add(b.mul(line.panel, c.height.taps), tapRow), rowSteps);
        PanelPrefetcher prefetcher =
            startPrefetching(line, tile, tapRow, firstStep);
        return b.loop(
            b.index(0), b.select(isInside, b.index(steps), b.index(0)), 1,
            carried, [&](Value k, ValueRange inner) {
              Value step = b.add(firstStep, b.mul(k, c.width.taps));
              prefetcher.prefetch(b, step, c.width.taps);
              if (s.opensPages)
                prefetcher.openLaterPage(b, step);
              return emitStep(line, firstPixel, row, k, firstStep, inner);
            });
      });
}

/// The sums wait on the stack, so that the epilogue is emitted only once.
void LineEmitter::emitLine(const Line &line) {
  Value waiting = memref::AllocaOp::create(
      b,
      MemRefType::get({c.width.results, line.vectors, s.lanes}, b.getI32Type()),
      b.getI64IntegerAttr(4 * s.lanes));
  Value zero = b.index(0);
  for (int64_t tile : llvm::seq(countTiles()))
    for (auto [index, sum] : llvm::enumerate(emitTile(line, tile)))
      vector::StoreOp::create(
          b, sum, waiting,
          ValueRange{b.index(tile * s.rows + index / line.vectors),
                     b.index(index % line.vectors), zero});

  Columns columns = {
      {}, b.mul(line.panel, s.getColumns()), line.vectors * s.lanes, {}};
  Value first = b.mul(b.add(b.mul(line.image, c.height.results), line.number),
                      c.width.results);
  Value shared = writer.sumColumnTerms(columns);
  b.loop(zero, b.index(c.width.results), 1, [&](Value pixel) {
    Value row = b.add(first, pixel);
    Sums sums =
        splitVector(b, writer.addRowTerms(shared, columns, row), s.lanes);
    for (auto [v, sum] : llvm::enumerate(sums))
      sum = b.add(sum, vector::LoadOp::create(
                           b, cast<VectorType>(sum.getType()), waiting,
                           ValueRange{pixel, b.index(v), zero}));
    writer.finishRows(columns, row, sums);
  });
}

void LineEmitter::emit() {
  int64_t dots =
      c.height.taps * c.width.taps * steps * c.width.results * s.vectors;
  int64_t vectors = c.getSize(c.columnDim) / s.lanes;
  int64_t fullPanels = vectors / s.vectors, rest = vectors % s.vectors;
  emitTasks(b,
            {b.index(fullPanels + (rest > 0)), sizes.front(),
             b.index(c.height.results)},
            s.getName(), dots / 2, [&](ArrayRef<Value> task) {
              Value panel = task[0], last = b.index(fullPanels);
              b.when(rest ? b.less(panel, last) : b.boolean(true),
                     [&] { emitLine({panel, task[1], task[2], s.vectors}); });
              if (rest)
                b.when(b.equal(panel, last),
                       [&] { emitLine({last, task[1], task[2], rest}); });
            });
}

void qops::emitLineKernel(TensorBuilder &b, const LineConv &c,
                          const LineSchedule &schedule,
                          const PackedOperands &operands, Value output) {
  LineEmitter(b, c, schedule, operands, output).emit();
}
