//===- Harness.cpp - Runs one group of the CUDA runtime's tests -----------===//

#include "Harness.h"

#include <algorithm>
#include <mutex>

Spy spy;
static std::mutex spyMutex;
static DriverApi driver;

constexpr Result kUnknownError = 999;

int Spy::count(const std::string &name) const {
  return std::count(calls.begin(), calls.end(), name);
}

int Spy::countWaits() const {
  return count("cuStreamSynchronize") + count("cuEventSynchronize") +
         count("cuMemFree");
}

bool Spy::isBalanced() const {
  auto counts = successes;
  return counts["cuMemAlloc"] == counts["cuMemFree"] &&
         counts["cuModuleLoadDataEx"] == counts["cuModuleUnload"] &&
         counts["cuEventCreate"] == counts["cuEventDestroy"] &&
         counts["cuCtxPushCurrent"] == counts["cuCtxPopCurrent"] &&
         counts["cuDevicePrimaryCtxRetain"] ==
             counts["cuDevicePrimaryCtxRelease"] &&
         counts["cuThreadExchangeStreamCaptureMode"] % 2 == 0;
}

template <typename Forward>
static Result observe(const std::string &name, Forward forward) {
  bool fails = false;
  {
    std::scoped_lock<std::mutex> lock(spyMutex);
    fails = spy.calls.size() == spy.failAt || name == spy.failing;
    spy.calls.push_back(name);
  }
  // Nobody could make up for a step of cleaning up that does not happen.
  bool cleansUp = name == "cuCtxPopCurrent" || name == "cuMemFree" ||
                  name == "cuDevicePrimaryCtxRelease" ||
                  (name == "cuThreadExchangeStreamCaptureMode" && fails &&
                   spy.successes[name] % 2 != 0);
  Result result = fails && !cleansUp ? kUnknownError : forward();
  std::scoped_lock<std::mutex> lock(spyMutex);
  spy.successes[name] += result == kSuccess;
  return fails ? kUnknownError : result;
}

static void installSpy(DriverApi &api) {
#define QOPS_SPY(name, suffix, ...)                                            \
  driver.name = api.name;                                                      \
  api.name = [](auto... arguments) {                                           \
    return observe(#name, [&] { return driver.name(arguments...); });          \
  };
  QOPS_CUDA_FUNCTIONS(QOPS_SPY)
#undef QOPS_SPY
  api.cuGetErrorString = driver.cuGetErrorString;

  static const DriverApi kSpied = api;
  api.cuEventQuery = [](Handle event) {
    Result result = kSpied.cuEventQuery(event);
    return result == kSuccess && spy.isBusy ? kNotReady : result;
  };
  api.cuLaunchKernel = [](Handle kernel, unsigned gridX, unsigned gridY,
                          unsigned gridZ, unsigned x, unsigned y, unsigned z,
                          unsigned bytes, Handle stream, void **arguments,
                          void **extra) {
    Result result = kSpied.cuLaunchKernel(kernel, gridX, gridY, gridZ, x, y, z,
                                          bytes, stream, arguments, extra);
    std::scoped_lock<std::mutex> lock(spyMutex);
    spy.launchStream = stream;
    return result;
  };
}

const DriverApi &getDriver() { return driver; }

Handle createStream() {
  Handle stream = nullptr;
  EXPECT(callDriver("cuStreamCreate", &stream, /*non-blocking*/ 1) == kSuccess);
  return stream;
}

Handle capture(Handle stream, const std::function<void()> &queue) {
  Handle graph = nullptr, executable = nullptr;
  EXPECT(callDriver("cuStreamBeginCapture_v2", stream, /*global*/ 0) ==
         kSuccess);
  queue();
  EXPECT(callDriver("cuStreamEndCapture", stream, &graph) == kSuccess);
  EXPECT(callDriver("cuGraphInstantiateWithFlags", &executable, graph,
                    uint64_t(0)) == kSuccess);
  return executable;
}

PrimaryContext::PrimaryContext(int device) : device(device) {
  EXPECT(driver.cuDevicePrimaryCtxRetain(&handle, device) == kSuccess);
  EXPECT(driver.cuCtxPushCurrent(handle) == kSuccess);
}

PrimaryContext::~PrimaryContext() {
  Handle popped = nullptr;
  EXPECT(driver.cuCtxPopCurrent(&popped) == kSuccess && popped == handle);
  EXPECT(driver.cuDevicePrimaryCtxRelease(device) == kSuccess);
}

constexpr const char *kPtx = R"(
.version 7.0
.target sm_80
.address_size 64
.visible .entry add(.param .u64 in, .param .u64 out, .param .u64 addend) {
  .reg .b32 %r<4>;
  .reg .b64 %rd<4>;
  ld.param.u64 %rd0, [in];
  ld.param.u64 %rd1, [out];
  ld.param.u64 %rd2, [addend];
  mov.u32 %r0, %ctaid.x;
  mul.wide.u32 %rd3, %r0, 4;
  add.s64 %rd0, %rd0, %rd3;
  add.s64 %rd1, %rd1, %rd3;
  ld.global.b32 %r1, [%rd0];
  ld.global.b32 %r2, [%rd2];
  add.s32 %r3, %r1, %r2;
  st.global.b32 [%rd1], %r3;
  ret;
}
.visible .entry complain(.param .u64 status) {
  .reg .b32 %r<1>;
  .reg .b64 %rd<1>;
  ld.param.u64 %rd0, [status];
  mov.u32 %r0, 1;
  st.global.b32 [%rd0], %r0;
  ret;
}
)";
constexpr const char *kKernels[] = {"add", "complain"};
constexpr const char *kMessages[] = {"", "100% wrong on the host"};
constexpr const char *kDeviceMessages[] = {"", "wrong on the device"};
const ModuleDescription kDescription = {kPtx,
                                        80,
                                        {kKernels, 2},
                                        &kAddend,
                                        sizeof(kAddend),
                                        {kMessages, 2},
                                        {kDeviceMessages, 2}};

