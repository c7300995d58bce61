//===- WinogradKernel.cpp - A 3x3 conv in fewer products ------------------===//

#include "WinogradKernel.h"

#include "Codegen/CPU/Kernels/PairedProducts.h"
#include "Codegen/CPU/Kernels/PanelPrefetcher.h"
#include "Codegen/CPU/Kernels/WindowReader.h"
#include "Codegen/CPU/Pack/CenteredWeights.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/Epilogue.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::winograd;

using Values = SmallVector<Value>;

namespace {
/// Tiles that share their weights, and are transformed together.
struct Slab {
  Value sample, firstTile, tiles;
};

class WinogradEmitter {
public:
  WinogradEmitter(TensorBuilder &b, const Contraction &c,
                  const WinogradSchedule &s, const PackedOperands &operands,
                  Value buffer);

  void emit();

private:
  Value getZeroSums() {
    return b.constant(VectorType::get(s.lanes, b.getI32Type()), 0);
  }

  /// The image that `tile` is in, and the row and column of its first result.
  Values locate(const Slab &slab, Value tile);
  void transformTile(const Slab &slab, Value tile);
  Values getInitialSums(Value group, Value panel, Value point);
  Values emitSteps(Value xs, Value ws, Values sums);
  void multiplyRow(Value first, Value tiles, Value panel, Value row);
  Values transformSums(Value first, int64_t stride, Value slot);
  void finishTile(ArrayRef<Value> corner, Value panel, Value slot);
  void finishColumn(ArrayRef<Value> first, ArrayRef<Value> results,
                    int64_t columns);
  void allocateRunBuffers();
  void emitRun(const Slab &slab, Value group, Value panel);
  void emitSlab(const Slab &slab);
  void emitWholeGroups(Value samples, Value tiles);

  TensorBuilder &b;
  const Contraction &c;
  const WinogradSchedule &s;
  const WinogradForm &form;
  Sizes sizes, tileCounts;
  int64_t inputs, outputs, inputWidth, width, panels;
  /// The strides in `transformed` between tiles, and between points.
  int64_t tileStride, pointStride;
  WindowReader image;
  /// `[group][point][tile][input]`. Padding inputs and tiles are uninitialized:
  /// the former are multiplied by zero weights, and the sums of the latter are
  /// dropped.
  Value transformed;
  Value weights;
  /// For paired products: `[tile][point]`, and `[panel][point][column]`.
  Value inputPairs, weightPairs;
  /// On a task's stack: the sums of a run, as `[point][tile][column]`. Each row
  /// of points is transformed in place, and the next starts where it then ends.
  Value products;
  /// Also there: the inverse of each point's divisor, unless all are 1.
  Value inverses;
  Access initial, output;
};
} // namespace

/// The last tiles can extend past the image even if it has no padding, so rows
/// and columns always get a halo. The extra results are dropped.
static Halo getTileHalo(TensorBuilder &b, Halo halo) {
  halo.value = halo.value ? halo.value : b.constant(b.getI8Type(), 0);
  for (Loop dim : {Row, Column})
    if (!halo.before[dim])
      halo.before[dim] = b.getIndexAttr(0);
  return halo;
}

WinogradEmitter::WinogradEmitter(TensorBuilder &b, const Contraction &c,
                                 const WinogradSchedule &s,
                                 const PackedOperands &operands, Value buffer)
    : b(b), c(c), s(s), form(*s.form), sizes(c.getSizes(b)),
      tileCounts({sizes[Batch], b.ceilDiv(sizes[Row], form.tile),
                  b.ceilDiv(sizes[Column], form.tile)}),
      inputs(c.loopSizes[Input]), outputs(c.loopSizes[Output]),
      inputWidth(s.getInputWidth()), width(s.getWidth()),
      panels(llvm::divideCeilSigned(outputs, width)),
      tileStride(llvm::divideCeilSigned(inputs, inputWidth) * inputWidth),
      pointStride(s.groupSize * tileStride),
      image(b, operands.input.value, getTileHalo(b, operands.halo)),
      weights(b.flatten(operands.weights)),
      weightPairs(s.isPaired ? operands.tables[0] : Value()),
      initial(operands.terms[0][0]), output{buffer, b.loops(c.columnDim + 1)} {}

