//===- GroupedSteps.cpp - Steps of a saturating instruction ---------------===//

#include "GroupedSteps.h"

#include "Codegen/CPU/Kernels/PanelPrefetcher.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
class GroupEmitter {
public:
  GroupEmitter(ScalarBuilder &b, const DirectSchedule &schedule,
               const GroupedWeights &weights, ArrayRef<InputRow> rows,
               int64_t vectors)
      : b(b), schedule(schedule), weights(weights), rows(rows),
        vectors(vectors), lineBytes(schedule.getColumns() * kSlotInputs),
        bytes(VectorType::get(schedule.lanes * kSlotInputs, b.getI8Type())),
        words(VectorType::get(schedule.lanes, b.getI32Type())) {}

  SmallVector<Value> emit(const TileOfPanel &tile, SmallVector<Value> sums);

private:
  Value loadWeights(Value firstLine, int64_t line, int64_t vector);
  void prefetch(Value firstLine, int64_t count);
  SmallVector<Value> emitGroup(QopsGroupKind kind, Value firstLine,
                               SmallVector<Value> sums);

  ScalarBuilder &b;
  const DirectSchedule &schedule;
  const GroupedWeights &weights;
  ArrayRef<InputRow> rows;
  int64_t vectors, lineBytes;
  VectorType bytes, words;
  std::optional<PanelPrefetcher> prefetcher;
};
} // namespace

static Value readTable(ScalarBuilder &b, Value table, Value index) {
  return b.convert(memref::LoadOp::create(b, table, index), b.getIndexType(),
                   /*isSigned=*/false);
}

Value GroupEmitter::loadWeights(Value firstLine, int64_t line, int64_t vector) {
  return vector::LoadOp::create(
      b, bytes, weights.data,
      b.add(b.mul(firstLine, lineBytes),
            line * lineBytes + vector * bytes.getNumElements()));
}

void GroupEmitter::prefetch(Value firstLine, int64_t count) {
  constexpr int64_t kBytesAhead = 2048;
  for (int64_t byte = 0; byte < count * lineBytes; byte += kCacheLineBytes)
    memref::PrefetchOp::create(
        b, weights.data, b.add(b.mul(firstLine, lineBytes), kBytesAhead + byte),
        /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true)
        ->setDiscardableAttr(kStreamedAttrName, b.getUnitAttr());
}

SmallVector<Value> GroupEmitter::emitGroup(QopsGroupKind kind, Value firstLine,
                                           SmallVector<Value> sums) {
  if (schedule.streamsWeights)
    prefetch(firstLine, kind.slots + kind.flipped);
  if (prefetcher)
    prefetcher->prefetch(b, firstLine, kind.slots + kind.flipped);
  auto offsets = llvm::map_to_vector(llvm::seq(kind.slots), [&](int64_t slot) {
    return readTable(b, weights.slotOffsets, b.add(firstLine, slot));
  });
  // For each vector, the weights of the slots and then the masks.
  SmallVector<SmallVector<Value>> operands(vectors);
  int64_t spare = schedule.countOperandRegisters(
      static_cast<int64_t>(rows.size()), vectors, kind.slots);
  for (int64_t line : llvm::seq(kind.slots + kind.flipped))
    for (int64_t v : llvm::seq(vectors)) {
      operands[v].push_back(loadWeights(firstLine, line, v));
      if (--spare < 0)
        markAsMemoryOperand(operands[v].back());
    }

  Value *sum = sums.begin();
  for (const InputRow &row : rows) {
    auto inputs = llvm::map_to_vector(offsets, [&](Value offset) -> Value {
      Value word =
          vector::LoadOp::create(b, VectorType::get(kSlotInputs, b.getI8Type()),
                                 row.buffer, b.add(offset, row.offset));
      return vector::BitCastOp::create(b, bytes, broadcastWord(b, word, words));
    });
    for (int64_t v : llvm::seq(vectors)) {
      ArrayRef<Value> w = operands[v];
      SmallVector<Value> x = inputs;
      for (int64_t slot : llvm::seq(kind.slots - kind.flipped, kind.slots))
        x[slot] = arith::XOrIOp::create(b, x[slot], w[slot + kind.flipped]);
      *sum =
          emitLanewiseDot(b, *schedule.dot, x, w.take_front(kind.slots), *sum);
      ++sum;
    }
  }
  return sums;
}

SmallVector<Value> GroupEmitter::emit(const TileOfPanel &tile,
                                      SmallVector<Value> sums) {
  QopsGrouping grouping = schedule.getGrouping();
  int64_t kinds = qopsCountGroupKinds(grouping);
  Value entry = b.mul(tile.panel, kinds);
  Value end = readTable(b, weights.groupStarts, entry);
  if (schedule.prefetches && tile.count >= kLeastTilesToPrefetch)
    prefetcher.emplace(b, weights.data, lineBytes, end,
                       readTable(b, weights.groupStarts, b.add(entry, kinds)),
                       tile.number, tile.count);
  end = b.add(end, grouping.flips ? 1 : 0);
  for (int64_t number : llvm::seq(kinds)) {
    QopsGroupKind kind = qopsGetGroupKind(grouping, number);
    Value begin = std::exchange(
        end, readTable(b, weights.groupStarts, b.add(entry, number + 1)));
    sums = b.loop(begin, end, kind.slots + kind.flipped, sums,
                  [&](Value firstLine, ValueRange inner) {
                    return emitGroup(kind, firstLine, inner);
                  });
  }
  return sums;
}

Value qops::loadFlippedSums(ScalarBuilder &b, const DirectSchedule &schedule,
                            const GroupedWeights &weights, Value panel,
                            int64_t columns) {
  Value firstLine =
      readTable(b, weights.groupStarts,
                b.mul(panel, qopsCountGroupKinds(schedule.getGrouping())));
  Value bytes = vector::LoadOp::create(
      b, VectorType::get(columns * kSlotInputs, b.getI8Type()), weights.data,
      b.mul(firstLine, schedule.getColumns() * kSlotInputs));
  Value sums = vector::BitCastOp::create(
      b, VectorType::get(columns, b.getI32Type()), bytes);
  return columns == 1 ? vector::ExtractOp::create(b, sums, 0) : sums;
}

SmallVector<Value>
qops::emitGroupedSteps(ScalarBuilder &b, const DirectSchedule &schedule,
                       const GroupedWeights &weights, const TileOfPanel &tile,
                       ArrayRef<InputRow> rows, ValueRange sums) {
  auto vectors = static_cast<int64_t>(sums.size() / rows.size());
  return GroupEmitter(b, schedule, weights, rows, vectors).emit(tile, sums);
}
