//===- Contraction.cpp - A linalg.generic seen as a matrix product --------===//

#include "Contraction.h"

using namespace mlir;
using namespace mlir::qops;

static bool sortLoops(Contraction &c) {
  const Access &x = c.input.data, &w = c.weights.data;
  for (unsigned dim : c.getReductionDims()) {
    if (!stepsByOne(w, dim) || moves(c.weights.zeroPoint, dim))
      return false;
    c.tapDims.push_back(dim);
  }
  c.runDims = {c.tapDims.pop_back_val()};
  if (moves(x, c.columnDim) || !stepsByOne(w, c.columnDim) ||
      !stepsByOne(x, c.runDims[0]) ||
      !x.indices.back().isFunctionOfDim(c.runDims[0]) ||
      !c.isInputZeroPointPerRow() ||
      ShapedType::isDynamic(c.getSize(c.tapDims)))
    return false;

  // The rows are the last stretch of loops that leave the weights alone.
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

std::optional<Contraction> Contraction::match(const SumOfProducts &products) {
  Contraction c(products);
  return sortLoops(c) ? std::optional(c) : std::nullopt;
}

SmallVector<unsigned> Contraction::getBatchDims() const {
  return llvm::filter_to_vector(
      outerDims, [&](unsigned dim) { return moves(weights.data, dim); });
}

SmallVector<unsigned> Contraction::getColumnDims() const {
  SmallVector<unsigned> dims = getBatchDims();
  dims.push_back(columnDim);
  return dims;
}

ArrayRef<unsigned> Contraction::getLineDims() const {
  ArrayRef<unsigned> dims = rowDims;
  while (dims.size() > 1 && !findAdjacent(input.data, dims))
    dims = dims.drop_front();
  return dims;
}

void Contraction::lengthenRun() {
  llvm::erase_if(tapDims, [&](unsigned dim) { return loopSizes[dim] == 1; });
  while (!tapDims.empty() && ShapedType::isStatic(getSize(runDims)) &&
         getStaticStride(input.data, tapDims.back()) == getSize(runDims))
    runDims.insert(runDims.begin(), tapDims.pop_back_val());
}
