//===- Symbols.cpp - Running host code, and what it calls -----------------===//
//
// Generated code checks nothing that these functions return, so a failed one
// jumps out of it. Nothing leaks, since the call owns all that the code
// allocated.
//
//===----------------------------------------------------------------------===//

#include "qops/CudaRuntime/Symbols.h"

#include "LoadedModule.h"
#include "Outcome.h"
#include "qops/Runtime/Cuda/Call.h"
#include "qops/Runtime/FloatEnvironment.h"

#include <algorithm>
#include <cinttypes>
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

  bool hasChecks() const { return module.description.deviceMessages.size != 0; }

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
  if (!failure && code.deviceStatus && code.hasChecks() && !scope->outcome)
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

/// Queues the clearing of the first `bytes` of `state`, and makes it the
/// call's.
static void *startFrom(void *state, size_t bytes) {
  current->scope.driver.cuMemsetD32Async(
      toAddress(state), 0, bytes / sizeof(int32_t), current->scope.queue());
  current->endOnFailure();
  return current->deviceStatus = state;
}

void *qopsCudaGetStatus() {
  if (current->deviceStatus)
    return current->deviceStatus;
  return startFrom(qopsCudaAllocate(sizeof(QopsDeviceState)),
                   sizeof(QopsDeviceState));
}

void *qopsCudaGetState() {
  StreamScope &scope = current->scope;
  if (current->deviceStatus || !scope.isCaptured() || !current->hasChecks())
    return qopsCudaGetStatus();
  scope.outcome =
      Outcome::create(scope, current->module.description.deviceMessages);
  current->endOnFailure();
  return startFrom(toPointer(scope.outcome->state.address),
                   offsetof(QopsDeviceState, traps));
}

void qopsCudaLaunch(int64_t kernel, int64_t blocks, int64_t threads,
                    int64_t sharedBytes, void **arguments) {
  current->module.launch(current->scope, kernel, blocks, threads, sharedBytes,
                         arguments);
  current->endOnFailure();
}

int64_t qopsCudaLimitBlocks(int64_t blocks) {
  const CheckedDriver &driver = current->scope.driver;
  int count = 0;
  // Kernels count their tiles in 32 bits.
  if (blocks > INT32_MAX / 2)
    driver.failure.report("%" PRId64 " tiles are too many for sm_90a", blocks);
  else
    driver.cuDeviceGetAttribute(&count, kDeviceMultiprocessors,
                                current->scope.context.device);
  current->endOnFailure();
  return std::min<int64_t>(blocks, count);
}

static bool encodeTensorMap(const CheckedDriver &driver, void *map, void *data,
                            const QopsTensorMap &tensor) {
  // TMA's coordinates are `int`s, and a box may stick out at the end.
  constexpr int64_t kMostIndices = INT32_MAX - 1024;
  uint64_t sizes[4], strides[4];
  int64_t lines = 1;
  for (int64_t dim = 0; dim < tensor.rank; ++dim) {
    sizes[dim] = tensor.sizes[dim];
    strides[dim] = sizes[dim] * (dim ? strides[dim - 1] : 1);
    lines *= dim ? tensor.sizes[dim] : 1;
  }
  std::memset(map, 0, kQopsTensorMapBytes);
  if (lines == 0 || tensor.sizes[0] == 0)
    return true;
  if (lines > kMostIndices || tensor.sizes[0] > kMostIndices)
    return driver.failure.report("%" PRId64 " rows of %" PRId64
                                 " bytes are too many for sm_90a",
                                 lines, tensor.sizes[0]);
  int swizzle = tensor.lineBytes == 32   ? kSwizzle32
                : tensor.lineBytes == 64 ? kSwizzle64
                                         : kSwizzle128;
  const uint32_t box[] = {uint32_t(tensor.lineBytes), uint32_t(tensor.lines)};
  uint32_t steps[] = {1, 1, 1, 1};
  if (tensor.rank == 2)
    return driver.cuTensorMapEncodeTiled(
        map, kTensorOfBytes, 2, data, sizes, strides, box, steps, kNoInterleave,
        swizzle, kPromoteTo128, kFillWithZeros);
  int lower[2], upper[2];
  std::copy_n(tensor.lower, 2, lower);
  std::copy_n(tensor.upper, 2, upper);
  std::copy_n(tensor.steps, 2, steps + 1);
  return driver.cuTensorMapEncodeIm2col(
      map, kTensorOfBytes, 4, data, sizes, strides, lower, upper, box[0],
      box[1], steps, kNoInterleave, swizzle, kPromoteTo128, kFillWithZeros);
}

void qopsCudaEncodeTensorMap(void *map, void *data,
                             const QopsTensorMap *tensor) {
  encodeTensorMap(current->scope.driver, map, data, *tensor);
  current->endOnFailure();
}

void qopsCudaDownload(void *host, const void *device, uint64_t bytes) {
  if (current->scope.download(host, device, bytes))
    current->waitAndCheck();
  current->endOnFailure();
}
