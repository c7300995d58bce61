//===- PoolOps.cpp - Lowering max and average pooling ---------------------===//

#include "Output.h"
#include "Windows.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/FloatSums.h"

using namespace mlir;
using namespace mlir::qops;

using Combiner = function_ref<Value(Value, Value)>;

/// How many taps of the window at `output` lie before `limit`, a position in
/// the padded input.
static Value countTapsBefore(OpLowering &b, const WindowAxis &axis,
                             Value output, Value limit) {
  Value distance = b.sub(limit, b.mul(output, axis.stride));
  Value taps = b.ceilDiv(b.max(distance, b.index(0)), axis.dilation);
  return b.min(taps, b.index(axis.kernel));
}

/// `reduceWindows` for windows that reach far into the padding, and so would
/// spend their time there. It visits only the taps inside `image`.
static Value reduceClippedWindows(OpLowering &b, WindowOpInterface op,
                                  Value image, ArrayRef<Value> sizes,
                                  Value start, Combiner combine) {
  ImageAxes axes = ImageAxes::of(op.getLayout());
  Window window = op.getWindow();
  Sizes imageSizes = b.sizes(image);
  // A float sum has the blocks that it would have with the padding.
  int64_t columns = std::min(window[1].kernel, kPlainBlockTerms);
  std::array<int64_t, 2> blockTaps = {kPlainBlockTerms / columns, columns};
  bool hasBlocks = isa<AvgPool2DOp>(*op) && start.getType().isF32();
  using Step = function_ref<Value(Value)>;
  return b.map(sizes, start.getType(), {}, [&](ValueRange) {
    auto position =
        llvm::map_to_vector(llvm::seq(axes.getRank()),
                            [&](int64_t dim) { return b.position(dim); });
    std::array<Value, 2> origins, firsts, ends;
    for (auto [i, axis, dim] : llvm::enumerate(window, axes.spatial)) {
      Value output = position[dim], before = b.index(axis.padBefore);
      origins[i] = b.sub(b.mul(output, axis.stride), before);
      firsts[i] = countTapsBefore(b, axis, output, before);
      ends[i] =
          countTapsBefore(b, axis, output, b.add(before, imageSizes[dim]));
    }
    auto sweepTaps = [&](size_t i, Value carried, Step step) {
      return b.loop(firsts[i], ends[i], 1, carried,
                    [&](Value tap, ValueRange inner) {
                      position[axes.spatial[i]] =
                          b.add(origins[i], b.mul(tap, window[i].dilation));
                      return SmallVector<Value>{step(inner[0])};
                    })[0];
    };
    auto foldTaps = [&](Value initial) {
      return sweepTaps(0, initial, [&](Value row) {
        return sweepTaps(1, row, [&](Value carried) {
          Value next = b.extract(image, position);
          return combine(carried,
                         hasBlocks ? b.convert(next, carried.getType()) : next);
        });
      });
    };
    if (!hasBlocks)
      return foldTaps(start);

    // Narrows the taps of axis `i` to those of each block in turn.
    auto sweepBlocks = [&](size_t i, Value carried, Step step) {
      Value first = firsts[i], end = ends[i];
      return b.loop(b.mul(b.div(first, blockTaps[i]), blockTaps[i]), end,
                    blockTaps[i], carried, [&](Value tap, ValueRange inner) {
                      firsts[i] = b.max(tap, first);
                      ends[i] = b.min(b.add(tap, blockTaps[i]), end);
                      return SmallVector<Value>{step(inner[0])};
                    })[0];
    };
    Value zero = b.constant(b.getF64Type(), 0);
    auto addBlock = [&](Value total) {
      Value isFirst = b.less(firsts[0], b.index(blockTaps[0]));
      isFirst = b.both(b.less(firsts[1], b.index(blockTaps[1])), isFirst);
      return b.add(
          total, b.branch(
                     isFirst,
                     [&] { return b.convert(foldTaps(start), zero.getType()); },
                     [&] { return foldTaps(zero); }));
    };
    return b.toF32(sweepBlocks(
        0, zero, [&](Value row) { return sweepBlocks(1, row, addBlock); }));
  });
}

/// Folds each window of `image`, from `start`, into a result of `sizes`.
/// `padding` is the element that changes nothing. As in upstream's pooling ops,
/// an operand that is never read gives the loops over the window their `kernel`
/// sizes.
static Value reduceWindows(OpLowering &b, WindowOpInterface op, Value image,
                           Value padding, ArrayRef<Value> kernel,
                           ArrayRef<Value> sizes, Value start,
                           Combiner combine) {
  constexpr int64_t kLargestCopiedPadding = 32;
  ImageAxes axes = ImageAxes::of(op.getLayout());
  Window window = op.getWindow();
  if (llvm::any_of(window, [](const WindowAxis &axis) {
        return std::max(axis.padBefore, getReachAfter(axis)) >
               kLargestCopiedPadding;
      }))
    return reduceClippedWindows(b, op, image, sizes, start, combine);

  Indices loops = b.loops(axes.getRank() + 2);
  Indices taps(loops.end() - 2, loops.end());
  Access padded = b.each(padForWindows(b, image, axes, window, padding));
  for (auto [dim, axis, tap] : llvm::zip(axes.spatial, window, taps))
    padded.indices[dim] = getTapIndex(axis, loops[dim], tap);
  Access initial = b.each(b.fill(sizes, start));
  return b.reduce({padded, {b.empty(kernel, b.getI8Type()), taps}}, initial,
                  [&](ValueRange v) { return combine(v[2], v[0]); });
}