Values WinogradEmitter::locate(const Slab &slab, Value tile) {
  Values at = b.delinearize(b.add(slab.firstTile, tile), tileCounts);
  return {at[Batch], b.mul(at[Row], form.tile), b.mul(at[Column], form.tile)};
}

/// Transforms the columns, and then the rows in place: a whole tile would not
/// fit the registers.
void WinogradEmitter::transformTile(const Slab &slab, Value tile) {
  Values corner = locate(slab, tile);
  int64_t side = form.getSide();
  Value start =
      b.add(b.mul(b.div(tile, s.groupSize), form.getPoints() * pointStride),
            b.mul(b.rem(tile, b.index(s.groupSize)), tileStride));
  auto transform = [&](ArrayRef<Value> line, Value offset, int64_t stride) {
    Values points = form.transformInputs(b, line);
    for (auto [i, value] : llvm::enumerate(points))
      vector::StoreOp::create(b, value, transformed, b.add(offset, i * stride));
    return points;
  };

  int64_t count = std::min(inputs, inputWidth);
  b.loop(b.index(0), b.index(side), 1, [&](Value column) {
    auto getPosition = [&](int64_t row, Value channel) -> Sizes {
      return {corner[Batch], b.add(corner[Row], row),
              b.add(corner[Column], column), channel};
    };
    Sizes top = getPosition(0, b.index(0));
    image.forWindow(top, getPosition(side - 1, b.index(0)), [&] {
      b.loop(b.index(0), b.index(inputs), count, [&](Value channel) {
        // The last channels overlap those before, if need be.
        if (inputs % count != 0)
          channel = b.min(channel, b.index(inputs - count));
        Values line = llvm::map_to_vector(llvm::seq(side), [&](int64_t row) {
          return b.convert(image.read(getPosition(row, channel), count),
                           b.getI16Type(), c.input.isSigned());
        });
        transform(line,
                  b.add(b.add(start, b.mul(column, pointStride)), channel),
                  side * pointStride);
      });
    });
  });
  b.loop(b.index(0), b.index(side), 1, [&](Value row) {
    // One vector for each two points.
    Values pairs(s.isPaired ? side / 2 : 0, getZeroSums());
    pairs = b.loop(
        b.index(0), b.index(tileStride), inputWidth, pairs,
        [&](Value channel, ValueRange sums) {
          Value offset =
              b.add(b.add(start, b.mul(row, side * pointStride)), channel);
          Values line = llvm::map_to_vector(
              llvm::seq(side), [&](int64_t column) -> Value {
                return vector::LoadOp::create(
                    b, VectorType::get(inputWidth, b.getI16Type()), transformed,
                    b.add(offset, column * pointStride));
              });
          line = transform(line, offset, pointStride);
          return llvm::map_to_vector(llvm::seq(sums.size()), [&](size_t i) {
            return addInputPairs(b, *s.dot, line[2 * i], line[2 * i + 1],
                                 sums[i]);
          });
        });
    Value first = b.add(b.mul(tile, form.getPoints()), b.mul(row, side));
    for (auto [i, sums] : llvm::enumerate(pairs))
      vector::StoreOp::create(b, totalInputPairs(b, sums), inputPairs,
                              b.add(first, 2 * i));
  });
}

/// `[tile][vector]`. Those of paired tiles start from minus what pairing will
/// add to their products.
Values WinogradEmitter::getInitialSums(Value group, Value panel, Value point) {
  Values sums(s.groupSize * s.vectors, getZeroSums());
  Type type = sums.front().getType();
  for (int64_t tile : llvm::seq(s.groupSize)) {
    if (!s.pairs(tile))
      continue;
    Value row = b.add(
        b.mul(b.add(b.mul(group, s.groupSize), tile), form.getPoints()), point);
    Value ofInputs = vector::BroadcastOp::create(
        b, type, memref::LoadOp::create(b, inputPairs, row));
    Value first = b.mul(b.add(b.mul(panel, form.getPoints()), point), width);
    for (int64_t v : llvm::seq(s.vectors))
      sums[tile * s.vectors + v] =
          b.sub(vector::LoadOp::create(b, cast<VectorType>(type), weightPairs,
                                       b.add(first, v * s.lanes)),
                ofInputs);
  }
  return sums;
}

