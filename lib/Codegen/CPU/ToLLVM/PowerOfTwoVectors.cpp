//===- PowerOfTwoVectors.cpp - Splitting other lengths --------------------===//

#include "PowerOfTwoVectors.h"

#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

static int64_t getLength(Type type) {
  return cast<VectorType>(type).getNumElements();
}

static bool isNonPowerOfTwoVector(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector && vector.getRank() == 1 && !vector.isScalable() &&
         !llvm::isPowerOf2_64(vector.getNumElements());
}

static LogicalResult getPieceTypes(Type type, SmallVectorImpl<Type> &pieces) {
  if (!isNonPowerOfTwoVector(type)) {
    pieces.push_back(type);
    return success();
  }
  for (int64_t rest = getLength(type); rest > 0;
       rest -= getLength(pieces.back()))
    pieces.push_back(VectorType::get(int64_t{1} << llvm::Log2_64(rest),
                                     getElementTypeOrSelf(type)));
  return success();
}

static SmallVector<Value> cutPieces(OpBuilder &b, TypeRange types,
                                    ValueRange whole, Location loc) {
  int64_t end = 0;
  return llvm::map_to_vector(types, [&](Type type) -> Value {
    int64_t begin = std::exchange(end, end + getLength(type));
    Value piece = vector::ShuffleOp::create(
        b, loc, whole[0], whole[0], llvm::to_vector(llvm::seq(begin, end)));
    // Hide the piece's origin, or LLVM would use the whole vector again after
    // the loop.
    Type element = getElementTypeOrSelf(type);
    bool fillsFloats =
        element.isIntOrFloat() && element.getIntOrFloatBitWidth() >= 8 &&
        getLength(type) * element.getIntOrFloatBitWidth() % 32 == 0;
    return fillsFloats ? hideOrigin(b, piece) : piece;
  });
}

static Value joinPieces(OpBuilder &b, Type, ValueRange pieces, Location loc) {
  Value whole = pieces.front();
  for (Value piece : pieces.drop_front()) {
    // Widen first: a shuffle of equal types is a single LLVM instruction.
    int64_t had = getLength(whole.getType()),
            added = getLength(piece.getType());
    SmallVector<int64_t> picks(had, vector::ShuffleOp::kPoisonIndex);
    std::iota(picks.begin(), picks.begin() + added, 0);
    Value widened = vector::ShuffleOp::create(b, loc, piece, piece, picks);
    whole = vector::ShuffleOp::create(b, loc, whole, widened,
                                      llvm::to_vector(llvm::seq(had + added)));
  }
  return whole;
}

LogicalResult qops::splitIntoPowersOfTwo(Operation *root) {
  auto needsSplit = [](Operation *op) {
    return isa<scf::ForOp, scf::IfOp>(op) &&
           llvm::any_of(op->getResultTypes(), isNonPowerOfTwoVector);
  };
  SmallVector<Operation *> outermost;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!needsSplit(op))
      return WalkResult::advance();
    outermost.push_back(op);
    return WalkResult::skip();
  });
  if (outermost.empty())
    return success();

  TypeConverter converter;
  converter.addConversion(getPieceTypes);
  converter.addSourceMaterialization(joinPieces);
  converter.addTargetMaterialization(cutPieces);
  RewritePatternSet patterns(root->getContext());
  ConversionTarget target(*root->getContext());
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  return applyPartialConversion(outermost, target, std::move(patterns));
}