bool run(Call &call, const std::function<void()> &code, int32_t status) {
  void *slots[] = {const_cast<std::function<void()> *>(&code), &status};
  auto entry = [](void **given) {
    (*static_cast<std::function<void()> *>(given[0]))();
    return *static_cast<int32_t *>(given[1]);
  };
  return call.run(entry, slots);
}

static void *add(const void *input, int64_t count) {
  void *output = qopsCudaAllocate(count * sizeof(int32_t));
  void *constants = qopsCudaGetConstants();
  void *arguments[] = {static_cast<void *>(&input),
                       static_cast<void *>(&output),
                       static_cast<void *>(&constants)};
  qopsCudaLaunch(Add, count, 1, 16, arguments);
  return output;
}

void *addTwice(const void *input, int64_t count) {
  void *temporary = add(input, count);
  void *output = add(temporary, count);
  qopsCudaFree(temporary);
  return output;
}

void complain() {
  void *status = qopsCudaGetStatus();
  void *arguments[] = {static_cast<void *>(&status)};
  qopsCudaLaunch(Complain, 1, 1, 0, arguments);
}

std::string call(Module &module, const std::function<void(Call &)> &body,
                 Handle stream, int device) {
  Failure failure;
  {
    Call call(module, stream, device, failure);
    body(call);
  }
  return failure ? failure.getMessage() : "";
}

static const Numbers kInput = {1, 2, 3, 4};

void expectSums(Module &module, Handle stream, int device) {
  Numbers sums(4);
  auto body = [&](Call &call) {
    void *data = call.upload(kInput.data(), OnDevice::kBytes);
    run(call, [&] { data = addTwice(data, 4); });
    call.download(sums.data(), data, OnDevice::kBytes);
  };
  EXPECT(call(module, body, stream, device).empty());
  EXPECT(sums == Numbers({2001, 2002, 2003, 2004}));
}

Numbers OnDevice::read() const {
  Numbers numbers(4);
  Failure failure;
  EXPECT(download(*buffer, data, numbers.data(), kBytes, failure));
  return numbers;
}

OnDevice upload(Module &module, Handle stream, int device) {
  OnDevice result;
  auto body = [&](Call &call) {
    result.data = call.upload(kInput.data(), OnDevice::kBytes);
    result.buffer.reset(call.keep(result.data));
  };
  EXPECT(call(module, body, stream, device).empty());
  return result;
}

OnDevice addOnDevice(Module &module, const OnDevice &input, Handle stream) {
  OnDevice result;
  auto body = [&](Call &call) {
    void *data = call.borrow(*input.buffer, input.data, OnDevice::kBytes, 0);
    run(call, [&] { result.data = addTwice(data, 4); });
    result.buffer.reset(call.keep(result.data));
  };
  EXPECT(call(module, body, stream).empty());
  return result;
}

int main(int argc, char **argv) {
  const std::map<std::string, void (*)()> groups = {
      {"calls", testCalls},       {"contexts", testContexts},
      {"failures", testFailures}, {"graphs", testGraphs},
      {"memory", testMemory},     {"streams", testStreams}};
  EXPECT(argc == 2 && groups.count(argv[1]));
  Failure failure;
  DriverApi *api = Driver::getSystem().load(failure);
  EXPECT(api);
  installSpy(*api);
  groups.at(argv[1])();
  EXPECT(spy.isBalanced());
}
