//===- System.h - The state behind the driver API ---------------*- C++ -*-===//
//
// Work is done when it is queued; or, if the driver is lazy, only when someone
// waits for it, so that a missing wait shows. Each device has its primary
// context and no other.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CUDASIM_SYSTEM_H
#define QOPS_LIB_CUDASIM_SYSTEM_H

#include "DeviceMemory.h"
#include "Error.h"
#include "Program.h"

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

namespace mlir::qops::sim {

/// Stands for any of the API's opaque pointers. None is given out twice.
using Handle = uintptr_t;

struct Chip {
  int capability, multiprocessors, cacheMiB;
  /// The most that a block can opt in to.
  int blockSharedKiB;
};

constexpr uint32_t kMaxThreads = 1024, kDefaultSharedBytes = 48 << 10;
constexpr Dim3 kMaxBlock = {1024, 1024, 64},
               kMaxGrid = {INT32_MAX, 65535, 65535};

struct Settings {
  static Settings readEnvironment();

  Chip chip = {};
  uint64_t memoryBytes = 0, devices = 0, failingCall = 0;
  bool isLazy = false, profiles = false, traces = false;
  /// Why `cuInit` fails, if a variable makes no sense.
  std::string error;
};

/// 0, `CU_STREAM_LEGACY` and then `CU_STREAM_PER_THREAD`.
constexpr Handle kPerThreadStream = 2;

class System {
public:
  enum Needs { Nothing, Init, Context };

  /// Counts and traces a call, and throws if it cannot be made.
  void enter(const char *name, Needs needs);
  std::string describeLiveObjects() const;

#define FUNCTION(name, needs, parameters, arguments) void name parameters;
#include "Functions.def"

  const Settings settings = Settings::readEnvironment();

private:
  using Task = std::function<void()>;
  /// What a lazy driver has queued.
  struct Work {
    int device;
    Task task;
    std::vector<std::shared_ptr<Work>> predecessors;
    bool isDone = false;
  };
  /// Each node queues itself on the stream that the graph is launched on.
  struct Graph {
    int device;
    std::vector<std::function<void(Handle stream)>> nodes;
  };
  enum CaptureMode { Global, ThreadLocal, Relaxed };
  struct Capture {
    CaptureMode mode;
    std::thread::id thread;
    Graph graph;
    bool isInvalidated = false;
  };
  struct Stream {
    int device;
    /// Whether it is ordered with the legacy default stream.
    bool isBlocking = true;
    /// Neither is so for a thread's own default stream.
    bool isCreated = false, isLegacy = false;
    std::shared_ptr<Work> last{};
    std::shared_ptr<Capture> capture{};
  };
  struct Device {
    Handle context = 0;
    /// These two change whenever the context is made anew. The second is also
    /// the legacy default stream's key in `streams`.
    uint64_t contextId = 0, defaultStreamId = 0;
    uint64_t retains = 0;
    std::optional<Error> fault;
    /// Work in the order in which it was queued, some of which may be done.
    std::deque<std::shared_ptr<Work>> queued;
  };
  struct Event {
    int device;
    bool isTimed;
    std::optional<std::chrono::steady_clock::time_point> time{};
    std::shared_ptr<Work> work{};
    /// Set if it only stands for a place in a capture that is under way.
    std::weak_ptr<Capture> capture{};
  };
  struct Module {
    int device;
    Program program;
    std::vector<uint64_t> globals;
    /// One for each kernel.
    std::vector<Handle> functions;
  };
  struct Function {
    int device;
    const Program *program;
    const Kernel *kernel;
    uint64_t maxDynamicSharedBytes;
  };

  Handle makeHandle() { return lastHandle += 16; }
  Device &getDevice(int ordinal);
  int findContext(Handle context) const;
  /// These give the device of a context that is alive.
  int getLiveContext(Handle context) const;
  int getCurrentDevice() const;
  void throwFault(int device) const;

  /// The key in `streams` of a handle, which may be that of a default stream.
  Handle getStreamId(Handle stream);
  Stream &getStream(Handle stream);
  /// The same for queuing or waiting, which a capture may forbid.
  Stream &useStream(Handle stream);
  /// Does `task` now or later, or adds it to the stream's capture.
  void queue(Handle stream, Task task);
  /// Adds to the stream's order, and gives null if the driver is not lazy.
  std::shared_ptr<Work> append(Stream &stream, Task task,
                               std::shared_ptr<Work> awaited = nullptr);
  /// These do the work, and whatever it comes after.
  void complete(const std::shared_ptr<Work> &work);
  void completeStream(Handle stream);
  void completeDevice(int device);
  Event &getEventToWaitFor(Handle event);

  static CaptureMode &getThreadCaptureMode();
  /// If `conflicts` with any stream's capture, ends those and throws.
  void refuseCaptures(Result result, const char *what,
                      const std::function<bool(const Stream &)> &conflicts);
  /// For what CUDA calls potentially unsafe, which the modes govern.
  void checkCaptureModes(const char *what);
  static void addNode(Capture &capture, std::function<void(Handle)> node);

  template <typename T>
  T &find(std::map<Handle, T> &objects, Handle handle, const char *kind) {
    auto it = objects.find(handle);
    if (it == objects.end())
      fail(Result::InvalidHandle, "the handle is not that of a live ", kind);
    throwFault(it->second.device);
    return it->second;
  }

  void runKernel(Handle function, Dim3 grid, Dim3 block, uint32_t sharedBytes,
                 std::vector<uint8_t> parameters);
  uint8_t *getDeviceBytes(uint64_t address, uint64_t bytes) const;
  void release(uint64_t address, bool isHost);
  void readAttribute(void *value, int attribute, uint64_t address) const;

  bool isInitialized = false;
  uint64_t calls = 0;
  Handle lastHandle = 0x10000;
  std::vector<Device> devices;
  DeviceMemory memory;
  std::map<Handle, Stream> streams;
  std::map<Handle, Event> events;
  std::map<Handle, Graph> graphs;
  std::map<Handle, Module> modules;
  std::map<Handle, Function> functions;
};

/// What a pointer argument points to.
template <typename T>
T &dereference(T *pointer) {
  if (!pointer)
    fail(Result::InvalidValue, "a pointer argument is null");
  return *pointer;
}

inline void checkFlags(unsigned flags, unsigned known) {
  if (flags & ~known)
    fail(Result::InvalidValue, "the flags ", flags, " are invalid");
}

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_SYSTEM_H
