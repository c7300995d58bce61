//===- SharedPools.cpp - The JIT's thread pools ---------------------------===//

#include "qops/Runtime/Cpu/SharedPools.h"

#include "qops/Runtime/Cpu/CpuCount.h"

#include <pthread.h>

using namespace mlir::qops::runtime;

SharedPools::Pool::Pool(int threads)
    : threads(threads), pool(qopsCreatePool(), qopsDestroyPool) {
  if (pool)
    qopsResizePool(pool.get(), threads);
}

SharedPools::SharedPools() : cpus(countUsableCpus()) {
  // The child of a fork has none of the workers, so it starts new pools.
  pthread_atfork(nullptr, nullptr, [] {
    get().pools.abandon();
    get().busyThreads = 0;
  });
}

SharedPools &SharedPools::get() {
  static auto *const kInstance = new SharedPools;
  return *kInstance;
}

SharedPools::Lease SharedPools::acquire(int threads) {
  int busy = busyThreads.load();
  do {
    if (busy > 0 && busy + threads > cpus)
      return nullptr;
  } while (!busyThreads.compare_exchange_weak(busy, busy + threads));
  Lease pool = pools.lease(threads);
  if (pool->get())
    return pool;
  release(std::move(pool));
  return nullptr;
}

void SharedPools::release(Lease pool) {
  int threads = pool->getThreads();
  pool.reset();
  busyThreads -= threads;
}
