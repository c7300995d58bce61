//===- SharedPools.h - The JIT's thread pools -------------------*- C++ -*-===//
//
// All functions in a process share them. A program with many functions then
// still has one set of workers, which is likely to be awake.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CPU_SHAREDPOOLS_H
#define QOPS_RUNTIME_CPU_SHAREDPOOLS_H

#include "qops/Runtime/Cpu/LeaseList.h"
#include "qops/Runtime/Cpu/ThreadPool.h"

namespace mlir::qops::runtime {

class SharedPools {
public:
  /// Owns a pool with a fixed number of threads.
  class Pool {
  public:
    explicit Pool(int threads);

    int getThreads() const { return threads; }
    /// Null if there was no memory for it.
    QopsThreadPool *get() const { return pool.get(); }

  private:
    const int threads;
    const std::unique_ptr<QopsThreadPool, void (*)(QopsThreadPool *)> pool;
  };
  using Lease = LeaseList<Pool>::Lease;

  /// Never destroyed: other threads may be in a call while the process exits.
  static SharedPools &get();

  /// Null while other calls keep the CPUs busy, as more threads would not help.
  Lease acquire(int threads);
  void release(Lease pool);

private:
  SharedPools();

  LeaseList<Pool> pools;
  std::atomic<int> busyThreads{0};
  const int cpus;
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_CPU_SHAREDPOOLS_H
