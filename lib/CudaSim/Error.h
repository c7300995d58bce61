//===- Error.h - How the simulator fails ------------------------*- C++ -*-===//
//
// Bad PTX, a fault in a kernel and a bad call all throw. The driver's entry
// points catch, so no exception leaves the library.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CUDASIM_ERROR_H
#define QOPS_LIB_CUDASIM_ERROR_H

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace mlir::qops::sim {

/// The values of `CUresult`.
enum class Result {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  NoDevice = 100,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  InvalidHandle = 400,
  IllegalState = 401,
  NotFound = 500,
  NotReady = 600,
  IllegalAddress = 700,
  ContextIsDestroyed = 709,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  NotSupported = 801,
  CaptureUnsupported = 900,
  CaptureInvalidated = 901,
  CaptureIsolation = 905,
  CaptureImplicit = 906,
  CapturedEvent = 907,
  Unknown = 999,
};

struct Error : std::runtime_error {
  Error(Result result, const std::string &message)
      : std::runtime_error(message), result(result) {}

  Result result;
};

/// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&](const auto &part) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold]] void fail(Result result, const Parts &...parts) {
  throw Error(result, concat(parts...));
}

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_ERROR_H
