//===- Harness.h - What the CUDA runtime's tests share ----------*- C++ -*-===//
//
// They load the stand-in libcuda.so.1 as a real one is loaded, and put a spy in
// front of each function. Unless the stand-in is lazy it does its work at once,
// and it is the spy that makes work look queued.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_TEST_CUDARUNTIME_HARNESS_H
#define QOPS_TEST_CUDARUNTIME_HARNESS_H

#include "DriverApi.h"
#include "Runtime/Expect.h"
#include "qops/CudaRuntime/Symbols.h"
#include "qops/Runtime/Cuda/Call.h"

#include <dlfcn.h>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

using namespace mlir::qops::cuda;

struct Spy {
  /// The calls of a function since the last `reset`.
  int count(const std::string &name) const;
  int countWaits() const;
  void reset() { calls.clear(); }

  /// Whether all that was created has been destroyed, and all pushed popped.
  bool isBalanced() const;

  std::vector<std::string> calls;
  std::map<std::string, int> successes;
  /// Makes one call fail, counting from the last `reset`.
  size_t failAt = SIZE_MAX;
  /// Whether no event has been reached yet.
  bool isBusy = false;
  /// Makes every call of one function fail.
  std::string failing;
  /// That of the last launch.
  Handle launchStream = nullptr;
};
extern Spy spy;

/// The driver itself, behind the spy's back.
const DriverApi &getDriver();

/// Calls a function of the driver's that the runtime does not use.
template <typename... Arguments>
Result callDriver(const char *name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(arguments...);
}

Handle createStream();

/// Captures what `queue` puts on `stream`, in the strictest mode, and returns a
/// graph to launch.
Handle capture(Handle stream, const std::function<void()> &queue);

/// Makes a device's primary context current, as PyTorch does.
class PrimaryContext {
public:
  explicit PrimaryContext(int device = 0);
  ~PrimaryContext();
  Handle handle = nullptr;

private:
  int device;
};

using Numbers = std::vector<int32_t>;
constexpr int32_t kAddend = 1000;

/// `add(in, out)` adds the module's constant to one element for each block.
/// `complain(status)` fails a check.
enum Kernel : int64_t { Add, Complain };
extern const ModuleDescription kDescription;

struct TestModule : Module {
  explicit TestModule(const ModuleDescription &description = kDescription)
      : Module(description) {}
  ~TestModule() { unload(); }
};

/// Runs `code` as if it were generated.
bool run(Call &call, const std::function<void()> &code, int32_t status = 0);

/// Host code that adds the constant twice, through a temporary.
void *addTwice(const void *input, int64_t count);
void complain();

/// Makes a call; returns its message, which is empty on success.
std::string call(Module &module, const std::function<void(Call &)> &body,
                 Handle stream = nullptr, int device = Call::kCurrentDevice);

/// `addTwice` from the host and back to it.
void expectSums(Module &module, Handle stream = nullptr,
                int device = Call::kCurrentDevice);

/// Four numbers on the device.
struct OnDevice {
  static constexpr size_t kBytes = 4 * sizeof(int32_t);
  Numbers read() const;

  void *data = nullptr;
  std::unique_ptr<Buffer, decltype(&release)> buffer{nullptr, release};
};
OnDevice upload(Module &module, Handle stream = nullptr,
                int device = Call::kCurrentDevice);
OnDevice addOnDevice(Module &module, const OnDevice &input, Handle stream);

inline bool contains(const std::string &text, const std::string &part) {
  if (text.find(part) != std::string::npos)
    return true;
  std::fprintf(stderr, "got '%s'\n", text.c_str());
  return false;
}

void testCalls();
void testContexts();
void testFailures();
void testGraphs();
void testMemory();
void testStreams();

#endif // QOPS_TEST_CUDARUNTIME_HARNESS_H
