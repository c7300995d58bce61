//===- Driver.h - A CUDA driver, loaded on first use ------------*- C++ -*-===//
//
// The CUDA runtime is linked into the libraries that qops-compile writes, so it
// needs only libc: no `new`, no exceptions, and no static constructors.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CUDA_DRIVER_H
#define QOPS_RUNTIME_CUDA_DRIVER_H

#include <atomic>

namespace mlir::qops::cuda {

struct DriverApi;

/// The first thing that went wrong, if anything has.
class Failure {
public:
  Failure() = default;
  Failure(const Failure &) = delete;
  Failure &operator=(const Failure &) = delete;
  ~Failure();

  explicit operator bool() const { return hasFailed; }
  const char *getMessage() const { return message ? message : "out of memory"; }

  /// Returns false, so that a function can fail with `return report(...)`.
  [[gnu::format(printf, 2, 3)]] bool report(const char *format, ...);

private:
  bool hasFailed = false;
  char *message = nullptr;
};

/// A driver lives as long as the process does.
class Driver {
public:
  /// Returns what `dlsym` on libcuda.so.1 would.
  using Finder = void *(*)(const char *name);

  /// The machine's libcuda.so.1.
  static Driver &getSystem();

  /// A simulated driver. Its allocations are not rounded up, so that it can
  /// detect every access out of bounds.
  constexpr explicit Driver(Finder find) : find(find) {}

  /// Ten times the major version plus the minor, of the device that a call
  /// would use by default; 0 on failure.
  int getCapability(Failure &failure);

  /// That device itself.
  int getCurrentDevice(Failure &failure);

  /// Such as "NVIDIA H100 PCIe".
  bool getName(int device, char *name, int size, Failure &failure);

  /// Null on failure.
  DriverApi *load(Failure &failure);

private:
  const Finder find;
  std::atomic<DriverApi *> api{nullptr};
};

} // namespace mlir::qops::cuda

#endif // QOPS_RUNTIME_CUDA_DRIVER_H
