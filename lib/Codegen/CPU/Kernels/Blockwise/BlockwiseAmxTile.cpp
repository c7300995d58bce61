//===- BlockwiseAmxTile.cpp - A blocked product on AMX tiles --------------===//
//
// Tiles are loaded from memory and stored to it. So a block's weights are
// unpacked to the stack, and its sums wait there, to be scaled while the next
// block is multiplied.
//
//===----------------------------------------------------------------------===//

#include "BlockwiseKernel.h"
#include "PanelReader.h"
#include "mlir/Dialect/AMX/AMXDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

namespace {
class BlockwiseAmxTile {
public:
  BlockwiseAmxTile(TensorBuilder &b, qkernel::BlockContractOp op,
                   const BlockwiseSchedule &schedule, Value panel,
                   Value firstRow)
      : b(b), op(op), schedule(schedule), depth(schedule.tileDot->depth),
        chunk(std::gcd<int64_t>(op.getBlock(), kTileRows * depth)),
        columns(schedule.getColumns()),
        reader(b, op, schedule, *schedule.tileDot, panel, firstRow),
        unpacked(allocate(chunk * columns, b.getI8Type())),
        sums(allocate(schedule.rows * columns, b.getI32Type())),
        totals(allocate(schedule.rows * columns, b.getF32Type())) {}

  void emit();

private:
  /// `[row][column]`.
  using Tiles = SmallVector<Value>;

  Value allocate(int64_t count, Type element) {
    return memref::AllocaOp::create(b, MemRefType::get(count, element),
                                    b.getI64IntegerAttr(kCacheLineBytes));
  }
  amx::TileType getTileType(int64_t rows, int64_t width, unsigned bits) {
    return amx::TileType::get({rows, width}, b.getIntegerType(bits));
  }
  void forEachRow(function_ref<void(Value)> body) {
    b.loop(b.index(0), b.index(schedule.rows), 1, body);
  }
  Vectors loadRow(Value buffer, Value row);
  void storeRow(Value buffer, Value row, ArrayRef<Value> vectors);
  Tiles addChunk(Value block, Value k, ValueRange tiles);
  void scaleBlock(Value block);

  TensorBuilder &b;
  qkernel::BlockContractOp op;
  const BlockwiseSchedule &schedule;
  /// The codes of a column in a step, and in a tile.
  int64_t depth, chunk;
  int64_t columns;
  PanelReader reader;
  Value unpacked, sums, totals;
};
} // namespace

Vectors BlockwiseAmxTile::loadRow(Value buffer, Value row) {
  auto type = VectorType::get(schedule.lanes, getElementTypeOrSelf(buffer));
  return llvm::map_to_vector(
      llvm::seq(schedule.vectors), [&](int64_t v) -> Value {
        return vector::LoadOp::create(
            b, type, buffer, b.add(b.mul(row, columns), v * schedule.lanes));
      });
}

void BlockwiseAmxTile::storeRow(Value buffer, Value row,
                                ArrayRef<Value> vectors) {
  for (auto [v, values] : llvm::enumerate(vectors))
    vector::StoreOp::create(b, values, buffer,
                            b.add(b.mul(row, columns), v * schedule.lanes));
}

BlockwiseAmxTile::Tiles BlockwiseAmxTile::addChunk(Value block, Value k,
                                                   ValueRange tiles) {
  int64_t codesPerWord = getWordOrder(op).countCodes(),
          fields = codesPerWord / depth, width = schedule.lanes * depth;
  for (int64_t word : llvm::seq(chunk / codesPerWord)) {
    Vectors words =
        reader.loadWords(block, b.add(b.div(k, codesPerWord), word));
    for (int64_t field : llvm::seq(fields))
      for (int64_t v : llvm::seq(schedule.vectors))
        vector::StoreOp::create(
            b, reader.unpack(words[v], field, /*zeros=*/{}), unpacked,
            b.index(((word * fields + field) * schedule.vectors + v) * width));
  }
  auto w =
      llvm::map_to_vector(llvm::seq(schedule.vectors), [&](int64_t v) -> Value {
        return amx::TileLoadOp::create(b, getTileType(chunk / depth, width, 8),
                                       unpacked, b.index(v * width),
                                       b.index(columns * depth));
      });
  int64_t stride = op.getBlocks() * op.getBlock();
  Value start = b.add(b.mul(block, op.getBlock()), k);
  Tiles next;
  for (int64_t row = 0; row < schedule.rows; row += kTileRows) {
    Value x = amx::TileLoadOp::create(
        b, getTileType(kTileRows, chunk, 8), reader.getInput(),
        b.add(start, row * stride), b.index(stride));
    for (Value weights : w) {
      Value tile = tiles[next.size()];
      next.push_back(amx::TileMulIOp::create(b, tile.getType(), x, weights,
                                             tile, /*isZextLhs=*/false,
                                             /*isZextRhs=*/false));
    }
  }
  return next;
}

void BlockwiseAmxTile::scaleBlock(Value block) {
  Vectors zeros = reader.loadZeros(block), scales = reader.loadScales(block);
  forEachRow([&](Value row) {
    Vectors exact = reader.startSums(block, row, zeros);
    for (auto [sum, stored] : llvm::zip(exact, loadRow(sums, row)))
      sum = b.add(sum, stored);
    storeRow(totals, row,
             reader.addBlock(block, row, exact, scales, loadRow(totals, row)));
  });
}

void BlockwiseAmxTile::emit() {
  Vectors initial = reader.loadInitial();
  forEachRow([&](Value row) { storeRow(totals, row, initial); });
  b.loop(b.index(0), b.index(op.getBlocks()), 1, [&](Value block) {
    reader.prefetch(block);
    Tiles tiles(schedule.rows / kTileRows * schedule.vectors);
    for (Value &tile : tiles)
      tile = amx::TileZeroOp::create(
          b, getTileType(kTileRows, schedule.lanes, 32));
    tiles = b.loop(
        b.index(0), b.index(op.getBlock()), chunk, tiles,
        [&](Value k, ValueRange before) { return addChunk(block, k, before); });
    b.when(b.less(b.index(0), block), [&] { scaleBlock(b.add(block, -1)); });
    for (auto [i, tile] : llvm::enumerate(tiles))
      amx::TileStoreOp::create(
          b, sums,
          b.index(i / schedule.vectors * kTileRows * columns +
                  i % schedule.vectors * schedule.lanes),
          tile, b.index(columns));
  });
  scaleBlock(b.index(op.getBlocks() - 1));
  forEachRow([&](Value row) { reader.store(row, loadRow(totals, row)); });
}

void qops::emitBlockwiseAmxTile(TensorBuilder &b, qkernel::BlockContractOp op,
                                const BlockwiseSchedule &schedule, Value panel,
                                Value firstRow) {
  BlockwiseAmxTile(b, op, schedule, panel, firstRow).emit();
}
