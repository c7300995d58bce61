//===- Module.h - Kernels and constants, loaded on demand -------*- C++ -*-===//

#ifndef QOPS_RUNTIME_CUDA_MODULE_H
#define QOPS_RUNTIME_CUDA_MODULE_H

#include "qops/Runtime/CheckValues.h"
#include "qops/Runtime/Cuda/Driver.h"

#include <cstdint>
#include <pthread.h>

namespace mlir::qops::cuda {

class StreamScope;
struct LoadedModule;

/// A function of the host code. Its slots point to its inputs and then to its
/// outputs, each a memref descriptor or a scalar. It returns a status.
using Entry = int32_t (*)(void **slots);

/// What the compiler made of a module. Every field takes eight bytes.
struct ModuleDescription {
  struct Strings {
    const char *const *items;
    uint64_t size;
  };

  /// Ends with a null. It is not read if there are no kernels.
  const char *ptx;
  /// Of the chip that the PTX is for, such as 80.
  int64_t capability;
  Strings kernels;
  const void *constants;
  uint64_t constantsBytes;
  /// What each status of the host code means, and each of the device.
  Strings messages, deviceMessages;
};

/// Reports the message of `status` with its values, unless the status is 0.
void reportStatus(Failure &failure, int32_t status,
                  const ModuleDescription::Strings &messages,
                  const QopsCheckValues &values);

/// Loads itself into each context that it is called in. Any number of threads
/// may call it at once.
class Module {
public:
  /// `description` outlives the module. Without a `driver` it is the system's.
  constexpr explicit Module(const ModuleDescription &description,
                            Driver *driver = nullptr)
      : description(description), driver(driver) {}

  /// Waits for the devices, and gives back all that the module holds there. No
  /// call may be in progress. It is safe at exit and in a forked child.
  void unload();

private:
  friend class Call;

  /// Null on failure.
  LoadedModule *loadInto(StreamScope &scope);

  const ModuleDescription &description;
  Driver *const driver;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  std::atomic<LoadedModule *> loaded{nullptr};
};

} // namespace mlir::qops::cuda

#endif // QOPS_RUNTIME_CUDA_MODULE_H
