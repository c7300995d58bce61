//===- PatchKernel.cpp - A conv of few channels on tensor cores -----------===//
//
// The stem of a network has three channels, so a pixel is far less than a line
// of a stage. Instead a block keeps the patch of the image that its results
// need in shared memory, four channels to a word, and threads pick the words of
// their fragments from that. Each row of a window is padded to whole quads of
// words, and two quads make an `mma`. For a 7 x 7 window:
//
//   mma 0    row 0: pixels 0 1 2 3    row 0: pixels 4 5 6 -
//   mma 1    row 1: pixels 0 1 2 3    ...
//
// A block reads each pixel once. So it can quantize the image and change its
// layout as it fills the patch; see InputProducer.h.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Launches.h"
#include "InputProducer.h"
#include "MmaInstructions.h"
#include "MmaSums.h"
#include "PatchWindow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

using Values = SmallVector<Value>;

/// With more steps than this, they stay a loop.
constexpr int64_t kMostUnrolledPatchSteps = 8;
/// With more tiles of columns, each input would be computed too often.
constexpr int64_t kMostTilesForProducer = 2;

namespace {
class PatchEmitter {
public:
  PatchEmitter(GemmView &view, const CudaChip &chip);

  void emit();

private:
  /// The word of K that a thread holds in one half of an `mma`.
  struct Word {
    /// From the corner of a window in the patch, and in the packed weights.
    Value patchOffset, chunk;
    Value isReal;
  };

  Value readWord(ArrayRef<Value> pixel, Value word);
  void fillPatch(Value thread);
  Word locate(Value quad);
  Values loadWeights(const Word &word);
  Values emitStep(Value step, ValueRange before);
  void placeThread(Value thread);
  void emitBlock(ArrayRef<Value> block, Value thread);

  GemmView &view;
  TensorBuilder &b;
  const GemmSchedule &schedule;
  const CudaChip &chip;
  PatchWindow window;
  /// The words in a row of the patch and of a window, and the quads of words
  /// that cover the latter.
  int64_t pitch, rowWords, rowQuads;
  Value columnTiles;
  /// The input in its own shape, and the op that the kernel runs in its place.
  Value images;
  linalg::GenericOp producer;

  int64_t sharedBytes = 0;
  /// The block's image and first result in that.
  Sizes corner;
  Value patch, firstColumn;
  /// The `g` and `t` of MmaInstructions.h.
  Value group, place;
  MmaSums layout{};
  /// Where the window of each of `layout.rows` starts in the patch.
  Values windows;
};
} // namespace

PatchEmitter::PatchEmitter(GemmView &view, const CudaChip &chip)
    : view(view), b(view.b), schedule(view.schedule), chip(chip),
      window(*PatchWindow::match(view.gemm)),
      pitch(window.width.getExtent(kPatchColumns) * window.pixelWords),
      rowWords(window.width.taps * window.pixelWords),
      rowQuads(llvm::divideCeilSigned(rowWords, kQuad)),
      columnTiles(b.ceilDiv(view.columns, schedule.tile.columns)),
      images(view.input) {
  if (getConstantIntValue(columnTiles).value_or(INT64_MAX) <=
      kMostTilesForProducer)
    producer = findInputProducer(images, view.gemm.op);
}

/// Four channels of a pixel.
Value PatchEmitter::readWord(ArrayRef<Value> pixel, Value word) {
  auto type = VectorType::get(kWordBytes, schedule.element);
  Value first = b.mul(word, kWordBytes);
  if (!producer)
    return vector::LoadOp::create(
        b, type, images, ValueRange{pixel[0], pixel[1], pixel[2], first});
  Values bytes;
  for (int64_t channel : llvm::seq(kWordBytes))
    bytes.push_back(LaneEmitter(b, 1).emitIteration(
        producer, Lanes(),
        {pixel[0], pixel[1], pixel[2], b.add(first, channel)})[0]);
  return vector::FromElementsOp::create(b, type, bytes);
}

