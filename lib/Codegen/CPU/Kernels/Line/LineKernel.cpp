//===- LineKernel.cpp - A conv that skips its padding ---------------------===//

#include "LineKernel.h"

#include "Codegen/CPU/Kernels/PanelPrefetcher.h"
#include "Codegen/CPU/Kernels/ResultWriter.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
class LineEmitter {
public:
  LineEmitter(TensorBuilder &b, const LineConv &c, const Panels &panels,
              const PackedOperands &operands, Value output)
      : b(b), c(c), panels(panels), sizes(c.getSizes(b)),
        channels(c.loopSizes.back()), steps(channels / panels.dot->depth),
        input(operands.input.value), weights(getFlatView(b, operands.weights)),
        writer(b, c, sizes, operands.terms, output) {}

  void emit();

private:
  /// `[pixel][vector]`.
  using Sums = SmallVector<Value>;

  void emitLine(Value panel, Value image, Value line);
  Sums emitTap(Value row, int64_t tap, Value firstStep, Value stepCount,
               ValueRange sums);

  TensorBuilder &b;
  const LineConv &c;
  const Panels &panels;
  Sizes sizes;
  int64_t channels, steps;
  Value input, weights;
  ResultWriter writer;
  std::optional<PanelPrefetcher> prefetcher;
};
} // namespace

/// The products of column `tap` of the window with `row`, a flat view of one
/// row of the image.
LineEmitter::Sums LineEmitter::emitTap(Value row, int64_t tap, Value firstStep,
                                       Value stepCount, ValueRange sums) {
  int64_t depth = panels.dot->depth, vectorSize = panels.lanes * depth;
  auto load = [&](Value buffer, int64_t count, Value offset) -> Value {
    return vector::LoadOp::create(b, VectorType::get(count, b.getI8Type()),
                                  buffer, offset);
  };
  return b.loop(
      b.index(0), stepCount, 1, sums, [&](Value k, ValueRange carried) {
        Sums next(carried);
        Value step = b.add(firstStep, k), xs = b.mul(k, depth);
        Value ws = b.mul(step, panels.vectors * vectorSize);
        prefetcher->prefetch(b, step, 1);
        auto w = llvm::map_to_vector(llvm::seq(panels.vectors), [&](int64_t v) {
          return load(weights, vectorSize, b.add(ws, v * vectorSize));
        });
        for (int64_t pixel : llvm::seq(c.width.results)) {
          if (!c.width.isInside(pixel, tap))
            continue;
          Value x = load(row, depth,
                         b.add(xs, c.width.locate(pixel, tap) * channels));
          for (int64_t v : llvm::seq(panels.vectors)) {
            Value &sum = next[pixel * panels.vectors + v];
            sum = emitDot(b, *panels.dot, x, w[v], sum);
          }
        }
        return next;
      });
}

void LineEmitter::emitLine(Value panel, Value image, Value line) {
  Columns columns = {
      {}, b.mul(panel, panels.getColumns()), panels.getColumns(), {}};
  Value first =
      b.mul(b.add(b.mul(image, c.height.results), line), c.width.results);
  auto pixels = llvm::map_to_vector(llvm::seq(c.width.results),
                                    [&](int64_t i) { return b.add(first, i); });
  Value shared = writer.sumColumnTerms(columns);
  Sums sums;
  for (Value pixel : pixels)
    llvm::append_range(
        sums, splitVector(b, writer.addRowTerms(shared, columns, pixel),
                          panels.lanes));

  int64_t rowSteps = c.width.taps * steps, rowSize = c.width.size * channels;
  Value panelStart = b.mul(panel, c.height.taps * rowSteps);
  // The first line skips steps, and would skip their prefetches too. So it is
  // numbered as the last, which repeats another's share.
  prefetcher.emplace(
      b, weights, panels.getColumns() * panels.dot->depth, panelStart,
      b.add(panelStart, c.height.taps * rowSteps),
      b.rem(b.add(line, c.height.results - 1), b.index(c.height.results)),
      c.height.results);
  Value top = b.add(b.mul(line, c.height.stride), -c.height.before);
  sums = b.loop(
      b.index(0), b.index(c.height.taps), 1, sums,
      [&](Value tapRow, ValueRange carried) {
        Value y = b.add(top, b.mul(tapRow, c.height.dilation));
        Value isInside = b.isWithin(y, b.index(c.height.size));
        Value number = b.add(b.mul(image, c.height.size),
                             b.select(isInside, y, b.index(0)));
        Value row =
            getFlatView(b, input, b.mul(number, rowSize), b.index(rowSize));
        Value stepCount = b.select(isInside, b.index(steps), b.index(0));
        Value rowStart = b.add(panelStart, b.mul(tapRow, rowSteps));
        Sums next(carried);
        for (int64_t tap : llvm::seq(c.width.taps))
          next =
              emitTap(row, tap, b.add(rowStart, tap * steps), stepCount, next);
        return next;
      });
  writer.finishRows(columns, pixels, sums);
}

void LineEmitter::emit() {
  int64_t dots =
      c.height.taps * c.width.taps * steps * c.width.results * panels.vectors;
  emitTasks(b,
            {b.div(sizes[c.columnDim], panels.getColumns()), sizes.front(),
             b.index(c.height.results)},
            c.getName(panels), dots / 2,
            [&](ArrayRef<Value> task) { emitLine(task[0], task[1], task[2]); });
}

void qops::emitLineKernel(TensorBuilder &b, const LineConv &c,
                          const Panels &panels, const PackedOperands &operands,
                          Value output) {
  LineEmitter(b, c, panels, operands, output).emit();
}