/// Adds one step to `sums`, or two if they are paired. `xs` is where the first
/// tile's inputs are, and `ws` where the weights are.
Values WinogradEmitter::emitSteps(Value xs, Value ws, Values sums) {
  auto load = [&](Value buffer, int64_t count, Value offset, int64_t stride) {
    return llvm::map_to_vector(
        llvm::seq(s.isPaired ? 2 : 1), [&](int64_t step) -> Value {
          return vector::LoadOp::create(b,
                                        VectorType::get(count, b.getI16Type()),
                                        buffer, b.add(offset, step * stride));
        });
  };
  auto w = llvm::map_to_vector(llvm::seq(s.vectors), [&](int64_t v) {
    return load(weights, inputWidth, b.add(ws, v * inputWidth), 2 * width);
  });
  for (int64_t tile : llvm::seq(s.groupSize)) {
    Values x = load(transformed, 2, b.add(xs, tile * tileStride), 2);
    for (int64_t v : llvm::seq(s.vectors)) {
      Value &sum = sums[tile * s.vectors + v];
      if (s.pairs(tile))
        sum = emitPairedDot(b, *s.dot, x, w[v], sum);
      else
        for (auto [input, weight] : llvm::zip_equal(x, w[v]))
          sum = emitDot(b, *s.dot, input, weight, sum);
    }
  }
  return sums;
}

/// The transform of a line of one tile's points.
Values WinogradEmitter::transformSums(Value first, int64_t stride, Value slot) {
  return form.transformSums(
      b, llvm::map_to_vector(llvm::seq(form.getSide()), [&](int64_t i) {
        return Value(vector::LoadOp::create(
            b, VectorType::get(width, b.getI32Type()), products,
            ValueRange{b.add(first, i * stride), slot, b.index(0)}));
      }));
}

/// Sums one row of points for `tiles` from group `first`, and transforms it.
/// `panel` is counted through all samples.
void WinogradEmitter::multiplyRow(Value first, Value tiles, Value panel,
                                  Value row) {
  int64_t depth = llvm::divideCeilSigned(inputs, 2) * 2;
  // The prefetcher's step is one input channel.
  std::optional<PanelPrefetcher> prefetcher;
  if (s.prefetches && s.groupsPerRun == 1) {
    Value begin = b.mul(panel, form.getPoints() * depth);
    prefetcher.emplace(b, weights, width, begin,
                       b.add(begin, form.getPoints() * depth),
                       b.rem(first, b.index(s.groupsPerTask)), s.groupsPerTask);
  }
  auto multiplyGroup = [&](Value point, Value place, Value number) {
    Value group = b.add(first, number);
    Value firstInput =
        b.mul(b.add(b.mul(group, form.getPoints()), point), pointStride);
    Value firstStep =
        b.mul(b.add(b.mul(panel, form.getPoints()), point), depth);
    if (s.prefetches && s.groupsPerRun > 1) {
      // The groups share the prefetching of the next point.
      prefetcher.emplace(b, weights, width, firstStep, b.add(firstStep, depth),
                         number, s.groupsPerRun);
    }
    Values sums = getInitialSums(group, panel, point);
    int64_t channels = s.isPaired ? 4 : 2;
    // Not unrolled: LLVM would reorder the additions, and spill.
    sums = b.loop(b.index(0), b.index(depth), channels, sums,
                  [&](Value input, ValueRange carried) {
                    Value step = b.add(firstStep, input);
                    Value xs = b.add(firstInput, input),
                          ws = b.mul(step, width);
                    if (prefetcher)
                      prefetcher->prefetch(b, step, channels);
                    return emitSteps(xs, ws, carried);
                  });
    Value firstSlot = b.mul(number, s.groupSize);
    if (inverses) {
      Value inverse = vector::BroadcastOp::create(
          b, sums.front().getType(),
          memref::LoadOp::create(b, inverses, point));
      for (Value &sum : sums)
        sum = b.mul(sum, inverse);
    }
    for (auto [index, sum] : llvm::enumerate(sums))
      vector::StoreOp::create(b, sum, products,
                              ValueRange{place,
                                         b.add(firstSlot, index / s.vectors),
                                         b.index(index % s.vectors * s.lanes)});
  };
  Value zero = b.index(0), side = b.index(form.getSide());
  Value start = b.mul(row, form.tile);
  Value groups =
      s.groupsPerRun > 1 ? b.ceilDiv(tiles, s.groupSize) : b.index(1);
  b.loop(zero, side, 1, [&](Value column) {
    b.loop(zero, groups, 1, [&](Value number) {
      multiplyGroup(b.add(b.mul(row, side), column), b.add(start, column),
                    number);
    });
  });
  b.loop(zero, tiles, 1, [&](Value slot) {
    for (auto [i, sums] : llvm::enumerate(transformSums(start, 1, slot)))
      vector::StoreOp::create(b, sums, products,
                              ValueRange{b.add(start, i), slot, zero});
  });
}

