//===- DriverApi.h - What we use of the CUDA driver API ---------*- C++ -*-===//
//
// Declared here so that building needs no toolkit. test/CudaRuntime checks each
// function and constant against cuda.h where there is one.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_RUNTIME_CUDA_DRIVERAPI_H
#define QOPS_LIB_RUNTIME_CUDA_DRIVERAPI_H

#include "Heap.h"

#include <cstdint>
#include <unistd.h>

namespace mlir::qops::cuda {

class Context;

using Result = int;
/// A context, module, function, stream, event or graph.
using Handle = void *;
using Address = uint64_t;

/// X(name, the suffix of its symbol, parameters...)
#define QOPS_CUDA_FUNCTIONS(X)                                                 \
  X(cuGetErrorString, "", Result, const char **)                               \
  X(cuInit, "", unsigned)                                                      \
  X(cuDeviceGetCount, "", int *)                                               \
  X(cuDeviceGet, "", int *, int)                                               \
  X(cuDeviceGetName, "", char *, int, int)                                     \
  X(cuDeviceGetAttribute, "", int *, int, int)                                 \
  X(cuDevicePrimaryCtxRetain, "", Handle *, int)                               \
  X(cuDevicePrimaryCtxRelease, "_v2", int)                                     \
  X(cuCtxGetCurrent, "", Handle *)                                             \
  X(cuCtxGetDevice, "", int *)                                                 \
  X(cuCtxGetId, "", Handle, uint64_t *)                                        \
  X(cuCtxPushCurrent, "_v2", Handle)                                           \
  X(cuCtxPopCurrent, "_v2", Handle *)                                          \
  X(cuThreadExchangeStreamCaptureMode, "", int *)                              \
  X(cuModuleLoadDataEx, "", Handle *, const void *, unsigned, int *, void **)  \
  X(cuModuleUnload, "", Handle)                                                \
  X(cuModuleGetFunction, "", Handle *, Handle, const char *)                   \
  X(cuFuncSetAttribute, "", Handle, int, int)                                  \
  X(cuLaunchKernel, "", Handle, unsigned, unsigned, unsigned, unsigned,        \
    unsigned, unsigned, unsigned, Handle, void **, void **)                    \
  X(cuTensorMapEncodeTiled, "", void *, int, uint32_t, void *,                 \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,    \
    int, int, int, int)                                                        \
  X(cuTensorMapEncodeIm2col, "", void *, int, uint32_t, void *,                \
    const uint64_t *, const uint64_t *, const int *, const int *, uint32_t,    \
    uint32_t, const uint32_t *, int, int, int, int)                            \
  X(cuMemAlloc, "_v2", Address *, size_t)                                      \
  X(cuMemFree, "_v2", Address)                                                 \
  X(cuMemcpyHtoDAsync, "_v2", Address, const void *, size_t, Handle)           \
  X(cuMemcpyDtoHAsync, "_v2", void *, Address, size_t, Handle)                 \
  X(cuMemcpyDtoDAsync, "_v2", Address, Address, size_t, Handle)                \
  X(cuMemsetD32Async, "", Address, unsigned, size_t, Handle)                   \
  X(cuPointerGetAttributes, "", unsigned, int *, void **, Address)             \
  X(cuStreamCreate, "", Handle *, unsigned)                                    \
  X(cuStreamDestroy, "_v2", Handle)                                            \
  X(cuStreamGetId, "", Handle, uint64_t *)                                     \
  X(cuStreamIsCapturing, "", Handle, int *)                                    \
  X(cuStreamBeginCapture, "_v2", Handle, int)                                  \
  X(cuStreamEndCapture, "", Handle, Handle *)                                  \
  X(cuStreamSynchronize, "", Handle)                                           \
  X(cuStreamWaitEvent, "", Handle, Handle, unsigned)                           \
  X(cuEventCreate, "", Handle *, unsigned)                                     \
  X(cuEventDestroy, "_v2", Handle)                                             \
  X(cuEventRecord, "", Handle, Handle)                                         \
  X(cuEventRecordWithFlags, "", Handle, Handle, unsigned)                      \
  X(cuEventQuery, "", Handle)                                                  \
  X(cuEventSynchronize, "", Handle)                                            \
  X(cuEventElapsedTime, "", float *, Handle, Handle)                           \
  X(cuGraphInstantiateWithFlags, "", Handle *, Handle, uint64_t)               \
  X(cuGraphLaunch, "", Handle, Handle)                                         \
  X(cuGraphDestroy, "", Handle)                                                \
  X(cuGraphExecDestroy, "", Handle)

/// X(our name, its value, its name in cuda.h)
#define QOPS_CUDA_CONSTANTS(X)                                                 \
  X(kSuccess, 0, CUDA_SUCCESS)                                                 \
  X(kOutOfMemory, 2, CUDA_ERROR_OUT_OF_MEMORY)                                 \
  X(kDeinitialized, 4, CUDA_ERROR_DEINITIALIZED)                               \
  X(kNoDevice, 100, CUDA_ERROR_NO_DEVICE)                                      \
  X(kInvalidContext, 201, CUDA_ERROR_INVALID_CONTEXT)                          \
  X(kNotReady, 600, CUDA_ERROR_NOT_READY)                                      \
  X(kIllegalAddress, 700, CUDA_ERROR_ILLEGAL_ADDRESS)                          \
  X(kLaunchTimeout, 702, CUDA_ERROR_LAUNCH_TIMEOUT)                            \
  X(kContextIsDestroyed, 709, CUDA_ERROR_CONTEXT_IS_DESTROYED)                 \
  X(kFailedAssertion, 710, CUDA_ERROR_ASSERT)                                  \
  X(kFirstKernelFault, 714, CUDA_ERROR_HARDWARE_STACK_ERROR)                   \
  X(kLastKernelFault, 719, CUDA_ERROR_LAUNCH_FAILED)                           \
  X(kDeviceMaxBlocks, 5, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)                   \
  X(kDeviceMultiprocessors, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)      \
  X(kDeviceMajor, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)            \
  X(kDeviceMinor, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)            \
  X(kDeviceMaxShared, 97,                                                      \
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)                     \
  X(kFunctionMaxShared, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)    \
  X(kJitErrorLog, 5, CU_JIT_ERROR_LOG_BUFFER)                                  \
  X(kJitErrorLogSize, 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)                   \
  X(kPointerContext, 1, CU_POINTER_ATTRIBUTE_CONTEXT)                          \
  X(kPointerMemoryType, 2, CU_POINTER_ATTRIBUTE_MEMORY_TYPE)                   \
  X(kPointerIsManaged, 8, CU_POINTER_ATTRIBUTE_IS_MANAGED)                     \
  X(kPointerDevice, 9, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)                    \
  X(kPointerRangeStart, 11, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)             \
  X(kPointerRangeSize, 12, CU_POINTER_ATTRIBUTE_RANGE_SIZE)                    \
  X(kTensorOfBytes, 0, CU_TENSOR_MAP_DATA_TYPE_UINT8)                          \
  X(kNoInterleave, 0, CU_TENSOR_MAP_INTERLEAVE_NONE)                           \
  X(kSwizzle32, 1, CU_TENSOR_MAP_SWIZZLE_32B)                                  \
  X(kSwizzle64, 2, CU_TENSOR_MAP_SWIZZLE_64B)                                  \
  X(kSwizzle128, 3, CU_TENSOR_MAP_SWIZZLE_128B)                                \
  X(kPromoteTo128, 2, CU_TENSOR_MAP_L2_PROMOTION_L2_128B)                      \
  X(kFillWithZeros, 0, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)                      \
  X(kDeviceMemory, 2, CU_MEMORYTYPE_DEVICE)                                    \
  X(kNonBlockingStream, 1, CU_STREAM_NON_BLOCKING)                             \
  X(kEventWithoutTiming, 2, CU_EVENT_DISABLE_TIMING)                           \
  X(kRecordOnReplay, 1, CU_EVENT_RECORD_EXTERNAL)                              \
  X(kNotCapturing, 0, CU_STREAM_CAPTURE_STATUS_NONE)                           \
  X(kRelaxedCapture, 2, CU_STREAM_CAPTURE_MODE_RELAXED)

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator.
#define QOPS_DEFINE(name, value, official) constexpr int name = value;
QOPS_CUDA_CONSTANTS(QOPS_DEFINE)
#undef QOPS_DEFINE

inline Address toAddress(const void *pointer) {
  return reinterpret_cast<Address>(pointer);
}
inline void *toPointer(Address address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver deals in integers.
  return reinterpret_cast<void *>(address);
}

/// A driver that has been loaded and initialized.
struct DriverApi {
  /// Whether this is a forked child, where CUDA does not work and our locks may
  /// never be released.
  bool isInherited() const { return getpid() != process; }

#define QOPS_DECLARE(name, suffix, ...) Result (*name)(__VA_ARGS__) = nullptr;
  QOPS_CUDA_FUNCTIONS(QOPS_DECLARE)
#undef QOPS_DECLARE

  const pid_t process = getpid();
  bool isStandIn = false;

  /// Guards the list of contexts, and their reference counts.
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  Context *contexts = nullptr;
};

/// The driver's functions, each of which reports what goes wrong and returns
/// whether it succeeded.
struct CheckedDriver {
  bool check(const char *name, Result result) const;
  const char *describe(Result result) const;

  /// Fails in a forked child.
  bool checkProcess() const;

  /// The thread's current context, which may be null, and its device. Without
  /// one it is device 0.
  bool getCurrent(Handle &context, int &device) const;
  bool getCapability(int device, int &capability) const;

#define QOPS_WRAP(name, suffix, ...)                                           \
  template <typename... Arguments>                                             \
  bool name(Arguments... arguments) const {                                    \
    return check(#name, api.name(arguments...));                               \
  }
  QOPS_CUDA_FUNCTIONS(QOPS_WRAP)
#undef QOPS_WRAP

  DriverApi &api;
  Failure &failure;
  /// Set by an error after which the context runs nothing more. After other
  /// errors, queued work may still be running.
  mutable bool isContextLost = false;
};

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_DRIVERAPI_H
