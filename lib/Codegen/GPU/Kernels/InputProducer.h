//===- InputProducer.h - The op that makes a kernel's input -----*- C++ -*-===//
//
// A kernel that reads each input about once can compute it on the way, such as
// by a quantization and a layout change. That saves a launch, and a trip
// through memory.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_INPUTPRODUCER_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_INPUTPRODUCER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qops {

/// The elementwise op that fills `buffer`, if `reader` can compute its elements
/// instead of loading them, and no other kind of op needs them; else null.
linalg::GenericOp findInputProducer(Value buffer, Operation *reader);

/// Erases each elementwise op under `root` whose results nothing reads.
void eraseUnreadProducers(Operation *root);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_INPUTPRODUCER_H
