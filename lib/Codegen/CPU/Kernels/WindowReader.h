//===- WindowReader.h - Windows, without copied padding ---------*- C++ -*-===//
//
// Most windows lie inside the image and are read as they are. The code for one
// is emitted a second time for the others, with a test at each tap.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINDOWREADER_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINDOWREADER_H

#include "Codegen/Common/Halo.h"

namespace mlir::qops {

class WindowReader {
public:
  /// Reads along the last dimension of `buffer`, which has no halo.
  WindowReader(TensorBuilder &b, Value buffer, const Halo &halo);

  /// Calls `body` for each case that the window from `first` to `last` can be
  /// in. Positions are in the padded tensor.
  void forWindow(ArrayRef<Value> first, ArrayRef<Value> last,
                 function_ref<void()> body);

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