static Sizes getKernelSizes(OpLowering &b, const Window &window) {
  return {b.index(window[0].kernel), b.index(window[1].kernel)};
}

static Parts lowerMaxPool(OpLowering &b, MaxPool2DOp op) {
  Operand x = b.read(op.getInput());
  ImageAxes axes = ImageAxes::of(op.getLayout());
  x.data = requireBlocks(b, x.data, axes);
  Window window = op.getWindow();
  Sizes sizes = getWindowedSizes(b, b.sizes(x.data), axes, window);
  Value lowest = x.quantization
                     ? b.convert(b.i32(x.quantization->min), b.getI8Type())
                     : b.f32(-INFINITY);
  Value y = reduceWindows(b, op, x.data, lowest, getKernelSizes(b, window),
                          sizes, lowest, [&](Value best, Value next) -> Value {
                            if (!x.quantization)
                              return arith::MaximumFOp::create(b, best, next);
                            if (x.quantization->isSigned())
                              return b.max(best, next);
                            return arith::MaxUIOp::create(b, best, next);
                          });
  return withParametersOf(y, x);
}

/// How many taps of the window at `output` count, on an axis of `size`.
static Value countTaps(OpLowering &b, const WindowAxis &axis, Value output,
                       Value size, bool countsPadding) {
  Value end = b.add(size, axis.padBefore + (countsPadding ? axis.padAfter : 0));
  Value taps = countTapsBefore(b, axis, output, end);
  return countsPadding ? taps
                       : b.sub(taps, countTapsBefore(b, axis, output,
                                                     b.index(axis.padBefore)));
}

/// `factor` of the `f32` count of each window; a scalar if all count the same.
static Access mapCounts(OpLowering &b, AvgPool2DOp op,
                        ArrayRef<Value> inputSizes, ArrayRef<Value> kernel,
                        ArrayRef<Value> resultSizes,
                        function_ref<Value(Value)> factor) {
  Window window = op.getWindow();
  bool isUniform = llvm::all_of(window, [&](const WindowAxis &axis) {
    return !axis.ceilMode &&
           (op.getCountPadding() || axis.padBefore + axis.padAfter == 0);
  });
  if (isUniform)
    return {factor(b.toF32(b.mul(kernel[0], kernel[1]))), {}};

  std::array<int64_t, 2> dims = ImageAxes::of(op.getLayout()).spatial;
  Value factors = b.map({resultSizes[dims[0]], resultSizes[dims[1]]},
                        b.getF32Type(), {}, [&](ValueRange) {
                          Value count = b.index(1);
                          for (auto [i, axis] : llvm::enumerate(window))
                            count = b.mul(countTaps(b, axis, b.position(i),
                                                    inputSizes[dims[i]],
                                                    op.getCountPadding()),
                                          count);
                          return factor(b.toF32(count));
                        });
  return {factors, {b.getAffineDimExpr(dims[0]), b.getAffineDimExpr(dims[1])}};
}

static Parts lowerAvgPool(OpLowering &b, AvgPool2DOp op) {
  Operand x = b.read(op.getInput());
  ImageAxes axes = ImageAxes::of(op.getLayout());
  x.data = requireBlocks(b, x.data, axes);
  Window window = op.getWindow();
  Sizes inputSizes = b.sizes(x.data), sizes = inputSizes, kernel;
  if (op.getGlobal()) {
    for (int64_t dim : axes.spatial)
      kernel.push_back(std::exchange(sizes[dim], b.index(1)));
  } else {
    kernel = getKernelSizes(b, window);
    sizes = getWindowedSizes(b, sizes, axes, window);
  }
  Output output(b, sizes);
  sizes = output.getSizes();
  for (int64_t dim : llvm::seq(axes.getRank()))
    if (!llvm::is_contained(axes.spatial, dim))
      inputSizes[dim] = sizes[dim];

  // Each term is within 255 of 0.
  bool fitsI32 = getConstantIntValue(b.product(kernel)).value_or(INT64_MAX) <=
                 INT32_MAX / UINT8_MAX;
  Type accumulator = x.quantization ? Type(b.getIntegerType(fitsI32 ? 32 : 64))
                                    : b.getF32Type();
  Value image = b.refine(x.data, inputSizes), padding = b.getRealZero(x);
  Value sums = reduceWindows(
      b, op, image, padding, kernel, sizes, b.constant(accumulator, 0),
      [&](Value sum, Value next) {
        if (x.quantization)
          next = b.convert(b.centerInteger(next, x.zeroPoint, *x.quantization),
                           accumulator);
        return b.add(sum, next);
      });
  if (auto loops = sums.getDefiningOp<linalg::GenericOp>();
      loops && accumulator.isInteger(64))
    loops->setDiscardableAttr(kByteZeroPointsAttrName, b.getUnitAttr());
  Access factors =
      mapCounts(b, op, inputSizes, kernel, sizes, [&](Value count) {
        return x.quantization ? b.div(x.scale, b.mul(output.getScale(), count))
                              : count;
      });
  return output.compute({b.each(sums), factors},
                        !isFiniteConstant(factors.value), [&](ValueRange v) {
                          return x.quantization ? b.mul(b.toF32(v[0]), v[1])
                                                : b.div(v[0], v[1]);
                        });
}

void qops::addPoolLowerings(LoweringPatterns &patterns) {
  patterns.add<MaxPool2DOp>(lowerMaxPool);
  patterns.add<AvgPool2DOp>(lowerAvgPool);
}
