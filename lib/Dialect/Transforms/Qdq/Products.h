//===- Products.h - What each loop of a conv or matmul is for ---*- C++ -*-===//
//
// A linalg op, named or generic, is read from its maps and its body, so every
// layout is the same to the code that raises it. Each loop gets a letter:
//
//   (n, c, h * 2 + i, w * 2 + j) x (f, c, i, j) -> (n, f, h, w)
//
// has the rows "n", the columns "f", the depth "c" and two windows.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_PRODUCTS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_PRODUCTS_H

#include "Dimensions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qops {

/// An operand of the multiplication.
struct ProductFactor : LetteredTensor {
  /// For integers: how they are extended, and what is then subtracted, if
  /// anything.
  bool isUnsigned = false;
  Value zeroPoint;
};

/// The index `position * stride + tap * dilation`. The input's dimension has
/// the letter of the position.
struct ProductWindow {
  char position, tap;
  int64_t stride, dilation;
};

struct Product {
  /// None unless `op` adds products of two tensors to a third.
  static std::optional<Product> of(Operation *op);

  bool isConv() const { return !windows.empty(); }
  /// Whether the input and the result both end in their channels.
  bool hasChannelsLast() const;
  /// The loops that choose the weights' parameters.
  std::string getChannels() const {
    return isConv() ? groups + columns : columns;
  }
  /// The terms of each sum, or `ShapedType::kDynamic`.
  int64_t countTerms() const;

  linalg::LinalgOp op;
  ProductFactor input, weights;
  LetteredTensor init;
  LoopSizes sizes;
  /// Whether each product has 16 bits, and is then sign-extended.
  bool widensProducts = false;
  /// Why the loops below are not known; empty if they are.
  StringRef obstacle;
  /// The loops of both factors and the result; of the input and the result; of
  /// the weights and the result; and of both factors alone.
  std::string groups, rows, columns, depth;
  SmallVector<ProductWindow> windows;
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_PRODUCTS_H
