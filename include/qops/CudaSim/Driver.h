//===- Driver.h - A stand-in for the CUDA driver ----------------*- C++ -*-===//
//
// Implements the driver API by executing PTX on the CPU, and checks every
// access on the way. The manual says what it covers and reports.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_CUDASIM_DRIVER_H
#define QOPS_CUDASIM_DRIVER_H

namespace mlir::qops::sim {

/// What `dlsym` gives on the real libcuda.so.1 for a name such as
/// `cuMemAlloc_v2`, or null.
void *findDriverFunction(const char *name);

} // namespace mlir::qops::sim

#endif // QOPS_CUDASIM_DRIVER_H
