//===- PatchWindow.h - The pixels that a tile of a conv reads ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_PATCHWINDOW_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_PATCHWINDOW_H

#include "GemmSchedule.h"

namespace mlir::qops {

/// A block's results are this many pixels wide: the rows of one `mma`.
constexpr int64_t kPatchColumns = 16;

struct PatchWindow {
  /// The input's index along it is `pixel * stride + tap * dilation`.
  struct Axis {
    /// How many inputs `pixels` neighbouring results need.
    int64_t getExtent(int64_t pixels) const {
      return (pixels - 1) * stride + (taps - 1) * dilation + 1;
    }

    int64_t stride, taps, dilation;
  };

  /// None unless `g` is an integer conv of images, with one group and fewer
  /// than `kLeastMmaChannels` channels.
  static std::optional<PatchWindow> match(const Gemm &g);

  /// The words in the patch of `tile`.
  int64_t countWords(const GemmTile &tile) const {
    return height.getExtent(tile.rows / kPatchColumns) *
           width.getExtent(kPatchColumns) * pixelWords;
  }

  Axis height, width;
  int64_t pixelWords;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_PATCHWINDOW_H
