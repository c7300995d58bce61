//===- Images.cpp - Layouts and windows at run time -----------------------===//

#include "Images.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

LogicalResult reference::checkImage(Evaluator &evaluator,
                                    ArrayRef<int64_t> shape, Layout layout) {
  ImageAxes axes = ImageAxes::of(layout);
  if (!axes.isBlocked() || shape.back() == axes.block)
    return success();
  return evaluator.fail("input has a last dimension of {0}, expected blocks of "
                        "{1} channels",
                        shape.back(), axes.block);
}

FailureOr<std::array<int64_t, 2>>
reference::countWindows(Evaluator &evaluator, ArrayRef<int64_t> shape,
                        Layout layout, const Window &window) {
  std::array<int64_t, 2> counts = {};
  for (auto [count, axis, dim] :
       llvm::zip(counts, window, ImageAxes::of(layout).spatial)) {
    std::optional<int64_t> size = axis.getOutputSize(shape[dim]);
    if (!size)
      return evaluator.fail("input dimension {0} is {1} with its padding, "
                            "expected at least the window's {2}",
                            dim, shape[dim] + axis.padBefore + axis.padAfter,
                            axis.getExtent());
    count = *size;
  }
  return counts;
}

Taps::Taps(const WindowAxis &axis, int64_t window, int64_t low, int64_t high)
    : origin(window * axis.stride - axis.padBefore), dilation(axis.dilation) {
  auto firstTapFrom = [&](int64_t position) {
    return std::clamp<int64_t>(
        llvm::divideCeilSigned(position - origin, dilation), 0, axis.kernel);
  };
  first = firstTapFrom(low);
  end = firstTapFrom(high);
}

/// The channels `lane`, `lane + lanes`, ... of an image, as `[N, C, H, W]`.
static View viewLane(const Tensor &image, const ImageAxes &axes, int64_t lane,
                     int64_t lanes) {
  Shape strides = View::of(image.getShape()).strides;
  int64_t channel = strides[axes.channel];
  return {{strides[0], channel * lanes / axes.block, strides[axes.spatial[0]],
           strides[axes.spatial[1]]},
          axes.isBlocked() ? lane : lane * channel};
}

void reference::copyChannels(int64_t channels, const Tensor &source,
                             Layout from, Tensor &target, Layout to) {
  ImageAxes in = ImageAxes::of(from), out = ImageAxes::of(to);
  ArrayRef<int64_t> shape = source.getShape();
  int64_t lanes = std::max(in.block, out.block);
  for (int64_t lane : llvm::seq(std::min(lanes, channels)))
    copyElements({shape[0], llvm::divideCeilSigned(channels - lane, lanes),
                  shape[in.spatial[0]], shape[in.spatial[1]]},
                 source, viewLane(source, in, lane, lanes), target,
                 viewLane(target, out, lane, lanes));
}

FailureOr<Tensor> reference::allocateImage(Evaluator &evaluator,
                                           const Tensor &source, Layout from,
                                           Layout to, int64_t channels) {
  ArrayRef<int64_t> shape = source.getShape();
  auto [height, width] = ImageAxes::of(from).spatial;
  return evaluator.allocate(
      source.getElementType(),
      ImageAxes::of(to).getShape(shape[0], channels,
                                 {shape[height], shape[width]}));
}

FailureOr<Tensor> reference::convertLayout(Evaluator &evaluator,
                                           const Tensor &image, Layout from,
                                           Layout to) {
  if (from == to)
    return image;
  int64_t channels = ImageAxes::of(from).getChannels(image.getShape());
  FailureOr<Tensor> result =
      allocateImage(evaluator, image, from, to, channels);
  if (succeeded(result))
    copyChannels(channels, image, from, *result, to);
  return result;
}
