//===- BlockwiseMma.cpp - A blocked product on the tensor cores -----------===//
//
// A warp computes a tile of one panel. An integer sum may take its terms in any
// order, so thread `4 * g + t` of MmaInstructions.h takes the eight neighbours
// from `8 * t` of each 32: one load of a row, and for 4-bit codes one word of a
// column. Fragments then need no shared memory.
//
//===----------------------------------------------------------------------===//

#include "Blockwise.h"
#include "Codegen/Common/BlockWords.h"
#include "Codegen/GPU/Launches.h"
#include "MmaInstructions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
class BlockwiseMma {
public:
  BlockwiseMma(TensorBuilder &b, qkernel::BlockContractOp op,
               const GpuInstruction &instruction, ArrayRef<Value> tile,
               Value lane);

  void emit();

private:
  static constexpr int64_t kDown = kBlockwiseMmaRows / kMmaRows,
                           kAcross = kWarpThreads / kMmaColumns, kSums = 4;

  /// The input's fragment for the `i`th `mma` down the rows.
  SmallVector<Value> loadInput(int64_t i, Value k);
  /// The weights' fragment for the `j`th `mma` across the columns.
  SmallVector<Value> loadWeights(int64_t j, Value block, Value k);
  SmallVector<Value> addBlock(Value block, ValueRange totals);

  TensorBuilder &b;
  qkernel::BlockContractOp op;
  const GpuInstruction &instruction;
  /// The `g` and `t` of the thread.
  Value panel, group, place;
  /// `[i][j][sum]`.
  SmallVector<BlockwiseResult> results;
};
} // namespace

BlockwiseMma::BlockwiseMma(TensorBuilder &b, qkernel::BlockContractOp op,
                           const GpuInstruction &instruction,
                           ArrayRef<Value> tile, Value lane)
    : b(b), op(op), instruction(instruction), panel(tile[1]),
      group(b.div(lane, 4)), place(b.rem(lane, b.index(4))) {
  Value row = b.add(b.mul(tile[0], kBlockwiseMmaRows), group);
  Value column = b.mul(place, 2);
  for (int64_t i : llvm::seq(kDown))
    for (int64_t j : llvm::seq(kAcross))
      for (int64_t sum : llvm::seq(kSums))
        results.push_back({b, op, b.add(row, i * kMmaRows + sum / 2 * 8), panel,
                           b.add(column, j * kMmaColumns + sum % 2)});
}

SmallVector<Value> BlockwiseMma::loadInput(int64_t i, Value k) {
  SmallVector<Value> words(4);
  for (int64_t half : {0, 1}) {
    Value row = results[i * kAcross * kSums + 2 * half].clampRow();
    Value bytes = vector::LoadOp::create(
        b, VectorType::get(8, b.getI8Type()), op.getInput(),
        ValueRange{row, b.add(k, b.mul(place, 8))});
    Value pair =
        vector::BitCastOp::create(b, VectorType::get(2, b.getI32Type()), bytes);
    for (int64_t step : {0, 1})
      words[2 * step + half] = vector::ExtractOp::create(b, pair, step);
  }
  return words;
}

SmallVector<Value> BlockwiseMma::loadWeights(int64_t j, Value block, Value k) {
  WordOrder order = getWordOrder(op);
  int64_t fields = order.countCodes() / order.depth;
  Value step = b.add(b.div(k, order.depth), b.mul(place, 2));
  Value shift = b.mul(b.rem(step, b.index(fields)), order.bits);
  SmallVector<Value> words;
  for (int64_t i : {0, 1}) {
    Value word = memref::LoadOp::create(
        b, op.getWeights(),
        ValueRange{panel, block, b.add(b.div(step, fields), i / fields),
                   b.add(group, j * kMmaColumns)});
    word = arith::ShRUIOp::create(b, word, b.convert(shift, b.getI32Type()));
    words.push_back(takeField(b, word, order, i % fields));
  }
  return words;
}

SmallVector<Value> BlockwiseMma::addBlock(Value block, ValueRange totals) {
  auto sums = llvm::map_to_vector(results, [&](const BlockwiseResult &result) {
    return result.startSum(block);
  });
  sums = b.loop(
      b.index(0), b.index(op.getBlock()), kMmaDepthBytes, sums,
      [&](Value k, ValueRange before) {
        SmallVector<Value> next(before);
        auto inputs = llvm::map_to_vector(llvm::seq(kDown), [&](int64_t i) {
          return loadInput(i, b.add(b.mul(block, op.getBlock()), k));
        });
        for (int64_t j : llvm::seq(kAcross)) {
          SmallVector<Value> weights = loadWeights(j, block, k);
          for (int64_t i : llvm::seq(kDown))
            emitMma(
                b, instruction, {/*input=*/true, /*weights=*/false}, inputs[i],
                weights,
                MutableArrayRef(next).slice((i * kAcross + j) * kSums, kSums));
        }
        return next;
      });
  for (auto [sum, result, total] : llvm::zip(sums, results, totals)) {
    Value factor = result.loadFactor(block);
    sum = math::FmaOp::create(b, b.toF32(sum), factor, total);
  }
  return sums;
}

void BlockwiseMma::emit() {
  auto initial =
      llvm::map_to_vector(results, std::mem_fn(&BlockwiseResult::loadInitial));
  SmallVector<Value> totals = b.loop(
      b.index(0), b.index(op.getBlocks()), 1, initial,
      [&](Value block, ValueRange before) { return addBlock(block, before); });
  for (auto [result, total] : llvm::zip(results, totals))
    result.store(total);
}

void qops::emitBlockwiseMma(TensorBuilder &b, qkernel::BlockContractOp op,
                            const GpuInstruction &instruction) {
  // Neighbouring warps share their rows, through the L1 cache.
  constexpr int64_t kWarps = 4;
  Value counts[] = {b.ceilDiv(b.size(op.getOutput(), 0), kBlockwiseMmaRows),
                    b.size(op.getWeights(), 0)};
  Value tiles = b.product(counts);
  emitLaunch(
      b,
      llvm::formatv("blocks_{0}x{1}_mma", kBlockwiseMmaRows, kWarpThreads)
          .str(),
      {b.ceilDiv(tiles, kWarps), kWarps * kWarpThreads},
      [&](Value block, Value thread) {
        Value tile = b.add(b.mul(block, kWarps), b.div(thread, kWarpThreads));
        b.when(b.less(tile, tiles), [&] {
          BlockwiseMma(b, op, instruction, b.delinearize(tile, counts),
                       b.rem(thread, b.index(kWarpThreads)))
              .emit();
        });
      });
}
