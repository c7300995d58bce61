//===- Symbols.cpp - Running host code, and what it calls -----------------===//
//
// Generated code checks nothing that these functions return, so a failed one
// jumps out of it. Nothing leaks, since the call owns all that the code
// allocated.
//
//===----------------------------------------------------------------------===//

#include "qops/CudaRuntime/Symbols.h"

#include "LoadedModule.h"
#include "qops/Runtime/Cuda/Call.h"
#include "qops/Runtime/FloatEnvironment.h"

#include <csetjmp>
#include <cstdlib>
#include <cstring>

using namespace mlir::qops::cuda;

namespace {
/// A run of host code.
struct HostCode {
  /// Returns the code's status, or 0 if a failure aborted it.
  int32_t run(Entry entry, void **slots) {
    if (setjmp(end))
      return 0;
    return entry(slots);
  }

  void endOnFailure() {
    if (scope.driver.failure)
      std::longjmp(end, 1);
  }

  /// Waits for the stream, and reports a check that has failed on the device.
  void waitAndCheck() {
    QopsDeviceStatus failed{};
    if (deviceStatus)
      scope.download(&failed, deviceStatus, sizeof(failed));
    if (scope.wait())
      reportStatus(scope.driver.failure, failed.status,
                   module.description.deviceMessages, failed.values);
  }

  StreamScope &scope;
  LoadedModule &module;
  void *deviceStatus = nullptr;
  std::jmp_buf end{};
};
} // namespace

static thread_local HostCode *current = nullptr;

void mlir::qops::cuda::reportStatus(Failure &failure, int32_t status,
                                    const ModuleDescription::Strings &messages,
                                    const QopsCheckValues &values) {
  if (status == 0)
    return;
  if (static_cast<uint32_t>(status) >= messages.size) {
    failure.report("failed with status %d", status);
    return;
  }
  size_t size = std::strlen(messages.items[status]) + kQopsCheckValuesLength;
  auto *text = static_cast<char *>(std::malloc(size));
  if (text)
    qopsFormatCheck(text, size, messages.items[status], &values);
  failure.report("%s", text ? text : messages.items[status]);
  std::free(text);
}

bool Call::run(Entry entry, void **slots) {
  if (failure)
    return false;
  runtime::DefaultFloatEnvironment environment;
  HostCode code{*scope, *loaded};
  current = &code;
  int32_t status = code.run(entry, slots);
  current = nullptr;
  QopsCheckValues values = qopsTakeCheckValues();
  if (!failure && code.deviceStatus)
    code.waitAndCheck();
  reportStatus(failure, status, loaded->description.messages, values);
  return !failure;
}

void *qopsCudaAllocate(uint64_t bytes) {
  void *pointer = current->scope.allocate(bytes);
  current->endOnFailure();
  return pointer;
}

void qopsCudaFree(void *pointer) { current->scope.free(pointer); }

void *qopsCudaGetConstants() { return toPointer(current->module.constants); }

void *qopsCudaGetStatus() {
  if (!current->deviceStatus) {
    current->deviceStatus = qopsCudaAllocate(sizeof(QopsDeviceStatus));
    current->scope.driver.cuMemsetD32Async(
        toAddress(current->deviceStatus), 0,
        sizeof(QopsDeviceStatus) / sizeof(int32_t), current->scope.queue());
    current->endOnFailure();
  }
  return current->deviceStatus;
}

void qopsCudaLaunch(int64_t kernel, int64_t blocks, int64_t threads,
                    int64_t sharedBytes, void **arguments) {
  current->module.launch(current->scope, kernel, blocks, threads, sharedBytes,
                         arguments);
  current->endOnFailure();
}

void qopsCudaDownload(void *host, const void *device, uint64_t bytes) {
  if (current->scope.download(host, device, bytes))
    current->waitAndCheck();
  current->endOnFailure();
}
