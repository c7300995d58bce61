//===- Driver.cpp - A CUDA driver, loaded on first use --------------------===//

#include "DriverApi.h"

#include <cstdarg>
#include <cstdio>
#include <dlfcn.h>

using namespace mlir::qops::cuda;

Failure::~Failure() { std::free(message); }

bool Failure::report(const char *format, ...) {
  if (std::exchange(hasFailed, true))
    return false;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&message, format, arguments) < 0)
    message = nullptr;
  va_end(arguments);
  return false;
}

const char *CheckedDriver::describe(Result result) const {
  const char *text = nullptr;
  return api.cuGetErrorString(result, &text) == kSuccess && text
             ? text
             : "the driver does not say why";
}

static bool endsContext(Result result) {
  return result == kDeinitialized || result == kIllegalAddress ||
         result == kLaunchTimeout || result == kContextIsDestroyed ||
         result == kFailedAssertion ||
         (result >= kFirstKernelFault && result <= kLastKernelFault);
}

bool CheckedDriver::check(const char *name, Result result) const {
  isContextLost |= endsContext(result);
  return result == kSuccess || failure.report("%s failed with error %d: %s",
                                              name, result, describe(result));
}

bool CheckedDriver::checkProcess() const {
  return !api.isInherited() ||
         failure.report("CUDA cannot be used in a process that was forked "
                        "after its parent had used it; start the process "
                        "afresh, as Python's 'spawn' does");
}

bool CheckedDriver::getCurrent(Handle &context, int &device) const {
  return cuCtxGetCurrent(&context) &&
         (context ? cuCtxGetDevice(&device) : cuDeviceGet(&device, 0));
}

bool CheckedDriver::getCapability(int device, int &capability) const {
  int major = 0, minor = 0;
  if (!cuDeviceGetAttribute(&major, kDeviceMajor, device) ||
      !cuDeviceGetAttribute(&minor, kDeviceMinor, device))
    return false;
  capability = 10 * major + minor;
  return true;
}

/// Without `find`, the functions are those of libcuda.so.1.
static bool bind(DriverApi &api, Driver::Finder find, Failure &failure) {
  // Never closed: the driver has threads of its own.
  void *library = find ? nullptr : dlopen("libcuda.so.1", RTLD_NOW);
  if (!find && !library)
    return failure.report("no CUDA driver: %s", dlerror());
  auto lookUp = [&](const char *symbol) {
    void *address = find ? find(symbol) : dlsym(library, symbol);
    if (!address)
      failure.report("the CUDA driver lacks %s; qops needs one for CUDA 12.0 "
                     "or later",
                     symbol);
    return address;
  };
#define QOPS_BIND(name, suffix, ...)                                           \
  api.name = reinterpret_cast<decltype(api.name)>(lookUp(#name suffix));
  QOPS_CUDA_FUNCTIONS(QOPS_BIND)
#undef QOPS_BIND
  api.isStandIn = find != nullptr;
  return !failure;
}

static bool initialize(const CheckedDriver &driver) {
  Result result = driver.api.cuInit(0);
  if (result == kNoDevice)
    return driver.failure.report("no CUDA device: cuInit says: %s",
                                 driver.describe(result));
  int count = 0;
  return driver.check("cuInit", result) && driver.cuDeviceGetCount(&count) &&
         (count > 0 || driver.failure.report("no CUDA device"));
}

Driver &Driver::getSystem() {
  static Driver system(nullptr);
  return system;
}

DriverApi *Driver::load(Failure &failure) {
  DriverApi *loaded = api.load(std::memory_order_acquire);
  if (!loaded) {
    // Threads that race here each load it, and so need no lock that a fork
    // could leave held.
    auto *fresh = create<DriverApi>(failure);
    if (fresh && bind(*fresh, find, failure) && initialize({*fresh, failure}) &&
        api.compare_exchange_strong(loaded, fresh))
      return fresh;
    destroy(fresh);
  }
  return loaded && CheckedDriver{*loaded, failure}.checkProcess() ? loaded
                                                                  : nullptr;
}

int Driver::getCurrentDevice(Failure &failure) {
  Handle context = nullptr;
  int device = 0;
  if (DriverApi *loaded = load(failure))
    CheckedDriver{*loaded, failure}.getCurrent(context, device);
  return device;
}

bool Driver::getName(int device, char *name, int size, Failure &failure) {
  DriverApi *loaded = load(failure);
  return loaded &&
         CheckedDriver{*loaded, failure}.cuDeviceGetName(name, size, device);
}

int Driver::getCapability(Failure &failure) {
  int device = getCurrentDevice(failure), capability = 0;
  if (!failure)
    CheckedDriver{*api, failure}.getCapability(device, capability);
  return capability;
}
