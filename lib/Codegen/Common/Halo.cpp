//===- Halo.cpp - The padding around an input -----------------------------===//

#include "Halo.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

using namespace mlir;
using namespace mlir::qops;

tensor::PadOp qops::findUniformPad(Value tensor) {
  auto pad = tensor.getDefiningOp<tensor::PadOp>();
  Value value = pad ? pad.getConstantPaddingValue() : Value();
  return value && value.getParentBlock() != pad.getBody() ? pad : nullptr;
}

bool qops::hasHugePadding(Value tensor) {
  constexpr double kLargestCopyBytes = 8 << 20, kLargestGrowth = 16;
  // A `?` counts as one sample, or as the side of a large image.
  constexpr double kLargeSide = 1024;
  auto pad = tensor.getDefiningOp<tensor::PadOp>();
  if (!pad || !pad.getType().getElementType().isIntOrIndexOrFloat())
    return false;
  double bytes = static_cast<double>(getElementBytes(pad)), growth = 1;
  for (auto [size, low, high] :
       llvm::zip(pad.getSourceType().getShape(), pad.getMixedLowPad(),
                 pad.getMixedHighPad())) {
    double added = static_cast<double>(getConstantIntValue(low).value_or(0)) +
                   static_cast<double>(getConstantIntValue(high).value_or(0));
    double side = ShapedType::isStatic(size)
                      ? static_cast<double>(std::max<int64_t>(size, 1))
                  : added == 0 ? 1
                               : kLargeSide;
    bytes *= side + added;
    growth *= 1 + added / side;
  }
  return bytes > kLargestCopyBytes && growth > kLargestGrowth;
}

Sizes Halo::getSizesBefore(ScalarBuilder &b) const {
  return llvm::map_to_vector(before, [&](OpFoldResult size) {
    return size ? getValueOrCreateConstantIndexOp(b, b.getLoc(), size)
                : Value();
  });
}

Halo qops::takeHalo(Value &tensor, unsigned contiguousDim) {
  Halo halo;
  halo.before.resize(cast<ShapedType>(tensor.getType()).getRank());
  tensor::PadOp pad = findUniformPad(tensor);
  if (!pad)
    return halo;
  llvm::SmallBitVector padded = pad.getPaddedDims();
  if (padded[contiguousDim])
    return halo;
  for (unsigned dim : padded.set_bits())
    halo.before[dim] = pad.getMixedLowPad()[dim];
  halo.value = pad.getConstantPaddingValue();
  tensor = pad.getSource();
  return halo;
}
