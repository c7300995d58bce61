//===- Transposes.h - Recognizing transposes --------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_TRANSPOSES_H
#define QOPS_LIB_CODEGEN_COMMON_TRANSPOSES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qops {

/// Whether `op` only permutes the dimensions of its one input.
inline bool isTranspose(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return op.getNumDpsInputs() == 1 && maps.size() == 2 &&
         maps[0].isPermutation() && !maps[0].isIdentity() &&
         op.getBody()->without_terminator().empty() && maps[1].isIdentity() &&
         op.getBody()->getTerminator()->getOperand(0) ==
             op.getBody()->getArgument(0);
}

/// Whether `op` is a transpose that can be done in square tiles of vectors.
/// That is many times faster than the per-lane accesses that fusing it would
/// cause.
inline bool isTiledTranspose(linalg::GenericOp op) {
  // Rows shorter than a channel block, such as RGB pixels, cannot fill a tile.
  constexpr int64_t kLeastRow = 4;
  return isTranspose(op) &&
         llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
           int64_t row = op.getShape(&operand).back();
           return ShapedType::isDynamic(row) || row >= kLeastRow;
         });
}

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_TRANSPOSES_H
