//===- VectorLoops.h - A linalg op as vector loops --------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_LOOPS_VECTORLOOPS_H
#define QOPS_LIB_CODEGEN_CPU_LOOPS_VECTORLOOPS_H

#include "Codegen/Common/Accesses.h"

namespace mlir::qops {

/// Which loop of an op is vectorized, and with how many lanes.
struct LaneChoice {
  unsigned dim = 0;
  /// 1 for scalar code.
  int64_t width = 1;
  /// Whether to fetch the lines of the result ahead of the stores.
  bool prefetchesResult = false;
};

/// Emits the loops of `op`, which is on buffers, with the outer parallel ones
/// as tasks for the thread pool.
void emitVectorLoops(TensorBuilder &b, linalg::GenericOp op, LaneChoice lanes);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_LOOPS_VECTORLOOPS_H
