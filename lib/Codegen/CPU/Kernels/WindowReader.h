//===- WindowReader.h - Windows, without copied padding ---------*- C++ -*-===//
//
// Most filter windows lie inside the image and need no bounds checks. The code
// for a window is emitted a second time for the others, with a check at each
// tap (each position in the window).
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINDOWREADER_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINDOWREADER_H

#include "Codegen/Common/Halo.h"

namespace mlir::qops {

class WindowReader {
public:
  /// Reads along the last dimension of `buffer`. That dimension has no halo.
  WindowReader(TensorBuilder &b, Value buffer, const Halo &halo);

  /// Calls `body` once for a window that is inside the image and, if there is a
  /// halo, once for a window that may not be. The window spans `first` to
  /// `last`, which are positions in the padded tensor. A window for which
  /// `isWhole` is false, if that is given, also counts as not inside.
  void forWindow(ArrayRef<Value> first, ArrayRef<Value> last,
                 function_ref<void()> body, Value isWhole = {});

  bool isAtBorder() const { return mayBeOutside; }

  /// `width` elements from `position`, which is in the current window.
  Value read(ArrayRef<Value> position, int64_t width);

private:
  Sizes getIndices(ArrayRef<Value> position);
  Value isInside(ArrayRef<Value> position);

  TensorBuilder &b;
  Value buffer, haloValue;
  Sizes haloBefore;
  bool mayBeOutside = false;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_WINDOWREADER_H
