//===- Symbols.h - What generated CUDA host code calls ----------*- C++ -*-===//
//
// These act on the call that the thread is in, and queue their work on its
// stream. One that fails does not return: the call ends with its error.
//
// Saved functions call these by name, so they are part of a stored format: add
// to them, but never change or remove one.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_CUDARUNTIME_SYMBOLS_H
#define QOPS_CUDARUNTIME_SYMBOLS_H

#include "qops/Runtime/CheckValues.h"

#include <cstdint>

extern "C" {

/// What a check that fails on the device leaves there.
struct QopsDeviceStatus {
  /// The index of its message; 0 if none has failed.
  int32_t status;
  /// Kernels take every buffer to be aligned so.
  alignas(16) QopsCheckValues values;
};

/// A dense tensor of bytes, and the box in which TMA reads it. Sizes and
/// corners start from the innermost dimension.
struct QopsTensorMap {
  /// 2 for a matrix, or 4 for images that are read in im2col mode.
  int64_t rank;
  int64_t sizes[4];
  /// The box is swizzled over `lineBytes`.
  int64_t lines, lineBytes;
  /// For images: a window's corner goes in `steps` from `lower` to the last
  /// pixel plus `upper`.
  int64_t lower[2], upper[2], steps[2];
};

constexpr int kQopsTensorMapBytes = 128, kQopsTensorMapAlignment = 64;

constexpr int kQopsCounters = 260;

/// What the kernels of one call share.
struct QopsDeviceState {
  QopsDeviceStatus failure;
  /// With these, the blocks of a launch find out which one finishes last.
  alignas(16) int32_t counters[kQopsCounters];
  /// Positive if the call's results may be read with no look at `failure`. A
  /// check that fails must then trap.
  alignas(16) int32_t traps;
};

/// Device memory that is aligned to 256 bytes, and not null even for no bytes.
/// A size that overflowed arrives as `UINT64_MAX`.
void *qopsCudaAllocate(uint64_t bytes);

/// Launches that are already queued may still use the memory.
void qopsCudaFree(void *pointer);

/// The device's copy of the module's constants.
void *qopsCudaGetConstants();

/// A `QopsDeviceStatus` on the device, all 0 when a call first asks for it. The
/// first check that fails there fills it in, and later kernels do nothing. A
/// call that has asked ends by waiting for it, and reports it ahead of the host
/// code's own status.
void *qopsCudaGetStatus();

/// The same, as the start of a `QopsDeviceState`. Code that calls this one
/// obeys `traps`, so it can be captured in a graph, where it does not wait.
void *qopsCudaGetState();

/// Runs the module's kernel number `kernel` on a one-dimensional grid, which
/// may be empty. `arguments` points to each argument.
void qopsCudaLaunch(int64_t kernel, int64_t blocks, int64_t threads,
                    int64_t sharedBytes, void **arguments);

/// At most one of `blocks` for each multiprocessor.
int64_t qopsCudaLimitBlocks(int64_t blocks);

/// Writes the driver's tensor map to `map`; zeros if the tensor is empty.
void qopsCudaEncodeTensorMap(void *map, void *data,
                             const QopsTensorMap *tensor);

/// Waits for the stream and copies from the device. Ends the call if a check
/// has failed there, because the bytes may then never have been written.
void qopsCudaDownload(void *host, const void *device, uint64_t bytes);
}

#endif // QOPS_CUDARUNTIME_SYMBOLS_H
