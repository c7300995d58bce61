//===- Dimensions.h - Tensors whose dimensions have names -------*- C++ -*-===//
//
// A dimension is named by the letters of the loops that it merges, as in
// einops. One of size 1 that no loop runs over has none.
//
//   {"n", "g", "c", "w"}  =>  {"n", "", "w", "gc"}     a transpose, a reshape
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_DIMENSIONS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_DIMENSIONS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"

#include <string>

namespace mlir::qops {

using Dimensions = SmallVector<std::string>;

/// The size of each loop, or `ShapedType::kDynamic`.
using LoopSizes = DenseMap<char, int64_t>;

int64_t getMergedSize(StringRef letters, const LoopSizes &sizes);

struct LetteredTensor {
  ArrayRef<int64_t> getShape() const {
    return cast<ShapedType>(value.getType()).getShape();
  }
  std::string getLetters() const { return llvm::join(dims, ""); }
  bool has(char loop) const { return StringRef(getLetters()).contains(loop); }
  /// The dimension that has exactly these letters.
  std::optional<int64_t> find(StringRef letters) const;

  /// This tensor before a `tensor.expand_shape` that split `letters`, or
  /// itself.
  LetteredTensor beforeSplit(StringRef letters) const;

  /// Whether a transpose alone can give the dimensions `to`.
  bool isPermutationOf(const Dimensions &to) const;

  /// The tensor with the dimensions `to`. A loop has the size that `model` has
  /// for it, or else that in `sizes`.
  Value rearrange(ImplicitLocOpBuilder &b, const Dimensions &to,
                  const LetteredTensor &model, const LoopSizes &sizes) const;

  Value value;
  Dimensions dims;
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_DIMENSIONS_H
