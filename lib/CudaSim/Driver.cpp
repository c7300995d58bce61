//===- Driver.cpp - The driver's entry points -----------------------------===//
//
// One lock covers every call, launches included.
//
//===----------------------------------------------------------------------===//

#include "qops/CudaSim/Driver.h"

#include "Api.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>

using namespace mlir::qops::sim;

namespace {
struct Process {
  std::mutex mutex;
  System system;
  /// Callers may keep an error string for ever.
  std::set<std::string> messages;
};
} // namespace

/// Never destroyed, since destructors of other statics may call the driver.
static Process &getProcess() {
  static Process *process = [] {
    auto *made = new Process;
    if (made->system.settings.traces)
      std::atexit([] {
        std::lock_guard<std::mutex> lock(getProcess().mutex);
        std::fprintf(stderr, "cuda-sim: live: %s\n",
                     getProcess().system.describeLiveObjects().c_str());
      });
    return made;
  }();
  return *process;
}

static thread_local Result lastResult = Result::Success;
static thread_local const char *lastMessage = "no error";

static Result call(const char *name, System::Needs needs,
                   const std::function<void(System &)> &body) {
  Process &process = getProcess();
  std::lock_guard<std::mutex> lock(process.mutex);
  try {
    process.system.enter(name, needs);
    body(process.system);
    return Result::Success;
  } catch (const Error &error) {
    lastMessage = process.messages.insert(error.what()).first->c_str();
    return lastResult = error.result;
  } catch (const std::bad_alloc &) {
    lastMessage = "the host is out of memory";
    return lastResult = Result::OutOfMemory;
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FUNCTION(name, needs, parameters, arguments)                           \
  Result api::name parameters {                                                \
    return call(#name, System::needs,                                          \
                [&](System &system) { system.name arguments; });               \
  }
// NOLINTEND(bugprone-macro-parentheses)
#include "Functions.def"

Result api::cuGetErrorName(Result result, const char **name) {
  static constexpr std::pair<Result, const char *> kNames[] = {
      {Result::Success, "CUDA_SUCCESS"},
      {Result::InvalidValue, "CUDA_ERROR_INVALID_VALUE"},
      {Result::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
      {Result::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
      {Result::NoDevice, "CUDA_ERROR_NO_DEVICE"},
      {Result::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
      {Result::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
      {Result::InvalidPtx, "CUDA_ERROR_INVALID_PTX"},
      {Result::UnsupportedPtxVersion, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
      {Result::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
      {Result::NotFound, "CUDA_ERROR_NOT_FOUND"},
      {Result::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {Result::ContextIsDestroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED"},
      {Result::IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
      {Result::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS"},
      {Result::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"},
      {Result::NotSupported, "CUDA_ERROR_NOT_SUPPORTED"},
      {Result::IllegalState, "CUDA_ERROR_ILLEGAL_STATE"},
      {Result::NotReady, "CUDA_ERROR_NOT_READY"},
      {Result::CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
      {Result::CaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"},
      {Result::CaptureIsolation, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION"},
      {Result::CaptureImplicit, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"},
      {Result::CapturedEvent, "CUDA_ERROR_CAPTURED_EVENT"},
      {Result::Unknown, "CUDA_ERROR_UNKNOWN"}};
  if (!name)
    return Result::InvalidValue;
  *name = nullptr;
  for (auto [known, spelling] : kNames)
    if (known == result)
      *name = spelling;
  return *name ? Result::Success : Result::InvalidValue;
}

Result api::cuGetErrorString(Result result, const char **text) {
  if (!text || result != lastResult)
    return cuGetErrorName(result, text);
  *text = lastMessage;
  return Result::Success;
}

void *mlir::qops::sim::findDriverFunction(const char *name) {
  static const std::pair<std::string_view, void *> kFunctions[] = {
#define FUNCTION(name, ...) {#name, reinterpret_cast<void *>(api::name)},
      FUNCTION(cuGetErrorName, ) FUNCTION(cuGetErrorString, )
#include "Functions.def"
  };
  for (auto [known, function] : kFunctions)
    if (known == name)
      return function;
  return nullptr;
}
