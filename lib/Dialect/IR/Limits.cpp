//===- Limits.cpp - How large a tensor may be -----------------------------===//

#include "qops/Dialect/IR/Limits.h"

#include "qops/Dialect/IR/Geometry.h"

using namespace mlir;

uint64_t qops::multiplyKnownSizes(ArrayRef<int64_t> shape, uint64_t factor) {
  for (int64_t size : shape)
    if (ShapedType::isStatic(size))
      factor = llvm::SaturatingMultiply<uint64_t>(factor, size);
  return factor;
}

LogicalResult
qops::verifyElementCount(ArrayRef<int64_t> shape,
                         function_ref<InFlightDiagnostic()> emitError) {
  // Even beside a size of 0, the other sizes are multiplied to give strides.
  uint64_t count = 1;
  for (int64_t size : shape)
    count =
        llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(size, 1));
  if (count <= uint64_t(1) << kLargestCountLog2)
    return success();
  return emitError() << "has dimensions " << formatShape(shape)
                     << ", expected a product of at most 2^"
                     << kLargestCountLog2;
}
