//===- Placement.cpp - Results in the caller's memory, uncopied -----------===//

#include "Placement.h"

#include "qops/CudaRuntime/Symbols.h"
#include "qops/Runtime/FloatEnvironment.h"

#include <algorithm>

using namespace mlir::qops::cuda;

/// A dry run's pointers encode the numbers of their allocations, above any real
/// address.
constexpr uintptr_t kDryStep = 256, kDryBase = uintptr_t{1} << 62;

namespace {
struct HostCodeRun {
  Values outputs;
  bool isDry;
  int64_t allocations;
};
} // namespace

static thread_local HostCodeRun current;

static uintptr_t toNumber(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

static void *getDryAddress(int64_t allocation) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never dereferenced.
  return reinterpret_cast<void *>(kDryBase + allocation * kDryStep);
}

int32_t mlir::qops::cuda::runDry(Frame &frame) {
  runtime::DefaultFloatEnvironment environment;
  current = {frame.outputs, /*isDry=*/true, /*allocations=*/0};
  return frame.function.entry(frame.slots);
}

void mlir::qops::cuda::placeOutputs(Frame &frame) {
  for (Value &output : frame.outputs) {
    uintptr_t start = toNumber(output.destination);
    if (output.array.isScalar || output.bytes == 0 ||
        start % kQopsDeviceAlignment)
      continue;
    // A kernel may read any part of an input after another has written.
    auto overlaps = [&](const Value &input) {
      return !input.array.isScalar &&
             start < toNumber(input.getData()) + input.bytes &&
             toNumber(input.getData()) < start + output.bytes;
    };
    if (output.getData() == output.slot.getAllocated() &&
        std::none_of(frame.inputs.begin(), frame.inputs.end(), overlaps))
      output.allocation = (toNumber(output.getData()) - kDryBase) / kDryStep;
  }
}

bool mlir::qops::cuda::runPlaced(Frame &frame, Call &call) {
  current = {frame.outputs, /*isDry=*/false, /*allocations=*/0};
  return frame.run(call);
}

extern "C" {

void *qopsLibraryAllocate(uint64_t bytes) {
  int64_t allocation = current.allocations++;
  if (current.isDry)
    return getDryAddress(allocation);
  for (Value &output : current.outputs)
    if (output.allocation == allocation && output.bytes == bytes)
      return output.destination;
  return qopsCudaAllocate(bytes);
}

void qopsLibraryFree(void *pointer) {
  auto isCallers = [&](const Value &output) {
    return output.destination == pointer;
  };
  if (!current.isDry &&
      std::none_of(current.outputs.begin(), current.outputs.end(), isCallers))
    qopsCudaFree(pointer);
}

void *qopsLibraryGetConstants() {
  return current.isDry ? getDryAddress(-1) : qopsCudaGetConstants();
}

void *qopsLibraryGetState() {
  return current.isDry ? getDryAddress(-1) : qopsCudaGetState();
}

void qopsLibraryLaunch(int64_t kernel, int64_t blocks, int64_t threads,
                       int64_t sharedBytes, void **arguments) {
  if (!current.isDry)
    qopsCudaLaunch(kernel, blocks, threads, sharedBytes, arguments);
}

int64_t qopsLibraryLimitBlocks(int64_t blocks) {
  return current.isDry ? blocks : qopsCudaLimitBlocks(blocks);
}

void qopsLibraryEncodeTensorMap(void *map, void *data,
                                const QopsTensorMap *tensor) {
  if (!current.isDry)
    qopsCudaEncodeTensorMap(map, data, tensor);
}

void qopsLibraryDownload(void *host, const void *device, uint64_t bytes) {
  qopsCudaDownload(host, device, bytes);
}
}
