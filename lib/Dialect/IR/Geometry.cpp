//===- Geometry.cpp - Layouts, windows and filters ------------------------===//

#include "qops/Dialect/IR/Geometry.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qops;

ImageAxes ImageAxes::of(Layout layout) {
  switch (layout) {
  case Layout::NCHW:
    return {1, {2, 3}, 1};
  case Layout::NHWC:
    return {3, {1, 2}, 1};
  case Layout::NCHW4:
    return {1, {2, 3}, 4};
  }
  llvm_unreachable("unknown layout");
}

int64_t ImageAxes::getChannels(ArrayRef<int64_t> shape) const {
  return ShapedType::isDynamic(shape[channel]) ? ShapedType::kDynamic
                                               : shape[channel] * block;
}

SmallVector<int64_t> ImageAxes::getShape(int64_t batch, int64_t channels,
                                         std::array<int64_t, 2> size) const {
  SmallVector<int64_t> shape(getRank(), block);
  shape[0] = batch;
  shape[channel] = ShapedType::isDynamic(channels)
                       ? channels
                       : llvm::divideCeilSigned(channels, block);
  shape[spatial[0]] = size[0];
  shape[spatial[1]] = size[1];
  return shape;
}

std::optional<int64_t> ImageAxes::translate(int64_t dim,
                                            const ImageAxes &other) const {
  if (dim == 0)
    return 0;
  for (auto [mine, theirs] : llvm::zip(spatial, other.spatial))
    if (dim == mine)
      return theirs;
  if (isBlocked() || other.isBlocked())
    return std::nullopt;
  return other.channel;
}

std::optional<int64_t> WindowAxis::getOutputSize(int64_t size) const {
  if (ShapedType::isDynamic(size))
    return size;
  int64_t slack =
      size + padBefore + padAfter - getExtent() + (ceilMode ? stride - 1 : 0);
  if (slack < 0)
    return size == 0 ? std::optional<int64_t>(0) : std::nullopt;
  int64_t last = slack / stride;
  bool startsPastInput = ceilMode && last * stride >= size + padBefore;
  return startsPastInput ? last : last + 1;
}

std::optional<SmallVector<int64_t>>
qops::broadcastShapes(ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  SmallVector<int64_t> shape(lhs);
  for (auto [size, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(rhs))) {
    if (other == 1)
      continue;
    if (size != 1 && !mayBeEqual(size, other))
      return std::nullopt;
    if (size == 1 || ShapedType::isDynamic(size))
      size = other;
  }
  return shape;
}

std::string qops::formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  return "[" + llvm::join(llvm::map_range(shape, format), ", ") + "]";
}
