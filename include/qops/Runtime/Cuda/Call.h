//===- Call.h - One call of a module ----------------------------*- C++ -*-===//
//
//   Failure failure;
//   {
//     Call call(module, stream, Call::kCurrentDevice, failure);
//     MemRef{rank, slots[0]}.assign(call.borrow(x, bytes, 0), shape);
//     if (call.run(entry, slots))
//       call.copy(y, MemRef{rank, slots[1]}.getData(size), bytes);
//   }
//   if (failure) ...
//
// After a failure every step does nothing, and returns null or false.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CUDA_CALL_H
#define QOPS_RUNTIME_CUDA_CALL_H

#include "qops/Runtime/Cuda/Buffer.h"
#include "qops/Runtime/Cuda/Module.h"

namespace mlir::qops::cuda {

class StreamScope;

/// Queues work on one stream, from one thread. It waits only if it uses host
/// memory or the module checks something on the device.
class Call {
public:
  /// The device of the thread's current context, or else device 0.
  static constexpr int kCurrentDevice = -1;

  /// Uses the thread's current context if that is on `device`, and otherwise
  /// the device's primary context.
  Call(Module &module, void *stream, int device, Failure &failure);
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;

  /// Ends the call and releases its memory. This can report a failure too.
  ~Call();

  /// Device memory for the rest of the call.
  void *allocate(size_t bytes);

  /// A copy of host memory on the device.
  void *upload(const void *host, size_t bytes);

  /// Checks that `data` is memory of this device, and returns it or an aligned
  /// copy. `index` names the input in messages.
  void *borrow(const void *data, size_t bytes, size_t index);

  /// The same for `data` in a buffer, which stays alive until the call's work
  /// is done. The work waits until the buffer is written.
  void *borrow(Buffer &buffer, const void *data, size_t bytes, size_t index,
               const char *what = "input");

  /// The check of `borrow`, for the `what` ("input" or "output") at `index`.
  bool checkPointer(const void *data, size_t bytes, const char *what,
                    size_t index);

  /// Runs host code in the default float environment.
  bool run(Entry entry, void **slots);

  /// Queues a copy within the device.
  bool copy(void *to, const void *from, size_t bytes);

  /// Queues a copy from the host.
  bool upload(void *to, const void *host, size_t bytes);

  /// Queues a copy to the host, which is done after `wait` or the call's end.
  bool download(void *host, const void *from, size_t bytes);

  /// Waits for the stream.
  bool wait();

  /// Lets an allocation outlive the call. Release it even if the call fails.
  Buffer *keep(void *allocation);

  /// Calls `callback` once the call's work is done, even after a failure. If
  /// the call does not wait, a later one does that, or `Module::unload`.
  void whenDone(void (*callback)(void *), void *argument);

private:
  Failure &failure;
  /// Null if the call could not begin.
  StreamScope *scope = nullptr;
  LoadedModule *loaded = nullptr;
};

} // namespace mlir::qops::cuda

#endif // QOPS_RUNTIME_CUDA_CALL_H
