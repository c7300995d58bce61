//===- TensorInput.cpp - A GEMM's input, as TMA reads it ------------------===//

#include "TensorInput.h"

using namespace mlir;
using namespace mlir::qops;

/// The limits of an im2col tensor map of rank 4, and of its copies.
static bool suitsIm2col(const TensorAxis &axis) {
  constexpr int64_t kMostStride = 8, kMostTapOffset = 255;
  auto isIn = [](int64_t value, int64_t lowest, int64_t highest) {
    return value >= lowest && value <= highest;
  };
  return isIn(axis.size, 1, INT32_MAX) && isIn(axis.windows, 1, INT32_MAX) &&
         isIn(axis.stride, 1, kMostStride) && isIn(axis.before, 0, -INT8_MIN) &&
         isIn(axis.getUpperCorner(), INT8_MIN, INT8_MAX) && axis.taps >= 1 &&
         isIn(axis.dilation, 0,
              kMostTapOffset / std::max<int64_t>(axis.taps - 1, 1));
}

std::optional<TensorInput> TensorInput::match(const Gemm &g) {
  Value source = g.input.data.value;
  auto packed = dyn_cast<qkernel::PackedContractOp>(g.op);
  Halo halo = packed ? PackedOperands::of(packed).halo
                     : takeHalo(source, g.contiguousIndex);
  ArrayRef<int64_t> shape = cast<ShapedType>(source.getType()).getShape();
  halo.before.resize(shape.size());
  auto isLong = [&](unsigned dim) { return g.loopSizes[dim] != 1; };

  // An axis is plain if its loop just counts through it.
  SmallVector<std::pair<TensorAxis, bool>> axes;
  SmallVector<unsigned> order;
  for (auto [position, index] : llvm::enumerate(g.input.data.indices)) {
    if (position == g.contiguousIndex)
      continue;
    TensorAxis axis;
    axis.size = shape[position];
    OpFoldResult before = halo.before[position];
    axis.before = before ? getConstantIntValue(before).value_or(-1) : 0;
    for (unsigned dim : llvm::seq<unsigned>(g.loopSizes.size())) {
      if (!isLong(dim) || !index.isFunctionOfDim(dim))
        continue;
      bool isTap = dim > g.columnDim;
      if ((isTap ? axis.taps : axis.windows) != 1)
        return std::nullopt;
      (isTap ? axis.taps : axis.windows) = g.loopSizes[dim];
      (isTap ? axis.dilation : axis.stride) =
          getCoefficients(index, dim).front();
      if (isTap)
        axis.tap = llvm::find(g.tapDims, dim) - g.tapDims.begin();
      else
        order.push_back(dim);
    }
    bool isPlain =
        !before && !axis.tap && axis.stride == 1 &&
        (isa<AffineDimExpr>(index) ||
         (ShapedType::isStatic(axis.size) && axis.size == axis.windows));
    if (!isPlain || axis.windows != 1)
      axes.emplace_back(axis, isPlain);
  }
  SmallVector<unsigned> rows = g.batchDims;
  rows.append(g.rowDims);
  if (order != llvm::filter_to_vector(rows, isLong))
    return std::nullopt;

  // What is plain before the windows counts images.
  auto windows = llvm::to_vector(llvm::make_first_range(
      ArrayRef(axes).drop_while([](const auto &axis) { return axis.second; })));
  TensorInput input;
  if (windows.size() > input.axes.size() || !llvm::all_of(windows, suitsIm2col))
    return std::nullopt;
  input.isIm2col = !windows.empty();
  llvm::copy(windows, input.axes.end() - windows.size());
  return input;
}