void PatchEmitter::fillPatch(Value thread) {
  int64_t words = window.countWords(schedule.tile);
  patch = getSharedBuffer(b, 0, words, b.getI32Type());
  Sizes origin = {corner[0], b.mul(corner[1], window.height.stride),
                  b.mul(corner[2], window.width.stride)};
  for (auto [first, halo] : llvm::zip(origin, view.haloBefore))
    if (halo)
      first = b.sub(first, halo);
  Value fill = b.createOrFold<vector::BroadcastOp>(
      VectorType::get(kWordBytes, schedule.element), view.fill);
  b.loop(thread, b.index(words), schedule.getThreads(), [&](Value flat) {
    Value inRow = b.rem(flat, b.index(pitch)), isInside = b.boolean(true);
    Sizes pixel = {origin[0], b.add(origin[1], b.div(flat, pitch)),
                   b.add(origin[2], b.div(inRow, window.pixelWords))};
    for (auto [index, size] : llvm::zip(pixel, view.inputSizes))
      isInside = b.both(b.isWithin(index, size), isInside);
    Value bytes = b.valueIf(
        isInside,
        [&] {
          return readWord(pixel, b.rem(inRow, b.index(window.pixelWords)));
        },
        fill);
    Value word =
        vector::BitCastOp::create(b, VectorType::get(1, b.getI32Type()), bytes);
    memref::StoreOp::create(b, vector::ExtractOp::create(b, word, 0), patch,
                            flat);
  });
}

/// A spare word repeats a real one, but gets the weight 0.
PatchEmitter::Word PatchEmitter::locate(Value quad) {
  Value row = b.div(quad, rowQuads);
  Value inRow = b.add(b.mul(b.rem(quad, b.index(rowQuads)), kQuad), place);
  Value isReal = b.both(b.isWithin(inRow, b.index(rowWords)),
                        b.isWithin(row, b.index(window.height.taps)));
  row = b.min(row, b.index(window.height.taps - 1));
  inRow = b.min(inRow, b.index(rowWords - 1));
  Value gaps = b.mul(b.div(inRow, window.pixelWords),
                     (window.width.dilation - 1) * window.pixelWords);
  return {b.add(b.add(inRow, gaps), b.mul(row, window.height.dilation * pitch)),
          b.add(inRow, b.mul(row, rowWords)), isReal};
}

/// That word of each `mma` across, and then of the ones for `sum(x)`. In a
/// span's `mma` number `j`, thread `g` gives column `span / 2 * g + j`.
Values PatchEmitter::loadWeights(const Word &word) {
  int64_t count = layout.span / 2;
  Value first =
      b.add(b.mul(word.chunk, b.mul(columnTiles, schedule.tile.columns)),
            b.add(firstColumn, b.mul(group, count)));
  Values words;
  for (int64_t j = 0; j < layout.across; j += count) {
    Value bytes = vector::LoadOp::create(
        b, VectorType::get(count * kWordBytes, schedule.element), view.weights,
        b.mul(b.add(first, j * kMmaColumns), kWordBytes));
    Value loaded = vector::BitCastOp::create(
        b, VectorType::get(count, b.getI32Type()), bytes);
    for (int64_t index : llvm::seq(count))
      words.push_back(vector::ExtractOp::create(b, loaded, index));
  }
  if (view.sumsRows())
    words.push_back(b.i32(0x01010101));
  for (Value &one : words)
    one = b.select(word.isReal, one, b.i32(0));
  return words;
}

Values PatchEmitter::emitStep(Value step, ValueRange before) {
  Word halves[] = {locate(b.mul(step, 2)), locate(b.add(b.mul(step, 2), 1))};
  Values low = loadWeights(halves[0]), high = loadWeights(halves[1]);
  Values sums(before);
  int64_t count = layout.span / 2;
  for (size_t row = 0; row < windows.size(); row += 2) {
    Values input;
    for (const Word &half : halves)
      for (Value start : ArrayRef(windows).slice(row, 2))
        input.push_back(
            memref::LoadOp::create(b, patch, b.add(start, half.patchOffset)));
    for (int64_t j : llvm::seq<int64_t>(low.size())) {
      // A thread's two columns are half a span apart.
      int64_t first = j / count * layout.span + j % count,
              second = first + (j < layout.across ? count : 1);
      size_t indices[] = {
          layout.getIndex(row, first), layout.getIndex(row, second),
          layout.getIndex(row + 1, first), layout.getIndex(row + 1, second)};
      Values own = llvm::map_to_vector(
          indices, [&](size_t index) { return sums[index]; });
      emitMma(b, *schedule.instruction,
              {view.gemm.input.isSigned(), view.gemm.weights.isSigned()}, input,
              {low[j], high[j]}, own);
      for (auto [index, sum] : llvm::zip_equal(indices, own))
        sums[index] = sum;
    }
  }
  return sums;
}

