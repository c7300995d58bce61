//===- TransposeKernel.cpp - Transposes, a square tile at a time ----------===//
//
// A tile is `n` vectors of `n` cells. A cell is an element, or the few that
// stay together, such as an NCHW4 block.
//
// A wider register holds several tiles, side by side along the longer of the
// two dimensions. They share their shuffles, and fill whole cache lines there.
// Cells of 32 bits are few enough for one tile of whole registers. The last
// tile of a row is shifted back, so that it ends where the row does.
//
// Rows of `?` length get a loop nest for long rows, one for short rows, and
// plain loops for those that hold no tile.
//
//===----------------------------------------------------------------------===//

#include "TransposeKernel.h"

#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/Accesses.h"
#include "Codegen/Common/Transposes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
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

namespace {
/// What one step moves: `span` cells along loop `outer`, by `n` along `inner`.
struct TransposeStep {
  unsigned outer, inner;
  int64_t span, n;
};

struct TiledTranspose {
  /// None unless `op` is a transpose whose rows may hold a tile.
  static std::optional<TiledTranspose> match(linalg::GenericOp op);

  /// The best step if each `?` is `unknown`.
  TransposeStep chooseStep(const CpuTarget &target, int64_t unknown) const;
  void mergeCells(TensorBuilder &b);
  void emitStep(TensorBuilder &b, const TransposeStep &step,
                ArrayRef<Value> corner) const;
  void emitSteps(TensorBuilder &b, const TransposeStep &step,
                 ArrayRef<Value> sizes) const;

  /// The input and the output, and the loop along which each is contiguous.
  SmallVector<Access> sides;
  SmallVector<unsigned, 2> along;
  SmallVector<int64_t> shape;
  bool hasCells = false;
  int64_t cellSize = 1, cellBits = 0;
};
} // namespace

std::optional<TiledTranspose> TiledTranspose::match(linalg::GenericOp op) {
  if (!isTranspose(op) ||
      !getElementTypeOrSelf(op.getInputs()[0]).isIntOrFloat())
    return std::nullopt;
  TiledTranspose t;
  t.sides = getAccesses(op);
  t.shape = getStaticLoopSizes(op);
  t.hasCells = t.sides[0].indices.back() == t.sides[1].indices.back();
  t.cellSize = t.hasCells ? t.shape.back() : 1;
  int64_t bits = getElementTypeOrSelf(t.sides[0].value).getIntOrFloatBitWidth();
  if (t.cellSize < 1 || bits < 8)
    return std::nullopt;
  t.cellBits = t.cellSize * bits;
  if (t.cellBits > kVectorBits / 2 || !llvm::isPowerOf2_64(t.cellBits))
    return std::nullopt;

  for (const Access &side : t.sides) {
    auto type = cast<MemRefType>(side.value.getType());
    t.along.push_back(
        cast<AffineDimExpr>(side.indices.end()[-1 - t.hasCells]).getPosition());
    int64_t length = t.shape[t.along.back()];
    if ((ShapedType::isStatic(length) && length < kVectorBits / t.cellBits) ||
        !type.isLastDimUnitStride() ||
        (t.hasCells && !memref::CollapseShapeOp::isGuaranteedCollapsible(
                           type, getCellGroups(side.value))))
      return std::nullopt;
  }
  return t.along[0] == t.along[1] ? std::nullopt : std::optional(t);
}

TransposeStep TiledTranspose::chooseStep(const CpuTarget &target,
                                         int64_t unknown) const {
  auto getLength = [&](unsigned dim) {
    return ShapedType::isStatic(shape[dim]) ? shape[dim] : unknown;
  };
  // A task sweeps the shorter of the two, so that it finishes its cache lines.
  unsigned inner = along[getLength(along[1]) <= getLength(along[0])];
  unsigned outer = along[0] + along[1] - inner;
  if (int64_t lanes = target.getLanes();
      cellBits == 32 && getLength(inner) >= lanes)
    return {outer, inner, lanes, lanes};
  int64_t n = kVectorBits / cellBits;
  int64_t tiles =
      std::min<int64_t>(target.vectorBits / kVectorBits,
                        llvm::bit_floor<uint64_t>(getLength(outer) / n));
  return {outer, inner, tiles * n, n};
}

