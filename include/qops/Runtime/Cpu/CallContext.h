//===- CallContext.h - Memory and threads for a JIT call --------*- C++ -*-===//

#ifndef QOPS_RUNTIME_CPU_CALLCONTEXT_H
#define QOPS_RUNTIME_CPU_CALLCONTEXT_H

#include "qops/Runtime/Cpu/BlockCache.h"
#include "qops/Runtime/Cpu/Call.h"
#include "qops/Runtime/Cpu/GuardedHeap.h"
#include "qops/Runtime/Cpu/SharedPools.h"

namespace mlir::qops::runtime {

/// The JIT's `QopsCallProvider`. A compiled function keeps one context for each
/// of its concurrent calls.
class CallContext {
public:
  explicit CallContext(int threads) : threads(threads) {}

  int getThreads() const { return threads; }

  /// Runs `entry`. Afterwards, detach its results from `getBlocks()`, and call
  /// `finishCall` on that. A test may give a `heap` to allocate from instead.
  QopsCallResult call(QopsEntry entry, void **slots,
                      GuardedHeap *heap = nullptr);

  BlockCache &getBlocks() { return blocks; }

private:
  static const QopsCallProvider kProvider;

  const int threads;
  BlockCache blocks;
  GuardedHeap *guardedHeap = nullptr;
  SharedPools::Lease pool;
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_CPU_CALLCONTEXT_H
