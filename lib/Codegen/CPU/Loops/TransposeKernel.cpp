//===- TransposeKernel.cpp - Transposes, a square tile at a time ----------===//
//
// A tile is `n` vectors of `n` cells. A cell is an element, or the few that
// stay together, such as an NCHW4 block.
//
// A wider register holds several tiles, side by side along the longer of the
// two dimensions. They share their shuffles, and fill whole cache lines there.
// The last tile of a row is shifted back, so that it ends where the row does.
//
//===----------------------------------------------------------------------===//

#include "TransposeKernel.h"

#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/Accesses.h"
#include "Codegen/Common/Transposes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

/// The widest vector that every target interleaves in one instruction.
constexpr int64_t kVectorBits = 128;

/// The groups that merge the last two dimensions of `buffer`.
static SmallVector<ReassociationIndices> getCellGroups(Value buffer) {
  int64_t rank = cast<MemRefType>(buffer.getType()).getRank();
  auto groups = llvm::map_to_vector(llvm::seq(rank - 1), [](int64_t dim) {
    return ReassociationIndices{dim};
  });
  groups.back().push_back(rank - 1);
  return groups;
}

LogicalResult qops::emitTransposeKernel(TensorBuilder &b, linalg::GenericOp op,
                                        const CpuTarget &target) {
  if (!isTranspose(op) ||
      !getElementTypeOrSelf(op.getInputs()[0]).isIntOrFloat())
    return failure();
  SmallVector<Access> sides = getAccesses(op);
  SmallVector<int64_t> shape = getStaticLoopSizes(op);
  bool hasCells = sides[0].indices.back() == sides[1].indices.back();
  int64_t cellSize = hasCells ? shape.back() : 1;
  Type element = getElementTypeOrSelf(sides[0].value);
  if (cellSize < 1 || element.getIntOrFloatBitWidth() < 8)
    return failure();
  int64_t cellBits = cellSize * element.getIntOrFloatBitWidth();
  if (cellBits > kVectorBits / 2 || !llvm::isPowerOf2_64(cellBits))
    return failure();

  // The loop along which each side is contiguous.
  int64_t n = kVectorBits / cellBits;
  SmallVector<unsigned, 2> along;
  for (const Access &side : sides) {
    auto type = cast<MemRefType>(side.value.getType());
    along.push_back(
        cast<AffineDimExpr>(side.indices.end()[-1 - hasCells]).getPosition());
    if (shape[along.back()] < n || !type.isLastDimUnitStride() ||
        (hasCells && !memref::CollapseShapeOp::isGuaranteedCollapsible(
                         type, getCellGroups(side.value))))
      return failure();
  }
  if (along[0] == along[1])
    return failure();

  // A task sweeps the shorter of the two, so that it finishes its cache lines.
  Sizes sizes = getLoopSizes(b, op), counts = sizes;
  unsigned inner = along[shape[along[1]] <= shape[along[0]]];
  unsigned outer = along[0] + along[1] - inner;
  int64_t tiles =
      std::min<int64_t>(target.vectorBits / kVectorBits,
                        llvm::bit_floor<uint64_t>(shape[outer] / n));
  int64_t span = tiles * n;
  counts[outer] = b.div(sizes[outer], span);
  counts[inner] = b.index(1);
  if (hasCells) {
    counts.pop_back();
    for (Access &side : sides) {
      side.value = memref::CollapseShapeOp::create(b, side.value,
                                                   getCellGroups(side.value));
      side.indices.pop_back();
    }
  }
  auto emitTile = [&](ArrayRef<Value> corner) {
    auto getRow = [&](size_t side, int64_t row) {
      auto indices =
          llvm::map_to_vector(sides[side].indices, [&](AffineExpr index) {
            unsigned dim = cast<AffineDimExpr>(index).getPosition();
            return b.add(corner[dim], dim == along[1 - side] ? row : 0);
          });
      indices.back() = b.mul(indices.back(), cellSize);
      return indices;
    };
    auto getLength = [&](size_t side) {
      return (along[side] == outer ? span : n) * cellSize;
    };
    auto rows = llvm::map_to_vector(llvm::seq(n), [&](int64_t row) -> Value {
      SmallVector<Value> pieces;
      for (int64_t tile : llvm::seq(span * cellSize / getLength(0)))
        pieces.push_back(
            vector::LoadOp::create(b, VectorType::get(getLength(0), element),
                                   sides[0].value, getRow(0, tile * n + row)));
      return joinVectors(b, pieces, span * cellSize);
    });
    for (auto [row, value] : llvm::enumerate(transposeTiles(b, rows, cellSize)))
      for (auto [tile, piece] :
           llvm::enumerate(splitVector(b, value, getLength(1))))
        vector::StoreOp::create(b, piece, sides[1].value,
                                getRow(1, tile * n + row));
  };
  emitTasks(b, counts, "transpose", 4 * tiles * shape[inner],
            [&](ArrayRef<Value> task) {
              // The last task also takes the shifted-back tile, which overlaps
              // its own.
              Value begin = b.mul(task[outer], span);
              Value isLast = b.equal(b.add(task[outer], 1), counts[outer]);
              SmallVector<Value> corner(task);
              b.loop(begin, b.select(isLast, sizes[outer], b.add(begin, span)),
                     span, [&](Value row) {
                       corner[outer] = b.min(row, b.index(shape[outer] - span));
                       b.loop(b.index(0), sizes[inner], n, [&](Value column) {
                         corner[inner] =
                             b.min(column, b.index(shape[inner] - n));
                         emitTile(corner);
                       });
                     });
            });
  return success();
}