void TiledTranspose::mergeCells(TensorBuilder &b) {
  if (!hasCells)
    return;
  for (Access &side : sides) {
    side.value = memref::CollapseShapeOp::create(b, side.value,
                                                 getCellGroups(side.value));
    side.indices.pop_back();
  }
}

void TiledTranspose::emitStep(TensorBuilder &b, const TransposeStep &step,
                              ArrayRef<Value> corner) const {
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
    return (along[side] == step.outer ? step.span : step.n) * cellSize;
  };
  auto loaded =
      VectorType::get(getLength(0), getElementTypeOrSelf(sides[0].value));
  auto rows = llvm::map_to_vector(llvm::seq(step.n), [&](int64_t row) -> Value {
    SmallVector<Value> pieces;
    for (int64_t tile : llvm::seq(step.span * cellSize / getLength(0)))
      pieces.push_back(vector::LoadOp::create(b, loaded, sides[0].value,
                                              getRow(0, tile * step.n + row)));
    return joinVectors(b, pieces, step.span * cellSize);
  });
  rows = step.n * cellBits > kVectorBits ? transposeSquare(b, rows)
                                         : transposeTiles(b, rows, cellSize);
  for (auto [row, value] : llvm::enumerate(rows))
    for (auto [tile, piece] :
         llvm::enumerate(splitVector(b, value, getLength(1))))
      vector::StoreOp::create(b, piece, sides[1].value,
                              getRow(1, tile * step.n + row));
}

void TiledTranspose::emitSteps(TensorBuilder &b, const TransposeStep &step,
                               ArrayRef<Value> sizes) const {
  unsigned outer = step.outer, inner = step.inner;
  Sizes counts(sizes.drop_back(hasCells));
  counts[outer] = b.div(sizes[outer], step.span);
  counts[inner] = b.index(1);
  // A few cycles for each 128 bits.
  int64_t cycles =
      4 * step.span * cellBits / kVectorBits * estimateSize(sizes[inner]);
  emitTasks(b, counts, "transpose", cycles, [&](ArrayRef<Value> task) {
    // The last task also takes the shifted-back tile, which overlaps its own.
    Value begin = b.mul(task[outer], step.span);
    Value isLast = b.equal(b.add(task[outer], 1), counts[outer]);
    Value end = b.select(isLast, sizes[outer], b.add(begin, step.span));
    SmallVector<Value> corner(task);
    b.loop(begin, end, step.span, [&](Value row) {
      corner[outer] = b.min(row, b.add(sizes[outer], -step.span));
      b.loop(b.index(0), sizes[inner], step.n, [&](Value column) {
        corner[inner] = b.min(column, b.add(sizes[inner], -step.n));
        emitStep(b, step, corner);
      });
    });
  });
}

LogicalResult qops::emitTransposeKernel(TensorBuilder &b, linalg::GenericOp op,
                                        const CpuTarget &target,
                                        function_ref<void()> emitLoops) {
  std::optional<TiledTranspose> transpose = TiledTranspose::match(op);
  if (!transpose)
    return failure();
  Sizes sizes = getLoopSizes(b, op);
  transpose->mergeCells(b);
  OpBuilder::InsertionGuard guard(b);
  int64_t shortest = kVectorBits / transpose->cellBits;
  for (int64_t unknown : {int64_t{INT32_MAX}, shortest}) {
    TransposeStep step = transpose->chooseStep(target, unknown);
    Value fits = b.lessEqual(b.index(step.span), sizes[step.outer]);
    fits = b.both(b.lessEqual(b.index(step.n), sizes[step.inner]), fits);
    // As with static sizes, the tiles of a step lie along the longer dimension.
    if (unknown != shortest &&
        ShapedType::isStatic(transpose->shape[step.inner]) &&
        ShapedType::isDynamic(transpose->shape[step.outer]))
      fits = b.both(b.lessEqual(sizes[step.inner], sizes[step.outer]), fits);
    if (matchPattern(fits, m_One())) {
      transpose->emitSteps(b, step, sizes);
      return success();
    }
    auto branch = scf::IfOp::create(b, fits, /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    transpose->emitSteps(b, step, sizes);
    b.setInsertionPointToStart(branch.elseBlock());
    if (step.span == shortest)
      break;
  }
  emitLoops();
  return success();
}
