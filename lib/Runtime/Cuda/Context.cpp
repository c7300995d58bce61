//===- Context.cpp - A CUDA context that we have used ---------------------===//

#include "Context.h"

using namespace mlir::qops::cuda;

/// Returns our record of the context, with one more reference. `holdsPrimary`
/// says that the caller has retained the primary context, and is cleared if the
/// record takes over releasing it.
static Context *findOrCreate(const CheckedDriver &driver, Handle handle,
                             int device, bool &holdsPrimary) {
  uint64_t id = 0;
  if (!driver.cuCtxGetId(handle, &id))
    return nullptr;
  Lock lock(driver.api.mutex);
  Context *context = driver.api.contexts;
  while (context && context->id != id)
    context = context->next;
  if (!context) {
    context = create<Context>(driver.failure, driver.api, handle, id, device);
    if (!context || !driver.getCapability(device, context->capability) ||
        !driver.cuDeviceGetAttribute(&context->maxBlocks, kDeviceMaxBlocks,
                                     device) ||
        !driver.cuDeviceGetAttribute(&context->maxSharedBytes, kDeviceMaxShared,
                                     device)) {
      destroy(context);
      return nullptr;
    }
    push(driver.api.contexts, context);
  }
  ++context->references;
  if (!context->holdsPrimary)
    std::swap(context->holdsPrimary, holdsPrimary);
  return context;
}

Context *Context::acquire(const CheckedDriver &driver, int ordinal) {
  Handle handle = nullptr;
  int device = 0, count = 0;
  if (!driver.getCurrent(handle, device))
    return nullptr;
  if (ordinal >= 0 && ordinal != device) {
    handle = nullptr;
    if (driver.cuDeviceGetCount(&count) && ordinal >= count)
      driver.failure.report("there is no CUDA device %d: the driver has %d",
                            ordinal, count);
    if (driver.failure || !driver.cuDeviceGet(&device, ordinal))
      return nullptr;
  }
  bool holdsPrimary = !handle;
  if (holdsPrimary && !driver.cuDevicePrimaryCtxRetain(&handle, device))
    return nullptr;
  Context *context = findOrCreate(driver, handle, device, holdsPrimary);
  if (holdsPrimary)
    driver.cuDevicePrimaryCtxRelease(device);
  return context;
}

void Context::retain() {
  Lock lock(api.mutex);
  ++references;
}

void Context::release() {
  {
    Lock lock(api.mutex);
    if (--references != 0)
      return;
    popIf(api.contexts, [&](Context &other) { return &other == this; });
  }
  // Errors cannot be reported from here, and are expected at exit if the driver
  // has shut down first.
  Failure ignored;
  {
    ContextScope scope(*this, ignored);
    scope.drain();
    scope.trim();
  }
  if (holdsPrimary)
    CheckedDriver{api, ignored}.cuDevicePrimaryCtxRelease(device);
  destroy(this);
}

ContextScope::ContextScope(Context &context, Failure &failure)
    : context(context), driver{context.api, failure} {
  uint64_t id = 0;
  Handle current = nullptr;
  if (!driver.checkProcess())
    return;
  Result result = driver.api.cuCtxGetId(context.handle, &id);
  if (result == kInvalidContext || (result == kSuccess && id != context.id)) {
    driver.isContextLost = true;
    failure.report("the CUDA context has been destroyed or reset");
    return;
  }
  if (!driver.check("cuCtxGetId", result) || !driver.cuCtxGetCurrent(&current))
    return;
  isPushed =
      current != context.handle && driver.cuCtxPushCurrent(context.handle);
  isEntered = (isPushed || current == context.handle) &&
              driver.cuThreadExchangeStreamCaptureMode(&captureMode);
}

ContextScope::~ContextScope() {
  if (isEntered)
    driver.cuThreadExchangeStreamCaptureMode(&captureMode);
  Handle popped = nullptr;
  if (isPushed)
    driver.cuCtxPopCurrent(&popped);
}

bool ContextScope::drain() {
  if (!isEntered && !driver.isContextLost)
    return false;
  Deferred *due = nullptr;
  bool isDrained = context.pool.drain(driver, due);
  Deferred::runAll(due);
  return isDrained;
}

void ContextScope::trim() {
  if (isEntered || driver.isContextLost)
    context.pool.trim(getDriver());
}
