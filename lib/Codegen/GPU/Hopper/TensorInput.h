//===- TensorInput.h - A GEMM's input, as TMA reads it ----------*- C++ -*-===//
//
// The rows of all batches must follow one another in the input. Either each is
// a row of a matrix, which TMA reads in tiled mode. Or each is a window of an
// NHWC image, and TMA in im2col mode walks from one window to the next by
// itself, for one tap at a time.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_HOPPER_TENSORINPUT_H
#define QOPS_LIB_CODEGEN_GPU_HOPPER_TENSORINPUT_H

#include "Codegen/GPU/Kernels/Gemm.h"

namespace mlir::qops {

/// A dimension of the input. Its index is `window * stride + tap * dilation -
/// before`.
struct TensorAxis {
  /// How far beyond the last element the last window starts.
  int64_t getUpperCorner() const {
    return (windows - 1) * stride - before - (size - 1);
  }

  int64_t size = 1, before = 0;
  int64_t windows = 1, stride = 1, taps = 1, dilation = 0;
  /// The place of its loop in `Gemm::tapDims`, if it has one.
  std::optional<size_t> tap;
};

struct TensorInput {
  /// None if TMA cannot read the input of `g`, which may be packed.
  static std::optional<TensorInput> match(const Gemm &g);

  bool isIm2col = false;
  /// The height and the width; for a matrix, both are 1.
  std::array<TensorAxis, 2> axes;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_HOPPER_TENSORINPUT_H
