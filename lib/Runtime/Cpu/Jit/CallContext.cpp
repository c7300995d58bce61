//===- CallContext.cpp - Memory and threads for a JIT call ----------------===//

#include "qops/Runtime/Cpu/CallContext.h"

using namespace mlir::qops::runtime;

static CallContext &toContext(void *context) {
  return *static_cast<CallContext *>(context);
}

const QopsCallProvider CallContext::kProvider = {
    /*allocate=*/
    [](void *context, size_t size, size_t alignment) {
      CallContext &self = toContext(context);
      return self.guardedHeap ? self.guardedHeap->allocate(size, alignment)
                              : self.blocks.allocate(size, alignment);
    },
    /*deallocate=*/
    [](void *context, void *pointer) {
      if (GuardedHeap *heap = toContext(context).guardedHeap)
        heap->release(pointer);
      else
        BlockCache::release(pointer);
    },
    /*acquirePool=*/
    [](void *context, int threads) {
      SharedPools::Lease &pool = toContext(context).pool;
      pool = SharedPools::get().acquire(threads);
      return pool ? pool->get() : nullptr;
    },
    /*releasePool=*/
    [](void *context) {
      SharedPools::get().release(std::move(toContext(context).pool));
    }};

QopsCallResult CallContext::call(QopsEntry entry, void **slots,
                                 GuardedHeap *heap) {
  guardedHeap = heap;
  QopsCall call = {&kProvider,
                   this,
                   {threads, /*parallelFor=*/nullptr, /*pool=*/nullptr},
                   /*splitsEveryLoop=*/heap != nullptr};
  return qopsRunCall(&call, entry, slots);
}
