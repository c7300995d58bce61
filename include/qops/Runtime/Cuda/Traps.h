//===- Traps.h - Whether a failed check in a graph traps --------*- C++ -*-===//
//
// A graph cannot return an error. Where anyone may read its results unseen, a
// check that fails in it traps, which loses the context, so that no stale
// result passes for a good one. That is the default.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CUDA_TRAPS_H
#define QOPS_RUNTIME_CUDA_TRAPS_H

#include "qops/Runtime/Cuda/Buffer.h"

namespace mlir::qops::cuda {

/// Promises that all results of the call that made `buffer` are read only by
/// `download`, by later calls, or after `share` or `expose`. These then report
/// a failed check, with its message.
bool conceal(Buffer &buffer, Failure &failure);

/// Takes that promise back, without looking at the graph's earlier launches.
bool expose(Buffer &buffer, Failure &failure);

} // namespace mlir::qops::cuda

#endif // QOPS_RUNTIME_CUDA_TRAPS_H
