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

/// The scalar that `vector` repeats; else null.
Value getRepeated(ScalarBuilder &b, Value vector);

/// Returns `vector` behind an optimization barrier, so that LLVM cannot see how
/// it was computed. That takes no instruction. Its size must be a multiple of
/// 32 bits.
Value hideOrigin(OpBuilder &b, Value vector);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_VECTORPIECES_H