/// Finishes and stores `columns` channels of the pixels down a column, from
/// position `first`. `results` hold four times the true sums.
void WinogradEmitter::finishColumn(ArrayRef<Value> first,
                                   ArrayRef<Value> results, int64_t columns) {
  bool overhangs = ShapedType::isDynamic(c.loopSizes[Row]) ||
                   c.loopSizes[Row] % form.tile != 0;
  for (auto [index, result] : llvm::enumerate(results)) {
    LaneEmitter emitter(b, columns);
    Value row = b.add(first[Row], index), fourfold = result;
    SmallVector<Lanes> position = {first[Batch], row, first[Column],
                                   emitter.getConsecutive(first[Output])};
    b.when(overhangs && index > 0 ? b.less(row, sizes[Row]) : b.boolean(true),
           [&] {
             Value sums =
                 arith::ShRSIOp::create(b, fourfold, b.like(fourfold, 2));
             Lanes value =
                 b.add(takeLanes(b, sums, columns),
                       emitter.materialize(emitter.load(initial, position)));
             emitter.store(emitEpilogue(emitter, c.epilogue, value, position),
                           output, position);
           });
  }
}

void WinogradEmitter::finishTile(ArrayRef<Value> corner, Value panel,
                                 Value slot) {
  Value columns =
      b.min(b.sub(sizes[Column], corner[Column]), b.index(form.tile));
  b.loop(b.index(0), columns, 1, [&](Value column) {
    Values results = transformSums(column, form.tile, slot);
    Values first = {corner[Batch], corner[Row], b.add(corner[Column], column),
                    b.mul(panel, width)};
    int64_t rest = outputs % width;
    Value fullPanels = b.index(outputs / width);
    if (outputs >= width)
      b.when(rest ? b.less(panel, fullPanels) : b.boolean(true),
             [&] { finishColumn(first, results, width); });
    if (rest)
      b.when(b.equal(panel, fullPanels),
             [&] { finishColumn(first, results, rest); });
  });
}

void WinogradEmitter::allocateRunBuffers() {
  products =
      allocateScratch(b, MemRefType::get({form.countHeldPoints(),
                                          s.groupsPerRun * s.groupSize, width},
                                         b.getI32Type()));
  SmallVector<int32_t> values = form.getInverses();
  if (llvm::all_equal(values))
    return;
  inverses =
      allocateScratch(b, MemRefType::get(form.getPoints(), b.getI32Type()));
  vector::StoreOp::create(
      b, arith::ConstantOp::create(b, b.getI32VectorAttr(values)), inverses,
      b.index(0));
}