/// A pixel beyond the image repeats the last one, and stores the same results.
void PatchEmitter::placeThread(Value thread) {
  Value lane = b.rem(thread, b.index(kWarpThreads));
  group = b.div(lane, kQuad);
  place = b.rem(lane, b.index(kQuad));
  layout.across = schedule.tile.columns / kMmaColumns;
  layout.span = std::clamp<int64_t>(kAccessBytes / getElementBytes(view.result),
                                    2, 2 * layout.across);
  layout.rowSumFragments = view.sumsRows();
  layout.column = b.add(firstColumn, b.mul(place, layout.span));

  Sizes sizes = pick(view.sizes, view.gemm.rowDims);
  int64_t down = schedule.warpTile.rows / kMmaRows;
  Value top = b.add(corner[1], b.mul(b.div(thread, kWarpThreads), down));
  for (int64_t i : llvm::seq(down))
    for (int64_t half : {0, 1}) {
      Value y = b.min(b.add(top, i), b.add(sizes[1], -1));
      Value x = b.min(b.add(b.add(corner[2], group), half * kMmaRows / 2),
                      b.add(sizes[2], -1));
      layout.rows.push_back(
          b.add(b.mul(b.add(b.mul(corner[0], sizes[1]), y), sizes[2]), x));
      windows.push_back(b.add(
          b.mul(b.sub(y, corner[1]), window.height.stride * pitch),
          b.mul(b.sub(x, corner[2]), window.width.stride * window.pixelWords)));
    }
}

void PatchEmitter::emitBlock(ArrayRef<Value> block, Value thread) {
  view.enter(/*batch=*/b.index(0), /*split=*/b.index(0));
  corner = {block[0], b.mul(block[1], schedule.tile.rows / kPatchColumns),
            b.mul(block[2], kPatchColumns)};
  firstColumn = b.mul(block[3], schedule.tile.columns);
  fillPatch(thread);
  sharedBytes = view.cacheColumns(
      firstColumn, thread,
      llvm::alignTo(window.countWords(schedule.tile) * kWordBytes,
                    kAccessBytes),
      chip.blockSharedBytes);
  gpu::BarrierOp::create(b);

  placeThread(thread);
  Values sums = layout.getInitial(view);
  int64_t steps = llvm::divideCeilSigned(window.height.taps * rowQuads, 2);
  if (steps > kMostUnrolledPatchSteps)
    sums = b.loop(b.index(0), b.index(steps), 1, sums,
                  [&](Value step, ValueRange carried) {
                    return emitStep(step, carried);
                  });
  else
    for (int64_t step : llvm::seq(steps))
      sums = emitStep(b.index(step), sums);
  layout.finish(view, sums, b.product(view.chunkCounts));
}

void PatchEmitter::emit() {
  Sizes sizes = pick(view.sizes, view.gemm.rowDims);
  Values counts = {sizes[0],
                   b.ceilDiv(sizes[1], schedule.tile.rows / kPatchColumns),
                   b.ceilDiv(sizes[2], kPatchColumns), columnTiles};
  gpu::LaunchOp launch = emitLaunch(
      b, schedule.getName(), {b.product(counts), schedule.getThreads()},
      [&](Value block, Value thread) {
        emitBlock(b.delinearize(block, counts), thread);
      });
  setSharedBytes(launch, sharedBytes);
}

void qops::emitPatchKernel(GemmView &view, const CudaChip &chip) {
  PatchEmitter(view, chip).emit();
}
