//===- Dimensions.cpp - Tensors whose dimensions have names ---------------===//

#include "Dimensions.h"

#include "Dialect/Transforms/Rewriting.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Builders/TensorBuilder.h"

using namespace mlir;
using namespace mlir::qops;

int64_t qops::getMergedSize(StringRef letters, const LoopSizes &sizes) {
  int64_t product = 1;
  for (char loop : letters) {
    if (ShapedType::isDynamic(sizes.at(loop)))
      return ShapedType::kDynamic;
    product *= sizes.at(loop);
  }
  return product;
}

std::optional<int64_t> LetteredTensor::find(StringRef letters) const {
  const auto *found = llvm::find(dims, letters);
  if (letters.empty() || found == dims.end())
    return std::nullopt;
  return found - dims.begin();
}

LetteredTensor LetteredTensor::beforeSplit(StringRef letters) const {
  auto split = value.getDefiningOp<tensor::ExpandShapeOp>();
  if (!split || split.getSrcType().getRank() + 1 != llvm::size(dims))
    return *this;
  LetteredTensor whole = {split.getSrc(), {}};
  for (const ReassociationIndices &group : split.getReassociationIndices()) {
    std::string &merged = whole.dims.emplace_back();
    for (int64_t dim : group)
      merged += dims[dim];
    if (group.size() > 1 && merged != letters)
      return *this;
  }
  return whole;
}

bool LetteredTensor::isPermutationOf(const Dimensions &to) const {
  return std::is_permutation(dims.begin(), dims.end(), to.begin(), to.end()) &&
         llvm::count(dims, "") <= 1;
}

static Value permute(ImplicitLocOpBuilder &b, const LetteredTensor &tensor,
                     const Dimensions &to) {
  return transpose(
      b, tensor.value, llvm::map_to_vector(to, [&](const std::string &letters) {
        return llvm::find(tensor.dims, letters) - tensor.dims.begin();
      }));
}

static Dimensions splitLetters(StringRef letters) {
  return llvm::map_to_vector(letters,
                             [](char loop) { return std::string(1, loop); });
}

/// `tensor` in the dimensions `to`, which have its letters in the same order.
static Value regroup(ImplicitLocOpBuilder &builder,
                     const LetteredTensor &tensor, const Dimensions &to,
                     const LetteredTensor &model, LoopSizes sizes) {
  if (tensor.dims == to)
    return tensor.value;
  for (auto [letters, size] : llvm::zip(model.dims, model.getShape()))
    if (letters.size() == 1)
      sizes[letters[0]] = size;
  auto type = cast<RankedTensorType>(tensor.value.getType())
                  .clone(llvm::map_to_vector(to, [&](StringRef letters) {
                    return getMergedSize(letters, sizes);
                  }));
  if (isReshapeTarget(type))
    return reshape(builder, tensor.value, type);

  TensorBuilder b(builder.getLoc(), builder);
  auto shape = llvm::map_to_vector(to, [&](StringRef letters) {
    Value size = b.index(1);
    for (char loop : letters)
      size = b.mul(
          size, ShapedType::isStatic(sizes[loop])
                    ? b.index(sizes[loop])
                    : b.size(model.value, *model.find(std::string(1, loop))));
    return b.convert(size, b.getI64Type());
  });
  return ReshapeOp::create(b, type, tensor.value,
                           tensor::FromElementsOp::create(b, shape));
}

Value LetteredTensor::rearrange(ImplicitLocOpBuilder &b, const Dimensions &to,
                                const LetteredTensor &model,
                                const LoopSizes &sizes) const {
  std::string order = llvm::join(to, "");
  if (order == getLetters())
    return regroup(b, *this, to, model, sizes);
  if (isPermutationOf(to))
    return permute(b, *this, to);
  Dimensions before = splitLetters(getLetters()), after = splitLetters(order);
  Value split = regroup(b, *this, before, model, sizes);
  return regroup(b, {permute(b, {split, before}, after), after}, to, model,
                 sizes);
}
