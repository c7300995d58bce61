//===- Outcome.cpp - How the checks of a captured call ended --------------===//
//
// ## CUDA graphs
//
// A call that does not wait can be captured in a graph, once the function has
// been called outside one. Any other call fails, and may leave part of its work
// in the graph.
//
// - Each launch of the graph writes the call's results anew. Whatever reads a
//   result waits for the latest launch.
// - The function holds the memory and the inputs of each captured call, so it
//   must outlive the graph.
// - Calls on other streams, and destroying a function, leave a capture intact.
//   As CUDA requires, the legacy default stream is refused while a blocking
//   stream is captured, and `numpy()` uses that stream.
//
// A graph cannot return an error. When a check fails in one, the later kernels
// do nothing, and whatever reads the results reports it:
//
// - If the results are `DeviceArray`s that only qops has seen, then `numpy()`,
//   `__dlpack__` and a call that takes one raise the error. The graph stays
//   usable.
// - Otherwise the check traps, as an assertion in PyTorch does: the next wait
//   fails, and the context is lost. That covers results that were exported by
//   DLPack or are inputs of another captured call, and all outputs of the C API
//   or of a library.
//
//===----------------------------------------------------------------------===//

#include "Outcome.h"

#include "qops/CudaRuntime/Symbols.h"
#include "qops/Runtime/Cuda/Traps.h"

#include <cstring>

using namespace mlir::qops;
using namespace mlir::qops::cuda;

/// The pointers, and after them their texts. Null if memory is short.
static char **copyStrings(const ModuleDescription::Strings &strings) {
  size_t bytes = strings.size * sizeof(char *);
  for (size_t index = 0; index < strings.size; ++index)
    bytes += std::strlen(strings.items[index]) + 1;
  auto **copy = static_cast<char **>(std::malloc(bytes));
  if (!copy)
    return nullptr;
  char *text = reinterpret_cast<char *>(copy + strings.size);
  for (size_t index = 0; index < strings.size; ++index) {
    size_t length = std::strlen(strings.items[index]) + 1;
    copy[index] =
        static_cast<char *>(std::memcpy(text, strings.items[index], length));
    text += length;
  }
  return copy;
}

/// Fills memory on a stream of its own, which no capture involves, and waits.
static bool fillNow(const CheckedDriver &driver, Address address,
                    unsigned value, size_t bytes) {
  Handle stream = nullptr;
  if (!driver.cuStreamCreate(&stream, kNonBlockingStream))
    return false;
  bool isFilled =
      driver.cuMemsetD32Async(address, value, bytes / sizeof(value), stream) &&
      driver.cuStreamSynchronize(stream);
  return driver.cuStreamDestroy(stream) && isFilled;
}

Outcome *Outcome::create(StreamScope &scope,
                         const ModuleDescription::Strings &messages) {
  Failure &failure = scope.driver.failure;
  Buffer *state = scope.allocateUnused(sizeof(QopsDeviceState));
  // A result may be shared before the graph's first launch.
  if (!state ||
      !fillNow(scope.driver, state->address, 0, sizeof(QopsDeviceState)))
    return nullptr;
  char **copy = copyStrings(messages);
  Outcome *outcome = copy ? cuda::create<Outcome>(
                                failure, *state,
                                ModuleDescription::Strings{copy, messages.size})
                          : nullptr;
  if (!outcome) {
    std::free(static_cast<void *>(copy));
    failure.report("out of memory");
    return nullptr;
  }
  scope.keep(*state);
  scope.whenDone([](void *held) { static_cast<Outcome *>(held)->release(); },
                 outcome);
  return !failure && outcome->setTraps(scope.driver, true) ? outcome : nullptr;
}

void Outcome::release() {
  if (--references != 0)
    return;
  cuda::release(&state);
  std::free(static_cast<void *>(const_cast<const char **>(messages.items)));
  destroy(this);
}

bool Outcome::setTraps(const CheckedDriver &driver, bool traps) const {
  return fillNow(driver, state.address + offsetof(QopsDeviceState, traps),
                 traps, sizeof(QopsDeviceState::traps));
}

bool Outcome::report(StreamScope &scope) const {
  QopsDeviceStatus failed{};
  if (scope.download(&failed, toPointer(state.address), sizeof(failed)) &&
      scope.wait())
    reportStatus(scope.driver.failure, failed.status, messages, failed.values);
  return !scope.driver.failure;
}

static bool setTraps(Buffer &buffer, bool traps, Failure &failure) {
  if (buffer.outcome) {
    ContextScope scope(*buffer.context, failure);
    if (const CheckedDriver *driver = scope.getDriver())
      buffer.outcome->setTraps(*driver, traps);
  }
  return !failure;
}

bool cuda::conceal(Buffer &buffer, Failure &failure) {
  return setTraps(buffer, false, failure);
}

bool cuda::expose(Buffer &buffer, Failure &failure) {
  return setTraps(buffer, true, failure);
}
