//===- BlockwiseKernel.cpp - The loop nest of a blocked product -----------===//

#include "BlockwiseKernel.h"

#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/AmxInstructions.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "PanelReader.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// Emits a tile whose sums are in vector registers.
class BlockwiseTile {
public:
  BlockwiseTile(TensorBuilder &b, qkernel::BlockContractOp op,
                const BlockwiseSchedule &schedule, Value panel, Value firstRow,
                int64_t height)
      : b(b), op(op), dot(*schedule.dot), vectors(schedule.vectors),
        height(height), codesPerWord(getWordOrder(op).countCodes()),
        reader(b, op, schedule, dot, panel, firstRow) {}

  void emit();

private:
  /// `[row][vector]`.
  using Sums = SmallVector<Value>;

  int64_t getChunk();
  Value loadInput(Value k, int64_t row, int64_t step);
  Value multiply(ArrayRef<Value> x, ArrayRef<Value> w, Value sums);
  void addChunk(Value block, Value word, ArrayRef<Value> zeros,
                MutableArrayRef<Value> sums);
  Sums addBlocks(Value first, int64_t count, ValueRange totals);

  TensorBuilder &b;
  qkernel::BlockContractOp op;
  const DotInstruction &dot;
  int64_t vectors, height, codesPerWord;
  PanelReader reader;
};
} // namespace

/// The codes of a column that one iteration of the innermost loop takes.
int64_t BlockwiseTile::getChunk() {
  constexpr int64_t kUnrolledProducts = 96;
  int64_t least = std::max(codesPerWord, dot.stepsPerLoad * dot.depth);
  int64_t chunk = kSaturatingSteps * 4;
  while (chunk > least &&
         (op.getBlock() % chunk != 0 ||
          (!dot.saturates &&
           chunk / dot.depth * height * vectors > kUnrolledProducts)))
    chunk /= 2;
  return chunk;
}

/// The input of a `step` in the chunk from `k`.
Value BlockwiseTile::loadInput(Value k, int64_t row, int64_t step) {
  Value input = reader.getInput();
  int64_t inLoad = step % dot.stepsPerLoad;
  int64_t offset =
      row * op.getBlocks() * op.getBlock() + (step - inLoad) * dot.depth;
  Value loaded =
      vector::LoadOp::create(b,
                             VectorType::get(dot.stepsPerLoad * dot.depth,
                                             getElementTypeOrSelf(input)),
                             input, b.add(k, offset));
  return b.createOrFold<vector::ExtractStridedSliceOp>(
      loaded, inLoad * dot.depth, dot.depth, /*strides=*/1);
}

Value BlockwiseTile::multiply(ArrayRef<Value> x, ArrayRef<Value> w,
                              Value sums) {
  if (dot.operands != DotOperands::U8S8)
    return emitDot(b, dot, x, w, sums);
  // The instruction's unsigned operand is our weights.
  auto repeated = llvm::map_to_vector(x, [&](Value step) -> Value {
    return vector::BitCastOp::create(
        b, cast<VectorType>(w.front().getType()),
        broadcastWord(b, step, cast<VectorType>(sums.getType())));
  });
  return emitLanewiseDot(b, dot, w, repeated, sums);
}

void BlockwiseTile::addChunk(Value block, Value word, ArrayRef<Value> zeros,
                             MutableArrayRef<Value> sums) {
  int64_t steps = getChunk() / dot.depth, fields = codesPerWord / dot.depth;
  int64_t group = dot.saturates ? steps : 1;
  Value k = b.add(b.mul(block, op.getBlock()), b.mul(word, codesPerWord));
  Vectors words;
  for (int64_t first = 0; first < steps; first += group) {
    SmallVector<SmallVector<Value>> w(vectors);
    for (int64_t step : llvm::seq(first, first + group)) {
      if (step % fields == 0)
        words = reader.loadWords(block, b.add(word, step / fields));
      for (int64_t v : llvm::seq(vectors))
        w[v].push_back(reader.unpack(words[v], step % fields, zeros[v]));
    }
    for (int64_t row : llvm::seq(height)) {
      auto x = llvm::map_to_vector(
          llvm::seq(first, first + group),
          [&](int64_t step) { return loadInput(k, row, step); });
      for (int64_t v : llvm::seq(vectors))
        sums[row * vectors + v] = multiply(x, w[v], sums[row * vectors + v]);
    }
  }
}

