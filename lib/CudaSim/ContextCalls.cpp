//===- ContextCalls.cpp - Devices and contexts ----------------------------===//

#include "System.h"

#include <algorithm>
#include <cstdio>
#include <utility>

using namespace mlir::qops::sim;

/// Of a fixed size, so that it still works while a thread's objects are
/// destroyed.
static thread_local std::array<Handle, 64> contextStack;
static thread_local unsigned contextDepth = 0;

void System::enter(const char *name, Needs needs) {
  if (settings.traces)
    std::fprintf(stderr, "cuda-sim: %s\n", name);
  if (++calls == settings.failingCall)
    fail(Result::Unknown, "injected failure of ", name);
  if (needs != Nothing && !isInitialized)
    fail(Result::NotInitialized, "cuInit has not succeeded");
  if (needs == Context)
    throwFault(getCurrentDevice());
}

std::string System::describeLiveObjects() const {
  auto numStreams =
      std::count_if(streams.begin(), streams.end(),
                    [](const auto &stream) { return stream.second.isCreated; });
  return concat(memory.getCount(), " allocations, ", modules.size(),
                " modules, ", numStreams, " streams, ", events.size(),
                " events");
}

void System::cuInit(unsigned flags) {
  checkFlags(flags, 0);
  if (!settings.error.empty())
    fail(Result::InvalidValue, settings.error);
  if (!settings.devices)
    fail(Result::NoDevice, "no CUDA-capable device is detected");
  while (devices.size() < settings.devices)
    devices.emplace_back().context = makeHandle();
  isInitialized = true;
}

void System::cuDriverGetVersion(int *version) { dereference(version) = 13000; }

System::Device &System::getDevice(int ordinal) {
  if (size_t(ordinal) >= devices.size())
    fail(Result::InvalidDevice, "there is no device ", ordinal);
  return devices[ordinal];
}

void System::cuDeviceGetCount(int *count) {
  dereference(count) = devices.size();
}

void System::cuDeviceGet(int *device, int ordinal) {
  getDevice(ordinal);
  dereference(device) = ordinal;
}

void System::cuDeviceGetName(char *name, int size, int device) {
  getDevice(device);
  if (size <= 0)
    fail(Result::InvalidValue, "there is no room for the name");
  std::snprintf(&dereference(name), size, "qops simulator of sm_%d",
                settings.chip.capability);
}

void System::cuDeviceGetAttribute(int *value, int attribute, int device) {
  getDevice(device);
  const Chip &chip = settings.chip;
  const std::pair<int, uint32_t> known[] = {
      {/*MAX_THREADS_PER_BLOCK*/ 1, kMaxThreads},
      {/*MAX_BLOCK_DIM_X*/ 2, kMaxBlock[0]},
      {/*MAX_BLOCK_DIM_Y*/ 3, kMaxBlock[1]},
      {/*MAX_BLOCK_DIM_Z*/ 4, kMaxBlock[2]},
      {/*MAX_GRID_DIM_X*/ 5, kMaxGrid[0]},
      {/*MAX_GRID_DIM_Y*/ 6, kMaxGrid[1]},
      {/*MAX_GRID_DIM_Z*/ 7, kMaxGrid[2]},
      {/*MAX_SHARED_MEMORY_PER_BLOCK*/ 8, kDefaultSharedBytes},
      {/*WARP_SIZE*/ 10, kWarpSize},
      {/*MULTIPROCESSOR_COUNT*/ 16, chip.multiprocessors},
      {/*L2_CACHE_SIZE*/ 38, chip.cacheMiB << 20},
      {/*UNIFIED_ADDRESSING*/ 41, 1},
      {/*COMPUTE_CAPABILITY_MAJOR*/ 75, chip.capability / 10},
      {/*COMPUTE_CAPABILITY_MINOR*/ 76, chip.capability % 10},
      {/*MAX_SHARED_MEMORY_PER_BLOCK_OPTIN*/ 97, chip.blockSharedKiB << 10},
      {/*MEMORY_POOLS_SUPPORTED*/ 115, 1}};
  for (auto [key, answer] : known)
    if (key == attribute) {
      dereference(value) = answer;
      return;
    }
  fail(Result::InvalidValue, "the device attribute ", attribute,
       " is not simulated");
}

void System::cuDeviceTotalMem_v2(size_t *bytes, int device) {
  getDevice(device);
  dereference(bytes) = settings.memoryBytes;
}

void System::cuDevicePrimaryCtxRetain(Handle *context, int device) {
  Device &state = getDevice(device);
  dereference(context) = state.context;
  if (state.retains++)
    return;
  state.contextId = makeHandle();
  state.defaultStreamId = makeHandle();
}

void System::cuDevicePrimaryCtxRelease_v2(int device) {
  Device &state = getDevice(device);
  if (!state.retains)
    fail(Result::InvalidContext, "the primary context is not retained");
  if (--state.retains)
    return;
  auto destroy = [&](auto &objects) {
    for (auto it = objects.begin(); it != objects.end();)
      it = it->second.device == device ? objects.erase(it) : std::next(it);
  };
  destroy(functions);
  destroy(modules);
  destroy(events);
  destroy(streams);
  destroy(graphs);
  // From the end, or a long chain would be destroyed by recursion.
  while (!state.queued.empty())
    state.queued.pop_back();
  memory.freeAll(device);
  state.fault.reset();
}

int System::findContext(Handle context) const {
  for (size_t device = 0; device < devices.size(); ++device)
    if (devices[device].context == context)
      return device;
  fail(Result::InvalidContext, "the handle is not that of a context");
}

int System::getLiveContext(Handle context) const {
  int device = findContext(context);
  if (!devices[device].retains)
    fail(Result::ContextIsDestroyed, "the context has been released");
  return device;
}

int System::getCurrentDevice() const {
  if (!contextDepth)
    fail(Result::InvalidContext, "no context is current on this thread");
  return getLiveContext(contextStack[contextDepth - 1]);
}

void System::throwFault(int device) const {
  if (const std::optional<Error> &fault = devices[device].fault)
    throw Error(*fault);
}

void System::cuCtxPushCurrent_v2(Handle context) {
  findContext(context);
  if (contextDepth == contextStack.size())
    fail(Result::OutOfMemory, "contexts are pushed and never popped");
  contextStack[contextDepth++] = context;
}

void System::cuCtxPopCurrent_v2(Handle *context) {
  if (!contextDepth)
    fail(Result::InvalidContext, "no context is current on this thread");
  --contextDepth;
  if (context)
    *context = contextStack[contextDepth];
}

void System::cuCtxSetCurrent(Handle context) {
  if (context)
    findContext(context);
  contextDepth -= contextDepth > 0;
  if (context)
    contextStack[contextDepth++] = context;
}

void System::cuCtxGetCurrent(Handle *context) {
  dereference(context) = contextDepth ? contextStack[contextDepth - 1] : 0;
}

void System::cuCtxGetDevice(int *device) {
  dereference(device) = getCurrentDevice();
}

void System::cuCtxGetId(Handle context, uint64_t *id) {
  dereference(id) =
      devices[context ? getLiveContext(context) : getCurrentDevice()].contextId;
}

void System::cuCtxSynchronize() {
  int device = getCurrentDevice();
  refuseCaptures(Result::CaptureUnsupported, "a wait for the whole context",
                 [&](const Stream &stream) { return stream.device == device; });
  completeDevice(device);
}
