//===- BlockwiseTiles.cpp - A blocked product of many float rows ----------===//
//
// A block takes 64 rows and two panels. Its rows of the input go through two
// stages of shared memory, from which all threads of a warp read the same four
// floats at once. A thread has 16 rows of one column in each panel, so it
// unpacks a code once for 16 `fma`s. The next stage and the next words of the
// weights are loaded while it multiplies.
//
//===----------------------------------------------------------------------===//

#include "Blockwise.h"
#include "Codegen/Common/BlockWords.h"
#include "Codegen/GPU/Launches.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

using Values = SmallVector<Value>;

namespace {
class BlockwiseTiles {
public:
  static constexpr int64_t kRows = 16, kPanels = 2,
                           kThreads = kBlockwiseTileRows / kRows * kWarpThreads;

  BlockwiseTiles(TensorBuilder &b, qkernel::BlockContractOp op)
      : b(b), op(op), order(getWordOrder(op)),
        depth(std::gcd<int64_t>(op.getBlock(), kMostDepth)),
        stageSize(kBlockwiseTileRows * depth),
        blockWords(op.getBlock() / order.countCodes()) {}

  int64_t getSharedBytes() const { return 2 * stageSize * kFloatBytes; }
  void emit(ArrayRef<Value> tile, Value thread);

private:
  static constexpr int64_t kMostDepth = 32, kFloatBytes = sizeof(float),
                           kChunk = kAccessBytes / kFloatBytes;

  VectorType getChunkType() { return VectorType::get(kChunk, b.getF32Type()); }
  Value getStage(Value step) {
    return b.mul(b.rem(step, b.index(2)), stageSize);
  }
  Values loadInput(Value step);
  void storeInput(Value step, ValueRange chunks);
  Values loadWords(Value word);
  Values addWord(Value input, ValueRange words, ValueRange zeros,
                 ValueRange before);
  Values addStep(Value step, ValueRange zeros, ValueRange carried);
  Values addBlock(Value block, ValueRange carried);

  TensorBuilder &b;
  qkernel::BlockContractOp op;
  WordOrder order;
  /// The values of `k` in a step, and the floats in its stage.
  int64_t depth, stageSize, blockWords;

  Value stages, firstRow, warpRow;
  /// Where the chunks that this thread copies lie in a stage.
  Values places;
  /// The thread's column in each of its panels.
  SmallVector<BlockwiseResult> columns;
};
} // namespace

/// A step beyond the last repeats that.
Values BlockwiseTiles::loadInput(Value step) {
  Value last = b.index(op.getBlocks() * op.getBlock() / depth - 1);
  Value k = b.mul(b.min(step, last), depth);
  return llvm::map_to_vector(places, [&](Value place) -> Value {
    BlockwiseResult own = columns.front();
    own.row = b.add(firstRow, b.div(place, depth));
    return vector::LoadOp::create(
        b, getChunkType(), op.getInput(),
        ValueRange{own.clampRow(), b.add(k, b.rem(place, b.index(depth)))});
  });
}

void BlockwiseTiles::storeInput(Value step, ValueRange chunks) {
  for (auto [chunk, place] : llvm::zip_equal(chunks, places))
    vector::StoreOp::create(b, chunk, stages, b.add(getStage(step), place));
  gpu::BarrierOp::create(b);
}

/// `word` counts through all blocks. One beyond the last repeats that.
Values BlockwiseTiles::loadWords(Value word) {
  word = b.min(word, b.index(op.getBlocks() * blockWords - 1));
  return llvm::map_to_vector(columns, [&](const BlockwiseResult &own) -> Value {
    return memref::LoadOp::create(b, op.getWeights(),
                                  ValueRange{own.panel, b.div(word, blockWords),
                                             b.rem(word, b.index(blockWords)),
                                             own.column});
  });
}

/// `input` is the place of the word's first `k` in the warp's first row. The
/// sums are in the order of the rows, and then the panels.
Values BlockwiseTiles::addWord(Value input, ValueRange words, ValueRange zeros,
                               ValueRange before) {
  Values sums(before);
  for (int64_t first = 0; first < order.countCodes(); first += kChunk) {
    Values weights;
    for (int64_t k : llvm::seq(kChunk))
      for (auto [word, zero] : llvm::zip_equal(words, zeros))
        weights.push_back(
            centerAsFloat(b, takeField(b, word, order, first + k), zero));
    for (int64_t row : llvm::seq(kRows)) {
      Value chunk = vector::LoadOp::create(
          b, getChunkType(), stages, b.add(input, row * depth + first),
          /*nontemporal=*/false, llvm::Align(kAccessBytes));
      for (int64_t k : llvm::seq(kChunk)) {
        Value x = vector::ExtractOp::create(b, chunk, k);
        for (int64_t panel : llvm::seq(kPanels)) {
          Value &sum = sums[row * kPanels + panel];
          sum = math::FmaOp::create(b, x, weights[k * kPanels + panel], sum);
        }
      }
    }
  }
  return sums;
}

