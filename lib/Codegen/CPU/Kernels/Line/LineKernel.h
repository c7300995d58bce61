//===- LineKernel.h - A conv that skips its padding -------------*- C++ -*-===//
//
// On a 7x7 image, 18% of the products of a 3x3 conv are with padding. This
// kernel's tile lies in a line, one row of the result's pixels, so it is known
// at compile time which of them a column of the window takes outside the image:
//
//   for each panel, and each line:                         a task
//     for each tile of the line:                           unrolled
//       for each row of the window that is inside the image:
//         for each step:
//           for each pixel of that row, and each tap on it:  unrolled
//             sums[the tap's result] += dot(x, w)
//     for each pixel:  store epilogue(sums[pixel])
//
// A pixel is loaded once for all of its taps, so that even a narrow tile has
// few loads for its products. The padding must be zero as the instruction reads
// it. The weights are packed as for the direct kernel.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_LINE_LINEKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_LINE_LINEKERNEL_H

#include "Codegen/CPU/Pack/PackOperands.h"

#include <map>

namespace mlir::qops {

/// The height or the width of a conv.
struct WindowAxis {
  /// Where `tap` of the window of `result` is in the image, or beyond it.
  int64_t locate(int64_t result, int64_t tap) const {
    return result * stride + tap * dilation - before;
  }
  bool isInside(int64_t result, int64_t tap) const {
    return locate(result, tap) >= 0 && locate(result, tap) < size;
  }

  /// The taps inside the image of `count` results from `first`, as pairs of a
  /// result and a tap, by their position in the image.
  using Taps = std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>>;
  Taps listTaps(int64_t first, int64_t count) const;

  /// The sizes of the image, of the result and of the window.
  int64_t size, results, taps;
  int64_t stride, dilation, before;
};

/// A conv in NHWC whose padding can be skipped. Its contiguous loop is the
/// input channel alone.
struct LineConv : MatrixProduct {
  /// None unless `c` is such a conv of bytes, with static sizes but for its
  /// batch.
  static std::optional<LineConv> match(const Contraction &c);

  WindowAxis height, width;
};

struct LineSchedule : Panels {
  /// Such as "line_7x48_vpdpbusd"; the kernel's symbol.
  std::string getName() const;

  /// The pixels of a tile. The last tile of a line may have fewer.
  int64_t rows = 0;
  /// See `PanelPrefetcher::openLaterPage`.
  bool opensPages = false;
};

void emitLineKernel(TensorBuilder &b, const LineConv &c,
                    const LineSchedule &schedule,
                    const PackedOperands &operands, Value output);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_LINE_LINEKERNEL_H
