//===- KernelCalls.cpp - Modules, functions and launches ------------------===//

#include "Launch.h"
#include "System.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

using namespace mlir::qops::sim;

static thread_local std::vector<LaunchProfile> *launchProfiles = nullptr;

void mlir::qops::sim::profileLaunches(std::vector<LaunchProfile> *profiles) {
  launchProfiles = profiles;
}

void System::cuModuleLoadData(Handle *module, const void *image) {
  dereference(module);
  int device = getCurrentDevice();
  Module loaded = {device, {}, {}, {}};
  auto defineGlobal = [&](const std::vector<uint8_t> &initializer,
                          uint64_t bytes) {
    uint64_t address = 0;
    cuMemAlloc_v2(&address, std::max<uint64_t>(bytes, 1));
    loaded.globals.push_back(address);
    cuMemsetD8_v2(address, 0, bytes);
    cuMemcpyHtoD_v2(address, initializer.data(), initializer.size());
    return address;
  };
  try {
    loaded.program = parseProgram(
        &dereference(static_cast<const char *>(image)), defineGlobal);
    if (loaded.program.target.capability > settings.chip.capability)
      fail(Result::InvalidPtx, "the PTX is for sm_",
           loaded.program.target.capability, ", but the device is sm_",
           settings.chip.capability);
  } catch (...) {
    for (uint64_t address : loaded.globals)
      memory.free(address);
    throw;
  }

  *module = makeHandle();
  Module &added = modules[*module] = std::move(loaded);
  for (const Kernel &kernel : added.program.kernels)
    functions[added.functions.emplace_back(makeHandle())] = {
        device, &added.program, &kernel,
        kDefaultSharedBytes - kernel.staticSharedBytes};
}

void System::cuModuleLoadDataEx(Handle *module, const void *image,
                                unsigned count, int *options, void **values) {
  constexpr int kInfoLog = 3, kErrorLog = 5;
  if (count && (!options || !values))
    fail(Result::InvalidValue, "the options are null");
  // The option after a log's is its size, which comes back as the bytes filled.
  auto writeLog = [&](int log, const char *text) {
    size_t buffer = std::find(options, options + count, log) - options,
           size = std::find(options, options + count, log + 1) - options;
    if (buffer == count || size == count || !values[buffer])
      return;
    size_t room = unsigned(reinterpret_cast<uintptr_t>(values[size]));
    std::snprintf(static_cast<char *>(values[buffer]), room, "%s", text);
    size_t filled = std::min(room, std::strlen(text));
    std::memcpy(static_cast<void *>(&values[size]), &filled, sizeof(filled));
  };
  writeLog(kInfoLog, "");
  try {
    cuModuleLoadData(module, image);
  } catch (const Error &error) {
    writeLog(kErrorLog, error.what());
    throw;
  }
  writeLog(kErrorLog, "");
}

void System::cuModuleUnload(Handle module) {
  const Module &loaded = find(modules, module, "module");
  for (Handle function : loaded.functions)
    functions.erase(function);
  for (uint64_t address : loaded.globals)
    release(address, false);
  modules.erase(module);
}

void System::cuModuleGetFunction(Handle *function, Handle module,
                                 const char *name) {
  dereference(name);
  for (Handle candidate : find(modules, module, "module").functions)
    if (functions[candidate].kernel->name == name) {
      dereference(function) = candidate;
      return;
    }
  fail(Result::NotFound, "the module has no kernel '", name, "'");
}

/// `CU_FUNC_ATTRIBUTE_`...
enum FunctionAttribute {
  MaxThreads = 0,
  SharedBytes = 1,
  LocalBytes = 3,
  MaxDynamicSharedBytes = 8,
  SharedCarveout = 9,
};

static uint64_t getMaxThreads(const Kernel &kernel) {
  std::optional<Dim3> bound =
      kernel.maxThreads ? kernel.maxThreads : kernel.requiredThreads;
  return std::min<uint64_t>(kMaxThreads, getVolume(bound.value_or(kMaxBlock)));
}

