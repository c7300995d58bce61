//===- FloatSums.h - The order of a float sum -------------------*- C++ -*-===//
//
// docs/arithmetic.md defines the orders. The reference and the lowering each
// spell them out, and share only this: which order a linalg op has. That never
// depends on a size.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_FLOATSUMS_H
#define QOPS_DIALECT_IR_FLOATSUMS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qops {

/// The most terms that are added in `f32`. The sums of such blocks are added in
/// `f64`. In `i32`, this many products of bytes minus zero points cannot wrap.
constexpr int64_t kBlockTerms = 4096;

/// The block of a chain without products. Such a chain is too cheap to be worth
/// a drift, so only its first block is added in `f32`.
constexpr int64_t kPlainBlockTerms = 256;

/// An interleaved sum adds term `i` to partial sum `i % kPartialSums`.
constexpr int64_t kPartialSums = 32;

/// On the `arith.addf` or `mulf` that updates a reduction's result: the terms
/// are interleaved.
constexpr llvm::StringLiteral kInterleavedAttrName = "qops.interleaved";

/// A result of a linalg op that is a sum, or a product, of floats.
struct FloatSum {
  /// None if result `index` is no such thing, or if the order of the iterations
  /// matters to `op` in any other way.
  static std::optional<FloatSum> of(linalg::LinalgOp op, unsigned index);

  bool multiplies() const { return isa<arith::MulFOp>(combiner); }
  bool hasBlocks() const { return term.getType().isF32() && !multiplies(); }
  int64_t getBlockTerms() const {
    return factor || isInterleaved ? kBlockTerms : kPlainBlockTerms;
  }

  /// The op that updates the result.
  Operation *combiner;
  /// Each step adds `term`; or, if there is a `factor`, their exact product.
  Value term, factor = nullptr;
  /// Otherwise the terms form one chain.
  bool isInterleaved = false;
};

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_FLOATSUMS_H
