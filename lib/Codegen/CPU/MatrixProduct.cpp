//===- MatrixProduct.cpp - A contraction as a matrix product --------------===//

#include "MatrixProduct.h"

#include "Codegen/Common/KernelFamily.h"

using namespace mlir;
using namespace mlir::qops;

static bool sortLoops(MatrixProduct &c) {
  const Access &x = c.input.data, &w = c.weights.data;
  for (unsigned dim : c.getReductionDims()) {
    if (!stepsByOne(w, dim) || moves(c.weights.zeroPoint, dim))
      return false;
    c.tapDims.push_back(dim);
  }
  c.contiguousDims = {c.tapDims.pop_back_val()};
  if (moves(x, c.columnDim) || !stepsByOne(w, c.columnDim) ||
      !stepsByOne(x, c.contiguousDims[0]) ||
      !x.indices.back().isFunctionOfDim(c.contiguousDims[0]) ||
      !c.isInputZeroPointPerRow() ||
      ShapedType::isDynamic(c.getSize(c.tapDims)))
    return false;

  // The row loops are the last consecutive loops that do not index the weights.
  for (unsigned dim : llvm::reverse(llvm::seq(c.columnDim))) {
    if (moves(c.weights.zeroPoint, dim) && !moves(w, dim))
      return false;
    bool isRow =
        !moves(w, dim) && (c.rowDims.empty() || c.rowDims.front() == dim + 1);
    SmallVector<unsigned> &dims = isRow ? c.rowDims : c.outerDims;
    dims.insert(dims.begin(), dim);
  }
  return true;
}

/// Moves tap loops into the contiguous part of K while they continue it in the
/// input, until it has `most` loops.
static void mergeContiguousTaps(MatrixProduct &c, size_t most) {
  llvm::erase_if(c.tapDims,
                 [&](unsigned dim) { return c.loopSizes[dim] == 1; });
  while (!c.tapDims.empty() && c.contiguousDims.size() < most &&
         ShapedType::isStatic(c.getSize(c.contiguousDims)) &&
         getStaticStride(c.input.data, c.tapDims.back()) ==
             c.getSize(c.contiguousDims))
    c.contiguousDims.insert(c.contiguousDims.begin(), c.tapDims.pop_back_val());
}

std::optional<MatrixProduct> MatrixProduct::match(const Contraction &c) {
  MatrixProduct product(c);
  if (!sortLoops(product))
    return std::nullopt;
  // Packed weights are padded for the contiguous loops that the op names, so
  // those must match.
  auto packed = dyn_cast<qkernel::PackedContractOp>(c.op);
  mergeContiguousTaps(product,
                      packed ? packed.getContiguousLoops().size() : SIZE_MAX);
  if (packed &&
      !llvm::equal(product.contiguousDims, packed.getContiguousLoops()))
    return std::nullopt;
  return product;
}

FailureOr<MatrixProduct> MatrixProduct::require(const Contraction &c) {
  if (std::optional<MatrixProduct> product = match(c))
    return *product;
  return refuseSchedule(c)
         << "it is no matrix product whose input is contiguous "
            "along k and the same in every column";
}

SmallVector<unsigned> MatrixProduct::getBatchDims() const {
  return llvm::filter_to_vector(
      outerDims, [&](unsigned dim) { return moves(weights.data, dim); });
}

SmallVector<unsigned> MatrixProduct::getColumnDims() const {
  SmallVector<unsigned> dims = getBatchDims();
  dims.push_back(columnDim);
  return dims;
}

ArrayRef<unsigned> MatrixProduct::getLineDims() const {
  ArrayRef<unsigned> dims = rowDims;
  while (dims.size() > 1 && !findAdjacent(input.data, dims))
    dims = dims.drop_front();
  return dims;
}

int64_t MatrixProduct::estimateRows() const {
  // A multiple of every tile height up to 8, so that none has leftover rows.
  constexpr int64_t kTypicalRows = 840;
  int64_t rows = getSize(rowDims);
  return ShapedType::isStatic(rows) && !isForAnyBatch ? rows : kTypicalRows;
}

bool MatrixProduct::packsOnEachCall() const {
  // Packing moves out of a loop that does not change the weights.
  auto loop = dyn_cast<LoopLikeOpInterface>(op->getParentOp());
  return !isPacked() && !isStaticConstant(weights.data.value) &&
         !hasLoadTimeWeights &&
         !(loop && loop.isDefinedOutsideOfLoop(weights.data.value));
}

double MatrixProduct::estimatePackingCycles(int64_t weightBytes) const {
  // Measured on Zen 5, with the sums that the input's zero point needs.
  constexpr double kCyclesPerByte = 0.15;
  int64_t depth = getSize(getReductionDims());
  if (!packsOnEachCall() || ShapedType::isDynamic(depth))
    return 0;
  return kCyclesPerByte * static_cast<double>(depth * weightBytes) /
         static_cast<double>(estimateRows());
}

double MatrixProduct::estimateNarrowGroupCycles(int64_t lanes) const {
  int64_t columns = getSize(columnDim);
  if (ShapedType::isDynamic(columns) || columns >= lanes ||
      getBatchDims().empty())
    return 0;
  // Bounds on what such convs took on Zen 3, beyond their dot products.
  constexpr int64_t kPixelCycles = 8, kTapCycles = 2;
  return static_cast<double>(kPixelCycles + kTapCycles * getSize(tapDims)) /
         static_cast<double>(columns);
}
