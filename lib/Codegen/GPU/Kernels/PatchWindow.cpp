//===- PatchWindow.cpp - The pixels that a tile of a conv reads -----------===//

#include "PatchWindow.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kPatchTileRows[] = {256, 128, 64, 32},
                  kPatchTileColumns[] = {64, 32, 16};
constexpr int64_t kPatchWarpRows = 32, kMostPatchBytes = 40 << 10;

std::optional<PatchWindow> PatchWindow::match(const Gemm &g) {
  int64_t channels = g.getSize(g.contiguousDim);
  Indices indices = g.input.data.indices;
  indices.erase(indices.begin() + g.contiguousIndex);
  auto getLoop = [&](unsigned dim) {
    return getAffineDimExpr(dim, g.op->getContext());
  };
  if (g.isFloat() || channels < 1 || channels >= kLeastMmaChannels ||
      !g.batchDims.empty() || g.rowDims.size() != 3 || g.tapDims.size() != 2 ||
      indices.size() != 3 || indices[0] != getLoop(g.rowDims[0]) ||
      g.input.data.indices[g.contiguousIndex] != getLoop(g.contiguousDim))
    return std::nullopt;
  std::array<Axis, 2> axes;
  for (auto [axis, index, pixel, tap] :
       llvm::zip_equal(axes, llvm::drop_begin(indices),
                       llvm::drop_begin(g.rowDims), g.tapDims)) {
    axis = {getCoefficients(index, pixel).front(), g.loopSizes[tap],
            getCoefficients(index, tap).front()};
    for (unsigned dim : llvm::seq<unsigned>(g.loopSizes.size()))
      if (dim != pixel && dim != tap && index.isFunctionOfDim(dim))
        return std::nullopt;
    // Beyond these limits no patch fits, and its size could overflow.
    if (axis.taps < 1 ||
        std::max({axis.stride, axis.taps, axis.dilation}) > kMostPatchBytes ||
        axis.getExtent(1) > kMostPatchBytes)
      return std::nullopt;
  }
  return PatchWindow{axes[0], axes[1],
                     llvm::divideCeilSigned(channels, kWordBytes)};
}

std::optional<GemmSchedule>
qops::getPatchSchedule(const Gemm &g, const GpuInstruction &instruction,
                       GemmTile tile) {
  std::optional<PatchWindow> window = PatchWindow::match(g);
  if (!window || !llvm::is_contained(kPatchTileRows, tile.rows) ||
      !llvm::is_contained(kPatchTileColumns, tile.columns) ||
      window->countWords(tile) * kWordBytes > kMostPatchBytes)
    return std::nullopt;
  return GemmSchedule{
      &instruction, getElementType(g.op->getContext(), instruction.operands),
      tile,         {kPatchWarpRows, tile.columns},
      kWordBytes,
      /*stages=*/1};
}

SmallVector<GemmSchedule> qops::listPatchSchedules(const Gemm &g,
                                                   const CudaChip &chip) {
  SmallVector<GemmSchedule> all;
  int64_t filters = g.getSize(g.columnDims);
  if (g.prefersDp4a || g.getSize(g.tapDims) < kLeastPatchTaps ||
      (ShapedType::isStatic(filters) && filters < kLeastPatchColumns))
    return all;
  const GpuInstruction *mma =
      chip.getInstruction(GpuOperands::Bytes, /*isMma=*/true);
  // Each further tile of columns would fill the same patches again.
  int64_t columns = kPatchTileColumns[0];
  for (int64_t narrower : kPatchTileColumns)
    if (ShapedType::isStatic(filters) && filters <= narrower)
      columns = narrower;
  for (int64_t rows : kPatchTileRows)
    if (auto s = getPatchSchedule(g, *mma, {rows, columns}))
      all.push_back(*s);
  return all;
}
