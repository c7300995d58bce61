//===- VectorPieces.cpp - Wide vectors as registers -----------------------===//

#include "VectorPieces.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

SmallVector<Value> qops::splitVector(ScalarBuilder &b, Value value,
                                     int64_t lanes) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type)
    return {vector::BroadcastOp::create(
        b, VectorType::get(lanes, value.getType()), value)};
  SmallVector<Value> pieces;
  for (int64_t first = 0; first < type.getNumElements(); first += lanes) {
    auto picks =
        llvm::map_to_vector(llvm::seq(first, first + lanes), [&](int64_t lane) {
          return std::min(lane, type.getNumElements() - 1);
        });
    pieces.push_back(b.createOrFold<vector::ShuffleOp>(value, value, picks));
  }
  return pieces;
}

Value qops::joinVectors(ScalarBuilder &b, ArrayRef<Value> pieces,
                        int64_t width) {
  int64_t lanes = cast<VectorType>(pieces.front().getType()).getNumElements();
  auto picks = llvm::to_vector(llvm::seq(width));
  if (pieces.size() <= 2)
    return b.createOrFold<vector::ShuffleOp>(pieces.front(), pieces.back(),
                                             picks);
  SmallVector<Value> pairs;
  for (size_t i = 0; i < pieces.size(); i += 2)
    pairs.push_back(joinVectors(b, pieces.slice(i).take_front(2), 2 * lanes));
  return joinVectors(b, pairs, width);
}

Value qops::takeLanes(ScalarBuilder &b, ArrayRef<Value> pieces, int64_t width) {
  return width == 1 ? b.createOrFold<vector::ExtractOp>(pieces.front(), 0)
                    : joinVectors(b, pieces, width);
}

SmallVector<Value> qops::transposeTiles(ScalarBuilder &b,
                                        SmallVector<Value> rows,
                                        int64_t cellSize) {
  int64_t n = rows.size(), length = n * cellSize;
  int64_t width = cast<VectorType>(rows.front().getType()).getNumElements();
  for (int64_t stage = 1; stage < n; stage *= 2) {
    SmallVector<Value> next;
    for (int64_t row : llvm::seq(n)) {
      auto picks = llvm::map_to_vector(llvm::seq(width), [&](int64_t i) {
        int64_t cell = i % length / cellSize;
        return cell % 2 * width + i / length * length +
               (row % 2 * n / 2 + cell / 2) * cellSize + i % cellSize;
      });
      next.push_back(vector::ShuffleOp::create(b, rows[row / 2],
                                               rows[row / 2 + n / 2], picks));
    }
    rows = std::move(next);
  }
  return rows;
}

// Shuffles within 128 bits are the cheapest, so those pieces first change
// places as wholes.
SmallVector<Value> qops::transposeSquare(ScalarBuilder &b,
                                         ArrayRef<Value> rows) {
  constexpr int64_t kPiece = 4;
  auto count = static_cast<int64_t>(rows.size());
  int64_t pieces = count / kPiece;
  int64_t cellSize =
      cast<VectorType>(rows.front().getType()).getNumElements() / count;
  SmallVector<SmallVector<Value>> squares(pieces);
  for (int64_t row : llvm::seq(kPiece)) {
    auto alike = llvm::map_to_vector(llvm::seq(pieces), [&](int64_t piece) {
      return rows[piece * kPiece + row];
    });
    for (auto [square, value] :
         llvm::zip(squares, transposeTiles(b, alike, kPiece * cellSize)))
      square.push_back(value);
  }
  SmallVector<Value> columns;
  for (const SmallVector<Value> &square : squares)
    columns.append(transposeTiles(b, square, cellSize));
  return columns;
}

Value qops::getRepeated(ScalarBuilder &b, Value vector) {
  if (SplatElementsAttr splat; matchPattern(vector, m_Constant(&splat)))
    return arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
  auto broadcast = vector.getDefiningOp<vector::BroadcastOp>();
  return broadcast && !isa<VectorType>(broadcast.getSourceType())
             ? broadcast.getSource()
             : Value();
}

Value qops::hideOrigin(OpBuilder &b, Value vector) {
  Location loc = vector.getLoc();
  auto type = cast<VectorType>(vector.getType());
  auto floats = VectorType::get(type.getNumElements() *
                                    type.getElementTypeBitWidth() / 32,
                                b.getF32Type());
  Value bits = b.createOrFold<vector::BitCastOp>(loc, floats, vector);
  auto fence = LLVM::CallIntrinsicOp::create(
      b, loc, floats, b.getStringAttr("llvm.arithmetic.fence"), bits);
  return b.createOrFold<vector::BitCastOp>(loc, type, fence.getResult(0));
}
