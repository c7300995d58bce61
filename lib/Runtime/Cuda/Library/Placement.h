//===- Placement.h - Results in the caller's memory, uncopied ---*- C++ -*-===//
//
// Host code allocates its results. To have kernels write them where the caller
// wants them, it runs twice. The first run is dry: it launches nothing, and its
// allocations are only numbers. That tells the shape of each result, and which
// allocation holds it. In the real run, those allocations get the caller's
// pointers.
//
// For this, a library's host code calls `qopsLibraryX` in place of `qopsCudaX`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_RUNTIME_CUDA_LIBRARY_PLACEMENT_H
#define QOPS_LIB_RUNTIME_CUDA_LIBRARY_PLACEMENT_H

#include "Frame.h"

namespace mlir::qops::cuda {

/// Fills the slots of the outputs, and returns the host code's status. It needs
/// no driver. The function must not read device memory on the host.
int32_t runDry(Frame &frame);

/// After a dry run, chooses the outputs that can be written in place.
void placeOutputs(Frame &frame);

/// `Frame::run`, with the outputs where they have been placed.
bool runPlaced(Frame &frame, Call &call);

} // namespace mlir::qops::cuda

#endif // QOPS_LIB_RUNTIME_CUDA_LIBRARY_PLACEMENT_H