/// `carried` has the sums, and then the next word of each panel.
Values BlockwiseTiles::addStep(Value step, ValueRange zeros,
                               ValueRange carried) {
  int64_t words = depth / order.countCodes();
  Value following = b.add(step, 1);
  Values chunks = loadInput(following);
  Value input = b.add(getStage(step), b.mul(warpRow, depth));
  Values after = b.loop(
      b.index(0), b.index(words), 1, carried,
      [&](Value word, ValueRange before) {
        Values ahead = loadWords(b.add(b.add(b.mul(step, words), word), 1));
        Values next = addWord(b.add(input, b.mul(word, order.countCodes())),
                              before.take_back(kPanels), zeros,
                              before.drop_back(kPanels));
        llvm::append_range(next, ahead);
        return next;
      });
  keepRolled(after.front().getDefiningOp());
  storeInput(following, chunks);
  return after;
}

/// `carried` has the totals, and then the next word of each panel.
Values BlockwiseTiles::addBlock(Value block, ValueRange carried) {
  Values zeros, factors, sums(kRows * kPanels, b.f32(0));
  for (const BlockwiseResult &own : columns) {
    zeros.push_back(own.loadZero(block));
    factors.push_back(own.loadFactor(block));
  }
  llvm::append_range(sums, carried.take_back(kPanels));
  int64_t steps = op.getBlock() / depth;
  sums = b.loop(
      b.index(0), b.index(steps), 1, sums, [&](Value step, ValueRange before) {
        return addStep(b.add(b.mul(block, steps), step), zeros, before);
      });
  for (int64_t index : llvm::seq(kRows * kPanels))
    sums[index] = math::FmaOp::create(b, sums[index], factors[index % kPanels],
                                      carried[index]);
  return sums;
}

void BlockwiseTiles::emit(ArrayRef<Value> tile, Value thread) {
  stages = getSharedBuffer(b, 0, 2 * stageSize, b.getF32Type());
  firstRow = b.mul(tile[0], kBlockwiseTileRows);
  warpRow = b.mul(b.div(thread, kWarpThreads), kRows);
  // Spare threads, and a spare panel, repeat the work of others.
  for (int64_t first = 0; first < stageSize; first += kThreads * kChunk)
    places.push_back(
        b.rem(b.add(b.mul(thread, kChunk), first), b.index(stageSize)));
  Value lastPanel = b.add(b.size(op.getWeights(), 0), -1);
  for (int64_t panel : llvm::seq(kPanels))
    columns.push_back({b, op, firstRow,
                       b.min(b.add(b.mul(tile[1], kPanels), panel), lastPanel),
                       b.rem(thread, b.index(kWarpThreads))});

  Values initial =
      llvm::map_to_vector(columns, std::mem_fn(&BlockwiseResult::loadInitial));
  Values totals;
  for (int64_t row = 0; row < kRows; ++row)
    llvm::append_range(totals, initial);
  llvm::append_range(totals, loadWords(b.index(0)));
  storeInput(b.index(0), loadInput(b.index(0)));
  totals = b.loop(
      b.index(0), b.index(op.getBlocks()), 1, totals,
      [&](Value block, ValueRange before) { return addBlock(block, before); });
  for (int64_t index : llvm::seq(kRows * kPanels)) {
    BlockwiseResult own = columns[index % kPanels];
    own.row = b.add(b.add(firstRow, warpRow), index / kPanels);
    own.store(totals[index]);
  }
}

void qops::emitBlockwiseTiles(TensorBuilder &b, qkernel::BlockContractOp op) {
  BlockwiseTiles emitter(b, op);
  Value counts[] = {
      b.ceilDiv(b.size(op.getOutput(), 0), kBlockwiseTileRows),
      b.ceilDiv(b.size(op.getWeights(), 0), BlockwiseTiles::kPanels)};
  emitLaunch(
      b,
      llvm::formatv("blocks_{0}x{1}_fma", kBlockwiseTileRows,
                    BlockwiseTiles::kPanels * kWarpThreads)
          .str(),
      {b.product(counts), BlockwiseTiles::kThreads, emitter.getSharedBytes()},
      [&](Value block, Value thread) {
        emitter.emit(b.delinearize(block, counts), thread);
      });
}