/// The groups from `group` on that are multiplied together.
void WinogradEmitter::emitRun(const Slab &slab, Value group, Value panel) {
  Value first = b.mul(group, s.groupSize);
  b.when(b.less(first, slab.tiles), [&] {
    Value tiles =
        b.min(b.sub(slab.tiles, first), b.index(s.groupsPerRun * s.groupSize));
    b.loop(b.index(0), b.index(form.getSide()), 1, [&](Value row) {
      multiplyRow(group, tiles, b.add(b.mul(slab.sample, panels), panel), row);
    });
    b.loop(b.index(0), tiles, 1, [&](Value slot) {
      finishTile(locate(slab, b.add(first, slot)), panel, slot);
    });
  });
}

void WinogradEmitter::emitSlab(const Slab &slab) {
  int64_t tileCycles = s.inputCycles * (tileStride / inputWidth);
  emitTasks(b, slab.tiles, "winograd_input", tileCycles,
            [&](ArrayRef<Value> task) { transformTile(slab, task[0]); });
  // Threads take one run at a time, since there may be few panels.
  Value groups = b.ceilDiv(slab.tiles, s.groupSize);
  emitTasks(
      b,
      {b.ceilDiv(groups, s.groupsPerTask), b.index(panels),
       b.ceilDiv(b.min(groups, b.index(s.groupsPerTask)), s.groupsPerRun)},
      s.getName(), s.groupsPerRun * s.groupCycles, [&](ArrayRef<Value> task) {
        allocateRunBuffers();
        emitRun(slab,
                b.add(b.mul(task[0], s.groupsPerTask),
                      b.mul(task[2], s.groupsPerRun)),
                task[1]);
      });
}

/// Each group is a slab of its own, which one task takes from its inputs to its
/// results.
void WinogradEmitter::emitWholeGroups(Value samples, Value tiles) {
  int64_t cycles = s.groupSize * s.inputCycles * (tileStride / inputWidth) +
                   panels * s.groupCycles;
  emitTasks(
      b, {samples, b.ceilDiv(tiles, s.groupSize)}, s.getName(), cycles,
      [&](ArrayRef<Value> task) {
        transformed = allocateScratch(
            b, MemRefType::get(form.getPoints() * pointStride, b.getI16Type()));
        if (s.isPaired)
          inputPairs =
              allocateScratch(b, MemRefType::get(s.groupSize * form.getPoints(),
                                                 b.getI32Type()));
        allocateRunBuffers();
        Value first = b.mul(task[1], s.groupSize);
        Slab slab = {task[0], b.add(b.mul(task[0], tiles), first),
                     b.min(b.sub(tiles, first), b.index(s.groupSize))};
        b.loop(b.index(0), slab.tiles, 1,
               [&](Value tile) { transformTile(slab, tile); });
        b.loop(b.index(0), b.index(panels), 1,
               [&](Value panel) { emitRun(slab, b.index(0), panel); });
      });
}

void WinogradEmitter::emit() {
  int64_t samples = CenteredWeights::countSamples(c);
  Value tiles = b.div(b.product(tileCounts), samples);
  if (s.keepsInputsInTask)
    return emitWholeGroups(b.index(samples), tiles);
  int64_t slabTiles = s.groupsPerSlab * s.groupSize;
  Value groups = b.ceilDiv(b.min(tiles, b.index(slabTiles)), s.groupSize);
  transformed = memref::AllocOp::create(
      b, getAsOpFoldResult(b.mul(groups, form.getPoints() * pointStride)),
      b.getI16Type());
  if (s.isPaired)
    inputPairs = memref::AllocOp::create(
        b, getAsOpFoldResult(b.mul(groups, s.groupSize * form.getPoints())),
        b.getI32Type());
  b.loop(b.index(0), b.index(samples), 1, [&](Value sample) {
    b.loop(b.index(0), tiles, slabTiles, [&](Value first) {
      emitSlab({sample, b.add(b.mul(sample, tiles), first),
                b.min(b.sub(tiles, first), b.index(slabTiles))});
    });
  });
}

void qops::emitWinogradKernels(TensorBuilder &b, const Contraction &c,
                               const WinogradSchedule &schedule,
                               const PackedOperands &operands, Value output) {
  WinogradEmitter(b, c, schedule, operands, output).emit();
}
