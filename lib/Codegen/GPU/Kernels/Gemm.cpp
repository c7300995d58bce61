//===- Gemm.cpp - A sum of products as an implicit GEMM -------------------===//

#include "Gemm.h"

#include "Codegen/Common/Halves.h"

using namespace mlir;
using namespace mlir::qops;

/// Whether index `position` of the input is loop `dim`, or `group * size + dim`
/// over its whole dimension, and no other index moves with that loop.
static bool canBeContiguous(const Gemm &g, unsigned position, unsigned dim) {
  const Access &x = g.input.data;
  SmallVector<int64_t> steps = getCoefficients(x.indices, dim);
  if (steps[position] != 1 || llvm::sum_of(steps) != 1)
    return false;
  if (isa<AffineDimExpr>(x.indices[position]))
    return true;
  auto others = llvm::filter_to_vector(
      llvm::seq<unsigned>(g.loopSizes.size()), [&](unsigned other) {
        return other != dim && x.indices[position].isFunctionOfDim(other);
      });
  int64_t whole = cast<ShapedType>(x.value.getType()).getDimSize(position);
  return others.size() == 1 && others[0] < g.columnDim &&
         ShapedType::isStatic(whole) &&
         getCoefficients(x.indices, others[0])[position] == g.loopSizes[dim] &&
         g.getSize({others[0], dim}) == whole;
}

/// Picks the contiguous loop from the input's last index that has a candidate.
/// The other reduction loops are taps.
static bool sortReductions(Gemm &g) {
  auto reductions = g.getReductionDims();
  for (unsigned position :
       llvm::reverse(llvm::seq<unsigned>(g.input.data.indices.size())))
    for (unsigned dim : reductions) {
      if (!canBeContiguous(g, position, dim))
        continue;
      g.contiguousIndex = position;
      g.contiguousDim = dim;
      g.tapDims = llvm::filter_to_vector(
          reductions, [&](unsigned tap) { return tap != dim; });
      return ShapedType::isStatic(g.getSize(g.tapDims)) &&
             llvm::none_of(reductions, [&](unsigned d) {
               return moves(g.weights.zeroPoint, d);
             });
    }
  return false;
}

Type qops::getElementType(MLIRContext *context, GpuOperands operands) {
  Builder b(context);
  switch (operands) {
  case GpuOperands::Bytes:
    return b.getI8Type();
  case GpuOperands::F16:
    return b.getF16Type();
  case GpuOperands::BF16:
    return b.getBF16Type();
  case GpuOperands::F32:
    return b.getF32Type();
  }
  llvm_unreachable("every kind is above");
}

bool Gemm::holdsOnly(GpuOperands operands) const {
  Type element = getElementType(op->getContext(), operands);
  return llvm::all_of(ArrayRef{input.data.value, weights.data.value},
                      [&](Value tensor) {
                        Type stored = getElementTypeOrSelf(tensor);
                        return stored == element ||
                               (stored.isF32() && isa<FloatType>(element) &&
                                holdsOnlyHalves(tensor, element));
                      });
}

std::optional<Gemm> Gemm::match(const Contraction &c) {
  Gemm g(c);
  for (unsigned dim : llvm::seq(g.columnDim + 1))
    (!moves(g.weights.data, dim) ? g.rowDims
     : moves(g.input.data, dim)  ? g.batchDims
                                 : g.columnDims)
        .push_back(dim);
  if (!llvm::is_contained(g.columnDims, g.columnDim) ||
      !g.isInputZeroPointPerRow() || !sortReductions(g))
    return std::nullopt;

  return g;
}
