//===- BlockwiseSimt.cpp - A blocked product on `dp4a` or `fma` -----------===//
//
// The sums of a result's blocks are independent, and only scaling them is one
// chain. So the warps of a thread block each sum one block of the same panel,
// and then a warp for each row adds those sums in their order.
//
//===----------------------------------------------------------------------===//

#include "Blockwise.h"
#include "Codegen/Common/BlockWords.h"
#include "Codegen/GPU/Launches.h"
#include "MmaInstructions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

/// `sums`, one for each of `results`, plus the products of a `word` of `block`.
static void addWord(TensorBuilder &b, ArrayRef<BlockwiseResult> results,
                    Value block, Value word, MutableArrayRef<Value> sums) {
  const BlockwiseResult &first = results.front();
  qkernel::BlockContractOp op = first.op;
  WordOrder order = getWordOrder(op);
  Value codes = memref::LoadOp::create(
      b, op.getWeights(), ValueRange{first.panel, block, word, first.column});
  Value k = b.add(b.mul(block, op.getBlock()), b.mul(word, order.countCodes()));
  auto type =
      VectorType::get(order.countCodes(), getElementTypeOrSelf(op.getInput()));
  int64_t fields = order.countCodes() / order.depth;
  for (auto [result, sum] : llvm::zip(results, sums)) {
    Value x = vector::LoadOp::create(b, type, op.getInput(),
                                     ValueRange{result.clampRow(), k});
    if (!op.hasFloatInput())
      x = vector::BitCastOp::create(b, VectorType::get(fields, b.getI32Type()),
                                    x);
    for (int64_t field : llvm::seq(fields)) {
      Value input = vector::ExtractOp::create(b, x, field);
      Value w = takeField(b, codes, order, field);
      if (op.hasFloatInput())
        sum = math::FmaOp::create(
            b, input, centerAsFloat(b, w, first.loadZero(block)), sum);
      else
        sum = emitDp4a(b, {/*input=*/true, /*weights=*/false}, input, w, sum);
    }
  }
}

static SmallVector<Value>
sumBlock(TensorBuilder &b, ArrayRef<BlockwiseResult> results, Value block) {
  constexpr int64_t kWordsInFlight = 4;
  qkernel::BlockContractOp op = results.front().op;
  int64_t words = op.getBlock() / getWordOrder(op).countCodes();
  int64_t unroll = std::gcd(words, kWordsInFlight);
  auto starts =
      llvm::map_to_vector(results, [&](const BlockwiseResult &result) {
        return result.startSum(block);
      });
  return b.loop(b.index(0), b.index(words), unroll, starts,
                [&](Value word, ValueRange before) {
                  SmallVector<Value> sums(before);
                  for (int64_t i : llvm::seq(unroll))
                    addWord(b, results, block, b.add(word, i), sums);
                  return sums;
                });
}

void qops::emitBlockwiseSimt(TensorBuilder &b, qkernel::BlockContractOp op,
                             int64_t height) {
  constexpr int64_t kMostWarps = 16;
  int64_t blocks = op.getBlocks();
  int64_t rounds = llvm::divideCeilSigned(blocks, kMostWarps);
  int64_t warps = std::max(llvm::divideCeilSigned(blocks, rounds), height);
  int64_t slots = warps * height * kWarpThreads, slotBytes = sizeof(float);
  Value counts[] = {b.ceilDiv(b.size(op.getOutput(), 0), height),
                    b.size(op.getWeights(), 0)};
  auto emitThread = [&](Value number, Value thread) {
    SmallVector<Value> tile = b.delinearize(number, counts);
    Value warp = b.div(thread, kWarpThreads),
          lane = b.rem(thread, b.index(kWarpThreads));
    auto getResult = [&](Value row) {
      return BlockwiseResult{b, op, b.add(b.mul(tile[0], height), row), tile[1],
                             lane};
    };
    auto getSlot = [&](Value source, Value row) {
      return b.add(b.mul(b.add(b.mul(source, height), row), kWarpThreads),
                   lane);
    };
    auto results = llvm::map_to_vector(llvm::seq(height), [&](int64_t row) {
      return getResult(b.index(row));
    });
    Value sums = getSharedBuffer(b, 0, slots, b.getF32Type());
    Value factors =
        getSharedBuffer(b, slots * slotBytes, slots, b.getF32Type());
    Value ownsRow = b.less(warp, b.index(height));
    BlockwiseResult own = getResult(warp);

    auto emitRound = [&](Value first, ValueRange total) {
      Value block = b.add(first, warp);
      b.when(b.less(block, b.index(blocks)), [&] {
        for (auto [row, sum] : llvm::enumerate(sumBlock(b, results, block))) {
          Value slot = getSlot(warp, b.index(row));
          memref::StoreOp::create(b, b.toF32(sum), sums, slot);
          memref::StoreOp::create(b, results[row].loadFactor(block), factors,
                                  slot);
        }
      });
      gpu::BarrierOp::create(b);
      Value count = b.min(b.sub(b.index(blocks), first), b.index(warps));
      SmallVector<Value> next =
          b.loop(b.index(0), b.select(ownsRow, count, b.index(0)), 1, total,
                 [&](Value source, ValueRange before) -> SmallVector<Value> {
                   Value slot = getSlot(source, warp);
                   Value sum = memref::LoadOp::create(b, sums, slot);
                   Value factor = memref::LoadOp::create(b, factors, slot);
                   return {math::FmaOp::create(b, sum, factor, before[0])};
                 });
      gpu::BarrierOp::create(b);
      return next;
    };
    Value total = b.loop(b.index(0), b.index(blocks), warps, own.loadInitial(),
                         emitRound)[0];
    b.when(ownsRow, [&] { own.store(total); });
  };
  emitLaunch(b,
             llvm::formatv("blocks_{0}x{1}_{2}", height, kWarpThreads,
                           op.hasFloatInput() ? "fma" : "dp4a")
                 .str(),
             {b.product(counts), warps * kWarpThreads, 2 * slots * slotBytes},
             emitThread);
}
