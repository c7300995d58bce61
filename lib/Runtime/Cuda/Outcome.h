//===- Outcome.h - How the checks of a captured call ended ------*- C++ -*-===//

#ifndef QOPS_LIB_RUNTIME_CUDA_OUTCOME_H
#define QOPS_LIB_RUNTIME_CUDA_OUTCOME_H

#include "StreamScope.h"
#include "qops/Runtime/Cuda/Module.h"

namespace mlir::qops::cuda {

/// The `QopsDeviceState` of a captured call, which each launch of its graph
/// fills in anew. The graph and each result hold a reference.
struct Outcome {
  /// For the call that `scope` captures, in which a failed check will trap.
  /// Null on failure.
  static Outcome *create(StreamScope &scope,
                         const ModuleDescription::Strings &messages);

  void retain() { ++references; }
  void release();

  /// Takes effect at once, even while a stream is being captured.
  bool setTraps(const CheckedDriver &driver, bool traps) const;

  /// Waits for the stream of `scope`, which must be ordered after the graph's
  /// latest launch, and reports a check that failed in that.
  bool report(StreamScope &scope) const;

  Buffer &state;
  /// A copy in one allocation, since a result may outlive its module.
  ModuleDescription::Strings messages;
  std::atomic<int> references{1};
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_OUTCOME_H