/// Sums `count` blocks side by side, and adds them to `totals` in turn.
BlockwiseTile::Sums BlockwiseTile::addBlocks(Value first, int64_t count,
                                             ValueRange totals) {
  auto blocks = llvm::map_to_vector(llvm::seq(count),
                                    [&](int64_t i) { return b.add(first, i); });
  SmallVector<Vectors> zeros;
  Sums sums;
  for (Value block : blocks) {
    reader.prefetch(block);
    zeros.push_back(reader.loadZeros(block));
    for (int64_t row : llvm::seq(height))
      sums.append(reader.startSums(block, b.index(row), zeros.back()));
  }
  size_t perBlock = totals.size();
  sums = b.loop(
      b.index(0), b.index(op.getBlock() / codesPerWord),
      getChunk() / codesPerWord, sums, [&](Value word, ValueRange before) {
        Sums next(before);
        for (auto [i, block] : llvm::enumerate(blocks))
          addChunk(block, word, zeros[i],
                   MutableArrayRef(next).slice(i * perBlock, perBlock));
        return next;
      });
  Sums next(totals);
  for (auto [i, block] : llvm::enumerate(blocks)) {
    Vectors scales = reader.loadScales(block);
    for (int64_t row : llvm::seq(height)) {
      MutableArrayRef<Value> own =
          MutableArrayRef(next).slice(row * vectors, vectors);
      llvm::copy(reader.addBlock(block, b.index(row),
                                 ArrayRef(sums).slice(
                                     i * perBlock + row * vectors, vectors),
                                 scales, own),
                 own.begin());
    }
  }
  return next;
}

void BlockwiseTile::emit() {
  Vectors initial = reader.loadInitial();
  Sums totals;
  for (int64_t row = 0; row < height; ++row)
    totals.append(initial);
  // A block of floats is a long chain, and a core needs several to stay busy.
  constexpr int64_t kChains = 4;
  int64_t together =
      op.hasFloatInput() ? std::max<int64_t>(kChains / totals.size(), 1) : 1;
  auto addAll = [&](int64_t begin, int64_t end, int64_t count) {
    if (begin < end)
      totals = b.loop(b.index(begin), b.index(end), count, totals,
                      [&](Value block, ValueRange before) {
                        return addBlocks(block, count, before);
                      });
  };
  int64_t whole = op.getBlocks() / together * together;
  addAll(0, whole, together);
  addAll(whole, op.getBlocks(), 1);
  for (int64_t row : llvm::seq(height))
    reader.store(b.index(row), ArrayRef(totals).slice(row * vectors, vectors));
}

/// The heights of the tiles that cover a task's rows, from the tallest.
static SmallVector<int64_t> getTileHeights(qkernel::BlockContractOp op,
                                           const BlockwiseSchedule &schedule) {
  // Rows that fill no AMX tile take the vector instruction.
  constexpr int64_t kBelowAmx = 4;
  int64_t shorter = schedule.tileDot ? kBelowAmx : schedule.rows / 3;
  int64_t rows = op.getParallelSizes()[0];
  SmallVector<int64_t> heights;
  if (ShapedType::isDynamic(rows) || rows >= schedule.rows)
    heights.push_back(schedule.rows);
  if (int64_t rest = rows % schedule.rows;
      ShapedType::isStatic(rows) && (!schedule.tileDot || rest <= kBelowAmx)) {
    if (rest != 0)
      heights.push_back(rest);
    return heights;
  }
  if (shorter > 1)
    heights.push_back(shorter);
  if (schedule.rows > 1)
    heights.push_back(1);
  return heights;
}

/// What a task costs at least: one row waits for its weights, and more rows
/// for the multipliers.
static int64_t estimateTaskCycles(qkernel::BlockContractOp op,
                                  const BlockwiseSchedule &schedule) {
  constexpr int64_t kBitsPerCycle = 64, kStepsPerCycle = 2;
  int64_t depth = op.getBlocks() * op.getBlock();
  int64_t rows =
      std::clamp<int64_t>(op.getParallelSizes()[0], 1, schedule.rowsPerTask);
  return std::max(depth * schedule.getColumns() * op.getBits() / kBitsPerCycle,
                  depth / schedule.dot->depth * schedule.vectors * rows /
                      kStepsPerCycle);
}

void qops::emitBlockwiseKernel(TensorBuilder &b, qkernel::BlockContractOp op,
                               const BlockwiseSchedule &schedule) {
  SmallVector<int64_t> heights = getTileHeights(op, schedule);
  Value rows = b.size(op.getOutput(), 0);
  Value counts[] = {b.ceilDiv(rows, schedule.rowsPerTask),
                    b.size(op.getWeights(), 0)};
  if (schedule.tileDot && llvm::is_contained(heights, schedule.rows)) {
    allowTiles(b);
    // As in AmxKernel.cpp, a second task keeps the kernel from being inlined.
    counts[0] = b.add(counts[0], isOneInteger(b.product(counts)));
  }
  emitTasks(
      b, counts, getKernelName(op.getScheduleAttr()),
      estimateTaskCycles(op, schedule), [&](ArrayRef<Value> task) {
        Value row = b.min(b.mul(task[0], schedule.rowsPerTask), rows);
        Value end = b.min(b.add(row, schedule.rowsPerTask), rows);
        for (int64_t height : heights) {
          Value next =
              b.add(row, b.mul(b.div(b.sub(end, row), height), height));
          b.loop(row, next, height, [&](Value first) {
            if (schedule.tileDot && height == schedule.rows)
              emitBlockwiseAmxTile(b, op, schedule, task[1], first);
            else
              BlockwiseTile(b, op, schedule, task[1], first, height).emit();
          });
          row = next;
        }
      });
}
