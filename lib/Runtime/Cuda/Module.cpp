//===- Module.cpp - Kernels and constants, loaded on demand ---------------===//

#include "LoadedModule.h"

#include <cinttypes>

using namespace mlir::qops::cuda;

/// The same on every device.
constexpr int64_t kMaxThreads = 1024;

static bool loadKernels(const CheckedDriver &driver, LoadedModule &loaded) {
  const ModuleDescription::Strings &names = loaded.description.kernels;
  if (names.size == 0)
    return true;
  char log[2048] = "";
  int options[] = {kJitErrorLog, kJitErrorLogSize};
  void *values[] = {log, toPointer(sizeof(log) - 1)};
  Result result = driver.api.cuModuleLoadDataEx(
      &loaded.module, loaded.description.ptx, 2, options, values);
  if (result != kSuccess) {
    loaded.module = nullptr;
    return driver.failure.report(
        "cuModuleLoadDataEx failed with error %d: %s%s%s", result,
        driver.describe(result), *log ? "\n" : "", log);
  }

  using Kernel = LoadedModule::Kernel;
  loaded.kernels =
      static_cast<Kernel *>(std::malloc(names.size * sizeof(Kernel)));
  if (!loaded.kernels)
    return driver.failure.report("out of memory");
  for (size_t index = 0; index < names.size; ++index) {
    auto *kernel = new (loaded.kernels + index) Kernel;
    if (!driver.cuModuleGetFunction(&kernel->function, loaded.module,
                                    names.items[index]))
      return false;
  }
  return true;
}

/// Waits for the upload, since calls on other streams will read the constants
/// too.
static bool uploadConstants(StreamScope &scope, LoadedModule &loaded) {
  size_t bytes = loaded.description.constantsBytes;
  if (bytes == 0)
    return true;
  loaded.constants = scope.allocateFromDriver(bytes);
  return loaded.constants &&
         scope.upload(toPointer(loaded.constants), loaded.description.constants,
                      bytes) &&
         scope.wait();
}

/// With a null `driver`, what is on the device stays there.
static void discard(const CheckedDriver *driver, LoadedModule *loaded) {
  if (driver && loaded->constants)
    driver->cuMemFree(loaded->constants);
  if (driver && loaded->module)
    driver->cuModuleUnload(loaded->module);
  std::free(loaded->kernels);
  destroy(loaded);
}

LoadedModule *Module::loadInto(StreamScope &scope) {
  Context &context = scope.context;
  auto find = [&] {
    LoadedModule *found = loaded.load(std::memory_order_acquire);
    while (found && &found->context != &context)
      found = found->next;
    return found;
  };
  if (LoadedModule *found = find())
    return found;
  Lock lock(mutex);
  if (LoadedModule *found = find())
    return found;

  Failure &failure = scope.driver.failure;
  if (context.capability < description.capability)
    failure.report("the module was compiled for sm_%" PRId64
                   ", but CUDA device %d is the older sm_%d",
                   description.capability, context.device, context.capability);
  if (failure || !scope.refuseCapture("the first call of a function"))
    return nullptr;
  auto *fresh = create<LoadedModule>(failure, description, context);
  if (!fresh)
    return nullptr;
  if (!loadKernels(scope.driver, *fresh) || !uploadConstants(scope, *fresh)) {
    discard(&scope.driver, fresh);
    return nullptr;
  }
  context.retain();
  fresh->next = loaded.load();
  loaded.store(fresh, std::memory_order_release);
  return fresh;
}

void Module::unload() {
  LoadedModule *list = loaded.exchange(nullptr);
  if (!list || list->context.api.isInherited())
    return;
  while (LoadedModule *next = pop(list)) {
    Context &context = next->context;
    {
      // Errors cannot be reported from here, and are expected at exit if the
      // driver has shut down first.
      Failure ignored;
      ContextScope scope(context, ignored);
      // It is better to leak than to free what a kernel may still read.
      bool isIdle = scope.drain();
      if (isIdle)
        Deferred::runAll(next->captured);
      discard(isIdle ? scope.getDriver() : nullptr, next);
      scope.trim();
    }
    context.release();
  }
}

bool LoadedModule::launch(StreamScope &scope, int64_t index, int64_t blocks,
                          int64_t threads, int64_t sharedBytes,
                          void **arguments) {
  const CheckedDriver &driver = scope.driver;
  if (static_cast<uint64_t>(index) >= description.kernels.size)
    return driver.failure.report("the module has no kernel %" PRId64, index);
  if (blocks == 0)
    return true;
  auto isWithin = [&](int64_t value, int64_t limit, const char *unit) {
    return (value >= 0 && value <= limit) ||
           driver.failure.report(
               "kernel %s needs %" PRIu64 " %s, but CUDA device %d allows "
               "%" PRId64,
               description.kernels.items[index], static_cast<uint64_t>(value),
               unit, context.device, limit);
  };
  if (!isWithin(blocks, context.maxBlocks, "blocks") ||
      !isWithin(threads, kMaxThreads, "threads in a block") ||
      !isWithin(sharedBytes, context.maxSharedBytes, "bytes of shared memory"))
    return false;

  // The default allowance of 48 KiB includes the kernel's static memory, which
  // we do not know. So we ask for any amount, and never for less than before.
  Kernel &kernel = kernels[index];
  if (sharedBytes > kernel.sharedBytes.load(std::memory_order_acquire)) {
    Lock lock(mutex);
    if (sharedBytes > kernel.sharedBytes.load()) {
      if (!driver.cuFuncSetAttribute(kernel.function, kFunctionMaxShared,
                                     sharedBytes))
        return false;
      kernel.sharedBytes.store(sharedBytes, std::memory_order_release);
    }
  }
  return driver.cuLaunchKernel(kernel.function, blocks, 1, 1, threads, 1, 1,
                               sharedBytes, scope.queue(), arguments, nullptr);
}

void LoadedModule::holdForGraph(Deferred *list) {
  Lock lock(mutex);
  while (Deferred *deferred = pop(list))
    push(captured, deferred);
}
