//===- SimtKernel.cpp - A GEMM on `dp4a` or `fma` -------------------------===//
//
// For a contiguous part of K that is too short for the tensor cores, and for
// `f32`. Each thread accumulates its own tile, one 32-bit word of K at a time:
// four channels, as NCHW4 stores them, or one float. Threads share data through
// the L1 cache, not shared memory. Neighbouring threads compute neighbouring
// results: columns in NHWC, and pixels in NCHW4.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Launches.h"
#include "GemmView.h"
#include "MmaInstructions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

using Values = SmallVector<Value>;

namespace {
class SimtEmitter {
public:
  explicit SimtEmitter(GemmView &view)
      : view(view), b(view.b), g(view.gemm), tile(view.schedule.tile),
        chunk(view.schedule.getChunk()), counts(view.chunkCounts),
        rowSlots(b.ceilDiv(view.rows, tile.rows)),
        columnTiles(b.ceilDiv(view.columns, tile.columns)) {}

  void emit();

private:
  Values toWords(Value elements);
  Values loadWords(Value buffer, Value offset, int64_t count);
  Value multiplyAdd(Value x, Value w, Value sum);
  Values emitStep(ValueRange carried);
  Values emitLoops(ArrayRef<size_t> nest, ValueRange sums);
  SmallVector<size_t> getNest() const;
  void emitThread(Value batch, Value rowSlot, Value columnTile);

  GemmView &view;
  TensorBuilder &b;
  const Gemm &g;
  GemmTile tile;
  int64_t chunk;
  ArrayRef<Value> counts;
  Value rowSlots, columnTiles;

  SmallVector<InputStep> rows;
  Value firstWeight;
  /// The induction variables of the enclosing loops over K.
  Values position;
};
} // namespace

Values SimtEmitter::toWords(Value elements) {
  int64_t count = cast<VectorType>(elements.getType()).getNumElements() / chunk;
  if (!g.isFloat())
    elements = vector::BitCastOp::create(
        b, VectorType::get(count, b.getI32Type()), elements);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t word) {
    return b.createOrFold<vector::ExtractOp>(elements, word);
  });
}

/// `count` is a power of two, and divides the `offset` in words.
Values SimtEmitter::loadWords(Value buffer, Value offset, int64_t count) {
  auto type = VectorType::get(count * chunk, view.schedule.element);
  llvm::Align alignment(
      std::min(count * chunk * getElementBytes(buffer), kAccessBytes));
  return toWords(vector::LoadOp::create(b, type, buffer, offset,
                                        /*nontemporal=*/false, alignment));
}

Value SimtEmitter::multiplyAdd(Value x, Value w, Value sum) {
  if (g.isFloat())
    return math::FmaOp::create(b, x, w, sum);
  return emitDp4a(b, {g.input.isSigned(), g.weights.isSigned()}, x, w, sum);
}

/// For each row, `carried` has its accumulators, and then `sum(x)` if that is
/// needed.
Values SimtEmitter::emitStep(ValueRange carried) {
  Value step = b.index(0);
  for (auto [count, index] : llvm::zip(counts, position))
    step = b.add(b.mul(step, count), index);
  Values weights = loadWords(
      view.weights,
      b.add(b.mul(step, b.mul(columnTiles, tile.columns * chunk)), firstWeight),
      tile.columns);
  if (view.sumsRows())
    weights.push_back(b.i32(0x01010101));

  InputStep k = view.getChunkStep(position);
  Value fill = toWords(b.createOrFold<vector::BroadcastOp>(
      VectorType::get(chunk, view.schedule.element), view.fill))[0];
  Values sums;
  for (const InputStep &row : rows) {
    Value x = b.valueIf(
        view.isInside(row, k),
        [&] {
          return loadWords(view.input, b.add(row.offset, k.offset), 1)[0];
        },
        fill);
    for (Value w : weights)
      sums.push_back(multiplyAdd(x, w, carried[sums.size()]));
  }
  return sums;
}

/// `nest` has the places in `counts` of the loops to emit, from the outermost.
Values SimtEmitter::emitLoops(ArrayRef<size_t> nest, ValueRange sums) {
  if (nest.empty())
    return emitStep(sums);
  return b.loop(b.index(0), counts[nest.front()], 1, sums,
                [&](Value index, ValueRange carried) {
                  position[nest.front()] = index;
                  return emitLoops(nest.drop_front(), carried);
                });
}

/// The contiguous loop is best innermost. But a float sum is defined in the
/// order of the op's own loops.
SmallVector<size_t> SimtEmitter::getNest() const {
  auto nest = llvm::to_vector(llvm::seq(counts.size() - 1));
  auto *later = llvm::partition_point(nest, [&](size_t tap) {
    return !g.isFloat() || g.tapDims[tap] < g.contiguousDim;
  });
  nest.insert(later, counts.size() - 1);
  return nest;
}

void SimtEmitter::emitThread(Value batch, Value rowSlot, Value columnTile) {
  view.enter(batch, /*split=*/b.index(0));
  Value column = b.mul(columnTile, tile.columns), chunks = b.product(counts);
  firstWeight =
      b.mul(b.add(b.mul(b.mul(batch, chunks), b.mul(columnTiles, tile.columns)),
                  column),
            chunk);
  // A thread's rows are far apart, so that those of a warp are neighbours.
  auto getRow = [&](int64_t i) { return b.add(b.mul(rowSlots, i), rowSlot); };
  Values sums;
  for (int64_t i : llvm::seq(tile.rows)) {
    rows.push_back(view.getRowStep(view.clampRow(getRow(i)).index));
    llvm::append_range(sums,
                       view.getInitialSums(getRow(i), column, tile.columns));
    if (view.sumsRows())
      sums.push_back(b.i32(0));
  }
  position.resize(counts.size());
  sums = emitLoops(getNest(), sums);
  size_t perRow = sums.size() / tile.rows;
  for (int64_t i : llvm::seq(tile.rows)) {
    ArrayRef<Value> own = ArrayRef(sums).slice(i * perRow, perRow);
    view.finish(getRow(i), column, own.take_front(tile.columns),
                view.sumsRows() ? own.back() : Value(), chunks);
  }
}

void SimtEmitter::emit() {
  // Threads are ordered by batch, row and column as the result is laid out. In
  // a blocked layout such as NCHW4, only a thread's own columns vary faster
  // than the rows.
  std::array<unsigned, 3> ranks = {g.batchDims.empty() ? 0 : g.batchDims.back(),
                                   g.rowDims.empty() ? 0 : g.rowDims.back(),
                                   g.columnDims.front()};
  std::array<size_t, 3> order = {0, 1, 2};
  llvm::sort(order, [&](size_t lhs, size_t rhs) {
    return std::tie(ranks[lhs], lhs) < std::tie(ranks[rhs], rhs);
  });
  std::array<Value, 3> all = {view.batches, rowSlots, columnTiles};
  emitThreads(b, view.schedule.getName(),
              {all[order[0]], all[order[1]], all[order[2]]},
              [&](ArrayRef<Value> thread) {
                for (auto [kind, index] : llvm::zip(order, thread))
                  all[kind] = index;
                emitThread(all[0], all[1], all[2]);
              });
}

void qops::emitSimtKernel(GemmView &view) { SimtEmitter(view).emit(); }
