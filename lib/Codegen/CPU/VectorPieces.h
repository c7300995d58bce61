//===- VectorPieces.h - Wide vectors as registers ---------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_VECTORPIECES_H
#define QOPS_LIB_CODEGEN_CPU_VECTORPIECES_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// `value`, a vector or one scalar, in vectors of `lanes`. The last one is
/// filled up with copies of an element.
SmallVector<Value> splitVector(ScalarBuilder &b, Value value, int64_t lanes);

/// The first `width` elements of `pieces`, which are vectors of one type.
Value joinVectors(ScalarBuilder &b, ArrayRef<Value> pieces, int64_t width);

/// The first `width` elements of `pieces` as `LaneEmitter` holds them: one is a
/// scalar.
Value takeLanes(ScalarBuilder &b, ArrayRef<Value> pieces, int64_t width);

/// Transposes the tiles of `n` by `n` cells that lie side by side in `n` rows.
/// It interleaves row `i` with row `i + n / 2`, log2(n) times over:
///
///   a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
///   b0 b1 b2 b3  =>  a2 c2 a3 c3  =>  a1 b1 c1 d1
///   c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2
///   d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
SmallVector<Value> transposeTiles(ScalarBuilder &b, SmallVector<Value> rows,
                                  int64_t cellSize);

/// Transposes as many vectors as each has cells of 32 bits.
SmallVector<Value> transposeSquare(ScalarBuilder &b, ArrayRef<Value> rows);

/// The scalar that `vector` repeats; else null.
Value getRepeated(ScalarBuilder &b, Value vector);

/// Returns `vector` behind an optimization barrier, so that LLVM cannot see how
/// it was computed. That takes no instruction. Its size must be a multiple of
/// 32 bits.
Value hideOrigin(OpBuilder &b, Value vector);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_VECTORPIECES_H
