//===- LoadedModule.h - A module in one context -----------------*- C++ -*-===//

#ifndef QOPS_LIB_RUNTIME_CUDA_LOADEDMODULE_H
#define QOPS_LIB_RUNTIME_CUDA_LOADEDMODULE_H

#include "StreamScope.h"
#include "qops/Runtime/Cuda/Module.h"

namespace mlir::qops::cuda {

struct LoadedModule {
  struct Kernel {
    Handle function = nullptr;
    /// The dynamic shared memory that it has been allowed so far.
    std::atomic<int64_t> sharedBytes{0};
  };

  /// Queues kernel number `index`, unless the grid is empty.
  bool launch(StreamScope &scope, int64_t index, int64_t blocks,
              int64_t threads, int64_t sharedBytes, void **arguments);

  /// Keeps what a captured call uses until the module is unloaded.
  void holdForGraph(Deferred *list);

  const ModuleDescription &description;
  Context &context;
  Handle module = nullptr;
  Kernel *kernels = nullptr;
  Address constants = 0;

  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  Deferred *captured = nullptr;
  LoadedModule *next = nullptr;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_LOADEDMODULE_H