void System::cuFuncGetAttribute(int *value, int attribute, Handle function) {
  const Function &state = find(functions, function, "function");
  if (attribute == MaxThreads)
    dereference(value) = getMaxThreads(*state.kernel);
  else if (attribute == SharedBytes)
    dereference(value) = state.kernel->staticSharedBytes;
  else if (attribute == LocalBytes)
    dereference(value) = state.kernel->localBytes;
  else if (attribute == MaxDynamicSharedBytes)
    dereference(value) = state.maxDynamicSharedBytes;
  else
    fail(Result::InvalidValue, "the function attribute ", attribute,
         " is not simulated");
}

void System::cuFuncSetAttribute(Handle function, int attribute, int value) {
  Function &state = find(functions, function, "function");
  if (attribute == SharedCarveout && value >= -1 && value <= 100)
    return;
  if (attribute != MaxDynamicSharedBytes || value < 0)
    fail(Result::InvalidValue, "the function attribute ", attribute,
         " cannot be set to ", value);
  uint64_t bytes = state.kernel->staticSharedBytes + value,
           limit = settings.chip.blockSharedKiB << 10;
  if (bytes > limit)
    fail(Result::InvalidValue, "kernel ", state.kernel->name, ": ", bytes,
         " bytes of shared memory exceed the device's ", limit);
  state.maxDynamicSharedBytes = value;
}

static void checkSize(const Kernel &kernel, const char *what, Dim3 size,
                      Dim3 limit) {
  for (int axis = 0; axis < 3; ++axis)
    if (!size[axis] || size[axis] > limit[axis])
      fail(Result::InvalidValue, "kernel ", kernel.name, ": the ", what, " is ",
           describeSize(size), ", expected from 1x1x1 to ",
           describeSize(limit));
}

void System::cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY,
                            unsigned gridZ, unsigned blockX, unsigned blockY,
                            unsigned blockZ, unsigned sharedBytes,
                            Handle stream, void **arguments, void **extra) {
  const Function &state = find(functions, function, "function");
  const Kernel &kernel = *state.kernel;
  auto reject = [&](const auto &...parts) {
    fail(Result::InvalidValue, "kernel ", kernel.name, ": ", parts...);
  };
  if (state.device != getCurrentDevice())
    fail(Result::InvalidHandle, "the function belongs to another context");
  Dim3 grid = {gridX, gridY, gridZ}, block = {blockX, blockY, blockZ};
  checkSize(kernel, "grid", grid, kMaxGrid);
  checkSize(kernel, "block", block, kMaxBlock);
  if (getVolume(block) > getMaxThreads(kernel))
    reject(getVolume(block), " threads exceed the limit of ",
           getMaxThreads(kernel));
  if (kernel.requiredThreads && block != *kernel.requiredThreads)
    reject("the block is ", describeSize(block), ", but .reqntid is ",
           describeSize(*kernel.requiredThreads));
  if (sharedBytes > state.maxDynamicSharedBytes)
    reject(sharedBytes,
           " bytes of dynamic shared memory exceed the function's ",
           state.maxDynamicSharedBytes);
  if (extra)
    fail(Result::NotSupported, "arguments in `extra` are not simulated");

  std::vector<uint8_t> parameters(kernel.parameterBytes);
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (!arguments || !arguments[i])
      reject("argument ", i, " is missing");
    std::copy_n(static_cast<const uint8_t *>(arguments[i]),
                kernel.parameters[i].bytes,
                parameters.data() + kernel.parameters[i].offset);
  }

  queue(stream, [=, parameters = std::move(parameters)] {
    runKernel(function, grid, block, sharedBytes, parameters);
  });
}

void System::runKernel(Handle function, Dim3 grid, Dim3 block,
                       uint32_t sharedBytes, std::vector<uint8_t> parameters) {
  const Function &state = find(functions, function, "function");
  const Kernel &kernel = *state.kernel;
  Launch launch = {*state.program, kernel,      grid,
                   block,          sharedBytes, std::move(parameters),
                   memory,         state.device};
  LaunchProfile profile = {
      kernel.name, grid, block, kernel.staticSharedBytes + sharedBytes, {}};
  try {
    profile.counters = launch.run();
  } catch (const Error &fault) {
    // As on a GPU, it is the calls after the launch that fail.
    devices[state.device].fault = fault;
    return;
  }
  if (settings.profiles)
    std::fprintf(stderr, "cuda-sim: %s\n", profile.describe().c_str());
  if (launchProfiles)
    launchProfiles->push_back(std::move(profile));
}
