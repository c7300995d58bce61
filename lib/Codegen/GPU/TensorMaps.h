//===- TensorMaps.h - Telling TMA about a tensor ----------------*- C++ -*-===//
//
// TMA, Hopper's copy engine, reads boxes of a tensor through a tensor map. The
// host encodes the map, and the kernel takes it by value. But the map holds an
// address, so the buffer must live until the launch. To that end the op that
// makes the map is emitted in the kernel, and moves to the host only after
// memory is planned.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_TENSORMAPS_H
#define QOPS_LIB_CODEGEN_GPU_TENSORMAPS_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// On an `nvgpu.tma.create.descriptor` of an NHWC image, it asks for im2col
/// mode. It holds `QopsTensorMap`'s `lower`, `upper` and `steps`.
constexpr StringLiteral kIm2colAttrName = "im2col";

/// A pointer to the map of `buffer`, a rank-1 memref of bytes that is viewed as
/// dense with `sizes`. A box is `lines` lines of `lineBytes`, and is swizzled
/// over that length.
Value createTensorMap(ScalarBuilder &b, Value buffer, ArrayRef<Value> sizes,
                      int64_t lines, int64_t lineBytes,
                      ArrayRef<int64_t> im2col = {});

/// Makes each kernel's maps its arguments, which its launches compute.
void moveTensorMapsToHost(ModuleOp module);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_TENSORMAPS_H
